"""Where the API server is and how to prove who we are: a kubeconfig, or a pod's own service account."""

from __future__ import annotations

import base64
import json
import os
import ssl
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PLUGIN_SECONDS = 60
_UNSUPPORTED = {
    "auth-provider": "use an exec plugin",
    "username": "use a token or a client certificate",
    # Ignoring it would act with more rights than the file asks for.
    "as": "use the credentials of that user",
}


class CredentialsError(ValueError):
    """The credentials are missing or cannot be used."""


@dataclass(frozen=True)
class Credentials:
    """`token` is asked before each request, as tokens rotate. Its argument says that the last one was refused."""

    server: str
    tls: ssl.SSLContext
    token: Callable[[bool], str | None]
    proxy: str | None = None
    server_name: str | None = None
    read_again: Callable[[], Credentials] | None = None

    def afresh(self) -> Credentials:
        """As their files now have them. The adapter never follows a file to another server."""
        found = self.read_again() if self.read_again else self
        return found if found.server == self.server else self


def find_credentials(kubeconfig: Path | None = None, context: str | None = None) -> Credentials:
    """Look where kubectl looks: the named file, $KUBECONFIG, ~/.kube/config, then the pod's service account."""
    if kubeconfig:
        return _from_kubeconfig([kubeconfig], context)
    listed = [Path(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    if found := [path for path in listed or [Path(os.path.expanduser("~/.kube/config"))] if os.path.exists(path)]:
        return _from_kubeconfig(found, context)
    if listed:
        raise CredentialsError(f"KUBECONFIG names no file that exists: {os.environ['KUBECONFIG']}")
    if "KUBERNETES_SERVICE_HOST" in os.environ and not context:
        return _in_cluster()
    raise CredentialsError("found no Kubernetes credentials: pass --kubeconfig, set KUBECONFIG, or run inside a pod")


def _in_cluster() -> Credentials:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    try:
        tls = ssl.create_default_context(cafile=SERVICE_ACCOUNT / "ca.crt")
    except OSError as error:
        raise CredentialsError(f"cannot read the service account in {SERVICE_ACCOUNT}: {error}") from error
    address = f"[{host}]" if ":" in host else host
    return Credentials(f"https://{address}:{port}", tls, _token_file(SERVICE_ACCOUNT / "token"), read_again=_in_cluster)


def _token_file(path: Path) -> Callable[[bool], str]:
    def read(_refused: bool) -> str:
        try:
            return path.read_text().strip()
        except OSError as error:
            raise CredentialsError(f"cannot read the token: {error}") from error

    return read


@dataclass(frozen=True)
class _Entry:
    """A cluster, user or context, with the folder that its relative paths start from."""

    fields: dict[str, Any]
    folder: Path

    def content(self, name: str) -> bytes | None:
        if data := self.fields.get(f"{name}-data"):
            return base64.b64decode(data)
        return (self.folder / self.fields[name]).read_bytes() if self.fields.get(name) else None


def _from_kubeconfig(paths: list[Path], context: str | None) -> Credentials:
    where = ", ".join(map(str, paths))
    try:
        files = [(yaml.safe_load(path.read_bytes()) or {}, path.resolve().parent) for path in paths]
        name = context or next((config["current-context"] for config, _ in files if config.get("current-context")), "")
        if not name:
            raise CredentialsError("no current-context is set; pass --context")
        chosen = _entry(files, "context", name).fields
        user = _entry(files, "user", chosen["user"]) if chosen.get("user") else _Entry({}, Path())
        found = _connect(_entry(files, "cluster", chosen["cluster"]), user)
        return replace(found, read_again=lambda: _from_kubeconfig(paths, name))
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        raise CredentialsError(f"{where}: not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    except KeyError as error:
        raise CredentialsError(f"{where}: the field {error} is missing") from error
    except (AttributeError, TypeError) as error:
        raise CredentialsError(f"{where}: not a kubeconfig") from error
    except (OSError, ValueError) as error:
        raise CredentialsError(f"{where}: {error}") from error


def _entry(files: list[tuple[dict[str, Any], Path]], kind: str, name: str) -> _Entry:
    entries = [(item, folder) for config, folder in files for item in config.get(f"{kind}s") or []]
    for item, folder in entries:
        if item["name"] == name:
            return _Entry(item[kind] or {}, folder)
    known = ", ".join(str(item["name"]) for item, _ in entries) or "none"
    raise CredentialsError(f"no {kind} is named {name!r}; there are: {known}")


def _connect(cluster: _Entry, user: _Entry) -> Credentials:
    for field, remedy in _UNSUPPORTED.items():
        if user.fields.get(field):
            raise CredentialsError(f"a user with `{field}` is not supported; {remedy}")
    authority = cluster.content("certificate-authority")
    tls = ssl.create_default_context(cadata=authority.decode() if authority else None)
    if cluster.fields.get("insecure-skip-tls-verify"):
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    if certificate := user.content("client-certificate"):
        _present(tls, certificate, user.content("client-key") or b"")
    return Credentials(
        cluster.fields["server"],
        tls,
        _token_source(user, cluster, tls),
        cluster.fields.get("proxy-url"),
        cluster.fields.get("tls-server-name"),
    )


def _token_source(user: _Entry, cluster: _Entry, tls: ssl.SSLContext) -> Callable[[bool], str | None]:
    if user.fields.get("exec"):
        return _Plugin(user, cluster, tls).token
    if user.fields.get("tokenFile"):
        return _token_file(user.folder / user.fields["tokenFile"])
    return lambda _refused: user.fields.get("token")


def _present(tls: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # The ssl module loads keys from files only. This one is private to the user and gone at once.
    with tempfile.NamedTemporaryFile() as file:
        file.write(certificate + b"\n" + key)
        file.flush()
        tls.load_cert_chain(file.name)


class _Plugin:
    """An exec credential plugin, as managed clusters use. It runs again when its answer expires or is refused."""

    def __init__(self, user: _Entry, cluster: _Entry, tls: ssl.SSLContext) -> None:
        config = user.fields["exec"]
        command = str(user.folder / config["command"]) if os.sep in config["command"] else config["command"]
        self._command = [command, *map(str, config.get("args") or [])]
        spec: dict[str, Any] = {"interactive": False}
        if config.get("provideClusterInfo"):
            authority = base64.b64encode(cluster.content("certificate-authority") or b"").decode()
            spec["cluster"] = {"server": cluster.fields["server"], "certificate-authority-data": authority}
        request = {"apiVersion": config["apiVersion"], "kind": "ExecCredential", "spec": spec}
        self._variables = {item["name"]: str(item["value"]) for item in config.get("env") or []}
        self._variables["KUBERNETES_EXEC_INFO"] = json.dumps(request)
        self._tls = tls
        self._token: str | None = None
        self._expires: datetime | None = datetime.now(UTC)

    def token(self, refused: bool) -> str | None:
        if refused or (self._expires and self._expires - datetime.now(UTC) < timedelta(seconds=30)):
            try:
                self._renew()
            except subprocess.CalledProcessError as error:
                raise CredentialsError(f"{self._command[0]} gave no credentials: {error.stderr.strip()}") from error
            except (OSError, ValueError, KeyError, TypeError, subprocess.TimeoutExpired) as error:
                raise CredentialsError(f"{self._command[0]} gave no credentials: {error}") from error
        return self._token

    def _renew(self) -> None:
        answer = subprocess.run(
            self._command,
            env=os.environ | self._variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_PLUGIN_SECONDS,
            check=True,
        )
        status = json.loads(answer.stdout)["status"]
        if status.get("clientCertificateData"):
            _present(self._tls, status["clientCertificateData"].encode(), status["clientKeyData"].encode())
        self._token = status.get("token")
        expires = status.get("expirationTimestamp")
        self._expires = datetime.fromisoformat(expires) if expires else None
