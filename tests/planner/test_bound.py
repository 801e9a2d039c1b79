"""What a plan says of its proof, against every plan that the verifier would pass."""

from functools import cache
from itertools import combinations
from operator import ge

import pytest

import gpuplan
from gpuplan.models.programme.classes import Classifier
from gpuplan.models.programme.grain import Grain
from gpuplan.planner.engines import solver
from gpuplan.scenarios.bench.generator import by_name
from tests.planner import exhaustive
from tests.planner.rich_snapshots import TINY_SEEDS, one_domain_snapshot, tiny_elastic_snapshot, tiny_snapshot
from tests.thorough import slow, some


@cache
def tiny(seed):
    return gpuplan.Snapshot.model_validate(tiny_snapshot(seed))


def holds(plan, rivals):
    """Whether `bound` and `status` are true of these scores."""
    said, own = plan.solver, plan.solver.rights.rank

    def serves_as_well(rights):
        return all(map(ge, rights[1], own[1])) and all(map(ge, rights, own))

    within_bound = all(worth <= said.bound for rights, worth in rivals if serves_as_well(rights))
    return within_bound and (said.status != "optimal" or all(rights <= own for rights, _ in rivals))


def is_honest(snapshot, plan):
    """A plan does not say which of its new dates are early, and so bind its rivals. Without new dates, none do."""
    new = [wait.job for wait in plan.wait if exhaustive.is_new(snapshot, wait)]
    own = plan.solver.rights.rank, plan.solver.objective
    for early in (dates for count in range(len(new) + 1) for dates in combinations(new, count)):
        rivals = list(exhaustive.scores(snapshot, plan, early))
        # The search is not blind: it finds the plan itself.
        if own in rivals and holds(plan, rivals):
            return True
    return False


@pytest.mark.parametrize(("engine", "seeds"), [("cpsat", some(TINY_SEEDS[::7])), ("milp", TINY_SEEDS[1::31])])
def test_no_legal_plan_contradicts_a_proof(engine, seeds):
    plans = {seed: gpuplan.plan(tiny(seed), engine, time_limit=None, work_limit=1) for seed in seeds}
    assert [seed for seed, plan in plans.items() if not is_honest(tiny(seed), plan)] == []
    assert sum(plan.solver.status == "optimal" for plan in plans.values()) >= 0.97 * len(plans)


@pytest.mark.parametrize(("engine", "seeds"), [("cpsat", some(range(60))), ("milp", some(range(74, 59, -1)))])
def test_no_legal_size_contradicts_a_proof(engine, seeds):
    snapshots = {seed: gpuplan.Snapshot.model_validate(tiny_elastic_snapshot(seed)) for seed in seeds}
    plans = {seed: gpuplan.plan(snapshots[seed], engine, time_limit=None, work_limit=1) for seed in seeds}
    assert [seed for seed, plan in plans.items() if not is_honest(snapshots[seed], plan)] == []
    assert sum(plan.solver.status == "optimal" for plan in plans.values()) >= 0.93 * len(plans)
    assert any(plan.resize for plan in plans.values())


def test_a_form_for_each_size_gives_the_optimum_of_a_form_for_each_domain(monkeypatch):
    def proofs():
        plans = (gpuplan.plan(one_domain_snapshot(seed), time_limit=None, work_limit=1) for seed in range(60))
        return [plan.solver for plan in plans]

    by_size = proofs()
    monkeypatch.setattr(Classifier, "_has_fewer_sizes_than_domains", lambda *_: False)
    pairs = [pair for pair in zip(by_size, proofs(), strict=True) if {each.status for each in pair} == {"optimal"}]
    assert len(pairs) >= 50
    for one, other in pairs:
        assert one.rights.rank == other.rights.rank
        assert max(one.objective, other.objective) <= min(one.bound, other.bound)


def test_the_bound_of_a_coarse_grain_holds(monkeypatch):
    monkeypatch.setattr(solver, "grains", lambda _: [Grain.COARSE])
    for seed in TINY_SEEDS[3::31]:
        assert is_honest(tiny(seed), gpuplan.plan(tiny(seed), time_limit=None, work_limit=1)), seed


def test_work_at_the_line_that_must_give_way_does_not_cost_the_proof():
    # The objective would keep a gang of 64 GPUs that `funded_first` stops, which is worth 3% of the whole.
    plan = gpuplan.plan(by_name("hgx-128-s1"), time_limit=None, work_limit=1)
    assert plan.solver.gap < 0.005


def test_the_bound_of_a_fallback_holds():
    for seed in TINY_SEEDS[5::31]:
        assert is_honest(tiny(seed), gpuplan.plan(tiny(seed), time_limit=1e-9)), seed


@slow
def test_the_search_notices_greedy_passed_off_as_optimal():
    def passed_off(seed):
        plan = gpuplan.plan(tiny(seed), "greedy")
        proof = {"status": "optimal", "bound": plan.solver.objective, "gap": 0}
        return plan.model_copy(update={"solver": plan.solver.model_copy(update=proof)})

    assert not all(is_honest(tiny(seed), passed_off(seed)) for seed in reversed(TINY_SEEDS))
