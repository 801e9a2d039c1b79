"""The counted programme against an exhaustive search over real placements, with every rule on."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import pytest

import gpuplan
from gpuplan.models.problem import Problem
from gpuplan.models.programme.build import build
from gpuplan.models.programme.classes import arriving_jobs, may_be_stopped
from gpuplan.models.programme.conditions import Conditions, KnownCount
from gpuplan.models.programme.decode import decode
from gpuplan.models.programme.linear import Limits
from gpuplan.models.rough_bound import rough_bound
from gpuplan.planner.engines.given import conditions_of
from gpuplan.planner.engines.greedy import greedy
from gpuplan.planner.epoch import preload
from gpuplan.planner.prepare import prepare
from gpuplan.planner.state.placement import Placement
from tests.planner.exhaustive import best_worth
from tests.planner.rich_snapshots import TINY_SEEDS, rich_snapshot, tiny_snapshot
from tests.planner.snapshots import random_snapshot

SEEDS = TINY_SEEDS[::-1]
"""Those in which a rule is most likely to bind come first."""


class Case(NamedTuple):
    problem: Problem
    conditions: Conditions
    optimum: int


def tiny(seed):
    return gpuplan.Snapshot.model_validate(tiny_snapshot(seed))


@cache
def case(seed):
    """A tiny problem, what greedy's plan gives to the programme, and the best that exhaustive search finds.

    In every fifth, the starts by a right keep their nodes, as they do in the later stages of a large search.
    """
    start = greedy(prepare(tiny(seed)))
    problem, conditions = start.problem, conditions_of(start, in_place=seed % 5 == 0)
    stoppable = may_be_stopped(problem, conditions, arriving_jobs(problem, conditions))
    return Case(problem, conditions, best_worth(problem, conditions, stoppable))


def solved(programme, engine="cpsat"):
    answer = preload(engine)(programme, programme.hint, Limits())
    assert answer.bound == programme.score(answer.values)
    return answer


def counted_optimum(problem, conditions, engine):
    """Solve to a gap of zero, and again with each exact inherent count that the answer's credit overshot."""
    while True:
        model = build(problem, conditions)
        answer = solved(model.programme, engine)
        state = Placement(problem)
        for job in list(state.where):
            state.lift(job)
        for job, nodes in decode(model, answer.values).placed.items():
            state.put(job, nodes)
        counts = {pool: state.pools.count(pool) for pool in conditions.allowed}
        over = [
            KnownCount(pool, count.instances, count.inherent)
            for pool, count in counts.items()
            if count.avoidable > conditions.allowed[pool]
        ]
        if not over:
            return answer.bound
        assert not set(over) <= set(conditions.known)
        conditions = replace(conditions, known=(*conditions.known, *over))


@pytest.mark.parametrize("engine", ["cpsat", "milp"])
def test_counting_loses_nothing(engine):
    for seed in SEEDS:
        problem, conditions, optimum = case(seed)
        assert counted_optimum(problem, conditions, engine) == optimum, seed


@pytest.mark.parametrize("grain", [1, 3])
def test_a_coarse_programme_is_never_below_the_optimum(grain):
    for seed in SEEDS:
        problem, conditions, optimum = case(seed)
        assert solved(build(problem, conditions, grain).programme).bound >= optimum, seed


def test_the_rough_bound_is_never_below_the_optimum():
    for seed in SEEDS:
        assert rough_bound(case(seed).problem) >= case(seed).optimum, seed


@pytest.mark.parametrize(
    "rule", ["gang", "capacity", "eligibility", "segment", "protection", "rights", "share", "priority", "sif"]
)
def test_the_search_notices_a_rule_whose_rows_are_missing(rule):
    def differs(seed):
        problem, conditions, optimum = case(seed)
        programme = build(problem, conditions).programme
        kept = [row for row in programme.rows if not row.name.startswith(f"{rule}[")]
        return (
            len(kept) < len(programme.rows)
            and solved(replace(programme, rows=kept)).bound > solved(programme).bound == optimum
        )

    assert any(map(differs, SEEDS))


def without_the_calendar(problem, conditions):
    return replace(conditions, open_to=lambda _: problem.topology.up)


def without_shares(problem, conditions):
    for job in problem.running:
        job.within_share = False
    return conditions


def without_drains(problem, conditions):
    for job in problem.running:
        job.must_leave &= not job.draining
    return conditions


def without_levels(problem, conditions):
    for job in problem.jobs:
        job.shape.within = None
        for role in job.shape.roles:
            role.within = None
    return conditions


@pytest.mark.parametrize("forget", [without_the_calendar, without_shares, without_drains, without_levels])
def test_the_search_notices_a_rule_that_needs_no_rows_and_is_forgotten(forget):
    def differs(seed):
        start = greedy(prepare(tiny(seed)))
        programme = build(start.problem, forget(start.problem, conditions_of(start))).programme
        return preload("cpsat")(programme, None, Limits()).bound > case(seed).optimum

    assert any(differs(seed) for seed in SEEDS if seed % 5)


@pytest.mark.parametrize("make", [random_snapshot, rich_snapshot])
def test_greedy_is_a_complete_and_feasible_hint_of_the_same_worth(make):
    for seed in range(200):
        start = greedy(prepare(gpuplan.Snapshot.model_validate(make(seed, 24, 40))))
        programme = build(start.problem, conditions_of(start)).programme
        assert all(0 <= value <= upper for value, upper in zip(programme.hint, programme.upper, strict=True)), seed
        assert [row.name for row in programme.rows if not row.holds(programme.hint)] == [], seed
        assert programme.score(programme.hint) == start.state.worth, seed


def test_the_solvers_agree_on_mid_sized_snapshots():
    for seed in range(1, 25):
        snapshot = random_snapshot(seed, most_nodes=32, most_jobs=60)
        one, other = (gpuplan.plan(snapshot, engine, None, 2).solver for engine in ("cpsat", "milp"))
        assert one.status == other.status == "optimal", seed
        assert one.objective == pytest.approx(other.objective, rel=1e-3), seed
