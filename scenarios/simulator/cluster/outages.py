"""Nodes that fail, are drained, go into maintenance and come back."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from gpuplan.scenarios.simulator.cluster.calendar import Closure
from gpuplan.scenarios.simulator.cluster.state import SimulatedCluster
from gpuplan.scenarios.simulator.workload.jobs import DAY

_Kind = Literal["down", "draining", "maintenance", "up"]


@dataclass(frozen=True)
class Troubles:
    """What befalls the nodes. By default nothing."""

    seed: int = 0
    failures_per_day: float = 0.0
    drains_per_day: float = 0.0
    repair: float = 0.0
    until: float = math.inf
    maintenance: Sequence[Closure] = ()


class _Event(NamedTuple):
    at: float
    kind: _Kind
    node: int
    until: float = 0.0  # the end of a maintenance window


class Outages:
    """Failures and drains strike random nodes at random times, the same for every policy.

    A failed node is down at once, a drained one when its last job has left. Both are up again `repair` seconds later.
    A node in maintenance is drained too, and is up again when its window ends.
    """

    def __init__(self, cluster: SimulatedCluster, troubles: Troubles) -> None:
        self._cluster, self._troubles = cluster, troubles
        self._per_day: dict[_Kind, float] = {"down": troubles.failures_per_day, "draining": troubles.drains_per_day}
        self._random = {kind: Random(f"{troubles.seed}/{kind}") for kind in self._per_day}
        self._away_until: dict[int, float] = defaultdict(float)
        self._sound: set[int] = set()  # draining for maintenance alone, and so in need of no repair
        self._events = sorted(
            _Event(max(0.0, window.start), "maintenance", node, window.end)
            for window in troubles.maintenance
            for node in window.nodes
        )
        for kind in self._per_day:
            self._draw(kind, 0.0)

    def next_at(self) -> float:
        """When the next event is due."""
        return self._events[0].at if self._events else math.inf

    def strike(self) -> None:
        """Apply the next event."""
        now, kind, node, until = heapq.heappop(self._events)
        cluster = self._cluster
        was = cluster.nodes[node].state
        if kind == "up":
            if now >= self._away_until[node] and (was == "down" or node in self._sound):
                self._sound.discard(node)
                cluster.repair(node)
        elif kind == "maintenance":
            self._keep_away(node, until)
            if was == "up":
                self._sound.add(node)
                cluster.drain(node)
        else:
            self._draw(kind, now)
            self._sound.discard(node)
            if kind == "draining" and was == "up":
                cluster.drain(node)
            elif kind == "down" and was != "down":
                self._take_down(node)

    def collect(self) -> None:
        """Take down the drained nodes that are now empty."""
        for node in [node for node in self._cluster.draining if not self._cluster.tenants[node]]:
            self._take_down(node)

    def _take_down(self, node: int) -> None:
        if node not in self._sound:
            self._keep_away(node, self._cluster.now + self._troubles.repair)
        self._cluster.take_down(node)

    def _keep_away(self, node: int, until: float) -> None:
        self._away_until[node] = max(self._away_until[node], until)
        heapq.heappush(self._events, _Event(until, "up", node))

    def _draw(self, kind: _Kind, now: float) -> None:
        if per_day := self._per_day[kind]:
            random = self._random[kind]
            if (at := now + math.ceil(random.expovariate(per_day / DAY))) < self._troubles.until:
                heapq.heappush(self._events, _Event(at, kind, random.randrange(len(self._cluster.nodes))))
