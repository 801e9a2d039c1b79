"""The rule `notice`: nobody is stopped before their notice has run, and those who must soon leave are warned."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from gpuplan.models.schema import Migrate, Preempt
from gpuplan.models.words import clock
from gpuplan.planner.verify.dates import gone_at, notice_ends
from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.shapes import holds
from gpuplan.planner.verify.windows import OpenBooking


def notice(out: Outcome) -> Iterator[str]:
    """Each `stop_at` is right to the second, and nobody is missing from `notify`."""
    stopped: dict[CheckedJob, Preempt | Migrate] = {**out.victims, **out.moves}
    for job, action in (pair for pair in stopped.items() if not pair[0].core):
        stop_at = action.stop_at.timestamp() if action.stop_at else out.now
        if abs(stop_at - (served_at := notice_ends(out.cluster, job))) > 1:
            yield f"{job.id} must be stopped when its notice ends, at {clock(served_at, out.now)}"
    warned = {out.cluster.running_by_id[action.job]: action for action in out.plan.notify}
    for job, warning in warned.items():
        if warning.stop_at.timestamp() < notice_ends(out.cluster, job) - 1:
            yield f"{job.id} is told to stop before its notice ends"

    def is_late(job: CheckedJob, leaves_at: float) -> bool:
        """Whether a job that stays should have been warned by now, if it must leave then."""
        if not job.running or job in out.moves or (job.core or job) in warned:
            return False
        length = _length(out, job)
        return length > 0 and leaves_at - out.now <= length and leaves_at < job.ends

    yield from _for_windows(out, is_late)
    yield from _for_dates(out, is_late)
    yield from _for_caps(out, is_late)
    for booking in out.cluster.windows.bookings:
        there = out.jobs_on(booking.nodes.mask.nonzero()[0].tolist()) if booking.start > out.now else set()
        late = {job for job in there if is_late(job, booking.start)}
        if late and not any((job.core or job) in warned for job in there):
            yield from _for_booking(out, booking, there, late)


def _length(out: Outcome, job: CheckedJob) -> float:
    return min(job.given.notice, out.policy.max_notice)


def _for_windows(out: Outcome, is_late: Callable[[CheckedJob, float], bool]) -> Iterator[str]:
    """A job leaves when the window begins or, if that is later, when its protection ends."""
    nodes, found = out.cluster.nodes, {}
    for node in nodes.with_windows:
        for job in out.on[node]:
            for window in nodes.given[node].maintenance if job.given.notice else ():
                leaves_at = max(window.start.timestamp(), job.until)
                if out.now < leaves_at < window.end.timestamp() and is_late(job, leaves_at):
                    found[job] = leaves_at
    for job, leaves_at in found.items():
        yield f"{job.id} must leave for maintenance at {clock(leaves_at, out.now)}, and is not warned"


def _for_dates(out: Outcome, is_late: Callable[[CheckedJob, float], bool]) -> Iterator[str]:
    """The reserved nodes must hold their job beside all that is not warned in time."""
    for holder, date in out.dates.items():
        if not holder.preempts or date.start_by - out.now > out.policy.max_notice:
            continue
        there = out.jobs_on(date.nodes)
        late = [job for job in there if is_late(job, date.start_by)]
        pinned = [job for job in there if gone_at(job, out.until(job), holder) > date.start_by]
        if late and not holds(out.cluster.nodes, holder, date.nodes, {job: out.placed[job] for job in late + pinned}):
            yield f"{holder.id} is due at {clock(date.start_by, out.now)}, and a job in its way is not warned"


def _for_caps(out: Outcome, is_late: Callable[[CheckedJob, float], bool]) -> Iterator[str]:
    """So must its caps."""
    for holder, (date, _) in out.dates.items():
        if not (holder.preempts and holder.caps) or date - out.now > out.policy.max_notice:
            continue
        capped = [job for job in out.placed if job.caps]
        pinned = [job for job in capped if gone_at(job, out.until(job), holder) > date]
        late = [job for job in capped if is_late(job, date)]
        if holder.fits_under_caps(held_under_caps(pinned)) and not holder.fits_under_caps(
            held_under_caps({*pinned, *late})
        ):
            yield f"{holder.id} is due at {clock(date, out.now)}, and a job under its cap is not warned"


def _for_booking(out: Outcome, booking: OpenBooking, there: set[CheckedJob], late: set[CheckedJob]) -> Iterator[str]:
    """Nobody on its nodes is warned. That is a fault if none of the budget's jobs could start without a warning."""
    nodes = out.cluster.nodes

    def will_wait(job: CheckedJob) -> bool:
        not_before = job.given.not_before
        ready = not not_before or not_before.timestamp() <= booking.start
        return ready and job.preempts and job.is_under(booking.budget) and out.waits[job].reason != "impossible"

    waiting = list(filter(will_wait, out.waits))
    staying = {job for job in there if job.is_under(booking.budget) or min(out.until(job), job.ends) > booking.start}
    usable = nodes.subset(nodes.up.mask & booking.nodes.mask)
    cleared = out.room_beside(staying.__contains__)
    uncleared = cleared.beside(late)
    needy = [job for job in waiting if cleared.fits(job, usable)]
    if needy and all(uncleared.space.fits(job.ask, usable) is False for job in waiting):
        begins = clock(booking.start, out.now)
        yield f"booking {booking.id} begins at {begins}, and no job in the way of {needy[0].id} is warned"
