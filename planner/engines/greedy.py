"""The greedy engine: the passes, from the cluster as it runs."""

from __future__ import annotations

from gpuplan.models.problem import Problem
from gpuplan.models.problem.topology import Pool
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.due import start_due
from gpuplan.planner.passes.sequence import improve
from gpuplan.planner.state.placement import Placement


def greedy(problem: Problem) -> Context:
    """The finished placement, with the passes' context. Its `allowed` is what other engines are held to."""
    bound = problem.policy.max_avoidable_partial_nodes
    bounds: dict[Pool, int] = {} if bound is None else dict.fromkeys(problem.topology.pools, bound)
    context = Context(Placement(problem), bounds)
    start_due(context)
    improve(context)
    context.allowed = {pool: max(most, context.state.pools.count(pool).avoidable) for pool, most in bounds.items()}
    return context
