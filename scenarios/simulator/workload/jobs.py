"""What is submitted, and when."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from gpuplan.scenarios.traces import Stretch

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
DEBUG_RUNTIME, DEBUG_GPUS = 15 * MINUTE, 8


@dataclass(frozen=True, slots=True)
class Part:
    """Like instances: a role, or the whole of a job that has no roles. The fields mean what a snapshot's do."""

    instances: int
    gpus_per_instance: int
    name: str = ""
    segment: int = 1
    gpu_types: tuple[str, ...] = ()  # in lower case
    node_selector: tuple[tuple[str, tuple[str, ...]], ...] = ()
    cpus_per_instance: float = 0.0
    memory_gib_per_instance: float = 0.0
    resources_per_instance: tuple[tuple[str, int], ...] = ()
    distinct_nodes: bool = False
    distinct_domains: bool = False
    within: str | None = None
    prefer_within: tuple[str, ...] = ()

    @property
    def gpus(self) -> int:
        """Those of all its instances."""
        return self.instances * self.gpus_per_instance


@dataclass(frozen=True)
class JobSpec:
    """A job as its owner submits it, with what the planner is never told: how long it runs, and when it really ran."""

    id: str
    team: str | None
    submit: float
    duration: float
    parts: tuple[Part, ...]
    within: str | None = None  # binds all roles together
    prefer_within: tuple[str, ...] = ()
    user: str | None = None
    limits: tuple[str, ...] = ()
    min_runtime: float = 0.0
    time_limit: float | None = None
    priority: int = 0
    resumable: bool = True
    migratable: bool = False
    preempts: bool = True
    expedite: bool = False
    notice: float = 0.0
    restart_cost: float = 0.0
    checkpoint_every: float | None = None
    min_instances: int | None = None  # only for a job with no roles, as is the next
    replace_lost: bool = False
    stretches: tuple[Stretch, ...] = ()  # in a trace that has starts, when it really held GPUs

    @cached_property
    def gpus(self) -> int:
        """Those of all its parts."""
        return sum(part.gpus for part in self.parts)

    @cached_property
    def spare(self) -> bool:
        """Whether it asks for no protection, or has no team to pay for any."""
        return self.team is None or self.min_runtime == 0

    @cached_property
    def debug(self) -> bool:
        """Whether it is short and small enough to go ahead of the queue."""
        return not self.spare and self.min_runtime <= DEBUG_RUNTIME and self.gpus <= DEBUG_GPUS

    def sized(self, instances: int) -> JobSpec:
        """The same job with no roles, on so many instances."""
        part = self.parts[0]
        return self if part.instances == instances else replace(self, parts=(replace(part, instances=instances),))

    @property
    def least(self) -> JobSpec:
        """At its minimum."""
        return self.sized(self.min_instances) if self.min_instances else self

    def split(self, nodes: Sequence[int]) -> Iterator[tuple[Part, Sequence[int]]]:
        """Each part with its own stretch of a job's list of nodes."""
        first = 0
        for part in self.parts:
            yield part, nodes[first : first + part.instances]
            first += part.instances


class Workload(Protocol):
    """A source of jobs."""

    def next_at(self) -> float:
        """When the next job is submitted; infinity if none is in sight."""

    def pop(self) -> JobSpec:
        """The next job."""

    def left(self, job: JobSpec, now: float) -> None:
        """A job has finished, was killed or was refused."""


class Replay:
    """A fixed list of jobs, submitted whatever becomes of them."""

    def __init__(self, jobs: Sequence[JobSpec]) -> None:
        self._jobs = sorted(jobs, key=lambda job: job.submit)[::-1]

    def next_at(self) -> float:
        return self._jobs[-1].submit if self._jobs else math.inf

    def pop(self) -> JobSpec:
        return self._jobs.pop()

    def left(self, job: JobSpec, now: float) -> None:
        pass


def shape(gpus: int, node_gpus: int, nodes: int | None = None) -> tuple[int, int]:
    """Instances and GPUs for each: on `nodes` nodes if that works, else the fewest equal instances that fit a node."""
    if nodes and gpus % nodes == 0 and gpus // nodes <= node_gpus:
        return nodes, gpus // nodes
    size = next(size for size in range(min(gpus, node_gpus), 0, -1) if gpus % size == 0)
    return gpus // size, size


def segment_for(instances: int, largest: int) -> int:
    """The whole job up to `largest` instances, else the largest power of two up to that which divides it."""
    if instances <= largest:
        return instances
    return math.gcd(instances, 1 << (largest.bit_length() - 1))
