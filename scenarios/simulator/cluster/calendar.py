"""A run's maintenance windows, bookings and boosts, on the simulator's clock."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from gpuplan.models.schema.windows import Window
from gpuplan.scenarios.simulator.workload.hardware import Mask
from gpuplan.scenarios.simulator.workload.task import Task
from gpuplan.scenarios.simulator.workload.teams import Teams
from gpuplan.scenarios.simulator.workload.world import World


@dataclass(frozen=True)
class Closure:
    """A time in which some nodes are kept for some teams or, in maintenance, for none."""

    start: float
    end: float
    nodes: list[int]
    teams: frozenset[str] = frozenset()


class Calendar:
    """Everything in it is known from the first epoch."""

    def __init__(self, world: World, teams: Teams) -> None:
        def span(window: Window) -> tuple[float, float]:
            return (window.start - world.origin).total_seconds(), (window.end - world.origin).total_seconds()

        self._size = len(world.nodes)
        nodes_of_window = defaultdict(list)
        for index, node in enumerate(world.nodes):
            for window in node.maintenance:
                nodes_of_window[span(window)].append(index)
        self.maintenance = [Closure(*times, nodes) for times, nodes in nodes_of_window.items() if times[1] > 0]

        index_of = {node.id: index for index, node in enumerate(world.nodes)}
        self._closures = self.maintenance + [
            Closure(*span(each), [index_of[name] for name in each.nodes], frozenset(teams.teams_under[each.budget]))
            for each in world.bookings
        ]
        self._starts = sorted(closure.start for closure in self._closures)

        boosts = [span(boost) for budget in world.budgets for boost in budget.boosts]
        edges = [*(edge for times in boosts for edge in times), *self._starts, *(each.end for each in self._closures)]
        self._edges = sorted({max(0.0, edge) for edge in edges}, reverse=True)

    def next_at(self) -> float:
        """When the next window, booking or boost begins or ends."""
        return self._edges[-1] if self._edges else math.inf

    def turn_page(self) -> None:
        """That moment has come."""
        self._edges.pop()

    def next_closing(self, after: float) -> float:
        """The first start of a window or booking that is later than this."""
        index = bisect_right(self._starts, after)
        return self._starts[index] if index < len(self._starts) else math.inf

    def closed_to(self, task: Task, start: float) -> Mask | None:
        """The nodes on which a run from `start` could reach into a window or another's booking. None if none is."""
        closed = None
        for closure in self._closures:
            overlaps = start < closure.end and closure.start < start + task.longest_run
            if overlaps and task.spec.team not in closure.teams:
                closed = np.zeros(self._size, dtype=bool) if closed is None else closed
                closed[closure.nodes] = True
        return closed
