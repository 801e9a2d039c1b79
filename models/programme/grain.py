"""How finely the programme tells instances apart.

A coarse grain rounds what an instance needs beside its GPUs down to one of a few steps, and forgets `distinct_nodes`.
That allows more than the nodes do, so the bound stays true, and many more jobs can be counted together.
"""

from __future__ import annotations

from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import accumulate

from gpuplan.models.problem.jobs import Job, Role
from gpuplan.models.problem.resources import Vector

EXACT = 0
"""Any other grain is the number of steps for each resource and size of instance."""


class Grain:
    def __init__(self, jobs: Iterable[Job], steps: int) -> None:
        self.exact = steps == EXACT
        amounts: defaultdict[tuple[int, int], Counter[int]] = defaultdict(Counter)
        for shape, count in Counter(job.shape for job in jobs).items() if steps else ():
            for role in shape.roles:
                for resource in range(1, len(role.need)):
                    amounts[role.gpus, resource][role.need[resource]] += count * role.instances
        self._steps = {key: _best_steps(asked, steps) for key, asked in amounts.items()}

    def need(self, role: Role) -> Vector:
        """Instances with no GPU are nothing but their other needs, so they keep them."""
        if self.exact or not role.gpus:
            return role.need
        ladders = (self._steps[role.gpus, resource] for resource in range(1, len(role.need)))
        return (
            role.gpus,
            *(ladder[bisect_right(ladder, amount) - 1] for ladder, amount in zip(ladders, role.need[1:], strict=True)),
        )


def _best_steps(asked: Counter[int], count: int) -> list[int]:
    """The least amount, and then one by one the step that takes most off what is lost by rounding down."""
    amounts = sorted(asked)
    at_or_above = [*reversed([*accumulate(asked[amount] for amount in reversed(amounts))]), 0]
    chosen = [0]

    def saving(place: int) -> int:
        slot = bisect_right(chosen, place)
        below, above = chosen[slot - 1], chosen[slot] if slot < len(chosen) else len(amounts)
        return (amounts[place] - amounts[below]) * (at_or_above[place] - at_or_above[above])

    while len(chosen) < min(count, len(amounts)):
        insort(chosen, max(range(len(amounts)), key=saving))
    return [amounts[place] for place in chosen]
