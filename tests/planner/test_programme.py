"""The programme: its hint, its rows, and its two solvers. `test_bound` holds it against every legal plan."""

from dataclasses import replace

import pytest

import gpuplan
from gpuplan.models.programme.build import build
from gpuplan.models.programme.grain import Grain
from gpuplan.models.programme.linear import Limits
from gpuplan.models.programme.rights import levels
from gpuplan.planner.engines import solver
from gpuplan.planner.engines.greedy import greedy
from gpuplan.planner.epoch import preload, problem_of
from gpuplan.scenarios import library
from tests.planner.rich_snapshots import TINY_SEEDS, rich_snapshot, tiny_snapshot
from tests.planner.snapshots import at, random_snapshot


def built(snapshot, grain):
    start = greedy(problem_of(gpuplan.Snapshot.model_validate(snapshot))).state
    return start, *build(start.problem, start.where, grain)


@pytest.mark.parametrize("make", [random_snapshot, rich_snapshot])
@pytest.mark.parametrize(("grain", "size"), [(Grain.COARSE, 24), (Grain.EXACT, 24), (Grain.BY_OWNER, 8)])
def test_greedy_is_a_complete_and_feasible_hint_of_the_same_score(make, grain, size):
    for seed in range(150):
        start, model, goals = built(make(seed, size, 2 * size), grain)
        programme, (rights, worth) = model.programme, start.score()
        assert all(0 <= value <= upper for value, upper in zip(programme.hint, programme.upper, strict=True)), seed
        assert [row.name for row in programme.rows if not row.holds(programme.hint)] == [], seed
        assert programme.score(programme.hint) == worth, seed
        assert tuple(goal.level(programme.hint) for goal in goals) == levels(rights), seed


def test_the_hint_changes_nothing_but_the_starting_values():
    for seed in range(100):
        start, model, goals = built(rich_snapshot(seed), Grain.EXACT)
        other, other_goals = build(start.problem, {job: job.home for job in start.problem.running}, Grain.EXACT)
        assert (replace(other.programme, hint=[]), other_goals) == (replace(model.programme, hint=[]), goals), seed


HALVES = {
    "now": at(0),
    "nodes": [{"id": "n[1-6]", "gpus": 8}],
    "jobs": [
        {"id": f"j{n}", "gpus_per_instance": 4, "migratable": True, "run": {"started_at": at(-9), "nodes": [f"n{n}"]}}
        for n in range(1, 7)
    ],
}


@pytest.mark.parametrize(
    ("rule", "grain"),
    [
        *((rule, Grain.EXACT) for rule in ("gang", "capacity", "eligibility", "segment", "protection", "reservation")),
        *((rule, Grain.EXACT) for rule in ("priority", "sif")),
        *((rule, Grain.BY_OWNER) for rule in ("no_needless_victim", "funded_first", "priority")),
    ],
)
def test_each_family_of_rows_binds_somewhere(rule, grain):
    def binds(snapshot):
        programme = built(snapshot, grain)[1].programme
        kept = [row for row in programme.rows if not row.name.startswith(f"{rule}[")]
        solve = preload("cpsat")
        return len(kept) < len(programme.rows) and (
            solve(replace(programme, rows=kept), None, Limits()).bound > solve(programme, None, Limits()).bound
        )

    gang = {"id": "gang", "budget": "spent", "gpus_per_instance": 8, "instances": 40, "min_runtime": "1h"}
    outweighed = {
        "now": at(0),
        "nodes": [{"id": "n[1-40]", "gpus": 8}],
        "budgets": [{"id": "spent", "share": 1, "used_gpu_hours": 10**6}, {"id": "lab", "share": 1}],
        "jobs": [gang, {"id": "one", "budget": "lab", "gpus_per_instance": 1, "min_runtime": "1h"}],
    }
    assert any(map(binds, (HALVES, outweighed, *map(tiny_snapshot, reversed(TINY_SEEDS)))))


def test_the_solvers_agree_on_mid_sized_snapshots():
    proved = 0
    for seed in range(1, 25):
        snapshot = random_snapshot(seed, most_nodes=32, most_jobs=60)
        one, other = (gpuplan.plan(snapshot, engine, None, 2).solver for engine in ("cpsat", "milp"))
        if one.status == other.status == "optimal":
            assert one.rights == other.rights, seed
            assert max(one.objective, other.objective) <= min(one.bound, other.bound), seed
            proved += 1
    assert proved >= 20


def test_rolling_windows_are_rounded_to_a_few_sets_of_nodes():
    snapshot = library.open_source("windows-1000-s1").validate(gpuplan.Snapshot)
    problem = problem_of(snapshot)
    model, _ = build(problem, greedy(problem).state.where, solver.grains(problem)[0])
    assert len(model.kinds) < len(snapshot.nodes) / 3
    assert gpuplan.plan(snapshot, time_limit=None, work_limit=1).solver.gap < 0.01


@pytest.mark.parametrize("engine", ["cpsat", "milp"])
def test_due_job_is_not_taken_for_a_like_one_that_may_wait_for_a_notice(engine):
    def short(name, **fields):
        return {"id": name, "budget": "small", "gpus_per_instance": 4, "min_runtime": 30} | fields

    now, date = "2027-01-04T10:13:27Z", "2027-01-04T10:17:06Z"
    snapshot = {
        "now": now,
        "nodes": [{"id": "n[1-4]", "gpus": 4}],
        "budgets": [{"id": "large", "share": 6}, {"id": "middle", "share": 3}, {"id": "small", "share": 1}],
        "jobs": [
            short("gang", budget="large", instances=4, gpus_per_instance=2)
            | {"reservation": {"start_by": date, "nodes": ["n1", "n3", "n4", "n4"]}},
            {"id": "slow", "gpus_per_instance": 2, "notice": 300, "run": {"started_at": now, "nodes": ["n3"]}},
            short("plain", gpus_per_instance=1, submitted_at="2027-01-04T10:09:42Z"),
            {"id": "brief", "gpus_per_instance": 1}
            | {"run": {"started_at": now, "nodes": ["n1"], "protected_until": "2027-01-04T10:13:37Z"}},
            short("due", reservation={"start_by": now, "nodes": ["n2"]}),
        ],
    }
    plan = gpuplan.plan(snapshot, engine)
    assert (plan.solver.status, plan.warnings) == ("optimal", [])
