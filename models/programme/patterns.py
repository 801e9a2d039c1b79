"""How pieces that are smaller than a node can be packed on whole nodes that are opened for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from gpuplan.models import tuning
from gpuplan.models.problem.resources import GPUS, Vector, fits, minus
from gpuplan.models.programme.places import Footprint

Pattern = tuple[tuple[Footprint, int], ...]


@dataclass(frozen=True)
class Packing:
    """With no patterns, sums stand for the packing. If it is not `exact`, it allows more than nodes do."""

    counted_as: Mapping[Footprint, Footprint]
    """Each footprint without what the packing does not look at."""
    patterns: Sequence[Pattern] | None
    exact: bool


def binding_resources(has: Vector, needs: Sequence[Vector]) -> list[int]:
    """Those beside GPUs that could run out on an empty node before its GPUs do."""
    return [
        resource
        for resource in range(1, len(has))
        if any(need[resource] * has[GPUS] > has[resource] * need[GPUS] for need in needs)
    ]


def choose_packing(has: Vector, pieces: Mapping[Footprint, int], most_patterns: int) -> Packing:
    """The smallest exact description for so many pieces of each footprint, or else the best that is small enough."""
    binding = {GPUS, *binding_resources(has, [each.need for each in pieces])}
    fine = {each: each._replace(need=_only(each.need, binding)) for each in pieces}
    coarse = {each: Footprint(_only(each.need, {GPUS})) for each in pieces}
    sizes = (*sorted({each.need[GPUS] for each in pieces}), has[GPUS])
    divide = all(larger % smaller == 0 for smaller, larger in pairwise(sizes))
    for counted_as in (fine, coarse):
        if divide and counted_as == coarse:
            return Packing(counted_as, None, counted_as == fine)
        supply: Counter[Footprint] = Counter()
        for each, counted in counted_as.items():
            supply[counted] += pieces[each]
        limits = [(each, 1 if each.sole else count) for each, count in supply.items()]
        if len(limits) <= min(most_patterns, tuning.MOST_FOOTPRINTS):
            patterns = list(islice(_patterns(limits, 0, has), most_patterns + 1))
            if len(patterns) <= most_patterns:
                return Packing(counted_as, patterns, counted_as == fine)
    return Packing(coarse, None, False)


def _only(need: Vector, resources: set[int]) -> Vector:
    return tuple(amount if resource in resources else 0 for resource, amount in enumerate(need))


def _patterns(limits: Sequence[tuple[Footprint, int]], first: int, room: Vector) -> Iterator[Pattern]:
    for index in range(first, len(limits)):
        each, most = limits[index]
        left = room
        for count in range(1, most + 1):
            if not fits(each.need, left):
                break
            left = minus(left, each.need)
            yield ((each, count),)
            for rest in _patterns(limits, index + 1, left):
                yield ((each, count), *rest)
