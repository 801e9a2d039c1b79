"""Fragmentation of the simulated cluster, by the same definition as a plan's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpuplan.models.inherent import inherent_partial_nodes, slot_width
from gpuplan.models.schema import Node
from gpuplan.scenarios.simulator.figures.meter import Packing

PAPER_BOUND = 2


class Pools:
    """The instances on the `up` nodes of each GPU type and size."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        keys = [(node.gpu_type.lower(), node.gpus) for node in nodes]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self._pool = np.array([numbers[key] for key in keys])
        self._size = np.array([node.gpus for node in nodes])
        self._pools = [(size, Counter[int]()) for _, size in numbers]
        self._instances = [self._pools[numbers[key]][1] for key in keys]
        self._last: Packing | None = None

    def node_changed(self) -> None:
        """Note that a node has gone down or come up."""
        self._last = None

    def count(self, node: int, gpus: int, change: int) -> None:
        """Note that a node has gained or lost instances of this size."""
        self._last = None
        if gpus:
            self._instances[node][gpus] += change

    def measure(self, free: NDArray[np.int64], up: NDArray[np.bool_]) -> Packing:
        """How well the cluster is packed, given each node's free GPUs."""
        if self._last is None:
            self._last = self._measure(free, up)
        return self._last

    def _measure(self, free: NDArray[np.int64], up: NDArray[np.bool_]) -> Packing:
        partial = np.bincount(self._pool[up & (free > 0) & (free < self._size)], minlength=len(self._pools))
        nodes = np.bincount(self._pool[up], minlength=len(self._pools))
        total, wcc, breach = 0, True, False
        for pool, (size, instances) in enumerate(self._pools):
            holds = instances[1] >= sum(n * (min(size, slot_width(gpus)) - gpus) for gpus, n in instances.items())
            wcc &= holds
            if partial[pool]:
                counts = tuple(instances[gpus] for gpus in range(size))
                avoidable = int(partial[pool]) - inherent_partial_nodes(counts, int(nodes[pool]))
                total += avoidable
                breach |= holds and avoidable > PAPER_BOUND
        return Packing(total / max(1, int(nodes.sum())), wcc, breach)
