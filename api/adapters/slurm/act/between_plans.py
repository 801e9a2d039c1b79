"""What the adapter must do to jobs between plans, because Slurm does not keep it or does not do it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.slurm.jobs.admin_comment import Stamp
from gpuplan.api.adapters.slurm.jobs.comment import read_comment
from gpuplan.api.adapters.slurm.jobs.submissions import Submission
from gpuplan.api.adapters.slurm.jobs.terms import moment
from gpuplan.api.adapters.slurm.jobs.unplannable import Unplannable

LATEST_STOP = timedelta(minutes=1)
"""A job that runs on for longer past its stop was not stopped after all, and has simply finished."""


def left_when_warned(job: Submission) -> bool:
    """Whether a job exited between its warning and its stop. As under Slurm's own preemption, it is to run again."""
    mark, lead = job.stamp.mark if job.stamp else Mark(), job.lead
    if not (mark.phase == "running" and mark.stop_at and lead.finished) or job.holds_nodes:
        return False
    resumable = lead.requeue and lead.batch_flag
    with suppress(Unplannable):
        resumable = resumable and read_comment(lead.comment).resumable
    by_itself = not {"COMPLETED", "FAILED"}.isdisjoint(lead.job_state)
    return resumable and by_itself and moment(lead.end_time) <= mark.stop_at + LATEST_STOP


def restamp(job: Submission, now: datetime) -> Callable[[Stamp], Stamp] | None:
    """The change that a job's stamp is due, if any."""
    if job.stamp is None:
        return None
    mark, lead = job.stamp.mark, job.lead
    if lead.pending and not job.holds_nodes and not job.with_slurm and job.ineligible != job.stamp.ineligible:
        # Its wait for a plan begins when its dependency or hold ends.
        waiting = mark if job.ineligible else mark.but(queued_at=now)
        return lambda stamp: replace(stamp, mark=waiting, ineligible=job.ineligible)
    if mark.phase == "waiting" and "RUNNING" in lead.job_state and not lead.completing:
        # With this mark it is held again if Slurm requeues it.
        running = Mark(phase="running", reason="running", message="No plan started it.", since=moment(lead.start_time))
        return lambda stamp: replace(stamp, mark=running, handed_over=False, ineligible=False)
    return None
