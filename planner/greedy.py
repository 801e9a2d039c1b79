"""The greedy engine, whose passes also improve on a solver's answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from gpuplan.models.problem import Pool, Problem
from gpuplan.planner.compass import preferences
from gpuplan.planner.compass.admission import Admission
from gpuplan.planner.compass.placer import Placer
from gpuplan.planner.compass.reservations import reserve_for_the_rest, start_due
from gpuplan.planner.finish import finish
from gpuplan.planner.placement import Placement

_PASSES = 3


def greedy(problem: Problem) -> Placement:
    placer = Placer(Placement(problem))
    start_due(placer)
    improve(placer, policy_bounds(problem))
    return placer.state


def policy_bounds(problem: Problem) -> dict[Pool, int]:
    """The avoidable partial nodes that the policy allows each pool. Empty if the bound is off."""
    bound = problem.policy.max_avoidable_partial_nodes
    return {} if bound is None else dict.fromkeys(problem.pools, bound)


def improve(placer: Placer, allowed: Mapping[Pool, int], hurried: Callable[[], bool] = lambda: False) -> None:
    """From any placement that keeps the programme's rules to one that keeps them all, but perhaps `sif`."""
    preferences.keep_higher_priorities(placer)
    for _ in range(_PASSES):
        admission = Admission(placer)
        admission.run(hurried)
        if not admission.displaced or hurried():
            break
    preferences.kinder_victims(placer)
    placer.state.release_promises()
    preferences.oldest_first(placer.state)
    reserve_for_the_rest(placer)
    finish(placer, allowed)
