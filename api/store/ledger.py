"""The rule for charging: what a snapshot shows to have run since the last one, cut into stretches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from gpuplan.api.store.memory import Grant, Memory
from gpuplan.api.store.tables import HOUR, micros
from gpuplan.models.schema import Job


@dataclass(frozen=True)
class Stretch:
    """Part of a run during which its GPUs, budget and class held still. With no `until` it is still open."""

    job: str
    started_at: int
    budget: str | None
    protected_until: int | None
    gpus: int
    charged: bool
    since: int
    until: int | None = None
    id: int | None = None


@dataclass
class Entry:
    """One epoch's changes to the ledger. `runs` has the open stretch of every running job."""

    closed: list[Stretch] = field(default_factory=list)
    opened: list[Stretch] = field(default_factory=list)
    runs: dict[str, Stretch] = field(default_factory=dict)

    def gpu_hours(self, start: int, now: int) -> dict[str, float]:
        """What these stretches charge to each budget between two times."""
        hours: dict[str, float] = defaultdict(float)
        finished = [stretch for stretch in self.opened if stretch.until is not None]
        for stretch in (*self.closed, *finished, *self.runs.values()):
            if stretch.charged and stretch.budget is not None:
                end = now if stretch.until is None else stretch.until
                hours[stretch.budget] += stretch.gpus * max(0, end - max(stretch.since, start)) / HOUR
        return hours


class Accountant:
    """Compares a snapshot with the last stretch known of each job id."""

    def __init__(
        self, known: Mapping[str, Stretch], memory: Memory, leaves: Collection[str], last_at: int | None, now: int
    ) -> None:
        self._known = known
        self._grants = memory.grants
        self._charged = set(memory.charged)
        self._spent = set(memory.spent)
        self._leaves = leaves
        self._last_at = now if last_at is None else last_at
        self._now = now

    def enter(self, jobs: Iterable[Job], max_min_runtime: float) -> Entry:
        entry = Entry()
        for job in jobs:
            if job.run is not None:
                stretches = list(self._stretches(job, max_min_runtime))
                entry.runs[job.id] = stretches[-1]
                entry.opened += [stretch for stretch in stretches if stretch.id is None]
        # A run that has gone is charged to the last snapshot that showed it, as nothing says when it ended.
        entry.closed = [
            replace(stretch, until=self._seen_until(stretch))
            for job, stretch in self._known.items()
            if stretch.until is None and entry.runs.get(job) is not stretch
        ]
        return entry

    def _stretches(self, job: Job, max_min_runtime: float) -> Iterator[Stretch]:
        assert job.run is not None
        started_at, before = micros(job.run.started_at), self._known.get(job.id)
        # However its start is reported, a job id is never charged twice for one instant.
        since = started_at if before is None else max(started_at, self._seen_until(before))
        seen = Stretch(job.id, started_at, job.budget, None, len(job.run.nodes) * job.gpus_per_instance, False, since)
        grant = self._grants.get(job.id)
        if before is not None and self._same_run(before, seen):
            yield self._continued(before, seen)
        elif grant is not None and self._follows(grant, seen):
            yield replace(seen, protected_until=grant.protected_until, charged=grant.charged and self._pays(seen))
        else:
            yield from self._unplanned(job, seen, min(job.min_runtime, max_min_runtime))

    def _same_run(self, before: Stretch, seen: Stretch) -> bool:
        """A start that lies before the last sighting of this id corrects that run's start."""
        overlaps = seen.started_at < self._seen_until(before) and seen.budget == before.budget
        return seen.started_at == before.started_at or overlaps

    def _continued(self, before: Stretch, seen: Stretch) -> Stretch:
        budget = before.budget if before.budget in self._leaves else seen.budget
        after = replace(seen, budget=budget, protected_until=before.protected_until)
        charged = seen.job in self._charged if before.until is None else before.charged
        after = replace(after, charged=charged and self._pays(after))
        unchanged = replace(before, since=after.since, id=None) == after
        return before if unchanged else after

    def _follows(self, grant: Grant, seen: Stretch) -> bool:
        in_time = grant.withdrawn_at is None or seen.started_at <= grant.withdrawn_at
        return in_time and grant.budget == seen.budget

    def _unplanned(self, job: Job, seen: Stretch, min_runtime: float) -> Iterator[Stretch]:
        """A run that no stored plan started is charged throughout if it is funded, else while it is protected."""
        assert job.run is not None
        given = job.run.protected_until
        protected_until = seen.started_at + round(min_runtime * 1e6) if given is None else micros(given)
        funded = min_runtime > 0 and seen.budget not in self._spent
        if not self._pays(seen) or (not funded and protected_until <= seen.since):
            yield seen
        elif funded or protected_until >= self._now:
            yield replace(seen, charged=True)
        else:
            yield replace(seen, charged=True, until=protected_until)
            yield replace(seen, since=protected_until)

    def _pays(self, stretch: Stretch) -> bool:
        return stretch.budget in self._leaves

    def _seen_until(self, stretch: Stretch) -> int:
        return max(stretch.since, self._last_at) if stretch.until is None else stretch.until
