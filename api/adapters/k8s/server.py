"""Requests to the API server, as plain JSON."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Any

import httpx

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.k8s.credentials import Credentials, CredentialsError

Json = dict[str, Any]

PAGE = 500
_RETRIES = 3


class ApiError(ClusterError):
    """A refusal, or no answer at all: then `status` is None, and a write may or may not have happened."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Server:
    """One API server. `before_write` may raise, to keep a write from being sent."""

    def __init__(self, credentials: Credentials, timeout: float = 30) -> None:
        self.before_write: Callable[[], None] = lambda: None
        self._credentials = credentials
        try:
            self._http = httpx.Client(
                base_url=credentials.server,
                verify=credentials.tls,
                proxy=credentials.proxy,
                timeout=timeout,
                headers={"Accept": "application/json", "User-Agent": "gpuplan"},
            )
        except (httpx.InvalidURL, ValueError, ImportError) as error:
            raise CredentialsError(f"cannot reach {credentials.server}: {error}") from error

    def close(self) -> None:
        self._http.close()

    def get(self, path: str) -> Json | None:
        try:
            return self._request("GET", path)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def items(self, path: str, fields: str = "", labels: str = "") -> Iterator[Json]:
        """Every object of a list, a page at a time. All pages show the same moment."""
        query = {"limit": str(PAGE), "fieldSelector": fields, "labelSelector": labels}
        while True:
            page = self._request("GET", path, query=query)
            yield from page.get("items") or []
            if not (token := page.get("metadata", {}).get("continue")):
                return
            query["continue"] = token

    def write(self, method: str, path: str, body: Json, dry_run: bool = False) -> Json:
        self.before_write()
        return self._request(method, path, body, {"dryRun": "All"} if dry_run else None)

    def _request(self, method: str, path: str, body: Json | None = None, query: dict[str, str] | None = None) -> Json:
        reply = self._send(method, path, body, query, refused=False)
        if reply.status_code == HTTPStatus.UNAUTHORIZED:
            reply = self._send(method, path, body, query, refused=True)
        for _ in range(_RETRIES):
            if not _throttled(reply):
                break
            time.sleep(1)
            if method != "GET":
                self.before_write()
            reply = self._send(method, path, body, query, refused=False)
        return _content(reply)

    def _send(
        self, method: str, path: str, body: Json | None, query: dict[str, str] | None, refused: bool
    ) -> httpx.Response:
        # A strategic patch merges conditions by type; a plain one would replace the kubelet's.
        headers = {"Content-Type": "application/strategic-merge-patch+json"} if method == "PATCH" else {}
        name = self._credentials.server_name
        try:
            if token := self._credentials.token(refused):
                headers["Authorization"] = f"Bearer {token}"
            extensions = {"sni_hostname": name} if name else {}
            return self._http.request(method, path, json=body, params=query, headers=headers, extensions=extensions)
        except httpx.LocalProtocolError:
            # The library's message would quote the header.
            raise ApiError("the token holds characters that cannot be sent") from None
        except (httpx.HTTPError, CredentialsError, UnicodeError) as error:
            raise ApiError(f"no answer from Kubernetes at {self._credentials.server}: {error}") from error


def _throttled(reply: httpx.Response) -> bool:
    """A disruption budget refuses with 429 too, but in a Status object, and asking again would not help."""
    is_status = reply.headers.get("Content-Type", "").startswith("application/json")
    return reply.status_code == HTTPStatus.TOO_MANY_REQUESTS and not is_status


def _content(reply: httpx.Response) -> Json:
    try:
        content = reply.json()
    except ValueError:
        content = None
    if reply.is_success and isinstance(content, dict):
        return content
    if isinstance(content, dict) and content.get("kind") == "Status":
        causes = (content.get("details") or {}).get("causes") or []
        budgets = [cause["message"] for cause in causes if cause.get("reason") == "DisruptionBudget"]
        words = "; ".join(budgets) or content.get("message", "")
    else:
        words = f"{reply.request.url.path} gave {reply.text[:200].strip()!r}"
    raise ApiError(f"Kubernetes answered {reply.status_code}: {words}", reply.status_code)
