"""Whatever a solver does, a legal plan comes back."""

from operator import mul

import pytest

import gpuplan
from gpuplan.models.backends import cpsat
from gpuplan.models.programme.linear import Answer, Limits
from gpuplan.planner.engines import solver
from gpuplan.planner.epoch import programme_for
from gpuplan.scenarios import library
from tests.planner.snapshots import at
from tests.thorough import slow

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
    plan = gpuplan.plan(SNAPSHOT, time_limit=None)
    assert_fell_back(plan, "The cpsat engine failed (ZeroDivisionError")
    assert "bug in gpuplan" not in plan.warnings[-1]


@pytest.mark.parametrize("step", ["build", "decode", "repair"])
def test_a_fault_round_the_solver_is_not_laid_at_its_door(monkeypatch, step):
    monkeypatch.setattr(solver, step, lambda *_: 1 / 0)
    plan = gpuplan.plan(SNAPSHOT, time_limit=None)
    assert_fell_back(plan, "bug in gpuplan")
    assert "engine failed" not in plan.warnings[-1]


def test_a_solver_with_no_answer(monkeypatch):
    monkeypatch.setattr(cpsat, "solve", lambda *_: Answer(None, None, False))
    assert_fell_back(gpuplan.plan(SNAPSHOT, time_limit=None, work_limit=1), "no answer within the work limit")


def test_no_time_for_a_solver():
    plan = gpuplan.plan(SNAPSHOT, time_limit=1e-9)
    assert_fell_back(plan, "no answer within the time limit")
    assert plan.solver.timed_out


def test_a_solver_plan_that_breaks_a_rule(monkeypatch):
    def overbook(context):
        for job in context.problem.jobs:
            if job not in context.state.where:
                context.state.put(job, (0,))
        return True

    monkeypatch.setattr(solver, "repair", overbook)
    assert_fell_back(gpuplan.plan(SNAPSHOT, time_limit=None), "The verifier rejects the solver's plan (capacity:")


@pytest.mark.parametrize(
    "options", [{"engine": "magic"}, {"time_limit": 0}, {"time_limit": float("nan")}, {"work_limit": -1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gpuplan.plan(SNAPSHOT, **options)


def test_the_highest_weights_do_not_overflow_on_the_largest_cluster():
    weights = dict.fromkeys(("first_half", "second_half", "beyond", "behind", "preempt"), 10_000)
    budgets = [{"id": f"b{number}", "share": 1, "used_gpu_hours": number} for number in range(1000)]
    gang = {"gpus_per_instance": 1000, "instances": 999, "min_runtime": "1h"}
    snapshot = {
        "now": at(0),
        "nodes": [{"id": "n[1-1000]", "gpus": 1000}],
        "budgets": budgets,
        "jobs": [{"id": budget["id"], "budget": budget["id"], **gang} for budget in budgets],
        "policy": {"weights": weights | {"over_budget": 512, "funded": 512}},
    }
    programme = programme_for(snapshot)
    assert sum(map(mul, programme.objective, programme.upper)) > 2**62
    answer = cpsat.solve(programme, programme.hint, Limits(work=1))
    assert answer.bound >= programme.score(answer.values) >= programme.score(programme.hint) > 0
    plan = gpuplan.plan(snapshot, time_limit=None, work_limit=1)
    assert (plan.solver.status, len(plan.start)) == ("optimal", 1)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("users-6212-s7", id="a debug job has another victim"),
        pytest.param("users-2000-s9", id="hundreds of floors and headrooms"),
    ],
)
def test_a_finished_answer_keeps_the_shares_and_is_proved(name):
    plan = gpuplan.plan(library.open_source(name).validate(gpuplan.Snapshot), time_limit=None, work_limit=3)
    assert plan.solver.status == "optimal"
    assert plan.solver.objective > plan.solver.greedy_objective


@slow
def test_with_every_rule_at_20000_gpus_the_solver_serves_more_rights_than_greedy():
    snapshot = library.open_source("nvl-5004-s7-rules").validate(gpuplan.Snapshot)
    plan = gpuplan.plan(snapshot, time_limit=None, work_limit=0.3)
    assert plan.solver.status in ("optimal", "feasible")
    assert plan.solver.rights.rank > plan.solver.greedy_rights.rank
