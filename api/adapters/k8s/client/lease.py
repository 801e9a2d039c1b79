"""One leader among the replicas, through a Lease."""

from __future__ import annotations

import logging
import socket
import threading
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from gpuplan.api.adapters.k8s.objects.fields import stamp
from gpuplan.api.adapters.k8s.objects.kinds import Json

log = logging.getLogger(__name__)


class Lease:
    """Renewed from a thread, so that a slow epoch does not lose it.

    Clocks differ between machines, so times in the Lease are never compared with ours: it has expired when it has
    stayed unchanged for its duration by our own clock. The holder stops writing a third of that earlier.
    """

    def __init__(self, server: Server, namespace: str, name: str, seconds: int) -> None:
        self._server, self._name, self._seconds = server, name, seconds
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self._held_until = 0.0
        self._seen = ("", 0.0)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="lease", daemon=True)
        self.error: ApiError | None = None
        """Why the last attempt failed, unless it was for another replica."""

    def open(self) -> None:
        """Returns once the Lease is ours, or is seen to be in use. One left by a crash has to expire first."""
        self._attempt()
        version, deadline = self._seen[0], time.monotonic() + self._seconds * 4 / 3
        while version and self._seen[0] == version and not self.held() and time.monotonic() < deadline:
            time.sleep(min(self._seconds / 6, 1))
            self._attempt()
        self._thread.start()

    @property
    def opened(self) -> bool:
        """Whether it is being renewed or waited for."""
        return self._thread.is_alive()

    def held(self) -> bool:
        """Whether this replica may write."""
        return time.monotonic() < self._held_until

    def close(self) -> None:
        """Hand the Lease over at once, so that the next leader need not wait for it to expire."""
        if not self.opened:
            return
        self._closing.set()
        self._thread.join()
        self._held_until = 0.0
        with suppress(ApiError):
            lease = self._server.get(f"{self._leases}/{self._name}")
            if lease and lease["spec"].get("holderIdentity") == self._identity:
                lease["spec"]["holderIdentity"] = ""
                self._server.write("PUT", f"{self._leases}/{self._name}", lease)

    def _keep(self) -> None:
        while not self._closing.wait(self._seconds / 6):
            self._attempt()

    def _attempt(self) -> None:
        asked_at = time.monotonic()
        try:
            lease = self._server.get(f"{self._leases}/{self._name}")
            if lease and self._other_holder(lease):
                self._held_until, self.error = 0.0, None
                return
            self._take(lease)
        except ApiError as error:
            self.error = None if error.status == HTTPStatus.CONFLICT else error
            return
        if not self.held():
            log.info("leading as %s", self._identity)
        self._held_until, self.error = asked_at + self._seconds * 2 / 3, None

    def _other_holder(self, lease: Json) -> str | None:
        version, spec = lease["metadata"]["resourceVersion"], lease.get("spec") or {}
        if version != self._seen[0]:
            self._seen = (version, time.monotonic())
        holder: str | None = spec.get("holderIdentity")
        expired = time.monotonic() - self._seen[1] >= spec.get("leaseDurationSeconds", self._seconds)
        return None if expired or holder == self._identity else holder

    def _take(self, lease: Json | None) -> None:
        now = stamp(datetime.now(UTC))
        spec: Json = dict((lease or {}).get("spec") or {})
        if spec.get("holderIdentity") != self._identity:
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": self._identity, "renewTime": now, "leaseDurationSeconds": self._seconds}
        if lease is None:
            self._server.write("POST", self._leases, {"metadata": {"name": self._name}, "spec": spec})
        else:
            self._server.write("PUT", f"{self._leases}/{self._name}", lease | {"spec": spec})
