"""The simulated cluster as the planner sees it."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from gpuplan.models.schema import Job, Role, Run, Snapshot
from gpuplan.scenarios.simulator.cluster.state import SimulatedCluster
from gpuplan.scenarios.simulator.workload.jobs import JobSpec, Part
from gpuplan.scenarios.simulator.workload.task import Task
from gpuplan.scenarios.simulator.workload.world import World

# Copying a record is several times as fast as constructing one.
_JOB = Job.model_construct(id="")
_RUN = Run.model_construct(started_at=datetime.min, nodes=[])


class Camera:
    """Takes snapshots. A job's record is built once, and kept for as long as it is true."""

    def __init__(self, cluster: SimulatedCluster, world: World, show_checkpoints: bool = True) -> None:
        self._cluster, self._origin, self.policy = cluster, world.origin, world.policy
        self._show_checkpoints = show_checkpoints
        self._blank = Snapshot.model_construct(
            now=world.origin, nodes=[], policy=world.policy, limits=world.limits, bookings=world.bookings
        )
        self._submitted: dict[Task, Job] = {}
        self._saved_at: dict[Task, float | None] = {}  # the checkpoint that each job's record shows
        cluster.on_leave.append(self._forget)

    def moment(self, seconds: float) -> datetime:
        """The date and time so long after the run began."""
        return self._origin + timedelta(seconds=seconds)

    def seconds(self, moment: datetime) -> float:
        """How long after the run began a date and time is."""
        return (moment - self._origin).total_seconds()

    def take(self) -> Snapshot:
        """The cluster now."""
        cluster = self._cluster
        tasks = [*cluster.running.values(), *cluster.pending.values()]
        present = {
            "now": self.moment(cluster.now),
            "nodes": list(cluster.nodes),
            "budgets": cluster.window.budgets_at(cluster.teams.budgets, cluster.now),
            "jobs": [
                task.record if task.record and not task.spec.checkpoint_every else self._job(task) for task in tasks
            ],
        }
        return self._blank.model_copy(update=present)

    def _forget(self, task: Task) -> None:
        self._submitted.pop(task, None)
        self._saved_at.pop(task, None)

    def _job(self, task: Task) -> Job:
        checkpoints = task.spec.checkpoint_every and self._show_checkpoints
        saved_at = task.saved_at(self._cluster.now) if checkpoints else None
        if task.record and saved_at == self._saved_at[task]:
            return task.record
        if task not in self._submitted:
            self._submitted[task] = self._as_submitted(task.asked)
        changes = {
            "restarts": task.restarts,
            "queued_at": self.moment(task.queued_at),
            "reservation": task.reservation,
            "run": self._run(task, saved_at) if task.running else None,
        }
        task.record, self._saved_at[task] = self._submitted[task].model_copy(update=changes), saved_at
        return task.record

    def _as_submitted(self, spec: JobSpec) -> Job:
        shape: dict[str, Any]
        if spec.parts[0].name:
            roles = [Role.model_construct(name=part.name, **_instances(part)) for part in spec.parts]
            shape = {"roles": roles, "within": spec.within, "prefer_within": list(spec.prefer_within)}
        else:
            shape = _instances(spec.parts[0]) | {"min_instances": spec.min_instances, "replace_lost": spec.replace_lost}
        terms = {
            "id": spec.id,
            "budget": spec.team,
            "user": spec.user,
            "limits": list(spec.limits),
            "min_runtime": min(spec.min_runtime, self.policy.max_min_runtime),
            "time_limit": spec.time_limit,
            "notice": min(spec.notice, self.policy.max_notice),
            "restart_cost": spec.restart_cost if self._show_checkpoints else 0.0,
            "checkpoint_every": spec.checkpoint_every if self._show_checkpoints else None,
            "resumable": spec.resumable,
            "migratable": spec.migratable,
            "preempts": spec.preempts,
            "expedite": spec.expedite,
            "priority": spec.priority,
            "submitted_at": self.moment(spec.submit),
        }
        return _JOB.model_copy(update=shape | terms)

    def _run(self, task: Task, saved_at: float | None) -> Run:
        run = {
            "started_at": self.moment(task.started_at),
            "nodes": [self._cluster.nodes[node].id for node in task.nodes],
            "protected_until": self.moment(max(task.started_at, task.protected_until)),
            "stopping": task.stopping,
            "resizes": task.resizes - task.earlier_resizes,
            "checkpointed_at": None if saved_at is None else self.moment(saved_at),
            "notified_at": None if task.notified_at is None else self.moment(task.notified_at),
        }
        return _RUN.model_copy(update=run)


def _instances(part: Part) -> dict[str, Any]:
    """The fields that a role and a job with no roles have in common."""
    return {
        "instances": part.instances,
        "gpus_per_instance": part.gpus_per_instance,
        "segment": part.segment if part.segment > 1 else None,
        "distinct_nodes": part.distinct_nodes,
        "distinct_domains": part.distinct_domains,
        "within": part.within,
        "prefer_within": list(part.prefer_within),
        "gpu_types": list(part.gpu_types),
        "node_selector": {key: list(values) for key, values in part.node_selector},
        "cpus_per_instance": part.cpus_per_instance,
        "memory_gib_per_instance": part.memory_gib_per_instance,
        "resources_per_instance": dict(part.resources_per_instance),
    }
