"""What every node would offer on one basis, as arrays. It follows the placement as that changes."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from operator import gt

import numpy as np

from gpuplan.models.problem.jobs import GPU_PARTS
from gpuplan.models.problem.resources import GPUS, Floats, Vector, as_array
from gpuplan.planner.compass.slots import fit
from gpuplan.planner.search.clearing import Giver, givers_on, price_of, with_givers_gone
from gpuplan.planner.search.terms import Basis
from gpuplan.planner.state.placement import Placement

_WAITS = 500.0
"""What it costs that free room is only free once a job has exited."""


@dataclass(slots=True)
class Column:
    """Each node's price for one instance of some GPUs, its other needs aside. Infinite where it has no room."""

    points: Floats
    largest: Floats
    seen: int
    """How many of the table's changes it has taken in."""


class Table:
    """A job's rate follows its budget's holdings on other nodes too, so prices here are estimates. Room is exact."""

    def __init__(self, state: Placement, basis: Basis) -> None:
        self._state, self._basis = state, basis
        count, resources = len(state.left), len(state.topology.has)
        self._closed = (-1,) * resources
        self._givers: list[list[Giver]] = [[]] * count
        self._most: list[Vector] = [self._closed] * count
        self._columns: dict[int, Column] = {}
        self._whole: Column | None = None
        self._changed: list[int] = []
        self._seen = len(state.touched)
        self.generation = 0
        """It stays the same for as long as no node's room grows."""
        self._read(range(count))
        self._changed.clear()
        self.most = as_array(self._most, resources)
        """Each node's room with all its givers gone."""

    def sync(self) -> None:
        touched = self._state.touched
        if self._seen < len(touched):
            self.renew(set(touched[self._seen :]))
            self._seen = len(touched)

    def renew(self, nodes: Collection[int]) -> None:
        """Ask these nodes again."""
        grown_or_shrunk = self._read(nodes)
        if len(grown_or_shrunk) > 3:
            self.most[:, grown_or_shrunk] = as_array([self._most[node] for node in grown_or_shrunk], len(self._closed))
        else:
            for node in grown_or_shrunk:
                self.most[:, node] = self._most[node]

    def column(self, gpus: int) -> Column:
        if gpus not in self._columns:
            count = len(self._most)
            column = self._columns[gpus] = Column(np.full(count, math.inf), np.zeros(count), len(self._changed))
            self._price(column, gpus, (self.most[GPUS] >= gpus).nonzero()[0].tolist())
        column = self._columns[gpus]
        if column.seen < len(self._changed):
            self._price(column, gpus, set(self._changed[column.seen :]))
            column.seen = len(self._changed)
        return column

    def whole_price(self) -> Floats:
        """What it would cost to have all of each node's givers gone."""
        if self._whole is None:
            self._whole = Column(np.zeros(len(self._most)), np.zeros(0), len(self._changed))
            stale: Collection[int] = range(len(self._most))
        else:
            stale, self._whole.seen = set(self._changed[self._whole.seen :]), len(self._changed)
        for node in stale:
            self._whole.points[node] = sum(
                [giver.rate * (giver.load[GPUS] or 1 / GPU_PARTS) for giver in self._givers[node]]
            )
        return self._whole.points

    def _read(self, nodes: Collection[int]) -> list[int]:
        """Returns the nodes whose room has changed."""
        state, closes, up, resized = self._state, self._basis.closes, self._state.topology.up.flags, []
        rate = self._basis.rate and (cache(self._basis.rate) if len(nodes) > 16 else self._basis.rate)
        for node in nodes:
            if not up[node]:
                continue
            most = state.left[node]
            if rate:
                givers = self._givers[node] = givers_on(state, node, rate)
                most = with_givers_gone(most, givers)
            if min(most) < 0 or (closes and any(map(closes, state.on[node]))):
                most = self._closed
            if most != self._most[node]:
                self.generation += any(map(gt, most, self._most[node]))
                self._most[node] = most
                resized.append(node)
        self._changed += nodes
        return resized

    def _price(self, column: Column, gpus: int, nodes: Collection[int]) -> None:
        state, points, largest = self._state, column.points, column.largest
        for node in nodes:
            free = state.left[node][GPUS]
            if self._most[node][GPUS] < gpus:
                points[node] = math.inf
            elif free >= gpus:
                points[node], largest[node] = _free_price(state, node, gpus), 0
            else:
                points[node], largest[node] = price_of(self._givers[node], gpus - free)


def _free_price(state: Placement, node: int, gpus: int) -> float:
    """How an instance likes a node's free GPUs: those that are idle now first, then by COMPASS's fit, then the fewest."""
    free = state.left[node][GPUS]
    if not gpus:
        return free / 2048 + bool(state.topology.nodes[node].gpus)
    return _WAITS * (free - state.vacating[node] < gpus) + fit(state, node, gpus) + free / (free + 8) / 4
