"""A job's life in a simulation."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from gpuplan.models.schema import Job, Reservation
from gpuplan.scenarios.simulator.workload.jobs import JobSpec


@dataclass(slots=True, eq=False)
class Task:
    """A submitted job, waiting or running."""

    asked: JobSpec  # as it was submitted
    spec: JobSpec  # the same, but at the size at which it runs
    number: int  # its place in the order of arrival
    remaining: float  # seconds of work left when its present run began, at its present size
    queued_at: float  # when it last joined the queue
    nodes: list[int] = field(default_factory=list)  # one an instance; fewer while it is half started
    first_started_at: float = math.inf
    started_at: float = math.inf
    finishes_at: float = math.inf  # when its work would be done
    ends_at: float = math.inf  # that, or its time limit if it comes first
    protected_until: float = 0.0
    notified_at: float | None = None
    stopping: bool = False  # it has been told to exit, and does so at `ends_at`
    stalled_at: float | None = None  # since when it has waited for a replacement
    restarts: int = 0
    resizes: int = 0
    earlier_resizes: int = 0  # those before its present run
    ran: float = 0.0  # seconds, in the runs that have ended
    price: float = 0.0  # priced hours an hour: of its nodes or, while it waits, of the cheapest that it may use
    demand: float = 0.0  # the same for its full size
    charged: float = 0.0  # what its team pays an hour
    plans_seen: int = 0  # how many plans had been made when it arrived
    reservation: Reservation | None = None
    record: Job | None = None  # as the last snapshot showed it; whoever changes what a snapshot shows clears it

    @property
    def running(self) -> bool:
        """Whether it has all its instances."""
        return self.ends_at < math.inf

    @property
    def fraction(self) -> float:
        """Of its full size, the part that it has."""
        return self.spec.parts[0].instances / self.asked.parts[0].instances

    @property
    def working_since(self) -> float:
        """The start of its run, put off by the time that it took to get going again and to move."""
        return self.finishes_at - self.remaining

    @property
    def longest_run(self) -> float:
        """How long its next run can last, for a scheduler that must fit it in before a date."""
        return self.spec.time_limit or self.remaining + self.spec.restart_cost

    def reserve(self, reservation: Reservation | None) -> None:
        """Its date, or its claim to the room that is being cleared for it."""
        if reservation != self.reservation:
            self.reservation, self.record = reservation, None

    def work_done(self, now: float) -> float:
        """Seconds of work in this run."""
        return max(0.0, now - self.working_since)

    def work_left(self, now: float) -> float:
        """Seconds, if nothing stops it."""
        return self.remaining - self.work_done(now) if self.running else self.remaining

    def saved_at(self, now: float) -> float | None:
        """The last checkpoint of this run, if it has made one."""
        every = self.spec.checkpoint_every
        if every is None or not self.running:
            return None
        saved = self.work_done(now) // every * every
        return self.working_since + saved if saved else None
