"""The order in which waiting jobs are tried: by what each GPU would add, and within a budget by priority."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator

from gpuplan.models.problem import Account, Gang, Tier
from gpuplan.planner.placement import Placement

Line = deque[Gang]
"""Waiting jobs that differ only in age, oldest first."""
_Place = tuple[int, float, int, int]


def _waiting_lines(state: Placement, wanted: Callable[[Gang], bool] | None) -> list[Line]:
    """Pending jobs that could start, and running ones that have lost their place and may move."""
    lines: defaultdict[Hashable, Line] = defaultdict(deque)
    where, promises = state.where, state.promises
    for gang in state.problem.gangs:
        if gang in where or not (gang.movable if gang.running else gang.ready and gang.possible):
            continue
        if wanted and not wanted(gang):
            continue
        if gang.running or gang in promises:
            lines[gang].append(gang)
        else:
            lines[gang.account, gang.shape, gang.instances, gang.priority, gang.until, gang.tier, gang.debug].append(
                gang
            )
    return list(lines.values())


class Queue:
    def __init__(self, state: Placement, wanted: Callable[[Gang], bool] | None = None) -> None:
        self._state = state
        self._lines = _waiting_lines(state, wanted)
        self._heap: list[tuple[_Place, Line]] = []
        self._later: defaultdict[tuple[Account | None, Tier], list[Line]] = defaultdict(list)
        self._open: Counter[tuple[Account | None, Tier]] = Counter()
        for line in sorted(self._lines, key=lambda line: line[0].priority):
            if line[0].debug:
                heapq.heappush(self._heap, (self._place(line[0]), line))
            else:
                self._later[line[0].account, line[0].tier].append(line)
        for owner in list(self._later):
            self._open_next_priority(owner)

    def __iter__(self) -> Iterator[Gang]:
        """Each job in turn. One that the caller leaves unplaced takes the rest of its line out with it."""
        where = self._state.where
        while self._heap:
            place, line = heapq.heappop(self._heap)
            gang = line[0]
            if gang not in where:
                if (now := self._place(gang)) > place:
                    heapq.heappush(self._heap, (now, line))
                    continue
                promises = len(self._state.promises)
                yield gang
                served = gang in where or len(self._state.promises) > promises
            else:
                served = True
            if served:
                line.popleft()
            if served and line:
                heapq.heappush(self._heap, (self._place(line[0]), line))
            elif not gang.debug:
                self._open[owner := (gang.account, gang.tier)] -= 1
                if not self._open[owner]:
                    self._open_next_priority(owner)

    def fillers(self, gpus: int) -> Iterator[Line]:
        """The lines of jobs that might take up this much room and are worth a victim, best first."""
        lines = [line for line in self._lines if line and line[0].tier and line[0].gpus <= gpus]
        lines = [line for line in lines if not self._state.cap_in_the_way(line[0])]
        return iter(sorted(lines, key=lambda line: (*self._place(line[0])[:2], -line[0].priority, -line[0].gpus)))

    def waiting_gpus(self, at_most: int, tier: Tier) -> int:
        """The GPUs asked for by the small jobs of a class that are yet to be tried, counted until there are enough."""
        total = 0
        for _, line in self._heap:
            if line[0].tier >= tier and line[0].gpus <= at_most:
                total += line[0].gpus * len(line)
                if total >= at_most:
                    break
        return total

    def _open_next_priority(self, owner: tuple[Account | None, Tier]) -> None:
        later = self._later[owner]
        priority = later[-1][0].priority if later else None
        while later and later[-1][0].priority == priority:
            line = later.pop()
            heapq.heappush(self._heap, (self._place(line[0]), line))
            self._open[owner] += 1

    def _place(self, gang: Gang) -> _Place:
        return -gang.tier, -self._state.tally.gain(gang) / gang.gpus, -gang.gpus, gang.index
