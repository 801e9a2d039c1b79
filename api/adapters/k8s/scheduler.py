"""Kubernetes as the shared loop sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from gpuplan.api.adapters.cluster import ClusterError, Observation
from gpuplan.api.adapters.k8s import chores, starting, stopping
from gpuplan.api.adapters.k8s.credentials import Credentials
from gpuplan.api.adapters.k8s.lease import Lease
from gpuplan.api.adapters.k8s.live import Live
from gpuplan.api.adapters.k8s.notices import Notices
from gpuplan.api.adapters.k8s.objects import Objects
from gpuplan.api.adapters.k8s.reading import Reading, Scope
from gpuplan.api.adapters.k8s.records import Records
from gpuplan.api.adapters.k8s.server import ApiError, Server
from gpuplan.api.adapters.k8s.turn import Turn
from gpuplan.api.adapters.marks import Mark
from gpuplan.models.schema import Job


class Scheduler:
    """A `Cluster`. It writes nothing unless it holds the Lease."""

    def __init__(self, credentials: Credentials, scope: Scope, namespace: str, lease_seconds: int = 15) -> None:
        self.server = Server(credentials)
        self.server.before_write = self._check_lease
        self._scope = scope
        self._lease_server = Server(credentials, timeout=lease_seconds / 3)
        self._lease = Lease(self._lease_server, namespace, scope.scheduler, lease_seconds)
        self._live = Live(self.server, scope.scheduler)
        self._records = Records(self.server, namespace, scope.scheduler)
        self._notices = Notices(self.server, scope.scheduler)
        self._turn = self._new_turn(Objects([], []))

    def close(self) -> None:
        self._lease.close()
        self._lease_server.close()
        self.server.close()

    def leading(self) -> bool:
        if not self._lease.opened:
            self._lease.open()
        if not self._lease.held() and (error := self._lease.error):
            raise ClusterError(f"the Lease is out of reach: {error}")
        return self._lease.held()

    def read(self) -> Observation:
        self._records.load()
        self._turn = self._new_turn(self._live.read())
        return self._turn.seen.observation

    def tend(self) -> bool:
        self._notices.new_epoch()
        return chores.tend(self._turn)

    def objection(self, job: Job, mark: Mark) -> str | None:
        rehearse = starting.rehearse if mark.phase == "starting" else stopping.rehearse
        try:
            rehearse(self._turn, self._turn.seen.gangs[job.id], mark)
        except ClusterError as error:
            return str(error)
        return None

    def record(self, marks: Mapping[str, Mark]) -> set[str]:
        return self._turn.record(marks)

    def stop(self, job: Job, *, requeue: bool, message: str) -> None:
        """Whether the pods come back is up to their controller."""
        stopping.stop(self._turn, self._turn.seen.gangs[job.id], message)

    def start(self, job: Job, nodes: Sequence[str]) -> None:
        starting.start(self._turn, self._turn.seen.gangs[job.id], nodes)

    def undo_start(self, job_id: str) -> None:
        if gang := self._turn.seen.gangs.get(job_id):
            starting.undo(self._turn, gang)

    def _new_turn(self, objects: Objects) -> Turn:
        seen = Reading(objects, self._scope, datetime.now(UTC), self._records.by_job)
        return Turn(self.server, self._records, self._notices, seen)

    def _check_lease(self) -> None:
        if not self._lease.held():
            raise ApiError("this replica does not hold the Lease")
