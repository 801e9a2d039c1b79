"""Requests to the API server, as plain JSON."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus

import httpx

from gpuplan.api.adapters.cluster import ClusterBusy, ClusterError
from gpuplan.api.adapters.k8s.client.credentials import Credentials, CredentialsError
from gpuplan.api.adapters.k8s.objects.kinds import Json

PAGE = 500
PATIENCE = 20.0
"""The seconds that one request may spend in the pauses that the API server asks for."""
_WATCH_SECONDS = 60
_SHORTEST_PAUSE = 0.1


class ApiError(ClusterError):
    """A refusal, or no answer at all: then `status` is None, and a write may or may not have happened."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ApiBusy(ApiError, ClusterBusy):
    """The API server is overloaded or out of reach. That is no fault of the job in hand."""


class Server:
    """One API server. `before_write` may raise, to keep a write from being sent."""

    def __init__(self, credentials: Credentials, timeout: float = 30, patient: bool = True) -> None:
        """One that is not `patient` never waits to try again."""
        self.before_write: Callable[[], None] = lambda: None
        self._credentials, self._timeout, self._patient = credentials, timeout, patient
        self._reconnecting = threading.Lock()
        self._http = self._connect()
        self._replaced: httpx.Client | None = None

    def close(self) -> None:
        """Drop the connections."""
        for client in filter(None, (self._http, self._replaced)):
            client.close()

    def get(self, path: str) -> Json | None:
        """One object, or None if there is none."""
        try:
            return self._request("GET", path)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def pages(self, path: str, labels: str = "") -> Iterator[Json]:
        """A list, a page at a time. All pages show the same moment."""
        query = {"limit": str(PAGE), "labelSelector": labels}
        while True:
            page = self._request("GET", path, query=query)
            token = page.get("metadata", {}).get("continue")
            yield page
            if not token:
                return
            query["continue"] = token

    def items(self, path: str, labels: str = "") -> Iterator[Json]:
        """Every object of a list."""
        for page in self.pages(path, labels):
            yield from page.get("items") or []

    def watch(self, path: str, version: str) -> Iterator[Json]:
        """The changes to a list since that version, until the server ends the stream after a minute."""
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(_WATCH_SECONDS)}
        with self._answering():
            request = self._build("GET", path, None, query | {"resourceVersion": version}, refused=False)
            request.extensions["timeout"] = httpx.Timeout(_WATCH_SECONDS + 10).as_dict()
            with closing(self._http.send(request, stream=True)) as reply:
                if not reply.is_success:
                    reply.read()
                    _content(reply)
                yield from map(json.loads, _lines(reply.iter_bytes()))

    def write(self, method: str, path: str, body: Json, dry_run: bool = False) -> Json:
        """Raises `ApiBusy` if the server still asks for a pause after `PATIENCE`."""
        self.before_write()
        return self._request(method, path, body, {"dryRun": "All"} if dry_run else None)

    def _request(self, method: str, path: str, body: Json | None = None, query: dict[str, str] | None = None) -> Json:
        patience = PATIENCE if self._patient else 0.0
        while True:
            reply = self._authenticated(method, path, body, query)
            pause = _pause_asked(reply)
            if pause is None or pause > patience:
                return _content(reply)
            time.sleep(pause)
            patience -= pause
            if method != "GET":
                self.before_write()

    def _authenticated(self, method: str, path: str, body: Json | None, query: dict[str, str] | None) -> httpx.Response:
        """Credentials rotate. A refusal is tried again with a new token, and then with the files read afresh."""

        def send(refused: bool = False) -> httpx.Response:
            return self._http.send(self._build(method, path, body, query, refused))

        with self._answering():
            used = self._http
            # A server that distrusts our certificate, or whose own has changed, fails before any request is made.
            with suppress(httpx.ConnectError):
                if (reply := send()).status_code != HTTPStatus.UNAUTHORIZED:
                    return reply
                if (reply := send(refused=True)).status_code != HTTPStatus.UNAUTHORIZED:
                    return reply
            self._reconnect(used)
            return send()

    def _reconnect(self, refused: httpx.Client) -> None:
        """A connection shows the certificate that it was opened with, so a new certificate needs new connections."""
        with self._reconnecting:
            if self._http is not refused:
                return
            self._credentials = self._credentials.afresh()
            # Other threads may be using the present client, so it is closed only with the next change.
            if self._replaced:
                self._replaced.close()
            self._replaced, self._http = self._http, self._connect()

    def _connect(self) -> httpx.Client:
        credentials = self._credentials
        try:
            return httpx.Client(
                base_url=credentials.server,
                verify=credentials.tls,
                proxy=credentials.proxy,
                timeout=self._timeout,
                headers={"Accept": "application/json", "User-Agent": "gpuplan"},
            )
        except (httpx.InvalidURL, ValueError, ImportError) as error:
            raise CredentialsError(f"cannot reach {credentials.server}: {error}") from error

    def _build(
        self, method: str, path: str, body: Json | None, query: dict[str, str] | None, refused: bool
    ) -> httpx.Request:
        # A strategic patch merges conditions by type; a plain one would replace the kubelet's.
        # A custom resource takes only a plain one.
        patch = "strategic-merge-patch" if path.startswith("/api/") else "merge-patch"
        headers = {"Content-Type": f"application/{patch}+json"} if method == "PATCH" else {}
        if token := self._credentials.token(refused):
            headers["Authorization"] = f"Bearer {token}"
        name = self._credentials.server_name
        extensions = {"sni_hostname": name} if name else {}
        return self._http.build_request(method, path, json=body, params=query, headers=headers, extensions=extensions)

    @contextmanager
    def _answering(self) -> Iterator[None]:
        try:
            yield
        except httpx.LocalProtocolError:
            # The library's message would quote the header.
            raise ApiError("the token holds characters that cannot be sent") from None
        except (httpx.HTTPError, CredentialsError, UnicodeError) as error:
            raise ApiBusy(f"no answer from Kubernetes at {self._credentials.server}: {error}") from error


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Split at line feeds alone. httpx would also split at characters that an annotation may hold."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(None, lines)


