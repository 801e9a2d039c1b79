"""Best fit, of instances on nodes and of segments on racks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gpuplan.scenarios.simulator.cluster import Cluster, Counts
from gpuplan.scenarios.simulator.task import Task
from gpuplan.scenarios.simulator.workload import JobSpec


def usable(cluster: Cluster) -> Counts:
    """The free GPUs of the nodes that take new work."""
    return cluster.free * cluster.up


def rooms(cluster: Cluster, spec: JobSpec, free: Counts) -> Iterator[Counts]:
    """For each GPU type that the job may use, how many of its instances each node can take."""
    for name, nodes in cluster.of_type.items():
        if not spec.gpu_types or name in spec.gpu_types:
            yield free // spec.gpus_per_instance * nodes


def best_fit(
    cluster: Cluster, spec: JobSpec, free: Counts, cost: Counts | NDArray[np.float64] | None = None
) -> list[int] | None:
    """The nodes of least `cost`, and among those the fullest, in the fullest racks. None if the job does not fit."""
    if free.sum() < spec.gpus or spec.instances % spec.segment:
        return None
    for room in rooms(cluster, spec, free):
        if room.sum() < spec.instances:
            continue
        nodes = np.flatnonzero(room)
        rack_free = np.bincount(cluster.domain, weights=free)[cluster.domain[nodes]]
        keys = [cluster.domain[nodes], rack_free, free[nodes]] + ([] if cost is None else [cost[nodes]])
        nodes = nodes[np.lexsort(keys)]
        if spec.segment == 1:
            nodes = nodes[: spec.instances]
            return [int(node) for node in np.repeat(nodes, room[nodes])[: spec.instances]]
        if found := _segments(cluster, spec, np.repeat(nodes, room[nodes]), cost):
            return found
    return None


def _segments(
    cluster: Cluster, spec: JobSpec, places: Counts, cost: Counts | NDArray[np.float64] | None
) -> list[int] | None:
    """Cut each rack's places into segments, and take the cheapest, from the racks with the least room."""
    domains = cluster.domain[places]
    counts = np.bincount(domains)
    if (counts // spec.segment).sum() * spec.segment < spec.instances:
        return None
    offers = []
    for domain in np.flatnonzero(counts >= spec.segment):
        own = places[domains == domain]
        for segment in own[: len(own) - len(own) % spec.segment].reshape(-1, spec.segment):
            offers.append((0 if cost is None else cost[segment].sum(), len(own), domain, segment))
    offers.sort(key=lambda offer: offer[:3])
    return [int(node) for offer in offers[: spec.instances // spec.segment] for node in offer[3]]


class Evictions:
    """Starts jobs on free GPUs where it can, and else in place of running jobs that may be preempted."""

    def __init__(self, cluster: Cluster, victims: Sequence[Task]) -> None:
        self._cluster = cluster
        self._victims = dict.fromkeys(victims)
        self._held = np.zeros_like(cluster.free)
        self._cost = np.zeros_like(cluster.free)
        for victim in victims:
            self._tally(victim, 1)

    def room(self) -> Counts:
        """The GPUs that are free, or would be with every victim gone."""
        return usable(self._cluster) + self._held * self._cluster.up

    def start(self, task: Task, within: Counts | None = None) -> bool:
        """`within` caps what the job may take of each node."""
        cluster, spec = self._cluster, task.spec
        room = self.room() if within is None else np.minimum(self.room(), within)
        free = np.minimum(usable(cluster), room)
        nodes = best_fit(cluster, spec, free)
        if nodes is None and self._victims:
            nodes = best_fit(cluster, spec, room, self._cost * (free < spec.gpus_per_instance))
        if nodes is None:
            return False
        for node, count in zip(*np.unique(nodes, return_counts=True), strict=True):
            self._clear(int(node), int(count) * spec.gpus_per_instance)
        cluster.start(task, nodes)
        return True

    def _clear(self, node: int, gpus: int) -> None:
        cluster = self._cluster
        while cluster.free[node] < gpus:
            short = gpus - cluster.free[node]
            tenants = {task: n * task.spec.gpus_per_instance for task, n in cluster.tenants[node].items()}
            victim = min(
                tenants.keys() & self._victims.keys(),
                key=lambda task: (not task.spec.spare, tenants[task] < short, task.spec.gpus, -task.number),
            )
            self._tally(victim, -1)
            del self._victims[victim]
            cluster.preempt(victim)

    def _tally(self, victim: Task, sign: int) -> None:
        spec = victim.spec
        for node in victim.nodes:
            self._held[node] += sign * spec.gpus_per_instance
            # Spare work of any size is cheaper to stop than a team's real work.
            self._cost[node] += sign * spec.gpus * (1 if spec.spare else 10_000)


def start_on_free(cluster: Cluster, task: Task) -> bool:
    nodes = best_fit(cluster, task.spec, usable(cluster))
    if nodes is not None:
        cluster.start(task, nodes)
    return nodes is not None


def oldest_first(cluster: Cluster) -> list[Task]:
    """The queue in order of arrival. A preempted job keeps its place."""
    return sorted(cluster.pending.values(), key=lambda task: task.number)


def spare_work(cluster: Cluster) -> list[Task]:
    return [task for task in cluster.running.values() if task.spec.spare]


def empty_draining_nodes(cluster: Cluster, victims: Sequence[Task]) -> None:
    for task in victims:
        if not cluster.draining.keys().isdisjoint(task.nodes):
            cluster.preempt(task)
