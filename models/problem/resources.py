"""Room, as a vector of resources: GPUs first, then whichever of CPUs, memory and the named ones can run out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import add, ge, sub

import numpy as np
from numpy.typing import NDArray

Vector = tuple[int, ...]
"""A whole amount of each resource. What is left of an overbooked node is negative."""
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

GPUS = 0
"""The index of GPUs in every vector."""
PART = 10**8
"""CPUs and GiB are counted in this many parts, so that sums are exact."""
UNLIMITED = 1 << 100
MANY = 1 << 20
"""More instances than any job has."""
_ROUNDING = 50
"""Parts added to a node's CPUs and memory, so that three jobs of two thirds each fit in two."""


@dataclass(frozen=True, slots=True)
class Resources:
    """Which resources the vectors of one problem count."""

    cpus: bool
    memory: bool
    named: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """What each entry of a vector counts."""
        return ("gpus", *(["cpus"] * self.cpus), *(["memory_gib"] * self.memory), *self.named)

    def of_node(self, gpus: int, cpus: float | None, memory_gib: float | None, named: Mapping[str, int]) -> Vector:
        """What a node has. CPUs or memory that it does not state are unlimited."""
        stated = [cpus] * self.cpus + [memory_gib] * self.memory
        parts = [UNLIMITED if amount is None else round(amount * PART) + _ROUNDING for amount in stated]
        return (gpus, *parts, *[named.get(name, 0) for name in self.named])

    def of_instance(self, gpus: int, cpus: float, memory_gib: float, named: Mapping[str, int]) -> Vector:
        """What an instance needs."""
        parts = [round(amount * PART) for amount in [cpus] * self.cpus + [memory_gib] * self.memory]
        return (gpus, *parts, *[named.get(name, 0) for name in self.named])

    def measure(self, need: Vector) -> int:
        """The resource in which a share of such instances is reckoned: GPUs, or else its first named resource."""
        first_named = 1 + self.cpus + self.memory
        return GPUS if need[GPUS] else next((index for index in range(first_named, len(need)) if need[index]), GPUS)


def plus(one: Vector, other: Vector) -> Vector:
    return (one[0] + other[0],) if len(one) == 1 else tuple(map(add, one, other))


def minus(one: Vector, other: Vector) -> Vector:
    return (one[0] - other[0],) if len(one) == 1 else tuple(map(sub, one, other))


def times(count: int, need: Vector) -> Vector:
    return need if count == 1 else tuple([count * amount for amount in need])


def fits(need: Vector, left: Vector) -> bool:
    """A node that is overbooked in anything takes nothing, not even an instance that needs none of it."""
    return all(map(ge, left, need))


def instances_in(need: Vector, left: Vector) -> int:
    """How many instances fit what is left of one node."""
    count = MANY
    for wanted, has in zip(need, left, strict=True):
        if has < wanted:
            return 0
        if wanted and has // wanted < count:
            count = has // wanted
    return count


def as_array(vectors: Sequence[Vector], resources: int) -> Floats:
    """A row for each resource and a column for each node."""
    flat = np.fromiter(chain.from_iterable(vectors), dtype=float, count=len(vectors) * resources)
    return flat.reshape(len(vectors), resources).T.copy()


def fits_on(need: Vector, left: Floats) -> Mask:
    """`fits` for many nodes at once."""
    fitting: Mask = left[GPUS] >= need[GPUS]
    for resource in range(1, len(need)):
        fitting &= left[resource] >= need[resource]
    return fitting


def instances_on(need: Vector, left: Floats, at_most: int = MANY) -> Ints:
    """`instances_in` for many nodes at once."""
    counts = fits_on(need, left) * float(at_most)
    for resource, wanted in enumerate(need if at_most > 1 else ()):
        if wanted:
            np.minimum(counts, left[resource] / wanted, out=counts)
    whole: Ints = np.maximum(counts, 0).astype(np.int64)
    return whole
