"""An operator's orders: start a job ahead of all others, and give one job or all of them back to Slurm."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.slurm.act.writer import JobWriter
from gpuplan.api.adapters.slurm.jobs.admin_comment import LEFT_TO_SLURM, Stamp, pinned_fields, pinned_notes, read_stamp
from gpuplan.api.adapters.slurm.jobs.submissions import Submission, submissions
from gpuplan.api.adapters.slurm.jobs.terms import EXPEDITE_NICE
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.slurm.read.notes import OWNER_HOLD, noted

FOLLOW_SECONDS = 3.0
LONGEST_OUTAGE = 3600.0


class Outcome(NamedTuple):
    """What became of an order for one job."""

    job: str
    words: str
    done: bool = True


def hand_back(slurm: Slurm, job_ids: Sequence[str] = ()) -> Iterator[Outcome]:
    """These jobs, or with none every job of the planner's, return to Slurm's own scheduler."""
    queue = _queue(slurm)
    give_back = partial(_return, slurm, JobWriter(slurm, queue), for_good=bool(job_ids))
    return _each_named(queue, job_ids, give_back) if job_ids else (_tried(give_back, job) for job in queue if job.stamp)


def unpin(slurm: Slurm) -> int:
    """Give each job that was handed back and has been requeued since its own `--exclude`. Returns how many run on."""
    writer, left = JobWriter(slurm, []), 0
    for job in slurm.jobs():
        if job.note("pinned") is None:
            continue
        if job.pending:
            own = Stamp(**pinned_fields(job))
            writer.update(job, job.id, f"ExcNodeList={own.excluded}", *own.size, f"AdminComment={job.admin_comment}")
        left += job.holds_nodes and not job.pending
    return left


def unpin_to_the_last(slurm: Slurm) -> None:
    """Slurm lets no running job's nodes be changed, so this waits until the last has ended or been requeued."""
    answered_at = time.monotonic()
    while True:
        try:
            if not unpin(slurm):
                return
            answered_at = time.monotonic()
        except ClusterError:
            if time.monotonic() > answered_at + LONGEST_OUTAGE:
                raise
        time.sleep(FOLLOW_SECONDS)


def expedite(slurm: Slurm, job_ids: Sequence[str]) -> Iterator[Outcome]:
    """Have the next plan start these jobs ahead of all others."""
    queue = _queue(slurm)
    return _each_named(queue, job_ids, partial(_expedite, JobWriter(slurm, queue)))


def _queue(slurm: Slurm) -> list[Submission]:
    """The jobs that can still be changed."""
    queue = submissions(slurm.jobs(), adopt=True)
    return [job for job in queue if job.lead.pending or (job.holds_nodes and not job.lead.completing)]


def _each_named(
    queue: Sequence[Submission], job_ids: Sequence[str], order: Callable[[Submission], str]
) -> Iterator[Outcome]:
    """An array's id stands for all its tasks."""
    for job_id in job_ids:
        named = [job for job in queue if job_id in (job.handle, str(job.lead.array_job_id or job.lead.job_id))]
        sharing = (job for job in queue if job_id.startswith(f"{job.lead.array_job_id}_") and job_id in job.ids())
        named = named or [job._replace(handle=job_id) for job in sharing]
        if not named:
            yield Outcome(job_id, "is not in the queue", done=False)
        for job in named:
            yield _tried(order, job) if job.stamp or job.managed else Outcome(job.handle, "is Slurm's own", done=False)


def _tried(order: Callable[[Submission], str], job: Submission) -> Outcome:
    try:
        return Outcome(job.handle, order(job))
    except ClusterError as error:
        return Outcome(job.handle, str(error), done=False)


def _expedite(writer: JobWriter, job: Submission) -> str:
    """The order is kept in `Nice`, which an owner cannot lower."""
    if not job.lead.pending:
        return "runs already"
    if job.keeps_room:
        # Slurm takes no `Nice` for a job that has been given a priority.
        writer.hold(job.handle)
    writer.update(job.lead, job.handle, f"Nice={EXPEDITE_NICE}")
    if job.ineligible:
        return "goes first once its hold or its dependency ends"
    return "goes first in the next plan, as far as protection and limits allow"


def _return(slurm: Slurm, writer: JobWriter, job: Submission, *, for_good: bool) -> str:
    """The stamp goes last, so that a second try finds whatever the first one left."""
    handle = job.handle
    if not job.lead.pending:
        words = "runs on"
        # This takes back the priority that its start gave it, and lets its `--nice` be set again.
        with suppress(ClusterError):
            slurm.run("scontrol", "release", handle)
    else:
        words = "stays held, as a person asked" if job.held_by_person else "released"
        if not writer.is_held(handle):
            writer.hold(handle)
        if job.stamp:
            writer.write(handle, lambda stamp: replace(stamp, mark=stamp.mark.afresh(), ineligible=job.ineligible))
        if not job.held_by_person:
            writer.release(handle)
    for part, own_handle in writer.records(handle):
        stamp = writer.written.get(own_handle) or read_stamp(part.admin_comment)
        earlier = stamp.earlier if stamp else part.admin_comment
        pinned = pinned_notes(stamp) if stamp else []
        fields = [f"AdminComment={noted(f'{LEFT_TO_SLURM} {earlier}'.strip() if for_good else earlier, pinned)}"]
        fields += [f"Nice={stamp.nice}"] if stamp and stamp.nice else []
        fields += [f"Comment={part.comment}"] if OWNER_HOLD in part.notes else []
        writer.update(part, own_handle, *fields)
    return words
