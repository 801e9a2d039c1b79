"""What has found no room, so that the search is not repeated for its like or for anything larger."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpuplan.models.problem import Gang, Shape
from gpuplan.models.shapes import PlainShapes


class Refusals:
    """`how` names a way of seeking room. Larger means no fewer instances, CPUs or memory, the rest being equal."""

    def __init__(self, plain: PlainShapes) -> None:
        self._plain = plain
        self._sizes: defaultdict[Hashable, list[tuple[int, int, int]]] = defaultdict(list)

    def add(self, how: Hashable, gang: Gang) -> None:
        shape = self._plain[gang.shape]
        self._of(how, shape).append((gang.instances, shape.cpus, shape.memory))

    def cover(self, how: Hashable, gang: Gang) -> bool:
        shape = self._plain[gang.shape]
        for instances, cpus, memory in self._of(how, shape):
            if instances <= gang.instances and cpus <= shape.cpus and memory <= shape.memory:
                return True
        return False

    def _of(self, how: Hashable, shape: Shape) -> list[tuple[int, int, int]]:
        return self._sizes[how, shape.gpus, shape.segment, shape.distinct, shape.makes]
