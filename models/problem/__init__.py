"""One epoch as the engines see it: defaults filled in, names turned into indices, times in seconds.

`planner.prepare` makes a `Problem` from a snapshot. From then on nothing changes it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.calendar import Calendar, PromisedDate
from gpuplan.models.problem.elastic import FirstClaim, Growth
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import Resources
from gpuplan.models.problem.shares import Floor
from gpuplan.models.problem.topology import Topology
from gpuplan.models.schema import Policy


@dataclass(slots=True)
class Problem:
    """Everything that a plan depends on."""

    now: float
    policy: Policy
    resources: Resources
    topology: Topology
    calendar: Calendar
    budgets: list[PlannedBudget]
    """Parents before children, and otherwise by id."""
    jobs: list[PlannedJob]
    """By age, then id. The extras of elastic runs come last."""
    running: list[PlannedJob]
    startable: list[PlannedJob]
    """The waiting jobs that are ready, and could run on this cluster."""
    warnings: list[str] = field(default_factory=list)
    due: dict[PlannedJob, PromisedDate] = field(default_factory=dict)
    """The snapshot's reservations that are not void and whose date has come."""
    promised: dict[PlannedJob, PromisedDate] = field(default_factory=dict)
    """Those whose date lies ahead, and the new dates that follow from the snapshot alone."""
    turns: list[PlannedJob] = field(default_factory=list)
    """The jobs whose turn has come, in the order in which they are served."""
    twins: dict[PlannedJob, list[PlannedJob]] = field(default_factory=dict)
    """Each waiting job under bookings that have begun, and the funded job that it is on the nodes of each."""
    floors: list[Floor] = field(default_factory=list)
    replacements: dict[PlannedJob, PromisedDate] = field(default_factory=dict)
    """The pieces that make runs whole again, with nodes that are sure to do. They are among the `due` too."""
    growth: list[Growth] = field(default_factory=list)
    """That of all jobs and twins."""
    first_claims: dict[PlannedJob, FirstClaim] = field(default_factory=dict)
    """Of the protected gangs that are broken."""
