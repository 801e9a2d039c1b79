"""The verifier's reading of maintenance windows and bookings."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from gpuplan.models import schema
from gpuplan.planner.verify.nodes import Mask, Nodes


class Windows:
    """For each node, when the next window begins; and the bookings that have not ended."""

    def __init__(self, snapshot: schema.Snapshot, nodes: Nodes) -> None:
        self._now, self._reclaim = snapshot.now.timestamp(), snapshot.policy.reclaim
        self._next_window = np.full(len(nodes.given), math.inf)
        self._next_by_limit = np.full(len(nodes.given), math.inf)
        self.any_maintenance = False
        for number, node in enumerate(snapshot.nodes):
            for window in node.maintenance:
                if window.end > snapshot.now:
                    self.any_maintenance = True
                    for starts in (self._next_window, self._next_by_limit)[: 1 + window.by_limit]:
                        starts[number] = min(starts[number], window.start.timestamp())
        self.bookings = [
            (booking, [nodes.index[name] for name in booking.nodes if name in nodes.index])
            for booking in snapshot.bookings
            if booking.end > snapshot.now
        ]
        self.begun: dict[str, Mask] = {}
        """The nodes that are booked now for each budget."""
        for booking, booked in self.bookings:
            if booking.start <= snapshot.now:
                self.begun.setdefault(booking.budget, np.zeros(len(nodes.given), dtype=bool))[booked] = True

    def clear_of_maintenance(self, protected_until: float, ends: float, resumable: bool) -> Mask:
        """The nodes that take a job which is protected until then, and whose time limit ends then."""
        must_end_by = self._next_by_limit if resumable else self._next_window
        return (must_end_by >= ends) & (self._next_window >= min(protected_until, ends))

    def clear_of_bookings(self, protected_until: float, ends: float, is_under: Callable[[str], bool]) -> Mask:
        """Where nothing is reclaimed, another budget's job must end by its time limit."""
        mask = np.ones(len(self._next_window), dtype=bool)
        in_the_way_until = ends if not self._reclaim else protected_until if protected_until > self._now else -math.inf
        for booking, booked in self.bookings:
            if in_the_way_until > booking.start.timestamp() and not is_under(booking.budget):
                mask[booked] = False
        return mask
