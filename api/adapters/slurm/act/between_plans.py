"""What the adapter must do to jobs between plans, because Slurm does not keep it or does not do it."""

from __future__ import annotations

import logging
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import islice

from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.slurm.act.writer import Change, JobWriter, for_each
from gpuplan.api.adapters.slurm.jobs.admin_comment import Stamp, excluded_by_owner
from gpuplan.api.adapters.slurm.jobs.submissions import Submission
from gpuplan.api.adapters.slurm.jobs.terms import EXPEDITE_NICE, moment
from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.translate.exclusive import gpu_nodes_to_spare
from gpuplan.models.reading import compress_hosts

log = logging.getLogger(__name__)

MOST_AT_ONCE = 300
LATEST_STOP = timedelta(minutes=1)
"""A job that runs on for longer past its stop was not stopped after all, and has simply finished."""


def tend(slurm: Slurm, writer: JobWriter, state: State) -> bool:
    """Returns whether any job was changed."""
    managed = [job for job in writer.jobs.values() if job.managed]
    lost = [job.handle for job in managed if left_when_warned(job)]
    for handle in lost:
        log.info("%s exited when it was warned: putting it back in the queue", handle)
    failed = for_each(partial(slurm.run, "scontrol", "requeuehold"), lost)
    due = ((job.handle, change) for job in managed if (change := restamp(job, state.now)))
    changes = dict(islice(due, MOST_AT_ONCE))
    failed |= for_each(lambda handle: writer.write(handle, changes[handle]), changes)
    gpuless = list(islice((job.handle for job in writer.jobs.values() if _held_in_vain(job)), MOST_AT_ONCE))
    failed |= for_each(partial(_leave_to_slurm, writer, state), gpuless)
    return len(failed) < len(lost) + len(changes) + len(gpuless)


def left_when_warned(job: Submission) -> bool:
    """Whether a job exited between its warning and its stop, where no hook has requeued it. It is to run again."""
    mark, lead = job.stamp.mark if job.stamp else Mark(), job.lead
    if not (mark.phase in ("running", "stopping") and mark.stop_at and lead.finished) or job.holds_nodes:
        return False
    resumable = mark.requeue and lead.requeue and lead.batch_flag
    by_itself = not {"COMPLETED", "FAILED"}.isdisjoint(lead.job_state)
    warned = mark.phase == "running" or mark.notified_at is not None
    return warned and resumable and by_itself and moment(lead.end_time) <= mark.stop_at + LATEST_STOP


def restamp(job: Submission, now: datetime) -> Change | None:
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
        words = "It started in the room that was kept for it." if job.stamp.room else "No plan started it."
        running = Mark(phase="running", reason="running", message=words, since=moment(lead.start_time))
        return partial(marked, running)
    return None


def marked(mark: Mark, stamp: Stamp) -> Stamp:
    """The stamp with this mark."""
    if mark.phase == "running":
        # An order to expedite is for one start.
        stamp = replace(stamp, room="", nice=stamp.nice if stamp.nice > EXPEDITE_NICE else 0)
    return replace(stamp, mark=mark, handed_over=False, ineligible=False)


def _held_in_vain(job: Submission) -> bool:
    """The plugin holds every job that takes whole nodes, as it cannot tell which nodes have GPUs."""
    return not job.managed and job.lead.pending and not (job.released or job.held_by_person or job.holds_nodes)


def _leave_to_slurm(writer: JobWriter, state: State, handle: str) -> None:
    """It keeps its stamp, and so is charged if it comes by GPUs after all."""
    writer.write(handle, partial(marked, Mark(reason="no_gpus", message="It takes no GPU, so Slurm starts it.")))
    fields = []
    for part in writer.job(handle).parts:
        barred = [*plain.hosts(excluded_by_owner(part)), *gpu_nodes_to_spare(part, state)]
        fields.append([f"ExcNodeList={compress_hosts(barred)}"])
    writer.pin(handle, fields)
    writer.release(handle)
