"""The rule `booking`: other budgets are not protected on booked nodes, and in a booking its budget comes first."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.nodes import NodeSet
from gpuplan.planner.verify.outcome import Outcome


def booking(out: Outcome) -> Iterator[str]:
    """Arrivals keep clear of others' bookings, and a booking that has begun serves its own budget."""
    windows = out.cluster.windows
    if not windows.bookings:
        return
    for job in out.arrivals:
        clear = windows.clear_of_bookings(job, out.until(job), job.ends)
        if barred := [node for node in out.placed[job] if not clear[node]]:
            yield f"{job.id} could be in the way on {out.name(barred[0])}, which is booked for another budget"
    for budget in windows.begun:
        yield from _left_unfunded(out, budget)
        for preempts in (True, False):
            yield from _kept_out(out, budget, preempts)


def _open_if_funded(out: Outcome, job: CheckedJob, budget: str) -> NodeSet:
    """The budget's booked nodes that would take a job with the protection that it earns there."""
    windows, until = out.cluster.windows, out.now + job.min_runtime
    mask = windows.begun[budget].mask & out.open_to(job, displacing=True).mask
    mask &= out.clear_of_dates(job, until, funded=True) & windows.clear(job, until, job.ends)
    return out.cluster.nodes.subset(mask)


def _left_unfunded(out: Outcome, budget: str) -> Iterator[str]:
    """The budget's jobs are funded on its nodes."""
    for job in out.starts:
        is_unfunded = job not in out.funded and not job.core and job.is_under(budget)
        if is_unfunded and _open_if_funded(out, job, budget).holds(out.placed[job]):
            yield f"{job.id} starts on the nodes that are booked for {budget}, and is not funded there"


def _kept_out(out: Outcome, budget: str, preempts: bool) -> Iterator[str]:
    """The budget's waiting jobs that would fit its nodes with the unprotected jobs of others gone."""
    waiting = [job for job in out.waits if job.preempts == preempts and job.ready and job.is_under(budget)]
    if not waiting:
        return
    room = out.room_beside(lambda job: out.is_pinned(job, preempts) or job.is_under(budget) or out.has_a_claim(job))
    for job in waiting:
        if room.might_fit(job.ask) and out.room.within_caps(job) and room.fits(job, _open_if_funded(out, job, budget)):
            yield f"{job.id} waits in the booking of {budget}, though only others' unprotected work is in its way"
