"""One reading of the cluster, and what has been written since."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from gpuplan.api.adapters.k8s.gangs import Gang
from gpuplan.api.adapters.k8s.notices import Notices
from gpuplan.api.adapters.k8s.objects import stamp
from gpuplan.api.adapters.k8s.reading import Reading
from gpuplan.api.adapters.k8s.records import Record, Records
from gpuplan.api.adapters.k8s.room import Room
from gpuplan.api.adapters.k8s.server import Server
from gpuplan.api.adapters.marks import Mark


@dataclass
class Turn:
    server: Server
    records: Records
    notices: Notices
    seen: Reading
    evictable: set[str] = field(default_factory=set)
    """Gangs whose evictions have passed a dry run."""
    torn: set[str] = field(default_factory=set)
    """Gangs that have lost a pod to an eviction."""

    @cached_property
    def rehearsal(self) -> Room:
        """The cluster as it will be after the starts that have been approved so far."""
        return Room(self.seen.objects, self.seen.now, self.seen.tenants)

    def record(self, marks: Mapping[str, Mark]) -> set[str]:
        gangs = self.seen.gangs
        records = {job_id: self._noted(gangs[job_id], mark) for job_id, mark in marks.items() if job_id in gangs}
        unwritten = self.records.store(records)
        self.seen.records |= {job_id: record for job_id, record in records.items() if job_id not in unwritten}
        self.show(records.keys() - unwritten)
        return unwritten

    def _noted(self, gang: Gang, mark: Mark) -> Record:
        seen = self.seen
        old = seen.records.get(gang.id) or Record(job=gang.id, owners=(), written_at=seen.now)
        in_run = mark.phase in ("running", "stopping") and bool(gang.holders)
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
        )

    def show(self, job_ids: Iterable[str]) -> None:
        """Put each gang's reason on its waiting pods."""
        for job_id in sorted(job_ids):
            gang, mark = self.seen.gangs[job_id], self.seen.mark(job_id)
            outdated = mark.reason == "unplannable" and mark.message != self.seen.observation.unplannable.get(job_id)
            if mark.phase == "running" and gang.holders:
                mark = Mark(reason="unplannable", message=f"it cannot join the present run of {job_id}")
            if mark.phase in ("waiting", "starting") and not gang.held and not outdated:
                for pod in gang.pending:
                    # One that holds room has been bound since it was read.
                    if not self.seen.room.holds(pod):
                        self.notices.waiting(pod, mark)
