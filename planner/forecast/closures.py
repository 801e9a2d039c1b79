"""The times at which a node is certain to refuse a job, because of maintenance or a booking."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from gpuplan.models.schema import Job, Node, Plan, Snapshot
from gpuplan.planner.forecast.clock import HOUR, NEVER, Clock
from gpuplan.planner.forecast.runs import protection

_MOMENT = 1e-3
"""A job whose stay ends just as a window begins is still taken, so a node closes this much later."""


class Stay(NamedTuple):
    """What windows and bookings ask about a job. Jobs that agree in this are refused at the same times."""

    protection: float = 0.0
    funded_until: float = 0.0
    """It is certain to be funded, and so protected, if it starts before this."""
    time_limit: float = NEVER
    resumable: bool = True
    guest_of: frozenset[str] = frozenset()
    """The booked budgets that it is not under."""


class Closures:
    """Answers for one snapshot."""

    def __init__(self, snapshot: Snapshot, plan: Plan, clock: Clock) -> None:
        self._snapshot, self._clock = snapshot, clock
        self._classes = plan.classes
        self._deficits = {report.id: report.deficit_gpu_hours for report in plan.budgets}
        self._parents = {budget.id: budget.parent for budget in snapshot.budgets}
        self._bookings = defaultdict(list)
        for booking in snapshot.bookings:
            for name in booking.nodes:
                self._bookings[name].append(booking)
        self._booked = frozenset(booking.budget for booking in snapshot.bookings)
        self.any = bool(snapshot.bookings) or any(node.maintenance for node in snapshot.nodes)
        self._costs: Counter[str | None] = Counter()
        self._dearest = max([1.0, *snapshot.policy.prices.values()])
        for job in snapshot.jobs if self.any else ():
            self._costs[job.budget] += _priced_units(job)
        edges = (edge for budget in snapshot.budgets for boost in budget.boosts for edge in (boost.start, boost.end))
        self._shares_change = min((clock.seconds(edge) for edge in edges if edge > snapshot.now), default=NEVER)

    def stay(self, job: Job) -> Stay:
        """The same for all jobs where the snapshot has no window."""
        if not self.any:
            return Stay()
        own, name = set(), job.budget
        while name in self._parents and self._booked:
            own.add(name)
            name = self._parents[name]
        seconds = protection(job, self._snapshot.policy)
        return Stay(seconds, self._funded_until(job), job.time_limit or NEVER, job.resumable, self._booked - own)

    def first_open(self, node: Node, stay: Stay, time: float) -> float:
        """The first time from `time` on at which the node might take such a job."""
        closed = []
        for window in node.maintenance:
            start = self._clock.seconds(window.start)
            closed += [(start, self._clock.seconds(window.end)), _too_late_for_protection(stay, start)]
            if window.by_limit or not stay.resumable:
                closed.append((start - stay.time_limit + _MOMENT, start))
        for booking in self._bookings.get(node.id, ()):
            if booking.budget in stay.guest_of:
                closed.append(_too_late_for_protection(stay, self._clock.seconds(booking.start)))
        for first, until in sorted(closed):
            if first <= time < until:
                time = until
        return time

    def _funded_until(self, job: Job) -> float:
        """Its leaf's own hours last at least as long as if all the leaf's other jobs ran at the highest price."""
        deficit = self._deficits.get(job.budget or "", 0.0)
        if self._classes.get(job.id) != "funded" or deficit <= 0:
            return 0.0
        others = (self._costs[job.budget] - _priced_units(job)) * self._dearest
        return min(self._shares_change, deficit / others * HOUR if others else NEVER)


def _too_late_for_protection(stay: Stay, start: float) -> tuple[float, float]:
    """The times at which a start would be protected past the beginning of a window."""
    return start - stay.protection + _MOMENT, min(start, stay.funded_until)


def _priced_units(job: Job) -> int:
    """The GPUs and named resources that a job could be charged for."""
    return job.gpus + sum(part.instances * sum(part.resources_per_instance.values()) for part in job.parts)
