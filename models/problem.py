"""One epoch as the engines see it: defaults filled in, names turned into indices, times in seconds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from gpuplan.models.schema import Job, Policy

UNIT = 10**8
"""CPUs and GiB are counted in whole parts of this size, so that sums are exact."""
UNLIMITED = 1 << 100

Nodes = tuple[int, ...]
"""Indices into `Problem.hosts`: one entry an instance, segment by segment."""
Pool = tuple[str, int]
"""A GPU type and a node size."""


class Tier(IntEnum):
    SPARE = 0
    OVER_BUDGET = 1
    FUNDED = 2


@dataclass(slots=True, eq=False)
class Host:
    """A node. Hosts of one `make` differ only in name, domain and state."""

    id: str
    gpus: int
    cpus: int
    memory: int
    gpu_type: str
    domain: str | None
    state: str
    make: int


@dataclass(slots=True, eq=False)
class Shape:
    """What one instance needs and how instances are grouped. Equal shapes are one object."""

    gpus: int
    cpus: int
    memory: int
    segment: int
    distinct: bool
    makes: frozenset[int]
    """The makes of node that have an allowed type and match the selector."""

    def room(self, gpus: int, cpus: int, memory: int) -> int:
        """How many instances fit what is left of a node. One that is overbooked in anything takes none."""
        if gpus < self.gpus or cpus < self.cpus or memory < self.memory:
            return 0
        if self.distinct:
            return 1
        count = gpus // self.gpus if self.gpus else 1_000_000
        if self.cpus:
            count = min(count, cpus // self.cpus)
        if self.memory:
            count = min(count, memory // self.memory)
        return count


@dataclass(slots=True, eq=False)
class Account:
    """A budget with its standing."""

    id: str
    max_gpus: int | None
    used_gpu_hours: float
    fraction: float = 1.0
    entitled_gpu_hours: float = 0.0
    parent: Account | None = field(default=None, repr=False)
    children: list[Account] = field(default_factory=list, repr=False)
    caps: tuple[tuple[Account, int], ...] = field(default=(), repr=False)
    """It and each budget above it that has a `max_gpus`, with that cap."""
    solvent: bool = False
    target_gpus: int = 0
    curve: tuple[tuple[int, int], ...] = ()
    """Pairs of a number of GPUs and the worth of each, dearest first."""
    debug_room: int = 0
    """The GPUs of debug jobs that it may still start ahead of the queue."""
    ranked: bool = False
    """Whether its jobs differ in priority."""

    @property
    def deficit_gpu_hours(self) -> float:
        return self.entitled_gpu_hours - self.used_gpu_hours


@dataclass(slots=True, eq=False)
class Gang:
    """A job. `until` is the end of its protection: of the window it has, or of the one that a start would give it."""

    index: int
    job: Job
    id: str
    account: Account | None
    shape: Shape
    instances: int
    gpus: int
    priority: int
    min_runtime: float
    tier: Tier
    until: float
    ready: bool = True
    possible: bool = True
    debug: bool = False
    running: bool = False
    home: Nodes = ()
    stopping: bool = False
    broken: bool = False
    protected: bool = False
    draining: bool = False
    movable: bool = False
    reclaimable: bool = False

    @property
    def must_leave(self) -> bool:
        return self.stopping or self.broken or (self.draining and not self.protected)

    @property
    def caps(self) -> tuple[tuple[Account, int], ...]:
        return self.account.caps if self.account else ()


class Promise(NamedTuple):
    start_by: float
    nodes: Nodes


Assignment = Mapping[Gang, Nodes]
"""Where each job that holds GPUs lies after a plan."""


@dataclass(slots=True)
class Problem:
    """Hosts and accounts are sorted by id; gangs by age, then id."""

    now: float
    policy: Policy
    hosts: list[Host]
    accounts: list[Account]
    gangs: list[Gang]
    up: list[int]
    pools: dict[Pool, list[int]]
    warnings: list[str]
    due: dict[Gang, Promise] = field(default_factory=dict)
    """The snapshot's reservations that are not void and whose date has come."""
    promised: dict[Gang, Promise] = field(default_factory=dict)
    """Those whose date lies ahead."""

    def startable(self) -> Iterator[Gang]:
        return (gang for gang in self.gangs if not gang.running and gang.ready and gang.possible)


def at_home(gang: Gang, nodes: Sequence[int]) -> bool:
    return gang.running and len(nodes) == len(gang.home) and sorted(nodes) == sorted(gang.home)
