"""The verifier's reading of when a run saves its work."""

from __future__ import annotations

from gpuplan.models.schema import Policy
from gpuplan.planner.verify.cluster import Facts
from gpuplan.planner.verify.dates import notice_ends
from gpuplan.planner.verify.jobs import CheckedJob

LONGEST_WAIT = 3600.0
"""For a checkpoint."""
_HAIR = 1e-3
"""So little before a checkpoint is the rounding of a date, and counts as on it."""


def period_of(policy: Policy, job: CheckedJob) -> float | None:
    """A job that is not resumable has no use for a checkpoint."""
    return (job.given.checkpoint_every or policy.checkpoint_every) if job.given.resumable else None


def unsaved_at(job: CheckedJob, period: float | None, time: float) -> float:
    """Seconds of a running job's work. A resumable one that says nothing of its checkpoints has none."""
    given, since = job.given, job.started
    reported = given.run.checkpointed_at if given.run and given.resumable else None
    if reported and reported.timestamp() > job.started:
        since = reported.timestamp()
    elif period and given.restarts:
        since += given.restart_cost
    elif given.resumable and not (period or reported):
        return 0.0
    ran = max(0.0, time - since)
    return max(0.0, (ran + _HAIR) % period - _HAIR) if period else ran


def untimely_seconds(cluster: Facts, job: CheckedJob) -> float:
    """Of a running job's work, what a stop would undo and waiting for a checkpoint would save."""
    period = period_of(cluster.policy, job)
    is_near = period and not job.extra and period <= cluster.policy.max_min_runtime
    return unsaved_at(job, period, notice_ends(cluster, job)) if is_near else 0.0


def is_about_to_save(cluster: Facts, job: CheckedJob) -> bool:
    """Whether it runs, is not spare, and saves such work within the hour."""
    unsaved = job.running and not job.spare and untimely_seconds(cluster, job)
    return bool(unsaved) and (period_of(cluster.policy, job) or 0) - unsaved <= LONGEST_WAIT
