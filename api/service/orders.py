"""What the server and a worker say to each other, over the worker's standard input and output."""

from __future__ import annotations

import pickle
import struct
from dataclasses import dataclass

from gpuplan.api.service.errors import Error

LENGTH = struct.Struct("!Q")


@dataclass(frozen=True)
class Order:
    """A snapshot to plan. With `rescue` set, an earlier attempt failed for that reason and greedy stands in."""

    snapshot: bytes
    engine: str
    time_limit: float
    warnings: tuple[str, ...] = ()
    rescue: str | None = None
    timed_out: bool = False


@dataclass(frozen=True)
class Ready:
    """The worker has imported the solver."""


@dataclass(frozen=True)
class Solving:
    """The snapshot is read, and the time limit runs from here. `size` counts its nodes and jobs."""

    size: int


@dataclass(frozen=True)
class Planned:
    plan: bytes
    status: str
    seconds: float


@dataclass(frozen=True)
class Failed:
    """No plan came: `reason` completes "the engine ..."."""

    reason: str
    timed_out: bool = False


Reply = Ready | Solving | Planned | Failed | Error


def framed(message: Order | Reply) -> bytes:
    content = pickle.dumps(message)
    return LENGTH.pack(len(content)) + content
