"""Quotas in GPUs: each team's fraction of the cluster, rounded up."""

from __future__ import annotations

import math
from collections import Counter, defaultdict

from gpuplan.scenarios.simulator.baselines.placement import (
    Evictions,
    empty_draining_nodes,
    spare_work,
    start_on_free,
)
from gpuplan.scenarios.simulator.cluster.state import SimulatedCluster
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.workload.jobs import DEBUG_GPUS, JobSpec
from gpuplan.scenarios.simulator.workload.task import Task

# With no margin, two teams that are level would preempt each other at every epoch.
MARGIN = 1.1


class _Quotas(Scheduler):
    """Any job that fits may pass one that does not. A team's debug jobs go first, and have 8 GPUs beyond its quota."""

    preempts = True

    def __init__(self, cluster: SimulatedCluster) -> None:
        super().__init__(cluster)
        gpus = int(cluster.size.sum())
        self.quota = Counter[str | None](
            {team: math.ceil(fraction * gpus - 1e-9) for team, fraction in cluster.teams.fraction.items()}
        )

    def queue(self) -> list[Task]:
        """The waiting jobs by priority, and then by age."""
        return sorted(self.cluster.pending.values(), key=lambda task: (-task.spec.priority, task.number))

    def start_debug_jobs(self, evictions: Evictions) -> None:
        """Start those that their team's allowance for debug jobs has room for."""
        held = Counter[str | None]()
        for task in self.cluster.running.values():
            held[task.spec.team] += task.spec.gpus * task.spec.debug
        for task in self.queue():
            spec = task.spec
            if spec.debug and held[spec.team] + spec.gpus <= DEBUG_GPUS and evictions.start(task):
                held[spec.team] += spec.gpus

    def held(self, tasks: list[Task]) -> Counter[str | None]:
        """The GPUs of these jobs that count against each team's quota."""
        held, debug = Counter[str | None](), Counter[str | None]()
        for task in tasks:
            (debug if task.spec.debug else held)[task.spec.team] += task.spec.gpus
        for team, gpus in debug.items():
            held[team] += max(0, gpus - DEBUG_GPUS)
        return held


class FixedQuotas(_Quotas):
    """Nothing is lent, and a job larger than its team's quota is refused. Spare work uses what the quota leaves."""

    def admits(self, spec: JobSpec) -> bool:
        return spec.team is None or spec.debug or spec.gpus <= self.quota[spec.team]

    def may_hold(self, task: Task, gpus: int) -> bool:
        held = self.held([other for other in self.cluster.running.values() if not other.spec.spare])
        return task.spec.team is None or held[task.spec.team] + gpus <= self.quota[task.spec.team]

    def decide(self) -> None:
        cluster = self.cluster
        empty_draining_nodes(cluster, spare_work(cluster))
        evictions = Evictions(cluster, spare_work(cluster))
        self.start_debug_jobs(evictions)
        held = self.held([task for task in cluster.running.values() if not task.spec.spare])
        for task in self.queue():
            spec = task.spec
            if not spec.spare and held[spec.team] + spec.gpus <= self.quota[spec.team] and evictions.start(task):
                held[spec.team] += spec.gpus
        # Spare work that is over the quota by now stays until its GPUs are needed.
        held = self.held(list(cluster.running.values()))
        for task in self.queue():
            spec = task.spec
            within = spec.team is None or held[spec.team] + spec.gpus <= self.quota[spec.team]
            if spec.spare and within and start_on_free(cluster, task):
                held[spec.team] += spec.gpus


class Priorities(_Quotas):
    """Three priorities. Within its team's quota a job is never preempted, and takes the place of any that may be.

    Beyond the quota it borrows, in place of spare work or of borrowers whose team has used more of its share. A
    borrower comes under the quota as soon as there is room in it.
    """

    def __init__(self, cluster: SimulatedCluster) -> None:
        super().__init__(cluster)
        self._safe: set[Task] = set()

    def decide(self) -> None:
        cluster = self.cluster
        self._safe = {task for task in self._safe if task.running}
        held = self.held(list(self._safe))
        for task in self._preemptible():
            self._claim(task, held)
        empty_draining_nodes(cluster, self._preemptible())
        evictions = Evictions(cluster, self._preemptible())
        self.start_debug_jobs(evictions)
        for task in self.queue():
            if self._within_quota(task, held) and evictions.start(task):
                self._claim(task, held)
        self._lend()
        for task in cluster.running.values():
            cluster.charge(task, 0.0 if task.spec.spare else task.price)

    def _preemptible(self) -> list[Task]:
        return [task for task in self.cluster.running.values() if task not in self._safe and not task.spec.debug]

    def _within_quota(self, task: Task, held: Counter[str | None]) -> bool:
        return not task.spec.spare and held[task.spec.team] + task.spec.gpus <= self.quota[task.spec.team]

    def _claim(self, task: Task, held: Counter[str | None]) -> None:
        if self._within_quota(task, held):
            self._safe.add(task)
            held[task.spec.team] += task.spec.gpus

    def _lend(self) -> None:
        cluster = self.cluster
        hours = cluster.used_gpu_hours()
        used: dict[str | None, float] = {
            team: hours[team] / fraction if fraction else math.inf for team, fraction in cluster.teams.fraction.items()
        }
        borrowers = defaultdict(list)
        for task in self.queue():
            if not task.spec.spare:
                borrowers[task.spec.team].append(task)
        for team in sorted(borrowers, key=used.__getitem__):
            ahead = [t for t in self._preemptible() if t.spec.spare or used[t.spec.team] > MARGIN * used[team]]
            evictions = Evictions(cluster, ahead)
            for task in borrowers[team]:
                evictions.start(task)
        for task in self.queue():
            if task.spec.spare:
                start_on_free(cluster, task)
