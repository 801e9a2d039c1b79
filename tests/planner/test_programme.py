"""The counted programme against an exhaustive search over real placements."""

from dataclasses import replace
from functools import cache

import pytest

import gpuplan
from gpuplan.models.problem import Promise
from gpuplan.models.programme.build import build
from gpuplan.models.programme.classes import KnownCount
from gpuplan.models.programme.decode import decode
from gpuplan.models.programme.linear import Limits
from gpuplan.planner.epoch import allowances, preload
from gpuplan.planner.fragmentation import count_pools
from gpuplan.planner.greedy import greedy
from gpuplan.planner.prepare import prepare
from gpuplan.planner.solving import conditions_of
from tests.planner.exhaustive import best_worth
from tests.planner.snapshots import random_snapshot

SEEDS = range(500)


def tiny(seed):
    return gpuplan.Snapshot.model_validate(random_snapshot(seed, most_nodes=4, most_jobs=6, most_instances=3))


def conditions_for(snapshot):
    start = greedy(prepare(snapshot))
    return start, conditions_of(start, allowances(start))


@cache
def exhaustive_optimum(seed):
    start, conditions = conditions_for(tiny(seed))
    return best_worth(start.problem, conditions.promises, conditions.required, conditions.allowed)


def counted_optimum(problem, conditions, engine, without=None):
    """Solve to a gap of zero, and again with each exact inherent count that the answer's credit overshot."""
    while True:
        model = build(problem, conditions)
        programme = model.programme
        programme.rows = [row for row in programme.rows if not row.name.startswith(f"{without}[")]
        answer = preload(engine)(programme, programme.hint, Limits())
        if without:
            return programme.score(answer.values)
        counts = count_pools(problem, decode(model, answer.values))
        over = [
            KnownCount(pool, counts[pool].instances, counts[pool].inherent)
            for pool, most in conditions.allowed.items()
            if counts[pool].avoidable > most
        ]
        if not over:
            assert answer.bound == programme.score(answer.values)
            return answer.bound
        assert not set(over) <= set(conditions.known)
        conditions = replace(conditions, known=(*conditions.known, *over))


@pytest.mark.parametrize("engine", ["cpsat", "milp"])
def test_counting_loses_nothing(engine):
    for seed in SEEDS:
        start, conditions = conditions_for(tiny(seed))
        assert counted_optimum(start.problem, conditions, engine) == exhaustive_optimum(seed), seed


def test_no_legal_plan_exceeds_the_bound():
    for seed in SEEDS:
        plan, problem = gpuplan.plan(tiny(seed), time_limit=None, work_limit=1), prepare(tiny(seed))
        gangs, index = {gang.id: gang for gang in problem.gangs}, [host.id for host in problem.hosts].index
        promises = {
            gangs[wait.job]: Promise(wait.reservation.start_by.timestamp(), tuple(map(index, wait.reservation.nodes)))
            for wait in plan.wait
            if wait.reservation
        }
        required = (problem.due | problem.promised).keys() - promises.keys()
        pools = [pool for pool in plan.fragmentation.pools if pool.allowed is not None]
        allowed = {(pool.gpu_type.lower(), pool.gpus_per_node): pool.allowed for pool in pools}
        best = best_worth(problem, promises, required, allowed, early_starts=False)
        assert plan.solver.objective <= best <= plan.solver.bound, seed


@pytest.mark.parametrize("rule", ["gang", "capacity", "eligibility", "segment", "protection", "reservation", "sif"])
def test_the_search_notices_a_missing_rule(rule):
    def differs(seed):
        start, conditions = conditions_for(tiny(seed))
        whole = counted_optimum(start.problem, conditions, "cpsat", without="no rule")
        return counted_optimum(start.problem, conditions, "cpsat", without=rule) > whole == exhaustive_optimum(seed)

    assert any(map(differs, SEEDS))


def test_the_search_notices_a_programme_that_ignores_drains():
    def differs(seed):
        start, conditions = conditions_for(tiny(seed))
        for gang in start.problem.gangs:
            gang.draining = False
        draining = any(gang.running and not gang.must_leave and gang not in start.where for gang in start.problem.gangs)
        return draining and counted_optimum(start.problem, conditions, "cpsat", "no rule") > exhaustive_optimum(seed)

    assert any(map(differs, SEEDS))


def test_greedy_is_a_complete_and_feasible_hint_of_the_same_worth():
    for seed in range(400):
        start, conditions = conditions_for(gpuplan.Snapshot.model_validate(random_snapshot(seed, 24, 40)))
        programme = build(start.problem, conditions).programme
        assert all(0 <= value <= upper for value, upper in zip(programme.hint, programme.upper, strict=True)), seed
        assert [row.name for row in programme.rows if not row.holds(programme.hint)] == [], seed
        assert programme.score(programme.hint) == start.worth, seed


def test_the_solvers_agree_on_mid_sized_snapshots():
    for seed in range(1, 25):
        snapshot = random_snapshot(seed, most_nodes=32, most_jobs=60)
        for job in snapshot["jobs"]:
            job.pop("priority", None)
        one, other = (gpuplan.plan(snapshot, engine, None, 2).solver for engine in ("cpsat", "milp"))
        assert one.status == other.status == "optimal", seed
        assert one.objective == pytest.approx(other.objective, rel=1e-3), seed
