"""A job with a notice is warned first, and stopped by a later plan. The steps that need its room wait for that."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from datetime import UTC, datetime

from gpuplan.api.adapters.cluster import ClusterBusy, ClusterError, Observation
from gpuplan.api.adapters.marks import Mark, clock, with_mark
from gpuplan.api.adapters.steps import Steps, spared
from gpuplan.models.schema import Job, Notify, Plan, Policy

log = logging.getLogger(__name__)

NOTICE_IF_NOT_RESUMABLE = 300.0
"""The seconds that such work gets to save itself, if it asks for none."""


def warn(steps: Steps, seen: Observation, plan: Plan, stops: Mapping[str, Notify], policy: Policy) -> None:
    """Warn, once, each of these jobs."""
    marks = {}
    for job_id, warning in stops.items():
        job, stop_at, message = seen.by_id.get(job_id), warning.stop_at, warning.message
        if job is None or job.run is None or job.run.stopping or job.run.started_at > plan.now:
            continue
        mark = _running(seen, job)
        if not policy.warning_stands(mark.notified_at, seen.now):
            marks[job_id] = _warned(steps, seen, job, stop_at, message)
        elif mark.stop_at is None:
            marks[job_id] = _announcing(job, mark, stop_at, message)
    for job_id, mark in seen.marks.items():
        overdue = mark.phase == "running" and mark.stop_at and mark.stop_at < plan.now
        if overdue and job_id in seen.by_id and job_id not in stops and job_id not in _leaving(plan):
            marks[job_id] = mark.but(reason="running", message="It was warned, but need not stop.", stop_at=None)
    steps.record(marks)


def _leaving(plan: Plan) -> set[str]:
    return (
        {victim.job for victim in plan.preempt}
        | {move.job for move in plan.migrate}
        | {each.job for each in plan.resize}
    )


def _running(seen: Observation, job: Job) -> Mark:
    """The mark of the job's present run. One that no plan started may have none yet."""
    mark = seen.mark(job.id)
    run = with_mark(job, mark, seen.now).run
    assert run is not None
    if mark.phase == "running":
        return mark.but(notified_at=run.notified_at)
    return Mark(phase="running", since=run.started_at, protected_until=run.protected_until, notified_at=run.notified_at)


def _warned(steps: Steps, seen: Observation, job: Job, stop_at: datetime, message: str) -> Mark:
    """The stop is announced on the job first, as a job that exits on its warning can no longer be written to.

    Its notice counts from a time that is recorded afterwards: after a crash between the two it is warned again.
    """
    mark = _running(seen, job)
    steps.record({job.id: _announcing(job, mark, stop_at, message)})
    try:
        steps.cluster.notify(job, stop_at=stop_at, message=message)
    except ClusterBusy:
        raise
    except ClusterError as error:
        return spared(seen, job.id, mark, f"it could not be warned: {error}")
    log.info("warned %s that it stops at %s: %s", job.id, clock(stop_at), message)
    started_at = job.run.started_at if job.run else seen.now
    return _announcing(job, mark, stop_at, message).but(notified_at=max(datetime.now(UTC), started_at))


def _announcing(job: Job, mark: Mark, stop_at: datetime, message: str) -> Mark:
    words = f"Stops at {clock(stop_at)}. {message}".strip()
    return mark.but(reason="warned", message=words, stop_at=stop_at, requeue=job.resumable)
