"""Best fit, of instances on nodes and of segments on racks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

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


def instances_that_fit(cluster: Cluster, room: Counts, segment: int) -> int:
    if segment == 1:
        return int(room.sum())
    return int((np.bincount(cluster.domain, weights=room) // segment).sum()) * segment


def best_fit(cluster: Cluster, spec: JobSpec, free: Counts, cost: Counts | None = None) -> list[int] | None:
    """The nodes of least `cost`, and among those the fullest, in the fullest racks. None if the job does not fit."""
    if free.sum() < spec.gpus or spec.instances % spec.segment:
        return None
    for room in rooms(cluster, spec, free):
        if instances_that_fit(cluster, room, spec.segment) < spec.instances:
            continue
        nodes = np.flatnonzero(room)
        rack_free = np.bincount(cluster.domain, weights=free)[cluster.domain[nodes]]
        keys = [cluster.domain[nodes], rack_free, free[nodes]] + ([] if cost is None else [cost[nodes]])
        nodes = nodes[np.lexsort(keys)]
        if spec.segment == 1:
            nodes = nodes[: spec.instances]
            return [int(node) for node in np.repeat(nodes, room[nodes])[: spec.instances]]
        return _segments(cluster, spec, np.repeat(nodes, room[nodes]), cost)
    return None


def _segments(cluster: Cluster, spec: JobSpec, places: Counts, cost: Counts | None) -> list[int]:
    """Cut each rack's places into segments, and take the cheapest, from the racks with the least room."""
    domains = cluster.domain[places]
    counts = np.bincount(domains)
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
        nodes = np.array([node for victim in victims for node in victim.nodes], dtype=np.int64)
        counts = np.array([len(victim.nodes) for victim in victims], dtype=np.int64)

        def by_node(amounts: list[int]) -> Counts:
            return np.bincount(nodes, np.repeat(amounts, counts), len(cluster.nodes)).astype(np.int64)

        self._held = by_node([victim.spec.gpus_per_instance for victim in victims])
        self._cost = by_node([_cost(victim.spec) for victim in victims])

    def room(self) -> Counts:
        """The GPUs that are free, or would be with every victim gone."""
        return usable(self._cluster) + self._held * self._cluster.up

    def start(self, task: Task, within: Counts | None = None) -> bool:
        """`within` caps what the job may take of each node."""
        cluster, spec = self._cluster, task.spec
        room = self.room() if within is None else np.minimum(self.room(), within)
        if room.sum() < spec.gpus:
            return False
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
            self._evict(victim)

    def _evict(self, victim: Task) -> None:
        np.subtract.at(self._held, victim.nodes, victim.spec.gpus_per_instance)
        np.subtract.at(self._cost, victim.nodes, _cost(victim.spec))
        del self._victims[victim]
        self._cluster.preempt(victim)


def _cost(victim: JobSpec) -> int:
    """Spare work of any size is cheaper to stop than a team's real work."""
    return victim.gpus * (1 if victim.spare else 10_000)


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
