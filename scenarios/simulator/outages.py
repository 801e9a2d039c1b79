"""Nodes that fail, are drained and come back."""

from __future__ import annotations

import heapq
import math
from random import Random

from gpuplan.scenarios.simulator.cluster import Cluster
from gpuplan.scenarios.simulator.workload import DAY


class Outages:
    """Failures and drains strike random nodes at random times, the same for every policy.

    A failed node is down at once, a drained one when its last job has left. Both are up again `repair` seconds later.
    """

    def __init__(
        self, cluster: Cluster, seed: int, failures_per_day: float, drains_per_day: float, repair: float, until: float
    ) -> None:
        self._cluster, self._repair, self._until = cluster, repair, until
        self._rates = {"down": failures_per_day / DAY, "draining": drains_per_day / DAY}
        self._random = {state: Random(f"{seed}/{state}") for state in self._rates}
        self._events: list[tuple[float, str, int]] = []
        for state in self._rates:
            self._draw(state, 0.0)

    def next_at(self) -> float:
        return self._events[0][0] if self._events else math.inf

    def strike(self) -> None:
        """Apply the next event."""
        now, state, node = heapq.heappop(self._events)
        was = self._cluster.nodes[node].state
        if state == "up":
            self._cluster.repair(node)
            return
        self._draw(state, now)
        if state == "draining" and was == "up":
            self._cluster.drain(node)
        elif state == "down" and was != "down":
            self._take_down(node)

    def collect(self) -> None:
        """Send the drained nodes that are now empty for repair."""
        for node in [node for node in self._cluster.draining if not self._cluster.tenants[node]]:
            self._take_down(node)

    def _take_down(self, node: int) -> None:
        heapq.heappush(self._events, (self._cluster.now + self._repair, "up", node))
        self._cluster.take_down(node)

    def _draw(self, state: str, now: float) -> None:
        if rate := self._rates[state]:
            random = self._random[state]
            if (at := now + math.ceil(random.expovariate(rate))) < self._until:
                heapq.heappush(self._events, (at, state, random.randrange(len(self._cluster.nodes))))
