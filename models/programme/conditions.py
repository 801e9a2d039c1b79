"""What enters the programme as data. The bound is for the plans that keep all of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.calendar import Reservation
from gpuplan.models.problem.jobs import Job
from gpuplan.models.problem.topology import Nodes, NodeSet, Pool


class KnownCount(NamedTuple):
    """The exact inherent count of a pool with these instances of each size."""

    pool: Pool
    instances: tuple[int, ...]
    inherent: int


@dataclass(frozen=True)
class Conditions:
    placed: Mapping[Job, Nodes]
    """A legal plan that keeps the rest. It becomes the hint."""
    reservations: Mapping[Job, Reservation]
    open_to: Callable[[Job], NodeSet]
    """Where those and the calendar let a job arrive. The rules `maintenance` and `booking` need no more than this."""
    required: Set[Job]
    """Jobs that start, anywhere."""
    fixed: Mapping[Job, Nodes]
    """Jobs that lie on exactly these nodes, or with none are stopped."""
    first: Set[Job]
    """Jobs that start if any job that they outrank starts."""
    allowed: Mapping[Pool, int]
    known: Sequence[KnownCount] = ()
    before: Sequence[tuple[Job, Job]] = ()
    """Pairs of a waiting job and one that it outranks, which holds room only if the first starts."""
    floors: Mapping[Budget, int] = field(default_factory=dict)
    """The least GPUs that some leaves' jobs hold, spare work aside."""
