"""What is submitted, and when."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0


@dataclass(frozen=True, slots=True)
class JobSpec:
    """A job as its owner submits it, with the one thing that the planner is never told: how long it runs."""

    id: str
    team: str | None
    submit: float
    duration: float
    instances: int
    gpus_per_instance: int
    min_runtime: float = 0.0
    segment: int = 1
    priority: int = 0
    resumable: bool = True
    migratable: bool = False
    gpu_types: tuple[str, ...] = ()

    @property
    def gpus(self) -> int:
        return self.instances * self.gpus_per_instance

    @property
    def spare(self) -> bool:
        return self.team is None or self.min_runtime == 0

    @property
    def debug(self) -> bool:
        return not self.spare and self.min_runtime <= 15 * MINUTE and self.gpus <= 8


class Workload(Protocol):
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
