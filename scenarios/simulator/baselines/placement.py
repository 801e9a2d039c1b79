"""How the baselines start a job: on free room, or in place of others, and clear of windows and bookings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpuplan.scenarios.simulator.baselines.fitting import best_fit, only
from gpuplan.scenarios.simulator.cluster.state import SimulatedCluster
from gpuplan.scenarios.simulator.workload.hardware import GPUS, Room
from gpuplan.scenarios.simulator.workload.jobs import JobSpec
from gpuplan.scenarios.simulator.workload.task import Task


def open_room(cluster: SimulatedCluster, task: Task, room: Room | None = None, start: float | None = None) -> Room:
    """The part of the room, by default that which is free now, that a job may take.

    As in Slurm, it keeps off a node if its time limit reaches into maintenance there, or into another's booking.
    """
    closed = cluster.calendar.closed_to(task, cluster.now if start is None else start)
    return only(cluster.room if room is None else room, cluster.up if closed is None else cluster.up & ~closed)


def add_held(cluster: SimulatedCluster, room: Room, spec: JobSpec, nodes: Sequence[int], times: int = 1) -> None:
    """Add to `room`, in place, what a job holds on these nodes; with -1, take it away."""
    for part, own in spec.split(nodes):
        cluster.hardware.add(room, part, own, times)


class Evictions:
    """Starts jobs on free room where it can, and else in place of running jobs that may be preempted."""

    def __init__(self, cluster: SimulatedCluster, victims: Sequence[Task]) -> None:
        self._cluster = cluster
        self._victims = dict.fromkeys(victims)
        parts = [part for victim in victims for part in victim.spec.parts]
        nodes = np.array([node for victim in victims for node in victim.nodes], dtype=np.int64)
        self._held = np.zeros_like(cluster.room)
        if parts:
            needs = np.hstack([cluster.hardware.need(part) for part in parts])
            np.add.at(self._held.T, nodes, needs.repeat([part.instances for part in parts], axis=1).T)
        costs = [_cost(victim.spec) for victim in victims for _ in victim.nodes]
        self._cost = np.bincount(nodes, costs, len(cluster.nodes)).astype(np.int64)

    def room(self) -> Room:
        """What is free, or would be with every victim gone."""
        return self._cluster.room + self._held

    def start(self, task: Task, at_most: Room | None = None) -> bool:
        """Start the job if it can be done. `at_most` caps what it may take of each node."""
        nodes = self.clear_for(task, task.spec, at_most)
        if nodes is not None:
            self._cluster.start(task, nodes)
        return nodes is not None

    def clear_for(self, task: Task, spec: JobSpec, at_most: Room | None = None) -> list[int] | None:
        """Nodes for a job, or for some more of its instances, with the victims there gone."""
        cluster = self._cluster
        room = self.room() if at_most is None else np.minimum(self.room(), at_most)
        if room[GPUS].sum() < spec.gpus:
            return None
        room = open_room(cluster, task, room)
        free = np.minimum(cluster.room, room)
        nodes = best_fit(cluster.hardware, spec, free)
        if nodes is None and self._victims:
            too_full = free[GPUS] < max(part.gpus_per_instance for part in spec.parts)
            nodes = best_fit(cluster.hardware, spec, room, self._cost * too_full)
        if nodes is None:
            return None
        needed = np.zeros_like(room)
        add_held(cluster, needed, spec, nodes)
        for node in sorted(set(nodes)):
            self._clear(node, needed)
        return nodes

    def _clear(self, node: int, needed: Room) -> None:
        """Evict from a node until it has what is needed: spare work first, and one victim where one will do."""
        cluster = self._cluster
        tenants = cluster.tenants[node]
        while (cluster.room[:, node] < needed[:, node]).any():
            short = needed[GPUS, node] - cluster.free[node]
            victim = min(
                tenants.keys() & self._victims.keys(),
                key=lambda task: (not task.spec.spare, tenants[task] < short, task.spec.gpus, -task.number),
            )
            self._evict(victim)

    def _evict(self, victim: Task) -> None:
        add_held(self._cluster, self._held, victim.spec, victim.nodes, -1)
        np.subtract.at(self._cost, victim.nodes, _cost(victim.spec))
        del self._victims[victim]
        self._cluster.evict(victim)


def _cost(victim: JobSpec) -> int:
    """Spare work of any size is cheaper to stop than a team's real work."""
    return victim.gpus * (1 if victim.spare else 10_000)


def start_on_free(cluster: SimulatedCluster, task: Task) -> bool:
    """Start the job if there is free room for it."""
    if cluster.meter.idle < task.spec.gpus:
        return False
    nodes = best_fit(cluster.hardware, task.spec, open_room(cluster, task))
    if nodes is not None:
        cluster.start(task, nodes)
    return nodes is not None


def oldest_first(cluster: SimulatedCluster) -> list[Task]:
    """The queue in order of arrival. A preempted job keeps its place."""
    return sorted(cluster.pending.values(), key=lambda task: task.number)


def spare_work(cluster: SimulatedCluster) -> list[Task]:
    """The running jobs that any baseline with preemption may stop."""
    return [task for task in cluster.running.values() if task.spec.spare]


def empty_draining_nodes(cluster: SimulatedCluster, victims: Sequence[Task]) -> None:
    """Stop those of the victims that are on a draining node."""
    for task in victims:
        if not cluster.draining.keys().isdisjoint(task.nodes):
            cluster.evict(task)
