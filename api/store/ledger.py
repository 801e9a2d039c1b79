"""The rule for charging: what has run since the last epoch, cut into stretches.

The last plan says who pays, and how much. The snapshot and the reports of ended runs say for how long.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gpuplan.api.ended import EndedRun
from gpuplan.api.store.holdings import RunPrices, hosts_text, request_text
from gpuplan.api.store.memory import Grant, Memory
from gpuplan.api.store.tables import HOUR, SECOND, micros, moment
from gpuplan.models.schema import Job

LONGEST_CLEAN_UP = 60 * SECOND
"""A cluster goes on showing a run for a moment after the time that it gives as its end."""

Payer = tuple[str, str | None]
"""A budget, and the user if there is one."""


@dataclass(frozen=True)
class Stretch:
    """Part of a run during which its GPUs, payer and price held still. With no `until` it is still open."""

    job: str
    started_at: int
    budget: str | None
    user: str | None
    gpus: int
    cost: float
    """The hours that an hour of it counts for: priced if it is charged, and otherwise its GPUs."""
    since: int
    until: int | None = None
    charged: bool = False
    protected_until: int | None = None
    hosts: str | None = field(default=None, compare=False)
    request: str | None = field(default=None, compare=False)
    outcome: str | None = None
    """Not None once the caller has said that the run ended at `until`."""
    id: int | None = None

    def at_cost(self, cost: float | None) -> Stretch:
        """Charged at so much an hour, or free for None."""
        return replace(self, charged=cost is not None, cost=self.gpus if cost is None else cost)

    def hours(self, start: int, now: int) -> float:
        """What it counts for between two times."""
        end = now if self.until is None else min(self.until, now)
        return self.cost * max(0, end - max(self.since, start)) / HOUR


@dataclass(frozen=True)
class Entry:
    """The ledger as one epoch leaves it, for the jobs that the epoch concerns."""

    timelines: Mapping[str, Sequence[Stretch]]
    """Each job's recent stretches, in order. Those with no id are new."""
    were_open: Collection[int | None]
    """The ids of the stretches that were open before this epoch."""
    unpaid: Sequence[str] = ()
    """The jobs whose reports say too little to be charged by."""

    @cached_property
    def unsettled(self) -> list[Stretch]:
        """The stretches that the database does not yet hold as closed."""
        stretches = (stretch for timeline in self.timelines.values() for stretch in timeline)
        return [stretch for stretch in stretches if stretch.id is None or stretch.id in self.were_open]

    @property
    def changed(self) -> list[Stretch]:
        """Those of them that are new, or have been closed. A run that goes on as it was costs no write."""
        return [stretch for stretch in self.unsettled if stretch.id is None or stretch.until is not None]

    @cached_property
    def runs(self) -> dict[str, Stretch]:
        """The open stretch of every running job."""
        return {stretch.job: stretch for stretch in self.unsettled if stretch.until is None}

    def charges(self, start: int, now: int) -> dict[Payer, float]:
        """What the unsettled stretches charge between two times."""
        hours: dict[Payer, float] = defaultdict(float)
        for stretch in self.unsettled:
            if stretch.charged and stretch.budget is not None:
                hours[stretch.budget, stretch.user] += stretch.hours(start, now)
        return hours


@dataclass(frozen=True)
class Terms:
    """What one epoch's charges are reckoned by."""

    memory: Memory
    prices: RunPrices
    leaves: Collection[str]
    known: Collection[str]
    """Every budget that is in the tree, or was."""
    max_min_runtime: float
    all_pay: bool
    """Nothing is reclaimed, so no work runs free."""
    last_at: int
    now: int
    earliest_report: int
    """A run that ended before this is not taken in, as an import or a daily total may hold it already."""


