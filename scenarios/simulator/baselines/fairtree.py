"""Slurm's way: Fair Tree order, backfill, and best-fit blocks."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpuplan.models.schema import Budget
from gpuplan.scenarios.simulator.baselines.fitting import best_fit
from gpuplan.scenarios.simulator.baselines.placement import (
    Evictions,
    add_held,
    empty_draining_nodes,
    oldest_first,
    open_room,
    spare_work,
    start_on_free,
)
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.workload.hardware import GPUS, Room
from gpuplan.scenarios.simulator.workload.jobs import DAY
from gpuplan.scenarios.simulator.workload.task import Task

NO_LIMIT = 365 * DAY
"""How long Slurm's backfill takes a job with no time limit to run."""


class _SetAside(NamedTuple):
    """When the first job that does not fit will, and what it will leave over of each node then."""

    date: float
    left: Room


class FairTree(Scheduler):
    """The first job that does not fit has nodes set aside, and later jobs start only if they do not delay it.

    Backfill is told every job's true length. Debug jobs go first, and spare work runs in a class that is preempted.
    """

    preempts = True

    def length(self, task: Task) -> float:
        """How long backfill expects a waiting job to run."""
        return min(task.longest_run, task.remaining + task.spec.restart_cost * bool(task.restarts))

    def end(self, task: Task) -> float:
        """When backfill expects a running job to end."""
        return task.ends_at

    def decide(self) -> None:
        cluster = self.cluster
        empty_draining_nodes(cluster, spare_work(cluster))
        evictions = Evictions(cluster, spare_work(cluster))
        aside = None
        for task in self._queue():
            at_most = aside.left if aside and cluster.now + self.length(task) > aside.date else None
            if evictions.start(task, at_most):
                cluster.charge(task, task.price)
                if at_most is not None:
                    add_held(cluster, at_most, task.spec, task.nodes, -1)
            elif aside is None and not task.spec.debug:
                aside = self._set_aside(task, evictions.room())
        for task in oldest_first(cluster):
            if task.spec.spare:
                start_on_free(cluster, task)

    def _queue(self) -> list[Task]:
        teams = self._teams_under(None, self.cluster.used_gpu_hours())
        rank: dict[str | None, int] = {team: rank for rank, team in enumerate(teams)}
        return sorted(
            (task for task in self.cluster.pending.values() if not task.spec.spare),
            key=lambda task: (not task.spec.debug, rank[task.spec.team], -task.spec.priority, task.number),
        )

    def _teams_under(self, parent: str | None, hours: Mapping[str, float]) -> Iterator[str]:
        """Depth first, siblings by use over share: every team of a programme that is behind comes before the next's."""
        children = self.cluster.teams.children
        for budget in sorted(children[parent], key=lambda child: self._use_over_share(child, hours)):
            yield from self._teams_under(budget.id, hours) if budget.id in children else [budget.id]

    def _use_over_share(self, budget: Budget, hours: Mapping[str, float]) -> float:
        share = self.cluster.teams.share[budget.id]
        return self._used(budget, hours) / share if share else math.inf

    def _used(self, budget: Budget, hours: Mapping[str, float]) -> float:
        children = self.cluster.teams.children.get(budget.id, [])
        return hours[budget.id] + sum(self._used(child, hours) for child in children)

    def _set_aside(self, task: Task, room: Room) -> _SetAside | None:
        """Play the ends of the running jobs forward until the job fits."""
        cluster, idle_now = self.cluster, room[GPUS].copy()
        gpus = int(idle_now.sum())
        for other in sorted((each for each in cluster.running.values() if not each.spec.spare), key=self.end):
            add_held(cluster, room, other.spec, other.nodes)
            gpus += other.spec.gpus
            if gpus < task.spec.gpus:
                continue
            # It prefers nodes that are busy until then, which leaves the idle ones for backfill.
            date = self.end(other)
            if nodes := best_fit(cluster.hardware, task.spec, open_room(cluster, task, room, date), idle_now):
                add_held(cluster, room, task.spec, nodes, -1)
                return _SetAside(date, room)
        return None


class FairTreeByLimits(FairTree):
    """The same, but backfill knows only the time limits, as Slurm's does."""

    def length(self, task: Task) -> float:
        return task.spec.time_limit or NO_LIMIT

    def end(self, task: Task) -> float:
        return max(self.cluster.now, task.started_at + self.length(task))
