"""Before each plan: finish or undo whatever the marks say was begun."""

from __future__ import annotations

import logging
from collections.abc import Set
from datetime import timedelta

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.steps import Steps
from gpuplan.models.schema import Job

log = logging.getLogger(__name__)

# A run that comes back to the queue by itself sooner than this did not launch.
LAUNCH_PERIOD = timedelta(minutes=2)
# A mover that takes longer to exit is an ordinary victim, so that its new nodes do not stand idle for good.
LONGEST_MOVE = timedelta(minutes=10)


def recover(steps: Steps, seen: Observation, launched: Set[str]) -> bool:
    """Returns whether any job was started or stopped, so that the cluster must be read again.

    The starts of the jobs that this process has `launched` take their course.
    """
    strays = sorted(seen.launching - launched)
    for job_id in strays:
        _finish_or_undo_start(steps, seen, job_id)
    marked = [job for job in seen.jobs if job.id in seen.marks and job.id not in launched]
    marks = {job.id: mark for job in marked if (mark := _settled(steps, seen, job))}
    steps.record(marks)
    untold = [job for job in marked if job.id not in marks and _untold(seen, job)]
    for job in untold:
        steps.stop(seen, job, seen.mark(job.id))
    return bool(strays or untold)


def _finish_or_undo_start(steps: Steps, seen: Observation, job_id: str) -> None:
    mark = seen.mark(job_id)
    fresh = mark.since and (seen.now - mark.since).total_seconds() <= steps.settings.max_plan_age
    if job_id in seen.half_started and job_id in seen.by_id and mark.phase == "starting" and fresh:
        log.info("%s was half started: finishing that", job_id)
        steps.start(seen, seen.by_id[job_id], mark)
    elif job_id in seen.half_started and mark.phase == "starting":
        steps.give_up(seen, job_id, seen.delays.get(job_id, "it did not start whole while its plan was fresh"))
    else:
        log.info("%s could start with no plan behind it: putting it back to wait", job_id)
        steps.undo_start(job_id)


def _untold(seen: Observation, job: Job) -> bool:
    return job.run is not None and not job.run.stopping and seen.mark(job.id).stops(job)


def _settled(steps: Steps, seen: Observation, job: Job) -> Mark | None:
    """The mark that the job should have, if its present one is out of date."""
    mark = seen.mark(job.id)
    age = seen.now - (mark.since or seen.now)
    if _untold(seen, job) and age.total_seconds() > steps.settings.max_plan_age:
        log.info("%s was never stopped, and the plan that asked for it is stale: it runs on", job.id)
        return mark.running_on()
    if mark.moving and age > LONGEST_MOVE:
        log.warning("%s has not moved after %s: it is planned afresh", job.id, LONGEST_MOVE)
        return mark.but(moving=False, nodes=(), after=())
    if job.run is not None:
        begun = mark.phase == "starting" and not job.run.stopping and job.id not in seen.launching
        return steps.running(seen, job, mark) if begun else None
    if mark.phase != "running":
        return None
    queued_at = job.queued_at or seen.now
    # A job that was warned may save its work and requeue itself.
    if seen.requeue_is_a_failure and age < LAUNCH_PERIOD and not (mark.stop_at or mark.notified_at):
        return steps.failed(seen, job.id, "it came back to the queue just after its start").but(queued_at=queued_at)
    return Mark(queued_at=queued_at)