class Accountant:
    """Compares a snapshot with the stretches that are known of each job id."""

    def __init__(self, known: Mapping[str, Sequence[Stretch]], terms: Terms) -> None:
        self._timelines = defaultdict(list, {job: list(stretches) for job, stretches in known.items()})
        self._were_open = {stretch.id for stretches in known.values() for stretch in stretches if stretch.until is None}
        self._terms = terms
        self._charged = set(terms.memory.charged)
        self._spent = set(terms.memory.spent)
        self._unpaid: list[str] = []

    def enter(self, jobs: Iterable[Job], ended: Iterable[EndedRun]) -> Entry:
        """Take in one epoch. A run that lies ahead has not begun."""
        now = moment(self._terms.now)
        running = {job.id: job for job in jobs if job.run is not None and job.run.started_at <= now and _is_use(job)}
        for name in self._timelines.keys() - running.keys():
            self._close(self._timelines[name])
        for job in running.values():
            self._see(job, self._timelines[job.id])
        for report in sorted(ended, key=lambda report: report.ended_at):
            self._end(report, self._timelines[report.job])
        timelines = {job: timeline for job, timeline in self._timelines.items() if timeline}
        return Entry(timelines, self._were_open, self._unpaid)

    def _close(self, timeline: list[Stretch]) -> None:
        """A run that has gone is charged to the last snapshot that showed it, until its end is reported."""
        if not timeline or timeline[-1].until is not None:
            return
        last = timeline[-1]
        until = self._seen_until(last)
        timeline[-1] = replace(last, until=until)
        # Should the run turn out to have lasted longer, that time is charged as the last plan said.
        repriced = last.at_cost(self._planned_cost(last, last.cost))
        if repriced != last:
            timeline.append(replace(repriced, since=until, until=until, id=None))

    def _see(self, job: Job, timeline: list[Stretch]) -> None:
        """Bring a running job's timeline up to now."""
        assert job.run is not None
        started_at, gpus = micros(job.run.started_at), job.gpus_in(job.run)
        before = timeline[-1] if timeline else None
        if job.run.stopping and before is not None and before.until is None and before.started_at == started_at:
            # It gives up its nodes one by one, and is charged for all until its reported end.
            gpus = max(gpus, before.gpus)
        if before is not None and self._goes_on(job, before, started_at, gpus):
            return
        # A cluster may forget the start of a run that it is stopping.
        if job.run.stopping and job.id in self._terms.memory.stops and before is not None and before.until is None:
            started_at = before.started_at
        # However its start is reported, a job id is never charged twice for one instant.
        since = started_at if before is None else max(started_at, self._seen_until(before))
        seen = Stretch(job.id, started_at, job.budget, job.user, gpus, gpus, since)
        if before is None or not self._same_run(before, seen):
            self._close(timeline)
            timeline += self._new_run(job, _described(seen, job))
            return
        after = self._continued(job, before, seen)
        is_replaced = (job.replace_lost or job.elastic) and before.hosts != hosts_text(job.run.nodes)
        if after.gpus < before.gpus and before.until is None and self._has_just_shrunk(before):
            timeline[-1] = replace(before, until=self._terms.now)
            timeline.append(_described(replace(after, since=self._terms.now), job))
        elif is_replaced or replace(before, since=after.since, id=None) != after:
            timeline[-1] = replace(before, until=self._seen_until(before))
            timeline.append(_described(after, job))

    def _has_just_shrunk(self, before: Stretch) -> bool:
        """A loss that no plan ordered is what brought this epoch, if epochs come as often as an adapter's."""
        unplanned = self._planned_cost(before, None) == before.cost
        return unplanned and self._terms.now - self._terms.last_at <= LONGEST_CLEAN_UP

    def _goes_on(self, job: Job, before: Stretch, started_at: int, gpus: int) -> bool:
        """Whether the stretch is open and nothing about it has changed, as with most runs in most epochs."""
        if before.until is not None or job.replace_lost or job.min_instances or job.roles:
            return False
        if (before.started_at, before.budget, before.user, before.gpus) != (started_at, job.budget, job.user, gpus):
            return False
        pays = job.id in self._charged and self._pays(before)
        return before.charged == pays and before.cost == (self._terms.memory.costs.get(job.id) if pays else gpus)

    def _same_run(self, before: Stretch, seen: Stretch) -> bool:
        """A start that lies before the last sighting of this id corrects that run's start."""
        overlaps = seen.started_at < self._seen_until(before) and seen.budget == before.budget
        return seen.started_at == before.started_at or overlaps

    def _continued(self, job: Job, before: Stretch, seen: Stretch) -> Stretch:
        """The run since the last epoch. It stays with the budget that it started under."""
        leaves = self._terms.leaves
        budget = seen.budget if seen.budget in leaves and before.budget not in leaves else before.budget
        after = replace(seen, budget=budget, protected_until=before.protected_until)
        cost = self._planned_cost(replace(before, budget=budget), None)
        pays = self._pays(after) and (job.id in self._charged if before.until is None else before.charged)
        if pays and (cost is None or seen.gpus != before.gpus):
            cost = self._terms.prices.of_run(job)
        return after.at_cost(cost)

    def _planned_cost(self, last: Stretch, otherwise: float | None) -> float | None:
        """What an hour costs from the end of a run's last stretch on, or None if it is free."""
        as_before = last.cost if last.charged else otherwise
        if not self._pays(last):
            return None
        if last.until is not None:
            return as_before
        return self._terms.memory.costs.get(last.job, as_before) if last.job in self._charged else None

    def _new_run(self, job: Job, seen: Stretch) -> list[Stretch]:
        assert job.run is not None
        grant = self._terms.memory.grants.get(job.id)
        if grant is not None and _follows(grant, seen):
            as_planned = grant.cost is not None and (grant.hosts, grant.gpus) == (seen.hosts, seen.gpus)
            return [self._granted(seen, grant, grant.cost if as_planned else self._terms.prices.of_run(job))]
        min_runtime = protection_seconds(job, self._terms.max_min_runtime)
        protected_until = seen.started_at + round(min_runtime * SECOND)
        if job.run.protected_until is not None:
            protected_until = micros(job.run.protected_until)
        funded = self._terms.all_pay or (min_runtime > 0 and (job.expedite or seen.budget not in self._spent))
        return list(self._unplanned(seen, self._terms.prices.of_run(job), funded, protected_until))

    def _granted(self, seen: Stretch, grant: Grant, cost: float | None) -> Stretch:
        pays = grant.charged and seen.budget in self._terms.known
        return replace(seen, protected_until=grant.protected_until).at_cost(cost if pays else None)

    def _unplanned(self, seen: Stretch, cost: float, funded: bool, protected_until: int) -> Iterator[Stretch]:
        """A run that no stored plan started is charged throughout if it is funded, else while it is protected."""
        end = self._terms.now if seen.until is None else seen.until
        if not self._pays(seen) or (not funded and protected_until <= seen.since):
            yield seen
        elif funded or protected_until >= end:
            yield seen.at_cost(cost)
        else:
            yield replace(seen, until=protected_until, outcome=None).at_cost(cost)
            yield replace(seen, since=protected_until)

    def _end(self, report: EndedRun, timeline: list[Stretch]) -> None:
        """Charge a run to its reported end. A report takes no hour back, and a run that is still shown goes on."""
        ended_at = min(micros(report.ended_at), self._terms.now)
        if ended_at < self._terms.earliest_report:
            return
        started_at = self._start_of(report, timeline, ended_at)
        if started_at is None:
            self._unpaid.append(report.job)
            return
        index = _last_of_run(timeline, started_at, ended_at)
        if index is None:
            self._add_unseen(report, timeline, started_at, ended_at)
            return
        last = timeline[index]
        if last.until is None:
            return
        later = [stretch.since for stretch in timeline[index + 1 :]]
        until = max(last.until, min([ended_at, *later]))
        outcome = report.outcome or last.outcome or ""
        if last.id is None or last.id in self._were_open:
            if 0 < last.until - ended_at <= LONGEST_CLEAN_UP:
                until = max(ended_at, last.since)
            timeline[index] = replace(last, until=until, outcome=outcome)
        elif (until, outcome) != (last.until, last.outcome):
            timeline.insert(index + 1, replace(last, since=last.until, until=until, outcome=outcome, id=None))

    def _start_of(self, report: EndedRun, timeline: Sequence[Stretch], ended_at: int) -> int | None:
        """If the report does not say: the last start before its end, whether that was seen or only planned."""
        if report.started_at is not None:
            return micros(report.started_at)
        earlier = [stretch for stretch in timeline if stretch.started_at < ended_at]
        grant = self._terms.memory.grants.get(report.job)
        planned_at = grant.started_at if grant else None
        if planned_at is not None and planned_at <= ended_at:
            ran_since = any(stretch.until is None or stretch.until > planned_at for stretch in earlier)
            if not ran_since:
                return planned_at
        return earlier[-1].started_at if earlier else None

    def _add_unseen(self, report: EndedRun, timeline: list[Stretch], started_at: int, ended_at: int) -> None:
        """Charge a run that began and ended between two epochs."""
        if started_at > ended_at:
            return
        gpus = report.gpus or 0
        run = Stretch(report.job, started_at, report.budget, report.user, gpus, gpus, started_at, ended_at)
        run = replace(run, outcome=report.outcome or "")
        grant = self._terms.memory.grants.get(report.job)
        if grant and grant.started_at is not None and _follows(grant, replace(run, budget=run.budget or grant.budget)):
            run = replace(run, budget=grant.budget, user=grant.user, gpus=grant.gpus)
            stretches = [self._granted(replace(run, hosts=grant.hosts, request=grant.request), grant, grant.cost)]
        elif report.gpus is not None:
            min_runtime = min(report.min_runtime, self._terms.max_min_runtime)
            funded = self._terms.all_pay or (min_runtime > 0 and run.budget not in self._spent)
            if run.budget and not (funded or "min_runtime" in report.model_fields_set):
                self._unpaid.append(report.job)
                return
            cost = gpus * self._terms.prices.of_gpu(report.gpu_type) * report.usage_factor
            stretches = list(self._unplanned(run, cost, funded, started_at + round(min_runtime * SECOND)))
        else:
            self._unpaid.append(report.job)
            return
        place = sum(stretch.since < started_at for stretch in timeline)
        timeline[place:place] = stretches

    def _pays(self, stretch: Stretch) -> bool:
        """What the last plan charged is paid, whatever has become of its budget since."""
        terms = self._terms
        return stretch.budget in terms.leaves or (stretch.job in self._charged and stretch.budget in terms.known)

    def _seen_until(self, stretch: Stretch) -> int:
        return max(stretch.since, self._terms.last_at) if stretch.until is None else stretch.until


