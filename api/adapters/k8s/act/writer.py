"""One reading of the cluster, and what has been written since."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from gpuplan.api.adapters.k8s.act.actions import Actions, for_each
from gpuplan.api.adapters.k8s.act.notices import Notices
from gpuplan.api.adapters.k8s.objects.fields import stamp
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.read.records import Record, Records
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.k8s.translate.observe import Observer
from gpuplan.api.adapters.k8s.translate.reading import Reading, controller_of
from gpuplan.api.adapters.k8s.translate.room import Room
from gpuplan.api.adapters.k8s.workloads.parts import by_rank, grouped
from gpuplan.api.adapters.marks import Mark


@dataclass
class Writer:
    """What starting, stopping and upkeep share until the next reading."""

    actions: Actions
    records: Records
    notices: Notices
    seen: Reading
    snapshot: Observer
    evictable: set[str] = field(default_factory=set)
    """Gangs whose evictions have been rehearsed."""
    torn: set[str] = field(default_factory=set)
    """Gangs that have lost a pod to an eviction."""
    disruption_budgets: list[Json] | None = None
    """Read when the first eviction is rehearsed."""
    disruptions: Counter[str] = field(default_factory=Counter)
    """What the evictable gangs would use of each of them."""
    crowded_out: dict[str, str] = field(default_factory=dict)
    """Gangs that cannot start only because of another start of the same plan, each with the cause."""

    @cached_property
    def rehearsal(self) -> Room:
        """The cluster as it will be after the starts that have been approved so far."""
        return Room(self.seen.objects, self.seen.now, self.seen.tenants)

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
                mark = Mark(reason="unplannable", message=f"it cannot join the present run of {job_id}")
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
        in_run = mark.phase in ("running", "stopping") and gang.has_run
        if mark.phase == "starting":
            seats, leader_first = self._seats(gang, mark), bool(gang.expected)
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
            broken=in_run and (gang.id in self.torn or seen.broken(gang)),
            seats=seats,
            leader_first=leader_first,
        )

    def _seats(self, gang: Gang, mark: Mark) -> dict[str, tuple[str, ...]]:
        """The plan lists nodes role by role, and by the next reading the roles may have been drawn otherwise."""
        planned = dict(zip(self.snapshot.lineups.get(gang.id, ()), mark.nodes, strict=False))
        by_controller = grouped(by_rank(planned), controller_of)
        return {controller: tuple(planned[pod] for pod in pods) for controller, pods in by_controller.items()}
