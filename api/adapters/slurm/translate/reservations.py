"""Slurm's reservations, as maintenance windows and bookings.

Slurm starts a job on reserved nodes only if its time limit ends first, and stops nobody for a reservation.
A maintenance window says the first, but also has the node emptied; a booking says neither. So under a booking, and
where some job will still be running, a selector keeps off the jobs that would run into the reservation.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read.records import ReservationRecord
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.translate.nodes import Inventory
from gpuplan.models.schema import Booking, Maintenance


class Closure(NamedTuple):
    """Nodes that a job may use only if it ends in time."""

    name: str
    start: int
    nodes: frozenset[str]
    reason: str
    """The wait reason of a job that it keeps out."""


class Reservations:
    """Those that have not ended, on the snapshot's nodes."""

    def __init__(self, state: State, inventory: Inventory, busy_until: Mapping[str, float]) -> None:
        """`busy_until` has, for each node, the last end of a time limit among the planner's jobs on it."""
        self.windows: dict[str, list[Maintenance]] = defaultdict(list)
        self.bookings: list[Booking] = []
        self.warnings: list[str] = []
        self._closures: list[Closure] = []
        self._now = state.now.timestamp()
        self._accounts = state.site.accounts
        for record in sorted(state.reservations, key=lambda record: (record.start_time, record.name)):
            nodes = [node for node in plain.hosts(record.node_list) if node in inventory.machines]
            if nodes and record.end_time > max(self._now, record.start_time):
                self._add(record, nodes, busy_until)

    def closed_to(self, time_limit: float | None) -> tuple[Closure, ...]:
        """Those that a job would run into, if it started now."""
        end = math.inf if time_limit is None else self._now + time_limit
        return tuple(closure for closure in self._closures if closure.start < end)

    def _add(self, record: ReservationRecord, nodes: list[str], busy_until: Mapping[str, float]) -> None:
        if record.core_specializations:
            self.warnings.append(
                f"The reservation {record.name} takes only some cores of its nodes: it is not modelled."
            )
            return
        if "MAGNETIC" in record.flags:
            self.warnings.append(
                f"The reservation {record.name} is magnetic, but only jobs that name it will run in it."
            )
        start, end = (datetime.fromtimestamp(time, UTC) for time in (record.start_time, record.end_time))
        closed = set(nodes)
        # A floating reservation keeps its distance from the present, and so never begins.
        if "TIME_FLOAT" in record.flags:
            pass
        elif budget := self._budget_of(record):
            self._book(Booking(id=record.name, budget=budget, start=start, end=end, nodes=nodes))
        else:
            closed = {node for node in nodes if busy_until.get(node, 0) > record.start_time}
            window = Maintenance(start=start, end=end, by_limit=True)
            for node in set(nodes) - closed:
                self.windows[node].append(window)
        if closed:
            reason = "maintenance" if "MAINT" in record.flags else "booked"
            self._closures.append(Closure(record.name, record.start_time, frozenset(closed), reason))

    def _budget_of(self, record: ReservationRecord) -> str | None:
        """The one budget that a reservation is for. `Accounts=-a` is for all but one."""
        if "MAINT" in record.flags or len(record.accounts) != 1 or record.accounts[0].startswith("-"):
            return None
        return self._accounts.tree_of(record.accounts[0])

    def _book(self, booking: Booking) -> None:
        """Slurm lets reservations overlap. A snapshot gives a node to one budget at a time."""
        rivals = (other for other in self.bookings if other.budget != booking.budget and other.end > booking.start)
        if all(set(other.nodes).isdisjoint(booking.nodes) for other in rivals):
            self.bookings.append(booking)
