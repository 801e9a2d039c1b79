"""The greedy engine: the rights in their order, one pass down the queue, and the repair."""

from __future__ import annotations

from gpuplan.models import tuning
from gpuplan.models.problem import Problem
from gpuplan.planner.passes.admit import admit
from gpuplan.planner.passes.balance import balance
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.grow import grow
from gpuplan.planner.passes.repair import repair
from gpuplan.planner.passes.restore import move_drained_jobs
from gpuplan.planner.passes.rights import serve_rights, start_due
from gpuplan.planner.passes.ties import wait_for_no_exit
from gpuplan.planner.state.placement import Placement


def greedy(problem: Problem) -> Context:
    """A legal placement, with the passes' context."""
    context = Context(Placement(problem))
    start_due(context)
    wait_for_no_exit(context)
    move_drained_jobs(context)
    serve_rights(context)
    displaced = admit(context)
    balance(context)
    if displaced and len(context.lines) <= tuning.FEW_LINES:
        admit(context)
    grow(context, reclaim=True)
    repair(context)
    return context
