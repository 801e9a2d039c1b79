"""Until when a node may be held, and by whom: maintenance windows, bookings and reservations.

Each is a *claim* on nodes from some time on, and keeps off the jobs that could still be in the way then.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.topology import Nodes, NodeSet, Topology

GRACE = 300.0
"""A start may follow its plan by so long, as its victims exit and it is launched, and make no later date void."""


class PromisedDate(NamedTuple):
    """A date and nodes promised to a waiting job. With a date of now, they are only kept for its turn as they empty."""

    start_by: float
    nodes: Nodes


class Stay(NamedTuple):
    """How long a job could be in the way."""

    protected_until: float
    """Minus infinity if it has no protection."""
    ends: float
    """By its time limit."""
    resumable: bool
    budget: PlannedBudget | None


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    """Nodes that are needed for something else from `start` on."""

    reason: Literal["maintenance", "booked"]
    start: float
    end: float
    nodes: Nodes
    by_limit: bool
    """Nobody will be stopped for it, so only a time limit shows that a job will be gone."""
    name: str = ""
    holder: PlannedBudget | None = None

    def bars(self, stay: Stay) -> bool:
        if self.holder and stay.budget and self.holder in stay.budget.path:
            return False
        if self.by_limit or (self.reason == "maintenance" and not stay.resumable):
            return stay.ends > self.start
        return stay.protected_until > self.start


def out_of_the_way_at(other: PlannedJob, holder: PlannedJob) -> float:
    """The first date that could be promised to a job on the room of another."""
    if not holder.preempts:
        return other.ends
    return min(other.until, other.ends)


def gone_by(job: PlannedJob, stoppable: bool, delay: float | None = None) -> float:
    """When a job that starts or moves in this plan is sure to be out of the way, with its notice and its `delay`."""
    gone = min(job.ends, max(job.until, job.stoppable_at)) if stoppable else job.ends
    if delay is None:
        delay = job.delay
    return round(gone + delay, 6) if delay and (job.running or job.tier is Tier.FUNDED) else gone


def outlasts(job: PlannedJob, holder: PlannedJob, start_by: float) -> bool:
    """Whether a job that arrives now on reserved nodes could still be in the way at their date.

    What is kept for a turn that is over budget is open to funded work.
    """
    return job.tier <= holder.tier and gone_by(job, holder.preempts) > start_by


class Calendar:
    """The claims that have not ended. Reservations change within an epoch, so the placement keeps those."""

    def __init__(self, now: float, topology: Topology, claims: Iterable[Claim]) -> None:
        self._now, self._topology = now, topology
        self.claims = sorted(claims, key=lambda claim: claim.start)
        self._open: dict[Hashable, NodeSet] = {}
        self._booked: dict[PlannedBudget, NodeSet] = {}
        self._bookings = [claim for claim in self.claims if claim.holder]
        self.next_window, self._next_by_limit = np.full((2, len(topology.nodes)), math.inf)
        for claim in reversed(self.claims):
            if claim.reason == "maintenance":
                self.next_window[list(claim.nodes)] = claim.start
                self._next_by_limit[list(claim.nodes) if claim.by_limit else []] = claim.start

    def stay(self, job: PlannedJob, start: float | None = None) -> Stay:
        """For a job that arrives now or, funded, at a later `start`."""
        delay = 0.0 if start is None else start - self._now
        until = job.until if start is None or start <= self._now < job.until else start + job.min_runtime
        protected_until = until if until > self._now else -float("inf")
        return Stay(protected_until, job.ends + delay, job.spec.resumable, job.budget if self._bookings else None)

    def open_to(self, job: PlannedJob, start: float | None = None) -> NodeSet:
        """The `up` nodes on which no window or booking keeps the job from starting now, or at `start`."""
        if not self.claims:
            return self._topology.up
        stay = self.stay(job, start)
        if stay not in self._open:
            must_end_by = self._next_by_limit if stay.resumable else self.next_window
            mask = self._topology.up.mask & (must_end_by >= stay.ends) & (self.next_window >= stay.protected_until)
            mask[[node for booking in self._bookings if booking.bars(stay) for node in booking.nodes]] = False
            self._open[stay] = self._topology.subset(mask)
        return self._open[stay]

    def bookings_of(self, leaf: PlannedBudget | None) -> list[Claim]:
        """The bookings of a leaf and of the budgets above it, earliest first."""
        return [claim for claim in self._bookings if claim.holder and claim.holder in leaf.path] if leaf else []

    def booked_for(self, budget: PlannedBudget) -> NodeSet:
        """The nodes that are booked now for exactly this budget."""
        if budget not in self._booked:
            begun = (claim for claim in self._bookings if claim.holder is budget and claim.start <= self._now)
            mask = self._topology.mask_of(node for claim in begun for node in claim.nodes)
            self._booked[budget] = self._topology.subset(mask)
        return self._booked[budget]
