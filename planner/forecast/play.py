"""The planner, played forward: plan, carry the plan out, go on to the next event, and plan again.

Only the snapshot's own queue is played. Submitting past jobs again, as a guess at what will arrive, foretold the starts
that really came less well, and took up to three times as long.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from gpuplan.models.problem.checkpoints import saves_of
from gpuplan.models.schema import Job, Plan, Snapshot, Start
from gpuplan.models.schema.forecast import History
from gpuplan.planner.carry.advance import advance
from gpuplan.planner.carry.handover import Handover
from gpuplan.planner.epoch import quick_plan
from gpuplan.planner.forecast.charges import window_of
from gpuplan.planner.forecast.clock import NEVER, Clock, Pace
from gpuplan.planner.forecast.lengths import Lengths
from gpuplan.planner.forecast.runs import protected_until
from gpuplan.planner.forecast.solvency import Solvency, Stay

MOST_RECORDS = 300_000
"""The bound on a forecast's work: jobs, nodes and budgets, summed over all its plans."""


@dataclass
class _Run:
    """A run's times, as the forecast expects them."""

    job: Job
    since: float
    end: float
    protected_until: float
    paid_until: float
    """The window has its hours up to this time."""


class Play:
    """One future of a snapshot. `run` fills in `starts`, the first start of each job that was waiting."""

    def __init__(self, snapshot: Snapshot, plan: Plan, history: History) -> None:
        self.starts: dict[str, float] = {}
        self.now = 0.0
        self._clock = Clock(snapshot.now)
        self._snapshot = snapshot.model_copy(update={"jobs": [_dated(job, snapshot.now) for job in snapshot.jobs]})
        self._plan = plan
        self._lengths = Lengths(history.jobs)
        self._opening = partial(window_of, snapshot, history.charges)
        self._window, self._solvency = self._opening(), Solvency(snapshot, plan)
        self._runs = {job.id: self._run_so_far(job) for job in snapshot.jobs if job.run}
        self._every_run = list(self._runs.values())
        self._work_left: dict[str, float] = {}
        self._awaited = {start.job for start in plan.start}
        self._awaited |= {wait.job for wait in plan.wait if wait.reason != "impossible"}
        self._before = 0.0
        """The time of the plan before this one."""
        self._vacated: dict[str, float] = {}
        """The nodes on which a job has ended since then, and when."""
        self._carry_out()

    def run(self, horizon: float) -> bool:
        """Play until every job has started or the horizon is reached. False if the bound on work comes first."""
        pace = Pace(self._records())
        calendar = sorted({*self._window_edges(), *self.recoveries().values()})
        plans = work = 0
        while self._awaited and self.now < horizon:
            plans += 1
            work += self._records()
            if work > MOST_RECORDS:
                return False
            self._go_to(min(horizon, self._next_plan(calendar, pace.due(plans), pace.longest_pause(self.now))))
            self._plan = quick_plan(self._snapshot)
            self._carry_out()
        return True

    def recoveries(self) -> dict[str, float]:
        """When each spent budget funds jobs again, if no more jobs start than have so far."""
        stays = (Stay(run.job, run.since, run.end, run.protected_until) for run in self._every_run)
        return self._solvency.recoveries(self._opening, stays)

    def _records(self) -> int:
        return len(self._snapshot.jobs) + len(self._snapshot.nodes) + len(self._snapshot.budgets)

    def _run_so_far(self, job: Job) -> _Run:
        assert job.run
        start = self._clock.seconds(job.run.started_at)
        end = start + self._lengths.expected(job, -start)
        return _Run(job, 0.0, end, protected_until(job, self._snapshot.policy, self._clock), paid_until=0.0)

    def _window_edges(self) -> Iterator[float]:
        snapshot = self._snapshot
        windows = [
            *snapshot.bookings,
            *(window for node in snapshot.nodes for window in node.maintenance),
            *(boost for budget in snapshot.budgets for boost in budget.boosts),
        ]
        notices = {min(job.notice, snapshot.policy.max_notice) for job in snapshot.jobs}
        for start, end in {(window.start, window.end) for window in windows}:
            yield from (self._clock.seconds(start), self._clock.seconds(end))
        for start in {booking.start for booking in snapshot.bookings}:
            # Those in a booking's way are warned beforehand, so that it begins on time.
            yield from (self._clock.seconds(start) - notice for notice in sorted(notices)[-3:])

    def _next_plan(self, calendar: list[float], due: float, longest_pause: float) -> float:
        """The next event; or, where events crowd, the last one that the pace asks this plan to cover."""
        events = [run.end for run in self._runs.values()]
        events += [run.protected_until for run in self._runs.values() if run.protected_until > self.now]
        events += [at for job in self._snapshot.jobs if not job.run for at in self._own_times(job) if at > self.now]
        turns = [self._clock.seconds(wait.turn_at) for wait in self._plan.wait if wait.turn_at]
        events += [at for at in turns if at > self.now]
        events += calendar[bisect_right(calendar, self.now) : bisect_right(calendar, max(due, self.now)) + 1]
        covered = [at for at in events if at <= due]
        upcoming = max(covered) if covered else min([*events, self.now + longest_pause])
        return max(self.now, upcoming)

    def _own_times(self, job: Job) -> list[float]:
        """The times of a waiting job's own that may let it start."""
        moments = (job.not_before, job.reservation and job.reservation.start_by)
        return [self._clock.seconds(moment) for moment in moments if moment]

    def _go_to(self, time: float) -> None:
        """Charge the time in between, and take out the jobs that have ended."""
        self._charge_until(time)
        self._before, self.now, self._vacated = self.now, time, {}
        jobs = []
        for job in self._snapshot.jobs:
            if job.run and self._runs[job.id].end <= time:
                self._vacate(job.run.nodes, self._runs.pop(job.id).end)
            else:
                jobs.append(job)
        budgets = self._window.budgets_at(self._snapshot.budgets, time)
        update = {"now": self._clock.moment(time), "jobs": jobs, "budgets": budgets}
        self._snapshot = self._snapshot.model_copy(update=update)

    def _vacate(self, nodes: list[str], at: float) -> None:
        for node in nodes:
            self._vacated[node] = max(at, self._vacated.get(node, at))

    def _charge_until(self, time: float) -> None:
        by_user, costs = self._snapshot.policy.fair_between_users, self._plan.costs
        rates: defaultdict[tuple[str, float, float, str | None], float] = defaultdict(float)
        for name, run in self._runs.items():
            if name in costs and (budget := run.job.budget):
                rates[budget, run.paid_until, min(time, run.end), run.job.user if by_user else None] += costs[name]
            run.paid_until = max(run.paid_until, time)
        for (budget, since, until, user), rate in rates.items():
            self._window.charge(budget, rate, since, until, user)

    def _carry_out(self) -> None:
        """Each start is put back to the time when its room came free, as if there had been a plan at every event."""
        plan, before = self._plan, {job.id: job for job in self._snapshot.jobs}
        due_at = Handover(plan).due_at
        leaving = [action.job for actions in (plan.preempt, plan.migrate, plan.resize) for action in actions]
        gone_at = {name: self._leaves_at(name, self._clock.seconds(due_at(name))) for name in leaving}
        begins = {start.job: self._begins_at(before[start.job], start, gone_at) for start in plan.start}
        for victim in plan.preempt:
            self._stop(self._runs[victim.job], gone_at[victim.job])
        after = advance(self._snapshot, plan)
        jobs = [self._begin(job, begins[job.id]) if job.id in begins else job for job in after.jobs]
        self._runs = {job.id: self._runs[job.id] for job in jobs if job.run}
        self._snapshot = after.model_copy(update={"jobs": jobs})
        resized = {resize.job for resize in plan.resize}
        for job in (job for job in jobs if job.id in resized):
            self._resize(self._runs[job.id], job, max(self.now, gone_at[job.id]))

    def _resize(self, run: _Run, job: Job, at: float) -> None:
        """It pays for its new size from then on. Its end stays, as how its speed follows its size is unknown."""
        self._every_run.append(replace(run, end=at))
        run.job, run.since = job, at

    def _stop(self, run: _Run, at: float) -> None:
        """What it has not saved is done again."""
        job, saves = run.job, saves_of(run.job, self._snapshot.policy)
        lost = job.restart_cost + (saves.unsaved(self._clock.moment(at).timestamp()) if saves else 0.0)
        self._work_left[job.id] = min(max(0.0, run.end - at) + lost, job.time_limit or NEVER)
        run.end = at

    def _leaves_at(self, name: str, stop_at: float) -> float:
        """When a job that is stopped or moved would have gone, had there been a plan at every event."""
        run = self._runs[name]
        if self._before < run.protected_until <= self.now:
            stop_at -= self.now - run.protected_until
        return min(stop_at, run.end)

    def _begins_at(self, job: Job, start: Start, gone_at: dict[str, float]) -> float:
        """The last of the events since the plan before that this start can have waited for, or else now."""
        causes = [self._vacated[node] for node in start.nodes if node in self._vacated]
        causes += [gone_at.get(name, self.now) for name in start.after]
        own = [at for at in self._own_times(job) if at <= self.now]
        if any(at > self._before for at in own):
            causes.append(max(own))
        begins = max([*causes, *own]) if causes else self.now
        if job.reservation:
            # The jobs in a date's way are warned beforehand, so their notice does not delay it.
            begins = min(begins, max(0.0, self._clock.seconds(job.reservation.start_by)) if self.now else NEVER)
        return max(0.0, begins)

    def _begin(self, job: Job, at: float) -> Job:
        """Note a start, and move its run to that time."""
        assert job.run and job.run.protected_until
        if job.id in self._awaited:
            self._awaited.remove(job.id)
            self.starts[job.id] = at
        length = self._work_left.pop(job.id) if job.id in self._work_left else self._lengths.expected(job)
        protection = self._clock.seconds(job.run.protected_until) - self.now
        # A run that begins after a notice keeps the end of its protection, which others' dates may rely on.
        until = min(at, self.now) + protection
        times = {"started_at": self._clock.moment(at), "protected_until": self._clock.moment(until)}
        job = job.model_copy(update={"run": job.run.model_copy(update=times)})
        self._runs[job.id] = _Run(job, at, at + length, until, paid_until=at)
        self._every_run.append(self._runs[job.id])
        return job


def _dated(job: Job, now: datetime) -> Job:
    """Times that default to `now` are written down, or the job would never grow older as the clock goes on."""
    if job.submitted_at and (job.queued_at or not job.restarts):
        return job
    submitted_at = job.submitted_at or now
    queued_at = job.queued_at or (now if job.restarts else submitted_at)
    return job.model_copy(update={"submitted_at": submitted_at, "queued_at": queued_at})
