"""Variables that say that some jobs are in another's way. They need the grain that knows whose piece lies where."""

from __future__ import annotations

import math
from collections.abc import Callable

from gpuplan.models.problem.budgets import Cap
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import UNLIMITED, Vector
from gpuplan.models.programme.linear import Sum, times
from gpuplan.models.programme.model import Model


class Obstacles:
    """Those of the plan's jobs that `counts`. A method returns flags that can be 1 only if there is no room beside
    them, or None if there never is."""

    def __init__(self, model: Model, counts: Callable[[PlannedJob], bool]) -> None:
        self._model, self._programme, self._counts = model, model.programme, counts
        self._shared = {shared.node: shared for shared in model.shared}

    def on_node(self, node: int, load: Vector) -> Sum | None:
        model, flags = self._model, Sum()
        if node not in self._shared:
            return None
        leavers = {job: theirs for job, theirs in model.occupancy.leavers[node].items() if self._counts(job)}
        placed = self._shared[node].placed.items()
        arrivals = [(variable, each.need) for each, variable in placed if each.owner and self._counts(each.owner)]
        for resource, most in enumerate(model.occupancy.most[node]):
            if most < UNLIMITED // 2:
                terms = [(variable, need[resource]) for variable, need in arrivals]
                terms += [(model.leaves[job], -theirs[resource]) for job, theirs in leavers.items()]
                room = most - sum(theirs[resource] for theirs in leavers.values()) - load[resource]
                if (flag := self._exceeds(model.problem.topology.nodes[node].id, terms, room)) is None:
                    return None
                flags += flag
        return flags

    def under_caps(self, job: PlannedJob) -> Sum | None:
        flags = Sum()
        for cap, amount in job.caps:
            if (flag := self._under_cap(cap, amount)) is None:
                return None
            flags += flag
        return flags

    def _under_cap(self, cap: Cap, amount: int) -> Sum | None:
        model, held, terms = self._model, 0, Sum()
        for job in model.occupancy.settled:
            if (theirs := dict(job.caps).get(cap, 0)) and (job not in model.leaves or self._counts(job)):
                held += theirs
                terms += [(model.leaves[job], -theirs)] if job in model.leaves else []
        terms += [
            (each.variable, dict(each.job.caps).get(cap, 0)) for each in model.demand.classes if self._counts(each.job)
        ]
        return self._exceeds(cap.id, terms, cap.most - held - amount)

    def _exceeds(self, name: str, terms: Sum, room: int) -> Sum | None:
        """In the lowest terms, as CPUs and memory are counted in very small parts."""
        programme, unit = self._programme, math.gcd(*[coefficient for _, coefficient in terms]) or 1
        terms, room = [(variable, coefficient // unit) for variable, coefficient in terms], room // unit
        least = -programme.most(times(-1, terms))
        if least > room:
            return None
        if programme.most(terms) <= room:
            return []
        flag = programme.add(f"in_the_way[{name}]", 1, int(programme.hinted(terms) > room))
        programme.require(f"in_the_way[{name}]", [*terms, (flag, least - room - 1)], lower=least)
        return [(flag, 1)]
