"""Lending the queue to Slurm's own scheduler while the planner is away, and taking it back."""

from __future__ import annotations

import logging
import threading
import time
from dataclasses import replace

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.slurm.act.lease import Lease
from gpuplan.api.adapters.slurm.act.writer import JobWriter, for_each
from gpuplan.api.adapters.slurm.jobs.admin_comment import Stamp
from gpuplan.api.adapters.slurm.jobs.submissions import submissions
from gpuplan.api.adapters.slurm.read.commands import Slurm

log = logging.getLogger(__name__)

WATCH_SECONDS = 5.0


def hand_over(writer: JobWriter) -> int:
    """Returns how many jobs were released. The stamp comes first, so that no release is taken for an operator's."""

    def release(handle: str) -> None:
        if not writer.is_held(handle):
            writer.hold(handle)
        writer.write(handle, _for_slurm)
        writer.release(handle)

    waiting = (job for job in writer.jobs.values() if job.lead.pending and not (job.holds_nodes or job.held_by_person))
    due = [job.handle for job in waiting if not (job.released and (job.with_slurm or not job.managed))]
    return len(due) - len(for_each(release, due))


def take_back(writer: JobWriter) -> None:
    """The jobs that Slurm has not yet started wait for a plan again."""

    def hold(handle: str) -> None:
        if not writer.job(handle).held_by_person:
            writer.hold(handle)
        writer.write(handle, lambda stamp: replace(stamp, mark=stamp.mark.afresh(), handed_over=False))

    waiting = (job for job in writer.jobs.values() if job.managed and job.lead.pending)
    for_each(hold, [job.handle for job in waiting if job.stamp and job.stamp.handed_over])


def watch(slurm: Slurm, grace: float, halted: threading.Event) -> None:
    """Hand the queue over for as long as no adapter has held the lease for `grace` seconds."""
    lease, last_seen = Lease(slurm, 0), time.monotonic()
    while not halted.wait(min(WATCH_SECONDS, grace)):
        try:
            if lease.is_taken():
                last_seen = time.monotonic()
            elif (away := time.monotonic() - last_seen) >= grace and (
                released := hand_over(JobWriter(slurm, submissions(slurm.jobs(), adopt=False)))
            ):
                log.critical("NO ADAPTER for %.0f s, so Slurm's own scheduler gets %d more jobs", away, released)
        except ClusterError as error:
            # No adapter can renew its lease meanwhile.
            last_seen = time.monotonic()
            log.error("the cluster did not answer: %s", error)


def _for_slurm(stamp: Stamp) -> Stamp:
    mark = stamp.mark.afresh(reason="handed_over", message="The planner is away, so Slurm starts this job.")
    return replace(stamp, mark=mark, handed_over=True)
