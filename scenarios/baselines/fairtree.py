"""Slurm's way: Fair Tree order, backfill, and best-fit blocks."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from gpuplan.models.schema import Budget
from gpuplan.scenarios.baselines.placement import (
    Evictions,
    best_fit,
    empty_draining_nodes,
    oldest_first,
    spare_work,
    start_on_free,
)
from gpuplan.scenarios.simulator.cluster import Counts
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.task import Task


class FairTree(Scheduler):
    """The first job that does not fit has nodes set aside, and later jobs start only if they do not delay it.

    Backfill is told every job's true length. Debug jobs go first, and spare work runs in a class that is preempted.
    """

    def decide(self) -> None:
        cluster = self.cluster
        empty_draining_nodes(cluster, spare_work(cluster))
        evictions = Evictions(cluster, spare_work(cluster))
        date, left = math.inf, None
        for task in self._queue():
            in_the_way = left is not None and cluster.now + task.remaining > date
            if evictions.start(task, left if in_the_way else None):
                cluster.set_charged(task, True)
                if left is not None and in_the_way:
                    np.subtract.at(left, task.nodes, task.spec.gpus_per_instance)
            elif left is None and not task.spec.debug:
                date, left = self._set_aside(task, evictions.room())
        for task in oldest_first(cluster):
            if task.spec.spare:
                start_on_free(cluster, task)

    def _queue(self) -> list[Task]:
        rank: dict[str | None, int] = {team: rank for rank, team in enumerate(self._teams_under(None))}
        return sorted(
            (task for task in self.cluster.pending.values() if not task.spec.spare),
            key=lambda task: (not task.spec.debug, rank[task.spec.team], -task.spec.priority, task.number),
        )

    def _teams_under(self, parent: str | None) -> Iterator[str]:
        """Depth first, siblings by use over share: every team of a programme that is behind comes before the next's."""
        children = self.cluster.teams.children
        for budget in sorted(children[parent], key=lambda b: self._used(b) / b.share if b.share else math.inf):
            yield from self._teams_under(budget.id) if budget.id in children else [budget.id]

    def _used(self, budget: Budget) -> float:
        cluster = self.cluster
        own = cluster.ledger.used_gpu_hours(budget.id, cluster.now)
        return own + sum(map(self._used, cluster.teams.children.get(budget.id, [])))

    def _set_aside(self, task: Task, room: Counts) -> tuple[float, Counts | None]:
        """When the job will first fit, and the GPUs of each node that it will leave over then."""
        cluster, now_free, total = self.cluster, room.copy(), int(room.sum())
        for other in sorted((t for t in cluster.running.values() if not t.spec.spare), key=lambda t: t.ends_at):
            np.add.at(room, other.nodes, other.spec.gpus_per_instance * cluster.up[other.nodes])
            total += other.spec.gpus
            # It prefers nodes that are busy until then, which leaves the idle ones for backfill.
            if total >= task.spec.gpus and (nodes := best_fit(cluster, task.spec, room, now_free)):
                np.subtract.at(room, nodes, task.spec.gpus_per_instance)
                return other.ends_at, room
        return math.inf, None
