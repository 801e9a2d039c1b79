"""What the server asks of a worker, and the answers."""

from __future__ import annotations

import math
from dataclasses import dataclass

from gpuplan.api.service.clusters.storing import Outcome


@dataclass(frozen=True)
class Order:
    """Something to plan. With `rescue` set, an earlier attempt failed for that reason and greedy stands in."""

    body: bytes
    """A snapshot or, for a named cluster, what its route takes."""
    engine: str
    time_limit: float
    cluster: str | None = None
    dry_run: bool = False
    only_steps: bool = False
    warnings: tuple[str, ...] = ()
    rescue: str | None = None
    timed_out: bool = False
    clock_tolerance: float = math.inf

    @property
    def engine_to_run(self) -> str:
        return "greedy" if self.rescue else self.engine


@dataclass(frozen=True)
class Planned:
    """The answer as JSON, with what the server needs beside it."""

    plan: bytes
    status: str | None = None
    """None if it is a stored plan, for a request that is sent again."""
    seconds: float = 0.0
    tag: str = ""
    """Names the cluster's state."""
    number: int = 0
    """That of the cluster's epoch."""
    outcome: Outcome | None = None
    """What must be stored before the answer is given."""
    snapshot: bytes = b""
    """Of a dry run, as it was planned."""


@dataclass(frozen=True)
class Failed:
    """No plan came: `reason` completes "the engine ..."."""

    reason: str
    timed_out: bool = False
