"""One reading of the cluster, and what has been written since."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from gpuplan.api.adapters.k8s.act.actions import Actions, for_each
from gpuplan.api.adapters.k8s.act.notices import Notices
from gpuplan.api.adapters.k8s.act.suspending import Suspensions
from gpuplan.api.adapters.k8s.objects.fields import stamp
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.read.records import Record, Records
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.k8s.translate.observe import Observer
from gpuplan.api.adapters.k8s.translate.reading import Reading, controller_of
from gpuplan.api.adapters.k8s.translate.room import NodeRoom
from gpuplan.api.adapters.k8s.workloads.parts import by_rank, grouped
from gpuplan.api.adapters.marks import Mark, fits, role_sizes


@dataclass
class Writer:
    """What starting, stopping and upkeep share until the next reading."""

    actions: Actions
    records: Records
    notices: Notices
    seen: Reading
    snapshot: Observer
    suspensions: Suspensions
    evictable: set[Pod] = field(default_factory=set)
    """Pods whose evictions have been rehearsed."""
    disruptions: Counter[str] = field(default_factory=Counter)
    """What they would use of each disruption budget."""
    crowded_out: dict[str, str] = field(default_factory=dict)
    """Gangs that cannot start only because of another start of the same plan, each with the cause."""

    @cached_property
    def rehearsal(self) -> NodeRoom:
        """The cluster as it will be after the starts that have been approved so far."""
        return NodeRoom(self.seen.objects, self.seen.now, self.seen.tenants)

    def record(self, marks: Mapping[str, Mark]) -> set[str]:
        """Store marks, and show them on waiting pods. Returns the jobs whose marks could not be stored."""
        gangs = self.seen.gangs
        records = {job_id: self._noted(gangs[job_id], mark) for job_id, mark in marks.items() if job_id in gangs}
        unwritten = self.records.store(records)
        self.seen.records |= {job_id: record for job_id, record in records.items() if job_id not in unwritten}
        self.show(records.keys() - unwritten)
        return unwritten

    def show(self, job_ids: Iterable[str]) -> None:
        """Put each gang's reason on its waiting pods."""
        due: dict[Pod, Mark] = {}
        for job_id in sorted(job_ids):
            gang, mark = self.seen.gangs[job_id], self.seen.mark(job_id)
            if not gang.pending or gang.held:
                continue
            if mark.reason == "unplannable" and mark.message != self.snapshot.observation.unplannable.get(job_id):
                continue
            if mark.phase == "running" and gang.holders:
                mark = Mark(reason="no_room", message=f"It joins the running {job_id} once there is room for it.")
            # One that holds room has a seat, or has been started since it was read.
            waiting = (pod for pod in gang.pending if not self.seen.room.holds(pod))
            if mark.phase in ("waiting", "starting"):
                due |= {pod: mark for pod in waiting if self.notices.is_due(pod, mark)}
        for_each(due, lambda pod: self.notices.waiting(pod, due[pod]))

    def _noted(self, gang: Gang, mark: Mark) -> Record:
        seen = self.seen
        old = seen.records.get(gang.id) or Record(job=gang.id, owners=(), written_at=seen.now)
        if mark.reason == "launch_failed" and gang.id in self.crowded_out:
            # That is no failure of its own, and the next plan knows of the other start.
            mark = old.mark.afresh(reason="capacity", message=self.crowded_out[gang.id])
        if mark.reason == "launch_failed" and not gang.comes_back and old.mark.phase == "starting" and gang.has_run:
            # Its pods would not come back, so they keep their nodes until they can run there.
            mark = old.mark.running_on().but(reason="running", since=seen.now)
        in_run = mark.phase in ("running", "stopping") and gang.has_run
        left_out = old.left_out if gang.seats else ()
        if mark.phase == "starting":
            planned = self.seats(gang, mark)
            by_controller = grouped(by_rank(planned), controller_of)
            seats = {controller: tuple(planned[pod] for pod in pods) for controller, pods in by_controller.items()}
            leader_first, left_out = bool(gang.expected), tuple(pod.name for pod in gang.pending if pod not in planned)
        else:
            seats, leader_first = (old.seats, True) if mark.phase == "running" and gang.seats else ({}, False)
        return Record(
            job=gang.id,
            owners=tuple(sorted(gang.owners)),
            written_at=seen.now,
            mark=mark,
            submitted_at=seen.submitted_at(gang),
            claim=stamp(mark.since or seen.now) if mark.phase == "starting" else old.claim,
            started_at=seen.started_at(gang) if in_run else None,
            runs=old.runs + (in_run and old.started_at is None),
            broken=in_run and seen.broken(gang),
            seats=seats,
            left_out=left_out,
            leader_first=leader_first,
        )

    def seats(self, gang: Gang, mark: Mark) -> dict[Pod, str]:
        """The node of each pod that a start has one for. Empty if the pods have changed since the plan was made."""
        job, nodes = self.snapshot.observation.by_id.get(gang.id), iter(mark.nodes)
        if job is None or not fits(job, mark.nodes):
            return {}
        by_role = zip(self.snapshot.shapes[gang.id].by_role, role_sizes(job, mark), strict=True)
        return {pod: node for pods, size in by_role for pod, node in zip(pods, islice(nodes, size), strict=False)}
