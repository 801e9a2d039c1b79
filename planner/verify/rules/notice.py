"""The rule `notice`: nobody is stopped before their notice has run, and those who must soon leave are warned."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.models.schema import Migrate, Preempt
from gpuplan.models.words import clock
from gpuplan.planner.verify.cluster import Job
from gpuplan.planner.verify.dates import gone_at, holds
from gpuplan.planner.verify.outcome import Outcome


def notice(out: Outcome) -> Iterator[str]:
    stopped: dict[Job, Preempt | Migrate] = {**out.victims, **out.moves}
    for job, action in stopped.items():
        stop_at = action.stop_at.timestamp() if action.stop_at else out.now
        if abs(stop_at - _served_at(out, job)) > 1:
            yield f"{job.id} must be stopped when its notice ends, at {clock(_served_at(out, job), out.now)}"
    warned = {out.cluster.by_id[action.job]: action for action in out.plan.notify}
    for job, warning in warned.items():
        if warning.stop_at.timestamp() < _served_at(out, job) - 1:
            yield f"{job.id} is told to stop before its notice ends"
    unwarned = {
        job
        for job in out.cluster.running
        if _length(out, job) and job in out.placed and job not in out.moves and job not in warned
    }
    if unwarned:
        yield from _for_windows(out, unwarned)
        yield from _for_dates(out, unwarned)
        yield from _for_bookings(out, unwarned, set(warned))


def _length(out: Outcome, job: Job) -> float:
    return min(job.given.notice, out.policy.max_notice)


def _served_at(out: Outcome, job: Job) -> float:
    """When its notice ends. A warning lapses after twice `max_notice`, and a broken gang gets none."""
    run = job.given.run
    if job.broken or not job.given.notice or run is None:
        return out.now
    since = run.notified_at.timestamp() if run.notified_at else out.now
    return max(out.now, (since if out.now - since <= 2 * out.policy.max_notice else out.now) + _length(out, job))


def _is_due_warning(out: Outcome, job: Job, leaves_at: float) -> bool:
    return leaves_at - out.now <= _length(out, job) and leaves_at < job.ends


def _for_windows(out: Outcome, unwarned: set[Job]) -> Iterator[str]:
    for job in unwarned if out.cluster.windows.any_maintenance else ():
        windows = {window for node in set(job.home) for window in out.cluster.nodes.given[node].maintenance}
        for window in windows:
            leaves_at = max(window.start.timestamp(), job.until)
            if out.now < leaves_at < window.end.timestamp() and _is_due_warning(out, job, leaves_at):
                yield f"{job.id} must leave for maintenance at {clock(leaves_at, out.now)}, and is not warned"
                break


def _for_dates(out: Outcome, unwarned: set[Job]) -> Iterator[str]:
    for holder, (date, nodes) in out.dates.items():
        there = {job for node in nodes for job, _ in out.on[node]}
        late = [job for job in there & unwarned if _is_due_warning(out, job, date)]
        staying = {*late, *(job for job in there if gone_at(job, out.until(job), holder) > date)}
        if (
            late
            and holder.preempts
            and not holds(out.cluster, holder, nodes, [(job, out.placed[job]) for job in staying])
        ):
            yield f"{holder.id} is due at {clock(date, out.now)}, and a job in its way is not warned"


def _for_bookings(out: Outcome, unwarned: set[Job], warned: set[Job]) -> Iterator[str]:
    """It is a fault if nobody on the nodes is warned, though none of the budget's jobs could start without that."""
    nodes = out.cluster.nodes
    for booking, booked in out.cluster.windows.bookings:
        start, there = booking.start.timestamp(), {job for node in booked for job, _ in out.on[node]}
        late = {job for job in there & unwarned if start > out.now and _is_due_warning(out, job, start)}
        if not late or there & warned:
            continue
        staying = {job for job in there if job.is_under(booking.budget) or min(out.until(job), job.ends) > start}
        usable = nodes.up.copy()
        usable[sorted(set(range(len(usable))) - set(booked))] = False
        waiting = [
            job
            for job in out.waits
            if job.is_under(booking.budget) and job.preempts and out.waits[job].reason != "impossible"
        ]
        waiting = [job for job in waiting if not job.given.not_before or job.given.not_before <= booking.start]
        cleared, uncleared = out.room_beside(staying.__contains__), out.room_beside((staying | late).__contains__)
        needy = [job for job in waiting if cleared.fits(job, usable.tobytes())]
        if needy and all(nodes.fits(job.ask, uncleared.left, usable) is False for job in waiting):
            yield f"booking {booking.id} begins at {clock(start, out.now)}, and nobody is warned for {needy[0].id}"
