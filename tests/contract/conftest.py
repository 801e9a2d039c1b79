"""Each test runs on every engine, through the public interface alone."""

import pytest

import gpuplan


class Outcome:
    """A plan, with its lists keyed by job."""

    def __init__(self, plan):
        self.plan = plan
        self.starts = {start.job: start for start in plan.start}
        self.stops = {victim.job: victim for victim in plan.preempt}
        self.moves = {move.job: move for move in plan.migrate}
        self.resizes = {resize.job: resize for resize in plan.resize}
        self.warned = {notice.job: notice.stop_at for notice in plan.notify}
        self.waits = {wait.job: wait for wait in plan.wait}
        self.dates = {wait.job: wait.reservation.start_by for wait in plan.wait if wait.reservation}
        self.budgets = {report.id: report for report in plan.budgets}
        self.warnings = " ".join(plan.warnings)

    @property
    def actions(self):
        """The jobs that start, and those that are stopped, each by id and with spaces between."""
        return " ".join(sorted(self.starts)), " ".join(sorted(self.stops))

    def nodes(self, job):
        return " ".join((self.starts | self.resizes)[job].nodes)

    def reason(self, job):
        return self.waits[job].reason

    def message(self, job):
        return self.waits[job].message


@pytest.fixture(params=["cpsat", "milp", "greedy"])
def plan(request):
    def planned(snapshot):
        made = gpuplan.plan(snapshot, engine=request.param, time_limit=None, work_limit=5)
        assert made.solver.status != "fallback", made.warnings
        assert gpuplan.verify(snapshot, made) == []
        return Outcome(made)

    return planned
