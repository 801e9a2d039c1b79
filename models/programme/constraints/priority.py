"""Priority within a budget: a job holds room only if those that must go before it start."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpuplan.models.programme.classes import JobClass
from gpuplan.models.programme.linear import Hinted
from gpuplan.models.programme.model import Model


def priority(model: Model) -> None:
    _pairs(model)
    first = model.conditions.first
    queues: defaultdict[Hashable, list[JobClass]] = defaultdict(list)
    for each in model.demand.classes if first else ():
        if not each.job.running:
            queues[each.job.budget, each.job.tier, each.job.user].append(each)
    for classes in queues.values():
        leading = [each for each in classes if each.job in first]
        if leading:
            _order(model.programme, classes, leading)


def _pairs(model: Model) -> None:
    """Each job of a pair is a class of its own. One that has no variable is settled, or could go nowhere."""
    arrives = {each.job: each.variable for each in model.demand.classes} if model.conditions.before else {}
    for higher, lower in model.conditions.before:
        holds = [(arrives[lower], 1)] if lower in arrives else []
        holds += [(model.leaves[lower], -1)] if lower in model.leaves else []
        if higher in arrives:
            stays = int(lower in model.occupancy.settled)
            model.programme.at_most(f"priority[{higher.id},{lower.id}]", [*holds, (arrives[higher], -1)], -stays)


def _order(programme: Hinted, classes: list[JobClass], leading: list[JobClass]) -> None:
    """A gate for each level opens once all who go first at it or above have started, and lets the lower ones start."""
    above = None
    for level in sorted({each.level for each in leading}, reverse=True):
        here = [each for each in leading if each.level == level]
        name = here[0].job.id
        if above is None and len(here) == 1 and len(here[0].jobs) == 1:
            gate = here[0].variable
        else:
            gate = programme.add(f"gate[{name}]", 1, 1)
            for each in here:
                programme.require(f"priority[{each.job.id}]", [(each.variable, 1), (gate, -len(each.jobs))], lower=0)
            if above is not None:
                programme.require(f"priority[{name},above]", [(above, 1), (gate, -1)], lower=0)
        next_level = max((each.level for each in leading if each.level < level), default=0)
        for each in classes:
            if next_level <= each.level < level:
                programme.require(
                    f"priority[{each.job.id},after]", [(each.variable, 1), (gate, -len(each.jobs))], upper=0
                )
        above = gate
