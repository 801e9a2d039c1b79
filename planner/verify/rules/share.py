"""The rule `share`: a team gets its share at once, and keeps it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from gpuplan.planner.verify.budgets import CheckedBudget
from gpuplan.planner.verify.dates import Date
from gpuplan.planner.verify.jobs import DEBUG_GPUS, CheckedJob
from gpuplan.planner.verify.later import Later
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.room import RoomLeft
from gpuplan.planner.verify.rules.no_needless_victim import could_stay, goes_first_anyway, starts_near
from gpuplan.planner.verify.shapes import holds
from gpuplan.planner.verify.shares import assured


def share(out: Outcome) -> Iterator[str]:
    """Its three parts: for waiting jobs, for floors, and for dates."""
    yield from _kept_waiting(out)
    yield from _below_floors(out)
    yield from _promised_away(out)


def _kept_waiting(out: Outcome) -> Iterator[str]:
    """No job waits within its share that would fit with the work gone that other leaves hold beyond theirs."""
    shares = out.cluster.shares
    waiting = _waiting_within_share(out)
    if not waiting:
        return
    thinned = {job.leaf for job in out.victims if job in shares.within}
    staying = {job for job in out.placed if job.booked or (job.leaf in thinned and not job.spare)}
    staying |= shares.within | shares.part.keys() | out.head_starts | out.dated.keys() | out.on_bookings
    staying |= out.replacements
    for turn in out.funded.intersection(out.turns, [*out.starts, *out.awaiting]):
        staying.update([turn], (job for job in out.of_leaf[turn.leaf] if job.is_ahead_of(turn)))

    @cache
    def room_for(preempts: bool) -> RoomLeft:
        return out.room_beside(lambda job: job in staying or out.is_pinned(job, preempts))

    @cache
    def room_of_leaf(preempts: bool, leaf: CheckedBudget | None) -> RoomLeft:
        return room_for(preempts).beside(out.of_leaf[leaf])

    def fits_now(job: CheckedJob) -> bool:
        room, usable = room_for(job.preempts), out.open_to(job, displacing=True)
        return room.fits(job, usable) and room_of_leaf(job.preempts, job.leaf).fits(job, usable)

    later = Later(out, staying.__contains__)
    for job in waiting:
        if fits_now(job):
            yield f"{job.id} waits within its share, though only other budgets' unprotected work is in its way"
        elif (
            job not in out.dates
            and job not in out.kept
            and _is_owed_a_date(out, job)
            and later.could_be_promised(job, out.of_leaf[job.leaf], out.undated_turns)
        ):
            yield f"{job.id} waits within its share with no date, though one could be given"


def _waiting_within_share(out: Outcome) -> list[CheckedJob]:
    """Those that fit their leaf's headroom beside all its starts that are within a share."""
    shares, filled = out.cluster.shares, dict[CheckedBudget | None, list[CheckedJob]]()
    for job in (*out.starts, *out.awaiting):
        if job in shares.part:
            filled.setdefault(job.leaf, []).append(job)
    taken = cache(
        lambda leaf, share: sum(shares.part[job] for job in filled.get(leaf, ()) if shares.is_joined(job, share))
    )
    asking = (job for job in out.waits if job in shares.part and job not in out.awaiting)
    waiting = filter(out.room.within_caps, asking)
    return [
        job
        for job in waiting
        if job.leaf and taken(job.leaf, job.ask.share) + shares.part[job] <= shares.headroom[job.leaf][job.ask.share]
    ]


def _is_owed_a_date(out: Outcome, job: CheckedJob) -> bool:
    """For that it counts all that its leaf holds or is promised after the plan."""
    own = {other: out.placed[other] for other in out.of_leaf[job.leaf] if not out.is_spare(other)}
    own |= {other: date.nodes for other, date in out.dates.items() if other.leaf is job.leaf}
    own |= {other: nodes for other, nodes in out.kept.items() if other.leaf is job.leaf}
    taken = sum(job.ask.share.taken_by(other.ask, nodes) for other, nodes in own.items())
    return job.leaf is not None and taken + job.ask.amount <= assured(job.leaf, job.ask.share)


def _below_floors(out: Outcome) -> Iterator[str]:
    """A leaf goes below its floor only for a date, a booking, a turn, its own priorities or a debug job."""
    for victim in out.victims:
        short = out.shortfalls.get(victim.leaf, ()) if victim.may_stay else ()
        is_missed = any(out.cluster.shares.holds(victim, floor) for floor in short)
        overridden = is_missed and any(_overrides(out, start, victim) for start in starts_near(out, victim))
        if is_missed and not overridden and could_stay(out, victim, out.starts.__contains__):
            yield f"{victim.id} is reclaimed for work that has no right to take its leaf below its floor"
        elif is_missed and not any(_overrides(out, start, victim) for start in out.starts):
            yield f"{victim.id} is reclaimed to make way for a move, which takes its leaf below its floor"


def _overrides(out: Outcome, start: CheckedJob, victim: CheckedJob) -> bool:
    return (start in out.head_starts and victim.gpus <= DEBUG_GPUS) or goes_first_anyway(out, start, victim)


def _promised_away(out: Outcome) -> Iterator[str]:
    """No new date but a turn's needs the room of a job that its leaf's floor cannot do without, and that would fit
    nowhere else."""
    cluster = out.cluster

    def is_needed(job: CheckedJob) -> bool:
        others = [other for other in cluster.running_of[job.leaf] if other is not job and not other.stopping]
        others += [other for other in out.of_leaf[job.leaf] if not other.running]
        return job.leaf is not None and bool(cluster.shares.shortfalls(job.leaf, others))

    for holder, date in out.dates.items():
        if holder in out.dated or holder in out.turns or not holder.preempts:
            continue
        others = (job for job in out.jobs_on(date.nodes) if job.leaf is not holder.leaf and job not in out.moves)
        needed = [job for job in others if job in cluster.shares.within and is_needed(job)]
        rooted = {job: job.home for job in needed if _fits_nowhere_else(out, job, date)}
        if rooted and not holds(cluster.nodes, holder, date.nodes, rooted):
            yield f"{holder.id} is promised the room of {min(job.id for job in rooted)}, which is within its share"


def _fits_nowhere_else(out: Outcome, job: CheckedJob, date: Date) -> bool:
    """At the date, with the work gone that is then unprotected and in no share."""
    nodes, within, reserved = out.cluster.nodes, out.cluster.shares.within, set(date.nodes)

    def stays(other: CheckedJob) -> bool:
        outlasts = other.until > date.start_by and other.ends > date.start_by
        return (outlasts or (other in within and reserved.isdisjoint(other.home))) and other not in out.moves

    usable = nodes.subset(nodes.up.mask & ~nodes.mask_of(date.nodes))
    return out.room_beside(stays).space.fits(job.ask, usable) is False
