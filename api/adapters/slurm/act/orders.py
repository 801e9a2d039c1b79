"""An operator's orders: start a job ahead of all others, and give one job or all of them back to Slurm."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.slurm.jobs.admin_comment import LEFT_TO_SLURM, read_stamp
from gpuplan.api.adapters.slurm.jobs.submissions import Submission, submissions
from gpuplan.api.adapters.slurm.jobs.terms import EXPEDITE_NICE
from gpuplan.api.adapters.slurm.read.commands import Slurm


class Outcome(NamedTuple):
    """What became of an order for one job."""

    job: str
    words: str
    done: bool = True


def hand_back(slurm: Slurm, job_ids: Sequence[str] = ()) -> Iterator[Outcome]:
    """These jobs, or with none every job of the planner's, return to Slurm's own scheduler."""
    queue = _queue(slurm)
    if job_ids:
        return _each_named(queue, job_ids, partial(_return, slurm, for_good=True))
    return (_tried(partial(_return, slurm, for_good=False), job) for job in queue if job.stamp)


def expedite(slurm: Slurm, job_ids: Sequence[str]) -> Iterator[Outcome]:
    """Have the next plan start these jobs ahead of all others."""
    return _each_named(_queue(slurm), job_ids, partial(_expedite, slurm))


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


def _expedite(slurm: Slurm, job: Submission) -> str:
    """The order is kept in `Nice`, which the adapter never writes and an owner cannot lower."""
    if not job.lead.pending:
        return "runs already"
    slurm.run("scontrol", "update", f"JobId={job.handle}", f"Nice={EXPEDITE_NICE}")
    if job.ineligible:
        return "goes first once its hold or its dependency ends"
    return "goes first in the next plan, as far as protection and limits allow"


def _return(slurm: Slurm, job: Submission, *, for_good: bool) -> str:
    """The stamp goes last, so that a second try finds whatever the first one left."""
    stamps = {job.handle_of(part): (read_stamp(part.admin_comment), part) for part in job.parts}
    words = "runs on"
    if job.lead.pending:
        for handle, (stamp, _) in stamps.items():
            if stamp and stamp.excluded is not None:
                slurm.run("scontrol", "update", f"JobId={handle}", f"ExcNodeList={stamp.excluded}")
        words = "stays held, as a person asked" if job.held_by_person else "released"
        if not job.held_by_person:
            slurm.run("scontrol", "release", job.handle)
    for handle, (stamp, part) in stamps.items():
        earlier = stamp.earlier if stamp else part.admin_comment
        comment = f"{LEFT_TO_SLURM} {earlier}".strip() if for_good else earlier
        slurm.run("scontrol", "update", f"JobId={handle}", f"AdminComment={comment}")
    return words
