"""The nodes, sets of them, and the levels that group them: domains, GPU types and any label."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuplan.models.problem.resources import GPUS, Ints, Mask, Vector, as_array

Nodes = tuple[int, ...]
"""Indices into `Topology.nodes`: one entry an instance, role by role and segment by segment."""

DOMAIN = "domain"
"""The level of NVLink domains. A node with none is a domain alone."""
GPU_TYPE = ""
"""The level of GPU types. No label has this key."""


class Pool(NamedTuple):
    """The `up` nodes of one GPU type and size, among which fragmentation is counted."""

    gpu_type: str
    size: int


@dataclass(slots=True, eq=False)
class PlannedNode:
    """Nodes of one `make` have the same GPU type and resources."""

    id: str
    has: Vector
    gpus: int
    gpu_type: str
    domain: str | None
    labels: Mapping[str, str]
    state: str
    make: int


class NodeSet:
    """Some of the nodes. Equal sets are one object, so a set can stand in a key."""

    __slots__ = ("count", "flags", "mask")

    def __init__(self, flags: bytes) -> None:
        self.flags = flags
        """One byte a node, for looking up single nodes."""
        self.mask: Mask = np.frombuffer(flags, dtype=np.bool_)
        self.count = int(np.count_nonzero(self.mask))

    def holds(self, nodes: Iterable[int]) -> bool:
        return all(map(self.flags.__getitem__, nodes))


class Topology:
    """The listed nodes, in an order that their names do not decide, and then those that only a run names."""

    def __init__(self, nodes: Sequence[PlannedNode], resources: int) -> None:
        self.nodes = nodes
        self.index = {node.id: number for number, node in enumerate(nodes)}
        self.has = as_array([node.has for node in nodes], resources)
        self._sets: dict[bytes, NodeSet] = {}
        self._levels: dict[tuple[str, ...], Ints] = {}
        self._uniform: dict[tuple[str, ...], bool] = {}
        self.up = self.subset(np.array([node.state == "up" for node in nodes], dtype=bool))
        self.everywhere = self.subset(np.ones(len(nodes), dtype=bool))

    def subset(self, mask: Mask) -> NodeSet:
        flags = mask.tobytes()
        if flags not in self._sets:
            self._sets[flags] = NodeSet(flags)
        return self._sets[flags]

    def mask_of(self, nodes: Iterable[int]) -> Mask:
        mask = np.zeros(len(self.nodes), dtype=bool)
        mask[list(nodes)] = True
        return mask

    def gpus_in(self, mask: Mask) -> int:
        return int(self.has[GPUS] @ mask)

    @cached_property
    def pools(self) -> dict[Pool, list[int]]:
        pools: dict[tuple[str, int], list[int]] = {}
        for number, node in enumerate(self.nodes):
            if node.state == "up":
                pools.setdefault((node.gpu_type, node.gpus), []).append(number)
        return {Pool(*key): members for key, members in sorted(pools.items())}

    @cached_property
    def has_racks(self) -> bool:
        """Whether any domain has more than one node."""
        return bool(self.nodes) and int(self.level(DOMAIN).max()) + 1 < len(self.nodes)

    def value(self, node: int, key: str) -> Hashable:
        """Where a node stands at a level. One that lacks the label stands alone."""
        if key == GPU_TYPE:
            return self.nodes[node].gpu_type
        named = self.nodes[node].domain if key == DOMAIN else self.nodes[node].labels.get(key)
        return node if named is None else named

    def level(self, *keys: str) -> Ints:
        """A number for each node, counted from 0, that is the same where the nodes agree at all these levels."""
        if len(keys) > 1:
            keys = tuple([key for key in keys if not self.is_uniform(key)])
        if keys not in self._levels:
            values: Iterable[Hashable]
            if keys == (GPU_TYPE,):
                values = [node.gpu_type for node in self.nodes]
            elif keys == (DOMAIN,):
                values = [node.domain or number for number, node in enumerate(self.nodes)]
            elif len(keys) == 1:
                values = [node.labels.get(keys[0], number) for number, node in enumerate(self.nodes)]
            elif keys:
                values = zip(*[self.level(key).tolist() for key in keys], strict=True)
            else:
                values = [None] * len(self.nodes)
            numbers: dict[Hashable, int] = {}
            self._levels[keys] = np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int64)
        return self._levels[keys]

    def is_uniform(self, *keys: str) -> bool:
        """Whether all nodes agree at these levels."""
        if keys not in self._uniform:
            self._uniform[keys] = not self.level(*keys).any()
        return self._uniform[keys]

    def span(self, nodes: Sequence[int], key: str) -> int:
        """How many values of a level these nodes have."""
        return len({self.value(node, key) for node in nodes})
