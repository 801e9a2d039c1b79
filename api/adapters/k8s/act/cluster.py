"""Kubernetes as the shared loop sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from gpuplan.api.adapters.cluster import ClusterBusy, ClusterError, Observation
from gpuplan.api.adapters.k8s.act import between_plans, resizing, starting, stopping
from gpuplan.api.adapters.k8s.act.actions import Actions
from gpuplan.api.adapters.k8s.act.gating import Gating
from gpuplan.api.adapters.k8s.act.notices import Notices
from gpuplan.api.adapters.k8s.act.orders import Orders
from gpuplan.api.adapters.k8s.act.suspending import Suspensions
from gpuplan.api.adapters.k8s.act.writer import Writer
from gpuplan.api.adapters.k8s.client.credentials import Credentials
from gpuplan.api.adapters.k8s.client.lease import Lease
from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.memo import Memo
from gpuplan.api.adapters.k8s.objects.scope import Scope
from gpuplan.api.adapters.k8s.read.live import Live
from gpuplan.api.adapters.k8s.read.records import Records
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.k8s.translate.observe import Observer
from gpuplan.api.adapters.k8s.translate.reading import Reading
from gpuplan.api.adapters.marks import Mark
from gpuplan.models.schema import Job

TRANSLATION_LASTS = timedelta(seconds=3)
"""Objects that have not changed are not translated again for so long. Time alone can make a node count as down."""


class KubernetesCluster:
    """A `Cluster` that `Resizes`. It writes nothing unless it holds the Lease."""

    def __init__(self, credentials: Credentials, scope: Scope, namespace: str, lease_seconds: int = 15) -> None:
        self.server = Server(credentials)
        self.server.before_write = self._before_write
        self._lease_server = Server(credentials, timeout=lease_seconds / 3, patient=False)
        self._lease = Lease(self._lease_server, namespace, scope.scheduler, lease_seconds)
        self._live = Live(self.server, scope)
        self._records = Records(self.server, namespace, scope.scheduler)
        self._orders = Orders(self.server, namespace, scope.scheduler)
        self._actions = Actions(self.server, self._live.pods)
        self._notices = Notices(self._actions, scope.scheduler)
        self._suspensions = Suspensions(self.server, scope.scheduler)
        self._gating = Gating(self.server, scope)
        self._faults: dict[str, datetime] = {}
        self._memo = Memo()
        self._source: object = None
        """What the last reading was made from, until something is written."""
        self._writer = self._new_writer(Objects([], []), {}, scope)

    @property
    def gangs(self) -> Mapping[str, Gang]:
        """As last read."""
        return self._writer.seen.gangs

    def close(self) -> None:
        """Hand the Lease over, and drop the connections."""
        self._lease.close()
        self._live.close()
        self._lease_server.close()
        self.server.close()

    def follow(self, ring: Callable[[], None]) -> AbstractContextManager[None]:
        """The watches begin with the next reading, and end with `close`."""
        self._live.follow(ring)
        return nullcontext()

    def leading(self) -> bool:
        """Whether this replica holds the Lease."""
        if not self._lease.opened:
            self._lease.open()
        if not self._lease.held() and (error := self._lease.error):
            raise ClusterError(f"the Lease is out of reach: {error}")
        return self._lease.held()

    def read(self) -> Observation:
        """The cluster, with every start and stop that this replica has made."""
        self._records.load()
        scope = self._gating.scope()
        objects, expedited, now = self._live.read(scope), self._orders.load(), datetime.now(UTC)
        source = scope, objects, expedited, dict(self._records.by_job)
        if source != self._source or now - self._writer.seen.now > TRANSLATION_LASTS:
            self._writer, self._source = self._new_writer(objects, expedited, scope), source
            return self._writer.snapshot.observation
        last = self._writer
        self._writer = Writer(self._actions, self._records, self._notices, last.seen, last.snapshot, self._suspensions)
        return replace(last.snapshot.observation, now=now)

    def tend(self) -> bool:
        """See `between_plans`."""
        self._notices.new_epoch()
        return self._gating.lift_if_removed(self._writer.seen.objects.pods) or between_plans.tend(
            self._writer, self._faults
        )

    def objection(self, job: Job, mark: Mark) -> str | None:
        """Each step is rehearsed on top of those that have passed before it."""
        rehearse = {"starting": starting.rehearse, "running": resizing.rehearse}.get(mark.phase, stopping.rehearse)
        try:
            rehearse(self._writer, self.gangs[job.id], mark)
        except ClusterBusy:
            raise
        except ClusterError as error:
            return str(error)
        return None

    def record(self, marks: Mapping[str, Mark]) -> set[str]:
        """Marks are kept in ConfigMaps."""
        return self._writer.record(marks)

    def notify(self, job: Job, *, stop_at: datetime, message: str) -> None:
        """Each pod gets an annotation and an event."""
        stopping.warn(self._writer, self.gangs[job.id], stop_at, message)

    def stop(self, job: Job, *, requeue: bool, message: str) -> None:
        """Whether the pods come back is up to their controller."""
        stopping.stop(self._writer, self.gangs[job.id], message)

    def start(self, job: Job, nodes: Sequence[str]) -> None:
        """Which pod goes where was recorded with the job's starting mark."""
        starting.start(self._writer, self.gangs[job.id], nodes)

    def resize(self, job: Job, mark: Mark) -> None:
        """The pods that it gives up are evicted, and their controller makes new ones that wait."""
        resizing.resize(self._writer, self.gangs[job.id], mark)

    def undo_start(self, job_id: str) -> None:
        """The pods that have been bound or released are evicted, if they come back."""
        if gang := self.gangs.get(job_id):
            starting.undo(self._writer, gang)

    def _new_writer(self, objects: Objects, expedited: Mapping[str, list[str]], scope: Scope) -> Writer:
        self._memo.next_reading()
        seen = Reading(objects, scope, datetime.now(UTC), self._records.by_job, self._memo)
        return Writer(self._actions, self._records, self._notices, seen, Observer(seen, expedited), self._suspensions)

    def _before_write(self) -> None:
        self._source = None
        if not self._lease.held():
            raise ApiError("this replica does not hold the Lease")
