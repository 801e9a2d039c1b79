"""What never changes about the nodes: what they offer, where they lie, and what an hour of them costs.

Room is a matrix with a row for each resource, GPUs first, and a column for each node.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gpuplan.models.schema import Node
from gpuplan.scenarios.simulator.workload.jobs import JobSpec, Part

Counts = NDArray[np.int64]
Room = NDArray[np.int64]
Mask = NDArray[np.bool_]

GPUS = 0
"""The first row of room."""
NO_VALUE = -1
"""The level of a node that lacks the label."""
# CPUs and memory are counted in millionths, so that taking and giving back room is exact.
_GRAIN = 10**6
_UNLIMITED = 2**60
_SHAPES_KEPT = 4096


def _numbered(keys: Iterable[Hashable | None]) -> Counts:
    numbers: dict[Hashable, int] = {}
    return np.array([NO_VALUE if key is None else numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _grains(amounts: Iterable[float | None]) -> list[int]:
    return [_UNLIMITED if amount is None else math.ceil(amount * _GRAIN) for amount in amounts]


class Hardware:
    """Nodes are known by their index."""

    def __init__(self, nodes: Sequence[Node], prices: Mapping[str, float]) -> None:
        self._nodes = nodes
        self._names = sorted({name for node in nodes for name in node.resources})
        self._counts_cpus_or_memory = any(node.cpus is not None or node.memory_gib is not None for node in nodes)
        self.room: Room = self._room()
        self.gpus: Counts = self.room[GPUS]
        self.domain = _numbered(node.domain or index for index, node in enumerate(nodes))
        self._levels = {"domain": self.domain}

        types = np.array([node.gpu_type.lower() for node in nodes])
        masks = {str(name): types == name for name in np.unique(types)}
        self.of_type: dict[str, Mask] = dict(sorted(masks.items(), key=lambda entry: -self.gpus[entry[1]].sum()))
        """The most plentiful type first."""

        self._prices = {name.lower(): price for name, price in prices.items()}
        self._gpu_price = np.array([self._prices.get(name, 1.0) for name in types])
        self.worth = self.gpus * self._gpu_price + [self._resource_price(node.resources.items()) for node in nodes]
        """The priced hours in an hour of each node."""

        self.need = lru_cache(_SHAPES_KEPT)(self._need)
        self.allowed = lru_cache(_SHAPES_KEPT)(self._allowed)

    def level(self, key: str) -> Counts:
        """A number for each node's value of a label, or for its domain."""
        if key not in self._levels:
            self._levels[key] = _numbered(node.labels.get(key) for node in self._nodes)
        return self._levels[key]

    def add(self, room: Room, part: Part, nodes: Sequence[int], times: int = 1) -> None:
        """Add to `room`, in place, what instances of a part take on these nodes; with -1, take it away."""
        if len(nodes) == 1:  # the usual case, and several times as fast
            room[:, nodes[0]] += times * self.need(part)[:, 0]
        else:
            np.add.at(room.T, list(nodes), times * self.need(part).T)

    def price(self, spec: JobSpec, nodes: Sequence[int]) -> float:
        """The priced hours that a job uses in an hour on these nodes."""
        if not self._prices:
            return spec.gpus
        return sum(self._part_price(part, self._gpu_price[own[0]]) for part, own in spec.split(nodes))

    def least_price(self, spec: JobSpec) -> float:
        """The same on the cheapest GPUs that it may use."""
        if not self._prices:
            return spec.gpus
        offers = [self._gpu_price[self.allowed(part) & (self.gpus > 0)] for part in spec.parts]
        cheapest = [prices.min() if prices.size else 1.0 for prices in offers]
        return sum(map(self._part_price, spec.parts, cheapest))

    def reach(self, parts: Iterable[Part]) -> float:
        """The priced hours in an hour of all the nodes that a job of these parts may use."""
        return float(self.worth[np.any([self.allowed(part) for part in parts], axis=0)].sum())

    def _room(self) -> Room:
        rows = [[node.gpus for node in self._nodes]]
        rows += ([node.resources.get(name, 0) for node in self._nodes] for name in self._names)
        if self._counts_cpus_or_memory:
            rows += [_grains(node.cpus for node in self._nodes), _grains(node.memory_gib for node in self._nodes)]
        return np.array(rows, dtype=np.int64)

    def _need(self, part: Part) -> Room:
        """What one instance takes, as a column of room."""
        named = dict(part.resources_per_instance)
        amounts = [part.gpus_per_instance, *(named.get(name, 0) for name in self._names)]
        if self._counts_cpus_or_memory:
            amounts += [int(part.cpus_per_instance * _GRAIN), int(part.memory_gib_per_instance * _GRAIN)]
        return np.array(amounts, dtype=np.int64).reshape(-1, 1)

    def _allowed(self, part: Part) -> Mask:
        """The nodes of a type that the part may use, which match its selector."""
        offered = all(name in self._names for name, amount in part.resources_per_instance if amount)
        allowed = np.full(len(self._nodes), offered)
        if part.gpu_types:
            allowed &= np.any([nodes & (name in part.gpu_types) for name, nodes in self.of_type.items()], axis=0)
        for key, values in part.node_selector:
            allowed &= np.array([node.labels.get(key) in values for node in self._nodes])
        return allowed

    def _part_price(self, part: Part, gpu_price: float) -> float:
        return float(part.gpus * gpu_price + part.instances * self._resource_price(part.resources_per_instance))

    def _resource_price(self, amounts: Iterable[tuple[str, int]]) -> float:
        return sum(amount * self._prices.get(name.lower(), 0.0) for name, amount in amounts)
