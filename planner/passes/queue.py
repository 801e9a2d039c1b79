"""The order in which waiting jobs are tried.

Budgets take turns by class, and by what each GPU of their next job would add; spare work goes to the budget that holds
the least of it. Within a budget the user who stands lower goes first, then priority, then size, then age.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from heapq import heapify, heappop, heapreplace

from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.planner.state.placement import Placement

Line = list[PlannedJob]
"""Waiting jobs that differ only in age, oldest first."""
_Place = tuple[int, float, int, int]
"""A job's class, merit, size and age, each signed so that the lower goes first."""


def lines_of(state: Placement) -> list[Line]:
    """The waiting jobs, and each running job that could lose its place and move. Within a budget, by priority."""
    lines: dict[Hashable, Line] = {}
    promised = state.problem.promised
    for job in state.problem.startable:
        asks = job.shape, job.times, job.caps, job.preempts, job.spec.resumable
        standing = (
            job.budget,
            job.tier,
            job.user,
            job.priority,
            not job.spec.restarts,
            job.turn,
            job.right,
            job.part,
            job.floors,
        )
        lines.setdefault(job if job in promised else (asks, standing), []).append(job)
    movers = ([job] for job in state.problem.running if job.movable)
    return sorted((*lines.values(), *movers), key=lambda line: -line[0].priority)


def user_standing(state: Placement, job: PlannedJob) -> float:
    """The hours of a job's user, with those that the plan's starts would add."""
    started = sum(other.gpus for other in state.of_leaf[job.budget] if not other.running and other.user == job.user)
    return job.standing[0] + state.problem.policy.weights.horizon_hours * started


def spare_load(leaf: PlannedBudget | None, gpus: float) -> float:
    """Spare work for a budget's fraction. Of two that hold none the larger is lower; with no fraction it is last."""
    if leaf is None:
        return math.inf
    return (gpus + 1e-6) / max(leaf.fraction, 1e-15)


class _UserQueue:
    """One user's lines in one budget and class. Only those of the highest priority that is left are open."""

    __slots__ = ("later", "open", "standing")

    def __init__(self, standing: float) -> None:
        self.standing = standing
        self.later: deque[Line] = deque()
        self.open: list[tuple[_Place, Line]] = []
        """A heap. Each of these lines has its next job last."""


_Owner = dict[str | None, _UserQueue]
"""The users of one budget and class."""


class Queue:
    """One pass. A job that the caller leaves with no room and no date takes the rest of its line out with it."""

    def __init__(self, state: Placement, lines: list[Line], wanted: Callable[[PlannedJob], bool] | None = None) -> None:
        self._state, self._horizon = state, state.problem.policy.weights.horizon_hours
        self._owners: dict[Hashable, _Owner] = {}
        self._spare: dict[PlannedBudget | None, float] = {}
        started: Counter[Hashable] = Counter()
        if state.problem.policy.fair_between_users:
            for job in state.arrivals:
                started[job.budget, job.user] += 0 if job.running else job.gpus
        holds = state.holds
        for line in lines:
            job = line[-1]
            if (len(line) == 1 and holds[job.index]) or (wanted and not wanted(job)):
                continue
            if waiting := [job] if len(line) == 1 else [each for each in reversed(line) if not holds[each.index]]:
                users = self._owners.setdefault((job.budget, job.tier), {})
                if job.user not in users:
                    hours = self._horizon * started[job.budget, job.user] if started else 0
                    users[job.user] = _UserQueue(job.standing[0] + hours)
                users[job.user].later.append(waiting)

    def __iter__(self) -> Iterator[PlannedJob]:
        """A place is reckoned again only if the placement has changed since."""
        state, holds, dated = self._state, self._state.holds, self._state.reservations.of
        heads = ((self._head(users), users) for users in self._owners.values())
        heap = [(head[0], head[1], users, state.worth) for head, users in heads if head]
        heapify(heap)
        while heap:
            _, user, users, worth = heap[0]
            if worth == state.worth:
                line = user.open[0][1]
                job, had_date = line[-1], line[-1] in dated
                if not holds[job.index]:
                    yield job
                if holds[job.index]:
                    self._count(job, user)
                if len(line) > 1 and (holds[job.index] or (job in dated and not had_date)):
                    line.pop()
                else:
                    heappop(user.open)
            if head := self._head(users):
                heapreplace(heap, (head[0], head[1], users, state.worth))
            else:
                heappop(heap)

    def in_order(self, wanted: Callable[[PlannedJob], bool]) -> Iterator[PlannedJob]:
        """The jobs that are wanted when their turn comes, in the order of a pass that starts each of them."""
        heads = ((self._head(users), users) for users in self._owners.values())
        heap = [(head[0], head[1], users) for head, users in heads if head]
        heapify(heap)
        while heap:
            _, user, users = heap[0]
            line = user.open[0][1]
            if taken := wanted(line[-1]):
                yield line[-1]
                self._count(line[-1], user)
            if taken and len(line) > 1:
                line.pop()
            else:
                heappop(user.open)
            if head := self._head(users):
                heapreplace(heap, (head[0], head[1], users))
            else:
                heappop(heap)

    def _count(self, job: PlannedJob, user: _UserQueue) -> None:
        user.standing += self._horizon * job.gpus
        if job.tier is Tier.SPARE:
            self._spare[job.budget] += job.shape.weight

    def _head(self, users: _Owner) -> tuple[_Place, _UserQueue] | None:
        """The place of a budget's next job, and its user."""
        if len(users) == 1:
            (user,) = users.values()
            place = self._first(user)
            return (place, user) if place else None
        for name in [name for name, user in users.items() if not (user.open or user.later)]:
            del users[name]
        lowest = min((user.standing for user in users.values()), default=None)
        heads = [(place, user) for user in users.values() if user.standing == lowest and (place := self._first(user))]
        return min(heads, key=lambda head: head[1].open[0][1][-1].index, default=None)

    def _first(self, user: _UserQueue) -> _Place | None:
        lines, later = user.open, user.later
        if lines:
            while (place := self._place(lines[0][1][-1])) != lines[0][0]:
                heapreplace(lines, (place, lines[0][1]))
        elif later:
            priority = later[0][0].priority
            while later and later[0][0].priority == priority:
                lines.append((self._place(later[0][-1]), later.popleft()))
            heapify(lines)
        else:
            return None
        place, line = lines[0]
        return place if line[-1].tier else self._among_spare_work(line[-1])

    def _place(self, job: PlannedJob) -> _Place:
        return -job.tier, -self._state.tally.gain(job) / job.shape.weight, -job.gpus, job.index

    def _among_spare_work(self, job: PlannedJob) -> _Place:
        """A job that has lost its place goes before those that never had one."""
        if job.budget not in self._spare:
            holders = self._state.of_leaf[job.budget]
            self._spare[job.budget] = sum([other.shape.weight for other in holders if not other.tier])
        return 0, -1 if job.running else spare_load(job.budget, self._spare[job.budget]), -job.gpus, job.index
