"""The order in which waiting jobs are tried.

Budgets take turns by class, and by what each GPU of their next job would add; spare work goes to the budget that holds
the least of it. Within a budget the user who stands lower goes first, then priority, then size, then age.
"""

from __future__ import annotations

import heapq
import math
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.planner.state.placement import Placement

Line = list[Job]
"""Waiting jobs that differ only in age, oldest first."""


class _Place(NamedTuple):
    """The lower goes first."""

    tier: int
    merit: float
    size: int
    age: int


def lines_of(state: Placement) -> list[Line]:
    """The waiting jobs, and each running job that could lose its place and move. Within a budget, by priority."""
    lines: dict[Hashable, Line] = {}
    promised = state.problem.promised
    for job in state.problem.startable:
        key = job.budget, job.shape, job.priority, job.until, job.tier, job.ends, job.user, job.caps, job.preempts
        traits = job.spec.resumable, not job.spec.restarts, job.turn, job if job in promised else None
        lines.setdefault((key, traits), []).append(job)
    movers = ([job] for job in state.problem.running if job.movable)
    return sorted((*lines.values(), *movers), key=lambda line: -line[0].priority)


def user_standing(state: Placement, job: Job) -> float:
    """The hours of a job's user, with those that the plan's starts would add."""
    started = sum(other.gpus for other in state.of_leaf[job.budget] if not other.running and other.user == job.user)
    return job.standing[0] + state.problem.policy.weights.horizon_hours * started


def spare_load(leaf: Budget | None, gpus: float) -> float:
    """Spare work for a budget's fraction. Of two that hold none the larger is lower; with no fraction it is last."""
    if leaf is None:
        return math.inf
    return (gpus + 1e-6) / max(leaf.fraction, 1e-15)


class _UserQueue:
    """One user's lines in one budget and class. Only those of the highest priority that is left are open."""

    __slots__ = ("later", "open", "standing")

    def __init__(self, standing: float) -> None:
        self.standing = standing
        self.later: deque[deque[Job]] = deque()
        self.open: list[tuple[_Place, deque[Job]]] = []


class Queue:
    """One pass. A job that the caller leaves with no room and no date takes the rest of its line out with it."""

    def __init__(self, state: Placement, lines: list[Line], wanted: Callable[[Job], bool] | None = None) -> None:
        self._state, self._horizon = state, state.problem.policy.weights.horizon_hours
        self._owners: dict[Hashable, dict[str | None, _UserQueue]] = {}
        self._spare: dict[Budget | None, float] = {}
        started: Counter[Hashable] = Counter()
        if state.problem.policy.fair_between_users:
            for job in state.arrivals:
                started[job.budget, job.user] += 0 if job.running else job.gpus
        holds = state.holds
        for line in lines:
            waiting = line if len(line) == 1 else [job for job in line if not holds[job.index]]
            if waiting and not holds[(job := waiting[0]).index] and (wanted is None or wanted(job)):
                users = self._owners.setdefault((job.budget, job.tier), {})
                if job.user not in users:
                    users[job.user] = _UserQueue(
                        job.standing[0] + self._horizon * started.get((job.budget, job.user), 0)
                    )
                users[job.user].later.append(deque(waiting))

    def __iter__(self) -> Iterator[Job]:
        state = self._state
        heap = [
            (head[0], number, users)
            for number, users in enumerate(self._owners.values())
            if (head := self._head(users))
        ]
        heapq.heapify(heap)
        while heap:
            expected, number, users = heap[0]
            if (head := self._head(users)) is None:
                heapq.heappop(heap)
                continue
            place, user = head
            if place > expected:
                heapq.heapreplace(heap, (place, number, users))
                continue
            line = user.open[0][1]
            job, had_date = line[0], line[0] in state.reservations.of
            if not state.holds[job.index]:
                yield job
            if state.holds[job.index]:
                self._count(job, user)
            served = state.holds[job.index] or (job in state.reservations.of and not had_date)
            if served and len(line) > 1:
                line.popleft()
            else:
                heapq.heappop(user.open)
            if head := self._head(users):
                heapq.heapreplace(heap, (head[0], number, users))
            else:
                heapq.heappop(heap)

    def _count(self, job: Job, user: _UserQueue) -> None:
        user.standing += self._horizon * job.gpus
        if job.tier is Tier.SPARE:
            self._spare[job.budget] += job.shape.weight

    def _head(self, users: dict[str | None, _UserQueue]) -> tuple[_Place, _UserQueue] | None:
        """The place of a budget's next job, and its user."""
        if len(users) == 1:
            (user,) = users.values()
            place = self._first(user)
            return place and (place, user)
        for name in [name for name, user in users.items() if not (user.open or user.later)]:
            del users[name]
        lowest = min((user.standing for user in users.values()), default=None)
        heads = [(place, user) for user in users.values() if user.standing == lowest and (place := self._first(user))]
        return min(heads, key=lambda head: head[0].age, default=None)

    def _first(self, user: _UserQueue) -> _Place | None:
        if not user.open:
            if not user.later:
                return None
            priority = user.later[0][0].priority
            while user.later and user.later[0][0].priority == priority:
                line = user.later.popleft()
                heapq.heappush(user.open, (self._place(line[0]), line))
        while True:
            known, line = user.open[0]
            place = self._place(line[0])
            if place == known:
                return place if line[0].tier else self._among_budgets(line[0], place)
            heapq.heapreplace(user.open, (place, line))

    def _place(self, job: Job) -> _Place:
        return _Place(-job.tier, -self._state.tally.gain(job) / job.shape.weight, -job.gpus, job.index)

    def _among_budgets(self, job: Job, place: _Place) -> _Place:
        """For spare work."""
        if job.budget not in self._spare:
            self._spare[job.budget] = sum(
                other.shape.weight for other in self._state.of_leaf[job.budget] if not other.tier
            )
        # A job that has lost its place goes before those that never had one.
        return place._replace(merit=-1 if job.running else spare_load(job.budget, self._spare[job.budget]))