def _status(reply: httpx.Response) -> Json:
    """The Status object of a refusal, or nothing if something other than Kubernetes has answered."""
    with suppress(ValueError):
        if isinstance(content := reply.json(), dict) and content.get("kind") == "Status":
            return content
    return {}


def _disruption_budgets(status: Json) -> list[str]:
    causes = (status.get("details") or {}).get("causes") or []
    return [cause["message"] for cause in causes if cause.get("reason") == "DisruptionBudget"]


def _pause_asked(reply: httpx.Response) -> float | None:
    """The seconds to wait before asking again. A disruption budget refuses with 429 too, but waiting would not help."""
    throttled = reply.status_code == HTTPStatus.TOO_MANY_REQUESTS
    if not (throttled or reply.is_server_error) or _disruption_budgets(status := _status(reply)):
        return None
    asked = str(reply.headers.get("Retry-After", (status.get("details") or {}).get("retryAfterSeconds", "")))
    if asked.isdecimal():
        return max(float(asked), _SHORTEST_PAUSE)
    return 1.0 if throttled or asked else None


def _content(reply: httpx.Response) -> Json:
    with suppress(ValueError):
        if reply.is_success and isinstance(content := reply.json(), dict):
            return content
    if status := _status(reply):
        words = "; ".join(_disruption_budgets(status)) or status.get("message", "")
    else:
        words = f"{reply.request.url.path} gave {reply.text[:200].strip()!r}"
    busy = _pause_asked(reply) is not None or reply.status_code >= HTTPStatus.BAD_GATEWAY
    raise (ApiBusy if busy else ApiError)(f"Kubernetes answered {reply.status_code}: {words}", reply.status_code)
