"""What the server asks of a worker, and the answers."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Order:
    """A snapshot to plan. With `rescue` set, an earlier attempt failed for that reason and greedy stands in."""

    snapshot: bytes
    engine: str
    time_limit: float
    warnings: tuple[str, ...] = ()
    rescue: str | None = None
    timed_out: bool = False

    @property
    def engine_to_run(self) -> str:
        return "greedy" if self.rescue else self.engine


@dataclass(frozen=True)
class Planned:
    """The plan as JSON, with what the metrics need of it."""

    plan: bytes
    status: str
    seconds: float


@dataclass(frozen=True)
class Failed:
    """No plan came: `reason` completes "the engine ..."."""

    reason: str
    timed_out: bool = False
