"""The rule `no_needless_victim`: a job is stopped only where work that has a right to its room is in its way."""

from __future__ import annotations

from functools import partial

from gpuplan.models.problem.jobs import PlannedJob, Right, Tier
from gpuplan.models.problem.precedence import gives_way_to_funded, may_stop
from gpuplan.models.programme.constraints.obstacles import Obstacles
from gpuplan.models.programme.linear import times
from gpuplan.models.programme.model import Model


def no_needless_victim(model: Model) -> None:
    """Coarser grains do not know whose piece lies where, and leave this rule to the repair."""
    for victim in model.leaves if model.demand.rounding.by_owner else ():
        has_a_taker = any(may_stop(each.job, victim) for each in model.demand.starts)
        obstacles = Obstacles(model, partial(_has_a_right, victim, has_a_taker))
        loads = victim.shape.loads(victim.home).items()
        places = [obstacles.on_node(node, load) for node, load in loads if model.problem.topology.up.flags[node]]
        places.append(obstacles.under_caps(victim))
        if None not in places:
            flags = [flag for each in places for flag in each or ()]
            flags += model.stopped(victim.core) if victim.core and victim.core in model.leaves else []
            model.programme.at_most(f"no_needless_victim[{victim.id}]", [*model.stopped(victim), *times(-1, flags)], 0)


def _has_a_right(victim: PlannedJob, has_a_taker: bool, other: PlannedJob) -> bool:
    if other.running:
        return other is not victim and not (
            victim.tier is Tier.FUNDED and gives_way_to_funded(other, victim) and other.reclaimable
        )
    of_another_user = other.budget is victim.budget and other.user != victim.user
    beside_a_taker = other.turn is not None or of_another_user or (not other.preempts and other.tier is not Tier.SPARE)
    return may_stop(other, victim) or other.right is Right.DATE or (has_a_taker and beside_a_taker)
