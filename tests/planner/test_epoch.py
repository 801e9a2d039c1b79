"""Whatever a solver does, a legal plan comes back."""

import pytest

import gpuplan
from gpuplan.models.backends import cpsat
from gpuplan.models.programme.linear import Answer
from gpuplan.planner.engines import solver
from tests.planner.snapshots import at

# Greedy takes the 5 and then nothing fits; the two 4s are worth more.
SNAPSHOT = {
    "now": at(0),
    "nodes": [{"id": "n1", "gpus": 8}],
    "jobs": [{"id": name, "gpus_per_instance": gpus} for name, gpus in (("a", 5), ("b", 4), ("c", 4))],
}
BEST = SNAPSHOT | {"jobs": SNAPSHOT["jobs"][1:]}


def assert_fell_back(plan, why):
    assert (plan.solver.engine, plan.solver.status) == ("cpsat", "fallback")
    assert plan.solver.bound >= gpuplan.plan(BEST, "greedy").solver.objective > plan.solver.objective
    assert plan.start == gpuplan.plan(SNAPSHOT, "greedy").start
    assert why in plan.warnings[-1]


def test_the_solver_beats_greedy():
    plan = gpuplan.plan(SNAPSHOT, time_limit=None)
    assert [start.job for start in plan.start] == ["b", "c"]
    assert plan.solver.greedy_objective < plan.solver.objective == plan.solver.bound


def test_a_solver_that_fails(monkeypatch):
    monkeypatch.setattr(cpsat, "solve", lambda *_: 1 / 0)
    assert_fell_back(gpuplan.plan(SNAPSHOT, time_limit=None), "ZeroDivisionError")


def test_a_solver_with_no_answer(monkeypatch):
    monkeypatch.setattr(cpsat, "solve", lambda *_: Answer(None, None, False))
    assert_fell_back(gpuplan.plan(SNAPSHOT, time_limit=None, work_limit=1), "no answer within the work limit")


def test_no_time_for_a_solver():
    plan = gpuplan.plan(SNAPSHOT, time_limit=1e-9)
    assert_fell_back(plan, "no answer within the time limit")
    assert plan.solver.timed_out


def test_a_solver_plan_that_breaks_a_rule(monkeypatch):
    def overbook(context, **_):
        for job in context.problem.jobs:
            if job not in context.state.where:
                context.state.put(job, (0,))

    monkeypatch.setattr(solver, "improve", overbook)
    assert_fell_back(gpuplan.plan(SNAPSHOT, time_limit=None), "the verifier rejects (capacity:")


@pytest.mark.parametrize(
    "options", [{"engine": "magic"}, {"time_limit": 0}, {"time_limit": float("nan")}, {"work_limit": -1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gpuplan.plan(SNAPSHOT, **options)
