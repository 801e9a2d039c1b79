"""The verifier's reading of a whole snapshot. Almost nothing here depends on a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from functools import cached_property
from itertools import repeat

from gpuplan.models import schema
from gpuplan.planner.verify.ask_reader import AskReader
from gpuplan.planner.verify.budgets import CheckedBudget, read_budgets
from gpuplan.planner.verify.jobs import CheckedJob, Setting
from gpuplan.planner.verify.nodes import GPUS
from gpuplan.planner.verify.pieces import Cutter, ResizableRun
from gpuplan.planner.verify.shares import Shares
from gpuplan.planner.verify.table import Table
from gpuplan.planner.verify.times import GRACE, NEVER
from gpuplan.planner.verify.windows import Windows

_OVERBOOKED = 5e-7


class Facts:
    """The nodes, windows, budgets and jobs, and what follows from them.

    Whether a replacement could be found is hard to tell, so `mended` names the jobs that a plan has found one for.
    """

    def __init__(self, snapshot: schema.Snapshot, mended: Container[str] = ()) -> None:
        self.snapshot, self.policy, self.now = snapshot, snapshot.policy, snapshot.now.timestamp()
        fields = list(map(vars, snapshot.jobs))
        reader = AskReader(snapshot, fields)
        self.nodes, self.empty, self.role_needs = reader.nodes, reader.empty, reader.role_needs
        self.windows = Windows(snapshot, self.nodes)
        self.budgets = read_budgets(snapshot, float(self.nodes.has[GPUS].sum()))
        self.setting = setting = Setting(snapshot, self.nodes, self.budgets)
        self.jobs = list(map(CheckedJob, snapshot.jobs, fields, reader.asks, repeat(setting)))
        self.running = [job for job in self.jobs if job.running]
        self.waiting = [job for job in self.jobs if not job.running]
        self.running_by_id = {job.id: job for job in self.running}
        self.waiting_by_id = {job.id: job for job in self.waiting}
        self._round_time_limits()
        self.resizable = self._cut(mended)
        if self.windows.begun:
            self._fund_runs_on_bookings()
        if self.policy.fair_between_users:
            self._order_users()

    def _round_time_limits(self) -> None:
        """A run that ends just after a date on its nodes, of a job that stops nobody, counts as exiting from then."""
        dates: dict[str, float] = {}
        for job in self.waiting:
            if (given := job.given.reservation) and not job.preempts:
                date = max(given.start_by.timestamp(), self.now)
                dates |= {name: min(date, dates.get(name, NEVER)) for name in given.nodes}
        for job in self.running if dates else ():
            there = (dates.get(name, NEVER) for name in job.given.run.nodes) if job.given.run else ()
            job.ends = min([job.ends, *(date for date in there if job.ends <= date + GRACE)])
            if job.ends <= self.now:
                job.stopping, job.may_stay = True, False

    def _cut(self, mended: Container[str]) -> dict[CheckedJob, ResizableRun]:
        """The runs' extras join the running jobs."""
        bending = [job for job in self.jobs if job.ask.elastic or (job.broken and job.given.replace_lost)]
        if not bending:
            return {}
        cutter = Cutter(self.jobs, self.setting, self.windows)
        runs = {job: run for job in bending if (run := cutter.cut(job, mended))}
        extras = [extra for run in runs.values() for _, extra in run.extras]
        self.jobs += extras
        self.running += extras
        return runs

    def _fund_runs_on_bookings(self) -> None:
        for job in self.running:
            if self.on_its_booking(job, job.home) and not job.extra:
                job.spare, job.funded, job.booked = False, True, True

    def _order_users(self) -> None:
        """A leaf's users go by the hours that they have used and would use over the horizon, then by oldest job."""
        of_user: defaultdict[tuple[CheckedBudget | None, str | None], list[CheckedJob]] = defaultdict(list)
        for job in self.jobs:
            of_user[job.leaf, job.given.user].append(job)
        for (leaf, user), jobs in of_user.items():
            used = leaf.given.used_by_user.get(user, 0.0) if leaf and user else 0.0
            hours = used + self.policy.weights.horizon_hours * sum(job.gpus for job in jobs if job.may_stay)
            oldest = min((job.given.submitted_at or self.snapshot.now, job.id) for job in jobs)
            for job in jobs:
                job.place = hours, oldest, *job.place

    def on_its_booking(self, job: CheckedJob, nodes: Iterable[int]) -> bool:
        """Whether all these nodes are booked now for one budget above the job."""
        return any(job.is_under(budget) and booked.holds(nodes) for budget, booked in self.windows.begun.items())

    @cached_property
    def running_of(self) -> defaultdict[CheckedBudget | None, list[CheckedJob]]:
        """Each leaf's running jobs."""
        jobs: defaultdict[CheckedBudget | None, list[CheckedJob]] = defaultdict(list)
        for job in self.running:
            jobs[job.leaf].append(job)
        return jobs

    @cached_property
    def shares(self) -> Shares:
        return Shares(self.jobs)

    def shares_in_overbooking(self, job: CheckedJob) -> bool:
        """Whether a gang has an instance on an `up` node that holds more than it has."""
        return len(job.home) > 1 and not self._overbooked.isdisjoint(job.home)

    @cached_property
    def _overbooked(self) -> set[int]:
        table = Table(self.nodes, self.role_needs, {job: job.home for job in self.running if not job.stopping})
        overbooked = (table.left().min(axis=0) < -_OVERBOOKED) & self.nodes.up.mask
        return set(overbooked.nonzero()[0].tolist())
