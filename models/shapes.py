"""Shapes without what cannot matter on the `up` nodes, so that more jobs share one and the work done for it."""

from __future__ import annotations

from collections.abc import Hashable

from gpuplan.models.problem import Problem, Shape


class PlainShapes(dict[Shape, Shape]):
    """An instance that takes a whole node competes for no CPUs or memory: they only choose its makes of node.

    With `gpus_only` every instance is treated so, which allows more than the nodes do.
    """

    def __init__(self, problem: Problem, gpus_only: bool = False) -> None:
        self._gpus_only = gpus_only
        self.makes = {problem.hosts[node].make: problem.hosts[node] for node in problem.up}
        """A node of each make."""
        self._shapes: dict[Hashable, Shape] = {}

    def __missing__(self, shape: Shape) -> Shape:
        hosts = [
            host
            for make, host in self.makes.items()
            if make in shape.makes and shape.room(host.gpus, host.cpus, host.memory)
        ]
        alone = self._gpus_only or all(host.gpus == shape.gpus for host in hosts)
        key = (
            shape.gpus,
            0 if alone else shape.cpus,
            0 if alone else shape.memory,
            shape.segment,
            shape.distinct and not alone and any(host.gpus >= 2 * shape.gpus for host in hosts),
            frozenset(host.make for host in hosts),
        )
        plain = self[shape] = self._shapes.setdefault(key, Shape(*key))
        return plain
