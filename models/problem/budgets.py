"""Budgets with their standing, the caps on what jobs hold, and the shares that leaves are assured of."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuplan.models.problem.topology import NodeSet


@dataclass(slots=True, eq=False)
class Cap:
    """A budget's `max_gpus`, or a limit's `max_gpus` or `max_jobs`."""

    id: str
    most: int
    of_limit: bool = False
    counts_jobs: bool = False
    promised_to: str = ""
    """If set, this is what the cap leaves for starts that would outlast that job's date."""


@dataclass(slots=True, eq=False)
class Curve:
    """What a leaf's GPUs are worth: less the more it holds."""

    pieces: tuple[tuple[int, int], ...]
    """Pairs of a number of GPUs and the worth of each, dearest first. The last has no end."""

    def worth(self, gpus: int, after: int = 0) -> int:
        """Of so many GPUs, when `after` are held already."""
        total = 0
        for length, each in self.pieces:
            if after >= length:
                after -= length
            elif after + gpus <= length:
                return total + gpus * each
            else:
                total += (length - after) * each
                gpus, after = gpus - (length - after), 0
        return total


@dataclass(slots=True, eq=False)
class PlannedBudget:
    """A budget with its standing. Hours are priced hours."""

    id: str
    used_gpu_hours: float
    max_gpus: int | None
    fraction: float = 1.0
    entitled_gpu_hours: float = 0.0
    parent: PlannedBudget | None = field(default=None, repr=False)
    children: list[PlannedBudget] = field(default_factory=list, repr=False)
    caps: tuple[Cap, ...] = ()
    """The `max_gpus` on its path."""
    solvent: bool = False
    at_the_line: bool = False
    """Its hours are all but spent, or only just: see `policy.margin`."""
    assurance: float = 0.0
    """The part of its share that the rule `share` gives it at once."""
    lag: float = 0.0
    """The points that being behind adds to each of its GPUs."""
    target_gpus: int = 0
    ranked: bool = False
    """Whether its jobs differ in priority."""
    user_hours: dict[str | None, float] = field(default_factory=dict)
    """Under `fair_between_users`, what each of its users has used."""

    @property
    def deficit_gpu_hours(self) -> float:
        return self.entitled_gpu_hours - self.used_gpu_hours

    @property
    def path(self) -> Iterator[PlannedBudget]:
        """It, and every budget above it."""
        budget: PlannedBudget | None = self
        while budget:
            yield budget
            budget = budget.parent


class Share(NamedTuple):
    """What a share is a share of: one resource, on the `up` nodes that a job may use by type and selector."""

    nodes: NodeSet
    resource: int
    total: int
    """How much of it those nodes have."""

    def assured(self, leaf: PlannedBudget) -> float:
        """With a hair to spare, so that a third of 24 is 8."""
        return leaf.assurance * leaf.fraction * self.total + 1e-9
