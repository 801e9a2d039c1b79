"""The rule `booking`: other budgets are not protected on booked nodes, and in a booking its budget comes first."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from gpuplan.planner.verify.cluster import Job
from gpuplan.planner.verify.outcome import Outcome


def booking(out: Outcome) -> Iterator[str]:
    windows = out.cluster.windows
    for job in out.arrivals if windows.bookings else ():
        clear = windows.clear_of_bookings(out.until(job), job.ends, job.is_under)
        if barred := [node for node in out.placed[job] if not clear[node]]:
            yield f"{job.id} could be in the way on {out.name(barred[0])}, which is booked for another budget"
    for budget in windows.begun:
        for preempts in (True, False):
            yield from _kept_out(out, budget, preempts)


def _kept_out(out: Outcome, budget: str, preempts: bool) -> Iterator[str]:
    """The budget's waiting jobs that would fit its nodes with the unprotected jobs of others gone."""
    cluster = out.cluster
    waiting = [job for job in out.waits if job.preempts == preempts and job.ready and job.is_under(budget)]
    if not waiting:
        return

    def stays(job: Job) -> bool:
        return out.is_pinned(job, waiting[0]) or job.is_under(budget) or job in out.dated or job in out.on_bookings

    room = out.room_beside(stays)
    for job in waiting:
        until = out.now + job.min_runtime
        usable = np.frombuffer(out.open_to(job, displacing=True), dtype=bool) & cluster.windows.begun[budget]
        usable &= out.clear_of_dates(job, until) & cluster.windows.clear_of_maintenance(
            until, job.ends, job.given.resumable
        )
        usable &= cluster.windows.clear_of_bookings(until, job.ends, job.is_under)
        if out.room.within_caps(job) and room.fits(job, usable.tobytes()):
            yield f"{job.id} waits in the booking of {budget}, though only others' unprotected work is in its way"
