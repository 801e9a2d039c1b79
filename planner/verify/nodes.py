"""The verifier's reading of the nodes: what they have, their states, and the levels that group them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from gpuplan.models import schema

Amounts = NDArray[np.float64]
"""A row for each resource, GPUs first, and a column for each node."""
Need = tuple[float, ...]
"""An amount of each resource."""
Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
NodeList = tuple[int, ...]
"""The node of each of a job's instances."""

GPUS = 0
"""The index of GPUs among the resources."""
OVER = 1e-6
"""A node may seem overbooked by so much, from rounding."""
GPU_TYPE = ""
"""The level of GPU types. No label has this key."""
DOMAIN = "domain"
NO_VALUE = -1
"""Where a node stands at a level whose label it lacks."""


@dataclass(slots=True, eq=False)
class NodeSet:
    """Some of the nodes. Equal sets are one object, so a set can stand in a key."""

    mask: Mask
    flags: bytes
    """The same, for looking up single nodes."""
    is_all: bool

    def holds(self, nodes: Iterable[int]) -> bool:
        return self.is_all or all(map(self.flags.__getitem__, nodes))


_UNLISTED = schema.Node(id="unlisted", gpus=0, state="cordoned")


class Resources:
    """GPUs, and whichever of CPUs, memory and the named resources some job asks for."""

    def __init__(self, roles: Sequence[schema.Instances]) -> None:
        self._cpus = any(role.cpus_per_instance for role in roles)
        self._memory = any(role.memory_gib_per_instance for role in roles)
        self._named = sorted({name for role in roles for name, amount in role.resources_per_instance.items() if amount})
        first_named = 1 + self._cpus + self._memory
        self.named_rows = range(first_named, first_named + len(self._named))

    def need(self, role: schema.Instances) -> Need:
        """Of one instance."""
        need: list[float] = [role.gpus_per_instance]
        if self._cpus:
            need.append(role.cpus_per_instance)
        if self._memory:
            need.append(role.memory_gib_per_instance)
        for name in self._named:
            need.append(role.resources_per_instance.get(name, 0))
        return tuple(need)

    def of_nodes(self, nodes: Sequence[schema.Node]) -> Amounts:
        """CPUs or memory that a node does not state are unlimited."""
        rows: list[Sequence[float | None]] = [[node.gpus for node in nodes]]
        if self._cpus:
            rows.append([node.cpus for node in nodes])
        if self._memory:
            rows.append([node.memory_gib for node in nodes])
        for name in self._named:
            rows.append([node.resources.get(name, 0) for node in nodes])
        amounts = np.array(rows, dtype=float)
        amounts[np.isnan(amounts)] = math.inf
        return amounts


class Nodes:
    """The listed nodes, and after them those that only a run names."""

    def __init__(self, snapshot: schema.Snapshot, resources: Resources, in_use: set[str]) -> None:
        self.given = list(snapshot.nodes)
        fields = list(map(vars, self.given))
        self.index: dict[str, int] = dict(zip(map(itemgetter("id"), fields), range(len(fields)), strict=True))
        for name in sorted(in_use.difference(self.index)):
            self.index[name] = len(self.given)
            self.given.append(_UNLISTED.model_copy(update={"id": name}))
            fields.append(vars(self.given[-1]))
        self.count = len(self.given)
        self.has = resources.of_nodes(self.given)
        self.types: list[str] = [node["gpu_type"].lower() for node in fields]
        self.states: list[str] = [node["state"] for node in fields]
        self.with_windows = [number for number, node in enumerate(fields) if node["maintenance"]]
        self._drain_for_windows(snapshot.now)
        self.not_up = {number for number, state in enumerate(self.states) if state != "up"}
        self._sets: dict[bytes, NodeSet] = {}
        self._levels: dict[Hashable, Numbers] = {}
        self.listed = self.subset(np.arange(self.count) < len(snapshot.nodes))
        self.up = self.subset(~self.mask_of(self.not_up))
        self.up_gpus = float(self.has[GPUS] @ self.up.mask)

    def _drain_for_windows(self, now: datetime) -> None:
        """In a maintenance window, a node is draining."""
        for number in self.with_windows:
            in_window = any(window.start <= now < window.end for window in self.given[number].maintenance)
            if in_window and self.states[number] != "down":
                self.states[number] = "draining"

    def numbers(self, names: Sequence[str]) -> NodeList:
        """Most jobs have one instance, and for those the first way is three times as quick."""
        return (self.index[names[0]],) if len(names) == 1 else tuple(map(self.index.__getitem__, names))

    def mask_of(self, nodes: Iterable[int]) -> Mask:
        mask = np.zeros(self.count, dtype=bool)
        mask[list(nodes)] = True
        return mask

    def subset(self, mask: Mask) -> NodeSet:
        flags = mask.tobytes()
        if flags not in self._sets:
            self._sets[flags] = NodeSet(np.frombuffer(flags, dtype=bool), flags, 0 not in flags)
        return self._sets[flags]

    def level(self, *keys: str) -> Numbers:
        """A number for each node that is the same where nodes agree at all these levels, or else `NO_VALUE`."""
        if keys not in self._levels:
            if not keys:
                self._levels[keys] = np.zeros(self.count, dtype=np.int64)
            elif len(keys) == 1:
                self._levels[keys] = _numbered(self._values(keys[0]))
            else:
                self._levels[keys] = _combined(self.level(*keys[:-1]), self.level(keys[-1]))
        return self._levels[keys]

    def _values(self, key: str) -> Sequence[Hashable]:
        if key == GPU_TYPE:
            return self.types
        if key == DOMAIN:
            return [node.domain or number for number, node in enumerate(self.given)]
        return [node.labels.get(key) for node in self.given]


def _numbered(values: Sequence[Hashable]) -> Numbers:
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    if len(numbers) == 1 and None not in numbers:
        return np.zeros(len(values), dtype=np.int64)
    numbers[None] = NO_VALUE
    return np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))


def _combined(one: Numbers, other: Numbers) -> Numbers:
    if not one.any():
        return other
    _, numbers = np.unique(one * (len(other) + 1) + other, return_inverse=True)
    return np.where((one == NO_VALUE) | (other == NO_VALUE), NO_VALUE, numbers)