def protection_seconds(job: Job, max_min_runtime: float) -> float:
    """The protection that a job asks for, as the policy and its time limit cut it."""
    return min(job.min_runtime, max_min_runtime, job.time_limit or max_min_runtime)


def _is_use(job: Job) -> bool:
    """Adapters also show room that is merely taken: by work with no GPU, or by a stand-in that began in 1970."""
    return bool(job.budget or (job.gpus and job.run and job.run.started_at.timestamp() > 0))


def _described(stretch: Stretch, job: Job) -> Stretch:
    return replace(stretch, hosts=hosts_text(job.run.nodes if job.run else ()), request=request_text(job))


def _follows(grant: Grant, seen: Stretch) -> bool:
    in_time = grant.withdrawn_at is None or seen.started_at <= grant.withdrawn_at
    return in_time and grant.is_for(seen.budget)


def _last_of_run(timeline: Sequence[Stretch], started_at: int, ended_at: int) -> int | None:
    """The place of a run's last stretch. Failing a run with this start, one that overlaps it is taken for it."""
    same = [index for index, stretch in enumerate(timeline) if stretch.started_at == started_at]
    overlapping = [
        index
        for index, stretch in enumerate(timeline)
        if stretch.since < ended_at and (stretch.until is None or stretch.until > started_at)
    ]
    return max(same or overlapping, default=None)
