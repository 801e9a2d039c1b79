"""The simulated cluster as the planner sees it."""

from __future__ import annotations

from datetime import datetime, timedelta

from gpuplan.models.schema import Job, Policy, Run, Snapshot
from gpuplan.scenarios.simulator.cluster import Cluster
from gpuplan.scenarios.simulator.task import Task


class Camera:
    """Takes snapshots. A job's record is built once, and kept for as long as it is true."""

    def __init__(self, cluster: Cluster, origin: datetime, policy: Policy) -> None:
        self._cluster, self._origin, self.policy = cluster, origin, policy
        self._kept: dict[str, Job] = {}

    def moment(self, seconds: float) -> datetime:
        return self._origin + timedelta(seconds=seconds)

    def seconds(self, moment: datetime) -> float:
        return (moment - self._origin).total_seconds()

    def keep(self, snapshot: Snapshot) -> None:
        """Remember the jobs as a plan left them, with their protection and reservations."""
        self._kept = {job.id: job for job in snapshot.jobs}

    def take(self) -> Snapshot:
        cluster = self._cluster
        budgets = [
            budget.model_copy(update={"used_gpu_hours": cluster.ledger.used_gpu_hours(budget.id, cluster.now)})
            for budget in cluster.teams.budgets
        ]
        jobs = [
            kept if (kept := self._kept.get(name)) and kept.restarts == task.restarts else self._job(task)
            for tasks in (cluster.running, cluster.pending)
            for name, task in tasks.items()
        ]
        return Snapshot.model_construct(
            now=self.moment(cluster.now), nodes=list(cluster.nodes), budgets=budgets, jobs=jobs, policy=self.policy
        )

    def _job(self, task: Task) -> Job:
        spec = task.spec
        return Job.model_construct(
            id=spec.id,
            budget=spec.team,
            instances=spec.instances,
            gpus_per_instance=spec.gpus_per_instance,
            min_runtime=min(spec.min_runtime, self.policy.max_min_runtime),
            segment=spec.segment if spec.segment > 1 else None,
            resumable=spec.resumable,
            migratable=spec.migratable,
            gpu_types=list(spec.gpu_types),
            node_selector={},
            priority=spec.priority,
            submitted_at=self.moment(spec.submit),
            restarts=task.restarts,
            run=self._run(task) if task.running else None,
        )

    def _run(self, task: Task) -> Run:
        return Run.model_construct(
            started_at=self.moment(task.started_at),
            nodes=[self._cluster.nodes[node].id for node in task.nodes],
            protected_until=self.moment(max(task.started_at, task.protected_until)),
        )
