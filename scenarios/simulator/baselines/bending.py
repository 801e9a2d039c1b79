"""What every baseline gets for elastic jobs and lost instances, so that the planner has no head start there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpuplan.scenarios.simulator.baselines.fitting import only
from gpuplan.scenarios.simulator.baselines.placement import Evictions, add_held, spare_work
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.workload.hardware import Mask
from gpuplan.scenarios.simulator.workload.jobs import HOUR, JobSpec
from gpuplan.scenarios.simulator.workload.task import Task

PAYS_IN = 2 * HOUR
"""A run grows only if what it gains makes up for its restart in this time."""


class Bending(Scheduler):
    """The baseline sees each elastic job at its minimum, so whatever it starts may take the rest of that job's room.

    Lost instances are replaced first. Afterwards the elastic jobs, oldest first, get their own nodes back and then any
    others. Spare work comes last where it is a class of its own. Only a job whose nodes differ pays for a resize.
    """

    def __init__(self, baseline: Scheduler) -> None:
        super().__init__(baseline.cluster)
        self._baseline = baseline

    def admits(self, spec: JobSpec) -> bool:
        return self._baseline.admits(spec)

    def wake_at(self) -> float:
        return self._baseline.wake_at()

    def decide(self) -> None:
        cluster = self.cluster
        tasks = [*cluster.running.values(), *cluster.pending.values()]
        bending = [task for task in tasks if task.asked.min_instances or task.stalled_at is not None]
        if not bending:
            self._baseline.decide()
            return
        before = {task: task.nodes for task in bending if task.running and task.stalled_at is None}
        for task, nodes in before.items():
            cluster.reshape(task, self._soundest_first(task, nodes)[: task.asked.min_instances])
        for task in bending:
            if task.stalled_at is not None and task.running:
                self._mend(task)
        restarts = {task: task.restarts for task in before}
        spare_last = self._baseline.preempts
        self._decide_at_minimum(lambda task: not (spare_last and task.spec.spare))
        elastic = sorted((task for task in bending if task.running and task.asked.min_instances), key=_age)
        staying = {task: before[task] for task in elastic if task.restarts == restarts.get(task)}
        for task, nodes in staying.items():
            self._take_back(task, nodes)
        for task in elastic:
            self._grow(task, staying.get(task))
        if spare_last:
            self._decide_at_minimum(lambda task: task.spec.spare)

    def _decide_at_minimum(self, is_shown: Callable[[Task], bool]) -> None:
        """On some of the waiting jobs."""
        cluster = self.cluster
        hidden = {
            name: cluster.pending.pop(name) for name in list(cluster.pending) if not is_shown(cluster.pending[name])
        }
        for task in cluster.pending.values():
            task.spec = task.asked.least
        self._baseline.decide()
        for task in cluster.pending.values():
            task.spec = task.asked
        cluster.pending |= hidden

    def _soundest_first(self, task: Task, nodes: list[int]) -> list[int]:
        segments = np.reshape(nodes, (-1, task.spec.parts[0].segment)).tolist()
        return [
            node for segment in sorted(segments, key=lambda own: not self.cluster.up[own].all()) for node in segment
        ]

    def _take_back(self, task: Task, before: list[int]) -> None:
        cluster, size = self.cluster, task.spec.parts[0].segment
        left = self._soundest_first(task, before)[len(task.nodes) :]
        for segment in (left[first : first + size] for first in range(0, len(left), size)):
            room = cluster.room.copy()
            add_held(cluster, room, task.asked.sized(size), segment, -1)
            if cluster.up[segment].all() and (room[:, segment] >= 0).all():
                cluster.reshape(task, [*task.nodes, *segment])

    def _grow(self, task: Task, before: list[int] | None) -> None:
        """`before` is None for a run that has just begun or been made whole, which grows at no further cost."""
        cluster, size, most = self.cluster, task.spec.parts[0].segment, task.asked.parts[0].instances
        is_whole = before is not None and Counter(before) == Counter(task.nodes)
        least_gain = len(task.nodes) * task.spec.restart_cost / PAYS_IN if is_whole else 0
        step = size * (1 + int(least_gain // size))
        while len(task.nodes) + step <= most and self._baseline.may_hold(
            task, step * task.spec.parts[0].gpus_per_instance
        ):
            if not self._add(task, task.asked.sized(step), self._beside(task)):
                break
            step = size
        if before is not None and Counter(before) != Counter(task.nodes):
            cluster.regroup(task)
        cluster.charge(task, task.price * bool(task.charged))

    def _mend(self, task: Task) -> None:
        """Torn segments are filled in their own racks. A job that cannot be made whole is stopped."""
        cluster, part = self.cluster, task.asked.least.parts[0]
        domain = cluster.hardware.domain
        for rack, count in Counter(domain[task.nodes].tolist()).items():
            if missing := -count % part.segment:
                loose = replace(part, instances=missing, segment=1, distinct_domains=False)
                self._add(
                    task, replace(task.asked, parts=(loose,)), self._beside(task, in_its_racks=True) & (domain == rack)
                )
        if (missing := part.instances - len(task.nodes)) > 0:
            self._add(task, task.asked.sized(missing), self._beside(task))
        counts = Counter(domain[task.nodes].tolist()).values()
        if len(task.nodes) < part.instances or any(count % part.segment for count in counts):
            cluster.evict(task)
        else:
            cluster.reshape(task, sorted(task.nodes, key=domain.__getitem__))
            cluster.regroup(task)
            cluster.charge(task, task.price * bool(task.charged))

    def _add(self, task: Task, more: JobSpec, usable: Mask) -> bool:
        """In free room or, where the baseline preempts at all, in place of spare work."""
        cluster = self.cluster
        victims = spare_work(cluster) if self._baseline.preempts and not task.spec.spare else []
        evictions = Evictions(cluster, victims)
        if nodes := evictions.clear_for(task, more, only(evictions.room(), usable)):
            cluster.reshape(task, [*task.nodes, *nodes])
        return bool(nodes)

    def _beside(self, task: Task, in_its_racks: bool = False) -> Mask:
        """Where more instances agree with those that a job has."""
        hardware, part, first = self.cluster.hardware, task.spec.parts[0], task.nodes[0]
        usable = next(nodes for nodes in hardware.of_type.values() if nodes[first]).copy()
        if part.within:
            usable &= hardware.level(part.within) == hardware.level(part.within)[first]
        if part.distinct_nodes:
            usable[task.nodes] = False
        if part.distinct_domains and not in_its_racks:
            usable &= ~np.isin(hardware.domain, hardware.domain[task.nodes])
        return usable


def _age(task: Task) -> int:
    return task.number
