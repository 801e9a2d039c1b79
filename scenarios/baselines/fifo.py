"""First in, first out, with no preemption: the head of the queue blocks the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuplan.scenarios.baselines.placement import best_fit, instances_that_fit, oldest_first, rooms, usable
from gpuplan.scenarios.simulator.cluster import Cluster, Counts
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.task import Task
from gpuplan.scenarios.simulator.workload import JobSpec


class BestFit(Scheduler):
    def decide(self) -> None:
        for task in oldest_first(self.cluster):
            if (nodes := self.place(task.spec)) is None:
                return
            self.cluster.start(task, nodes)

    def place(self, spec: JobSpec) -> list[int] | None:
        return best_fit(self.cluster, spec, usable(self.cluster))


class Fgd(BestFit):
    """Fragmentation gradient descent: an instance goes where `free x P(size > free)` grows least.

    It is told the sizes of the jobs to come. Ties go to best fit, and so does the choice of racks.
    """

    def __init__(self, cluster: Cluster, typical: Sequence[JobSpec]) -> None:
        super().__init__(cluster)
        sizes = Counter[int]()
        for spec in typical:
            sizes[spec.gpus_per_instance] += spec.instances
        # Whole numbers, so that equal gradients tie exactly.
        self._stranded = np.array(
            [free * sum(n for size, n in sizes.items() if size > free) for free in range(cluster.size.max() + 1)]
        )

    def place(self, spec: JobSpec) -> list[int] | None:
        cluster, size = self.cluster, spec.gpus_per_instance
        if (fallback := super().place(spec)) is None:
            return None
        free = usable(cluster) * cluster.of_type[cluster.nodes[fallback[0]].gpu_type.lower()]
        if spec.segment > 1 or size == cluster.size.max():
            return best_fit(cluster, spec, free, self._gradient(free, size))
        nodes = []
        for _ in range(spec.instances):
            nodes += best_fit(cluster, replace(spec, instances=1), free, self._gradient(free, size)) or []
            free[nodes[-1]] -= size
        return nodes

    def _gradient(self, free: Counts, size: int) -> Counts:
        gradient: Counts = self._stranded[np.maximum(free - size, 0)] - self._stranded[free]
        return gradient


class PodByPod(Scheduler):
    """No gangs: pods are placed as they fit, the oldest job's first, and hold their GPUs until the rest follow.

    A pod that does not fit blocks no other. A segment is placed whole, and deadlocks are undone at once.
    """

    def decide(self) -> None:
        cluster, queue = self.cluster, oldest_first(self.cluster)
        for task in queue:
            if task.nodes and not cluster.up[task.nodes].all():
                cluster.unhold(task)
        self._place(queue)
        if not cluster.running and (stuck := [task for task in queue if task.nodes]):
            for task in stuck:
                cluster.unhold(task)
            self._place(queue)

    def _place(self, queue: Sequence[Task]) -> None:
        cluster = self.cluster
        for task in queue:
            if not (free := usable(cluster)).any():
                return
            if nodes := self._next_pods(task, free):
                cluster.hold(task, nodes)
            if len(task.nodes) == task.spec.instances:
                cluster.start(task, cluster.unhold(task))

    def _next_pods(self, task: Task, free: Counts) -> list[int] | None:
        cluster, spec = self.cluster, task.spec
        if task.nodes:
            spec = replace(spec, gpu_types=(cluster.nodes[task.nodes[0]].gpu_type.lower(),))
        elif len(cluster.of_type) > 1:
            if whole := best_fit(cluster, spec, free):
                return whole
            # Begin only on a GPU type that could hold the whole job.
            home = best_fit(cluster, spec, cluster.size) or [0]
            spec = replace(spec, gpu_types=(cluster.nodes[home[0]].gpu_type.lower(),))
        room = next(rooms(cluster, spec, free))
        fit = instances_that_fit(cluster, room, spec.segment)
        count = min(fit, spec.instances - len(task.nodes))
        return best_fit(cluster, replace(spec, instances=count), free) if count else None
