"""A plan as it is carried out: who is warned, when each step is due, and what a job holds until it has started."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property

from gpuplan.models.schema import Migrate, Notify, Plan, Preempt, Reservation, Resize, Start

Arrival = Start | Migrate | Resize


class Handover:
    """The steps of one plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._leaving: list[Preempt | Migrate | Resize] = [*plan.preempt, *plan.migrate, *plan.resize]
        self.arrivals: list[Arrival] = [*plan.resize, *plan.migrate, *plan.start]

    @cached_property
    def put_off(self) -> dict[str, datetime]:
        """The steps that wait for some job's notice, each with the time at which that ends.

        A reclaimed job runs on until some job can take its room, so that nothing idles through another's notice.
        """
        now = self._plan.now
        due = {each.job: each.stop_at for each in self._leaving if each.stop_at and each.stop_at > now}
        changed = bool(due)
        while changed:
            before = dict(due)
            for arrival in self.arrivals:
                if waits := [due[name] for name in (arrival.job, *arrival.after) if name in due]:
                    due[arrival.job] = max(waits)
            changed = due != before
        needed_at: dict[str, datetime] = {}
        for arrival in self.arrivals if due else ():
            at = due.get(arrival.job, now)
            needed_at |= {name: min(at, needed_at.get(name, at)) for name in arrival.after}
        victims: list[Preempt | Resize] = [*self._plan.preempt, *self._plan.resize]
        reclaimed = (victim.job for victim in victims if victim.reason == "reclaimed")
        return due | {name: needed_at[name] for name in reclaimed if needed_at.get(name, now) > now}

    def due_at(self, job: str) -> datetime:
        """When a job is stopped, moved or resized, or starts if those before it exit at once."""
        return self.put_off.get(job, self._plan.now)

    def claim(self, start: Start, held: Reservation | None = None) -> Reservation | None:
        """What a job holds until it has started. A funded one's room is due at once, so that nobody else takes it."""
        plan = self._plan
        if start.protected_until <= plan.now and plan.classes.get(start.job) != "funded":
            return None
        due = min(plan.now, held.start_by) if held else plan.now
        return Reservation.model_construct(start_by=due, nodes=start.nodes, role_sizes=start.role_sizes)

    @property
    def warnings(self) -> dict[str, Notify]:
        """For the jobs that must leave later. One whose last warning still stands needs no other."""
        warnings = {notice.job: notice for notice in self._plan.notify}
        for each in self._leaving:
            if each.stop_at and each.stop_at > self._plan.now:
                message = "It moves to other nodes." if isinstance(each, Migrate) else each.message
                warnings[each.job] = Notify.model_construct(job=each.job, stop_at=each.stop_at, message=message)
        return warnings


def unblocked(arrivals: Iterable[Arrival], in_the_way: Callable[[str], bool]) -> list[Arrival]:
    """Those that can go ahead together. Jobs that move or resize block none of those, so that they can swap places."""
    ready = {each.job: each for each in arrivals}
    while stuck := [
        name for name, each in ready.items() if any(other not in ready and in_the_way(other) for other in each.after)
    ]:
        for name in stuck:
            del ready[name]
    return list(ready.values())
