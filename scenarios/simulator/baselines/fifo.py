"""First in, first out, with no preemption: the head of the queue blocks the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuplan.scenarios.simulator.baselines.fitting import (
    best_fit,
    fit_part,
    free_gpus,
    instances_that_fit,
    places_by_type,
)
from gpuplan.scenarios.simulator.baselines.placement import oldest_first, open_room
from gpuplan.scenarios.simulator.cluster.state import SimulatedCluster
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.workload.hardware import Counts, Room
from gpuplan.scenarios.simulator.workload.jobs import JobSpec, Part
from gpuplan.scenarios.simulator.workload.task import Task


def _divisible(spec: JobSpec) -> bool:
    """Whether a job's segments can be placed one at a time: they are alike, and none cares where the others lie."""
    part = spec.parts[0]
    return not (part.name or part.within or part.prefer_within or part.distinct_nodes or part.distinct_domains)


def _of_type(cluster: SimulatedCluster, part: Part, node: int) -> Part:
    """The part, kept to the GPU type of this node."""
    return replace(part, gpu_types=(cluster.nodes[node].gpu_type.lower(),))


class BestFit(Scheduler):
    """Each job goes to the fullest nodes that hold it."""

    def decide(self) -> None:
        for task in oldest_first(self.cluster):
            if (nodes := self.place(task.spec, open_room(self.cluster, task))) is None:
                return
            self.cluster.start(task, nodes)

    def place(self, spec: JobSpec, room: Room) -> list[int] | None:
        """Nodes for the head of the queue, or None if it has to wait."""
        return best_fit(self.cluster.hardware, spec, room)


class Fgd(BestFit):
    """Fragmentation gradient descent: an instance goes where `free x P(size > free)` grows least.

    It is told the sizes of the jobs to come. Ties go to best fit, and so does the choice of racks.
    """

    def __init__(self, cluster: SimulatedCluster, typical: Sequence[JobSpec]) -> None:
        super().__init__(cluster)
        sizes = Counter[int]()
        for part in (part for spec in typical for part in spec.parts):
            sizes[part.gpus_per_instance] += part.instances
        # Whole numbers, so that equal gradients tie exactly.
        self._stranded = np.array(
            [free * sum(n for size, n in sizes.items() if size > free) for free in range(cluster.size.max() + 1)]
        )

    def place(self, spec: JobSpec, room: Room) -> list[int] | None:
        cluster, hardware = self.cluster, self.cluster.hardware
        if (fallback := super().place(spec, room)) is None:
            return None
        size = max(part.gpus_per_instance for part in spec.parts)
        if not _divisible(spec):
            return best_fit(hardware, spec, room, self._gradient(room, size)) or fallback
        part = _of_type(cluster, spec.parts[0], fallback[0])
        if part.segment > 1 or size == cluster.size.max():
            return fit_part(hardware, part, room, self._gradient(room, size))
        nodes, one = [], replace(part, instances=1)
        for _ in range(part.instances):
            nodes += fit_part(hardware, one, room, self._gradient(room, size)) or []
            hardware.add(room, one, nodes[-1:], -1)
        return nodes

    def _gradient(self, room: Room, size: int) -> Counts:
        free = free_gpus(room)
        gradient: Counts = self._stranded[np.maximum(free - size, 0)] - self._stranded[free]
        return gradient


class PodByPod(Scheduler):
    """No gangs: pods are placed as they fit, the oldest job's first, and hold their GPUs until the rest follow.

    A pod that does not fit blocks no other. A segment is placed whole, and so is a job with roles or levels.
    Deadlocks are undone at once.
    """

    def decide(self) -> None:
        cluster, queue = self.cluster, oldest_first(self.cluster)
        for task in queue:
            closed = cluster.calendar.closed_to(task, cluster.now)
            if task.nodes and not (cluster.up if closed is None else cluster.up & ~closed)[task.nodes].all():
                cluster.unhold(task)
        self._place(queue)
        if not cluster.running and (stuck := [task for task in queue if task.nodes]):
            for task in stuck:
                cluster.unhold(task)
            self._place(queue)

    def _place(self, queue: Sequence[Task]) -> None:
        cluster = self.cluster
        for task in queue:
            if task.spec.gpus and not cluster.meter.idle:
                continue
            room = open_room(cluster, task)
            if not _divisible(task.spec):
                if nodes := best_fit(cluster.hardware, task.spec, room):
                    cluster.start(task, nodes)
            elif nodes := self._next_pods(task, room):
                cluster.hold(task, nodes)
                if len(task.nodes) == task.spec.parts[0].instances:
                    cluster.start(task, cluster.unhold(task))

    def _next_pods(self, task: Task, room: Room) -> list[int] | None:
        cluster, hardware, part = self.cluster, self.cluster.hardware, task.spec.parts[0]
        if task.nodes:
            part = _of_type(cluster, part, task.nodes[0])
        elif len(hardware.of_type) > 1:
            if whole := fit_part(hardware, part, room):
                return whole
            # Begin only on a GPU type that could hold the whole job.
            part = _of_type(cluster, part, (fit_part(hardware, part, hardware.room) or [0])[0])
        fit = max(instances_that_fit(hardware, part, places) for places in places_by_type(hardware, part, room))
        count = min(fit, part.instances - len(task.nodes))
        return fit_part(hardware, replace(part, instances=count), room) if count else None
