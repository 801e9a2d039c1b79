"""What every node would offer on one basis, as arrays. It follows the placement as that changes."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from operator import gt

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import GPU_PARTS
from gpuplan.models.problem.resources import GPUS, Floats, Vector, as_array
from gpuplan.planner.compass.slots import fit
from gpuplan.planner.search.clearing import Giver, givers_on, price_of, with_givers_gone
from gpuplan.planner.search.terms import Basis
from gpuplan.planner.state.placement import Placement

_FEW_NODES = 4
"""Up to so many are written into the arrays one by one."""


@dataclass(slots=True)
class Column:
    """Each node's price for one instance of some GPUs, its other needs aside. Infinite where it has no room."""

    points: Floats
    largest: Floats
    """The weight of the largest job that would give way."""
    seen: int
    """How many of the table's changes it has taken in."""


class Table:
    """A job's rate follows its budget's holdings on other nodes too, so prices here are estimates. Room is exact."""

    def __init__(self, state: Placement, basis: Basis) -> None:
        self._state, self._basis = state, basis
        count, resources = len(state.left), len(state.topology.has)
        self._closed = (-1,) * resources
        self.givers: list[list[Giver]] = [[]] * count
        self._most: list[Vector] = [self._closed] * count
        self._columns: dict[int, Column] = {}
        self._whole: Column | None = None
        self._changed: list[int] = []
        self._seen = len(state.touched)
        self.generation = 0
        """It stays the same for as long as no node's room grows."""
        self.version = 0
        """It stays the same for as long as no node's room changes."""
        for node, givers, most in self._offers(range(count)):
            self.givers[node], self._most[node] = givers, most
        self.most = as_array(self._most, resources)
        """Each node's room with all its givers gone."""

    def sync(self) -> None:
        touched = self._state.touched
        if self._seen < len(touched):
            self.renew(set(touched[self._seen :]))
            self._seen = len(touched)

    def renew(self, nodes: Collection[int]) -> None:
        """Ask these nodes again."""
        resized = self._read(nodes)
        self.version += len(resized)
        if len(resized) > _FEW_NODES:
            self.most[:, resized] = as_array([self._most[node] for node in resized], len(self._closed))
        else:
            for node in resized:
                self.most[:, node] = self._most[node]

    def column(self, gpus: int) -> Column:
        column = self._columns.get(gpus)
        if column is None:
            count = len(self._most)
            column = self._columns[gpus] = Column(np.full(count, math.inf), np.zeros(count), len(self._changed))
            self._price(column, gpus, (self.most[GPUS] >= gpus).nonzero()[0].tolist())
        elif column.seen < len(self._changed):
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
        points = self._whole.points
        for node in stale:
            points[node] = sum([giver.rate * (giver.load[GPUS] or 1 / GPU_PARTS) for giver in self.givers[node]])
        return points

    def _read(self, nodes: Collection[int]) -> list[int]:
        """Returns the nodes whose room has changed."""
        resized = []
        for node, givers, most in self._offers(nodes):
            self.givers[node] = givers
            if most != (before := self._most[node]):
                self.generation += before is self._closed or any(map(gt, most, before))
                self._most[node] = most
                resized.append(node)
        self._changed += nodes
        return resized

    def _offers(self, nodes: Iterable[int]) -> Iterator[tuple[int, list[Giver], Vector]]:
        """Each node that is up, its givers and its room without them. Those that one gang fills alike are read once."""
        state, rate, closes, up = self._state, self._basis.rate, self._basis.closes, self._state.topology.up.flags
        alike: dict[Hashable, tuple[list[Giver], Vector]] = {}
        lefts, ons = state.left, state.on
        last_left = last_on = None
        givers: list[Giver] = []
        most = self._closed
        for node in filter(up.__getitem__, nodes):
            left, here = lefts[node], ons[node]
            if left != last_left or (rate and here != last_on):
                last_left, last_on, most = left, here, left
                if rate:
                    key = (left, *here.items()) if len(here) < 2 else node
                    if key not in alike:
                        givers = givers_on(state, node, rate)
                        closed = closes and any(map(closes, here))
                        alike[key] = givers, self._closed if closed else with_givers_gone(left, givers)
                    givers, most = alike[key]
                if min(most) < 0:
                    most = self._closed
            yield node, givers, most

    def _price(self, column: Column, gpus: int, nodes: Collection[int]) -> None:
        state, points, largest = self._state, column.points, column.largest
        alike: dict[int, tuple[float, float]] = {}
        for node in nodes:
            free, givers = state.left[node][GPUS], self.givers[node]
            if self._most[node][GPUS] < gpus:
                points[node] = math.inf
            elif free >= gpus:
                points[node], largest[node] = _free_price(state, node, gpus), 0
            else:
                price = alike.get(id(givers))
                if price is None:
                    price = alike[id(givers)] = price_of(givers, gpus - free)
                points[node], largest[node] = price


def _free_price(state: Placement, node: int, gpus: int) -> float:
    """How an instance likes a node's free GPUs: idle ones first, then by COMPASS's fit, then the fewest."""
    free = state.left[node][GPUS]
    if not gpus:
        return free / 2048 + bool(state.topology.nodes[node].gpus)
    return tuning.WAITS * (free - state.vacating[node] < gpus) + fit(state, node, gpus) + free / (free + 8) / 4
