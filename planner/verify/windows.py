"""The verifier's reading of maintenance windows and bookings, and the nodes that they leave open to a job."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuplan.models import schema
from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.nodes import Mask, Nodes, NodeSet
from gpuplan.planner.verify.times import NEVER


class OpenBooking(NamedTuple):
    """One that has not ended."""

    id: str
    budget: str
    start: float
    nodes: NodeSet


class Windows:
    """For each node, when its next window begins; and the bookings."""

    def __init__(self, snapshot: schema.Snapshot, nodes: Nodes) -> None:
        self._nodes, self._now, self._reclaim = nodes, snapshot.now.timestamp(), snapshot.policy.reclaim
        self.next_window = np.full(nodes.count, NEVER)
        self._next_by_limit = np.full(nodes.count, NEVER)
        self.any_maintenance = False
        for number in nodes.with_windows:
            for window in nodes.given[number].maintenance:
                if window.end > snapshot.now:
                    self._note_window(number, window.start.timestamp(), window.by_limit)
        self.bookings = [self._booking(given) for given in snapshot.bookings if given.end > snapshot.now]
        self.begun: dict[str, NodeSet] = {}
        """The nodes that are booked now for each budget."""
        for booking in self.bookings:
            if booking.start <= self._now:
                so_far = self.begun.get(booking.budget, booking.nodes)
                self.begun[booking.budget] = nodes.subset(so_far.mask | booking.nodes.mask)

    def _note_window(self, node: int, start: float, by_limit: bool) -> None:
        self.any_maintenance = True
        self.next_window[node] = min(self.next_window[node], start)
        if by_limit:
            self._next_by_limit[node] = min(self._next_by_limit[node], start)

    def _booking(self, given: schema.Booking) -> OpenBooking:
        nodes = self._nodes
        booked = nodes.mask_of(nodes.index[name] for name in given.nodes if name in nodes.index)
        return OpenBooking(given.id, given.budget, given.start.timestamp(), nodes.subset(booked))

    def clear_of_maintenance(self, job: CheckedJob, protected_until: float, ends: float) -> Mask:
        """The nodes that take a job which is protected until then, and whose time limit ends then."""
        must_end_by = self._next_by_limit if job.given.resumable else self.next_window
        return (must_end_by >= ends) & (self.next_window >= min(protected_until, ends))

    def clear_of_bookings(self, job: CheckedJob, protected_until: float, ends: float) -> Mask:
        """The same for other budgets' bookings. Where nothing is reclaimed, a job must end by its time limit."""
        mask = np.ones(self._nodes.count, dtype=bool)
        if self._reclaim and protected_until <= self._now:
            return mask
        in_the_way_until = protected_until if self._reclaim else ends
        for booking in self.bookings:
            if in_the_way_until > booking.start and not job.is_under(booking.budget):
                mask &= ~booking.nodes.mask
        return mask

    def clear(self, job: CheckedJob, protected_until: float, ends: float) -> Mask:
        """The `up` nodes that are clear of both."""
        mask = self._nodes.up.mask
        if self.any_maintenance:
            mask = mask & self.clear_of_maintenance(job, protected_until, ends)
        if self.bookings:
            mask = mask & self.clear_of_bookings(job, protected_until, ends)
        return mask

    def clear_at(self, job: CheckedJob, start: float) -> Mask:
        """The `up` nodes that would take a waiting job, funded, at some time."""
        return self.clear(job, start + job.min_runtime, job.ends + (start - self._now))
