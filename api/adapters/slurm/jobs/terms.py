"""The fields that a job has whether it runs or waits: whose it is, its protection, its time limit and its notice."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from gpuplan.api.adapters.slurm.jobs.comment import Comment
from gpuplan.api.adapters.slurm.jobs.signals import signal_of
from gpuplan.api.adapters.slurm.jobs.submissions import Submission
from gpuplan.api.adapters.slurm.read.records import NO_TIME_LIMIT, JobRecord
from gpuplan.api.adapters.slurm.read.state import Site

EXPEDITE_NICE = -2_000_000_000
"""Only an operator can give a job a negative `Nice`. This one, or less, orders the planner to start it first."""


def moment(seconds: int) -> datetime:
    """From one of Slurm's times."""
    return datetime.fromtimestamp(seconds, UTC)


def time_limit(job: JobRecord, partition: str, site: Site) -> float | None:
    """In seconds. None if the job has none."""
    seconds = job.time_limit * 60 or site.partition(partition).longest
    return seconds if seconds and seconds < NO_TIME_LIMIT * 60 else None


def shortest(limits: Sequence[float | None]) -> float | None:
    """The limit of a heterogeneous job, from those of its components."""
    return min(filter(None, limits), default=None)


def terms(job: Submission, comment: Comment, limit: float | None, site: Site, min_runtime: float) -> dict[str, Any]:
    """`limit` is its time limit, and `min_runtime` the site's default protection."""
    lead, signal = job.lead, signal_of(job.lead)
    submitted = (job.stamp.submitted if job.stamp else 0) or lead.submit_time
    protection = min_runtime if comment.min_runtime is None else comment.min_runtime
    notice = (
        max(site.grace(lead.partition, lead.qos), signal.seconds if signal else 0)
        if comment.notice is None
        else comment.notice
    )
    return {
        "budget": site.accounts.budget_of(lead.account),
        "user": lead.user_name or None,
        "min_runtime": float(min(protection, limit or protection)),
        "time_limit": limit and float(limit),
        "notice": float(notice),
        "restart_cost": comment.restart_cost,
        "checkpoint_every": comment.checkpoint_every,
        "resumable": comment.resumable and lead.requeue and lead.batch_flag,
        "preempts": comment.preempts,
        "expedite": lead.nice <= EXPEDITE_NICE,
        "priority": -lead.nice if comment.priority is None else comment.priority,
        "submitted_at": moment(submitted) if submitted else None,
        "restarts": lead.restart_cnt,
    }
