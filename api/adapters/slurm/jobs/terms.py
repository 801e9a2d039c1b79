"""The fields that a job has whether it runs or waits: whose it is, its protection, its time limit and its notice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from gpuplan.api.adapters.notice import NOTICE_IF_NOT_RESUMABLE
from gpuplan.api.adapters.slurm.jobs.comment import KEYS, Comment, read_comment
from gpuplan.api.adapters.slurm.jobs.signals import signal_of
from gpuplan.api.adapters.slurm.jobs.submissions import Submission
from gpuplan.api.adapters.slurm.read.records import NO_TIME_LIMIT, JobRecord
from gpuplan.api.adapters.slurm.read.state import Site

EXPEDITE_NICE = -2_000_000_000
"""Only an operator can give a job a negative `Nice`. This one, or less, orders the planner to start it first."""


@dataclass(frozen=True)
class SiteTerms:
    """What the operator has chosen for all jobs."""

    min_runtime: float = 0.0
    """The protection of a job that asks for none."""
    owner_settings: frozenset[str] = frozenset(KEYS)
    """The settings that a job's comment may make. Any other is passed over."""

    def comment(self, job: JobRecord) -> Comment:
        """Raises `Unplannable`."""
        return read_comment(job.comment, self.owner_settings)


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


def terms(job: Submission, comment: Comment, limit: float | None, site: Site, chosen: SiteTerms) -> dict[str, Any]:
    """`limit` is its time limit."""
    lead, qos = job.lead, site.qos_named(job.lead.qos)
    submitted = (job.stamp.submitted if job.stamp else 0) or lead.submit_time
    protection = chosen.min_runtime if comment.min_runtime is None else comment.min_runtime
    if site.qos and site.gives_way(lead.qos):
        protection = min(protection, qos.exempt_for)
    resumable = comment.resumable and lead.requeue and lead.batch_flag
    return {
        "budget": site.accounts.budget_of(lead.account),
        "user": lead.user_name or None,
        "usage_factor": qos.usage_factor,
        "min_runtime": float(min(protection, limit or protection)),
        "time_limit": limit and float(limit),
        "notice": float(_notice(lead, site, chosen, resumable) if comment.notice is None else comment.notice),
        "restart_cost": comment.restart_cost,
        "checkpoint_every": comment.checkpoint_every,
        "resumable": resumable,
        "preempts": comment.preempts and site.knows_limits,
        "expedite": job.nice <= EXPEDITE_NICE,
        "priority": qos.priority + (-job.nice if comment.priority is None else comment.priority),
        "submitted_at": moment(submitted) if submitted else None,
        "restarts": lead.restart_cnt,
    }


def _notice(job: JobRecord, site: Site, chosen: SiteTerms, resumable: bool) -> float:
    signal = signal_of(job) if "notice" in chosen.owner_settings else None
    asked = signal.seconds if signal else 0 if resumable else NOTICE_IF_NOT_RESUMABLE
    return max(site.grace(job.partition, job.qos), asked)
