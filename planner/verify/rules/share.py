"""The rule `share`: a team gets its share at once, and keeps it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, partial

import numpy as np

from gpuplan.planner.verify.asks import Share
from gpuplan.planner.verify.budgets import Budget
from gpuplan.planner.verify.dates import Date
from gpuplan.planner.verify.fitting import Space
from gpuplan.planner.verify.jobs import DEBUG_GPUS, Job
from gpuplan.planner.verify.later import Later
from gpuplan.planner.verify.nodes import NodeList, Numbers
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.room import Room
from gpuplan.planner.verify.rules.no_needless_victim import could_stay, goes_first_anyway
from gpuplan.planner.verify.shapes import holds, overflows
from gpuplan.planner.verify.shares import assured, by_place, first_within_share, takes_part


def share(out: Outcome) -> Iterator[str]:
    """Its three parts: for waiting jobs, for running ones, and for dates."""
    yield from _kept_waiting(out)
    yield from _reclaimed(out)
    yield from _promised_away(out)


def _kept_waiting(out: Outcome) -> Iterator[str]:
    """No job waits within its share that would fit with the other budgets' unprotected work and new starts gone."""
    waiting = _waiting_within_share(out)
    if not waiting:
        return
    staying = out.cluster.within_share | _starts_within_share(out)
    staying.update(job for job in out.starts if job in out.funded and (job in out.turns or out.has_a_claim(job)))
    staying.update(job for job in out.placed if job.debug)

    @cache
    def room_for(preempts: bool) -> Room:
        return out.room_beside(lambda job: job in staying or out.is_pinned(job, preempts))

    @cache
    def room_of_leaf(preempts: bool, leaf: Budget | None) -> Room:
        return room_for(preempts).beside(out.of_leaf[leaf])

    def fits_now(job: Job) -> bool:
        room, usable = room_for(job.preempts), out.open_to(job, displacing=True)
        return room.fits(job, usable) and room_of_leaf(job.preempts, job.leaf).fits(job, usable)

    later = Later(out, staying.__contains__)
    turns = tuple(job for job in out.turns if job in out.waits and job in out.funded and job not in out.dates)
    for job in waiting:
        if fits_now(job):
            yield f"{job.id} waits within its share, though only other budgets' unprotected work is in its way"
        elif job not in out.dates and later.could_be_promised(job, out.of_leaf[job.leaf], turns):
            yield f"{job.id} waits within its share with no date, though one could be given"


def _waiting_within_share(out: Outcome) -> list[Job]:
    """A waiting job counts all that its leaf holds or is promised after the plan."""
    within, held = [], _Held(out)
    for ask, jobs in out.ready_by_ask.items():
        for job in jobs if ask.amount else ():
            leaf = job.leaf
            if job.spare or not (leaf and leaf.assurance):
                continue
            wanted = ask.amount
            if job in out.dates:
                wanted -= ask.share.taken_by(ask, out.dates[job].nodes)
            if held[ask.share][leaf.number] + wanted <= assured(leaf, ask.share) and out.room.within_caps(job):
                within.append(job)
    return within


class _Held(dict[Share, list[float]]):
    """For a share, how much of it each budget holds or is promised. Spare work does not count."""

    def __init__(self, out: Outcome) -> None:
        self._out = out

    @cached_property
    def _leaf_of_instance(self) -> Numbers:
        out, nobody = self._out, len(self._out.cluster.budgets)
        leaves = [
            job.leaf.number if job.leaf and not (job.spare and out.is_spare(job)) else nobody for job in out.placed
        ]
        return np.array(leaves, dtype=np.int64)[out.table.job_of]

    def __missing__(self, share: Share) -> list[float]:
        out, table = self._out, self._out.table
        taken = table.need_of[share.resource] * share.nodes.mask[table.node_of]
        held: list[float] = np.bincount(self._leaf_of_instance, taken, len(out.cluster.budgets)).tolist()
        for holder, date in out.dates.items():
            if holder.leaf:
                held[holder.leaf.number] += share.taken_by(holder.ask, date.nodes)
        self[share] = held
        return held


def _starts_within_share(out: Outcome) -> set[Job]:
    """Those that come first in their leaf's order; and those that say so, as long as they alone are within it."""
    of_leaf: defaultdict[Budget, list[Job]] = defaultdict(list)
    for job in sorted(out.starts, key=by_place):
        if job.leaf and job.leaf.assurance and takes_part(job):
            of_leaf[job.leaf].append(job)
    within: set[Job] = set()
    for leaf, starts in of_leaf.items():
        running = {job: out.placed[job] for job in out.cluster.within_share_of(leaf) if job in out.placed}
        within |= first_within_share(leaf, {job: out.placed[job] for job in starts}, beside=running)
        claimed: defaultdict[Share, float] = defaultdict(float)
        for job in starts:
            if out.starts[job].by == "share":
                claimed[job.ask.share] += job.ask.amount
                if claimed[job.ask.share] <= assured(leaf, job.ask.share):
                    within.add(job)
    return within


def _reclaimed(out: Outcome) -> Iterator[str]:
    """A running job within its share goes only for a date, a booking, a turn, a priority or a debug job."""
    for victim in out.victims:
        if victim.spare or not out.cluster.is_within_share(victim):
            continue
        if could_stay(out, victim, partial(_has_no_right, out, victim)):
            yield f"{victim.id} is within its share, and is reclaimed for work that has no right to its room"
        elif other := _other_victim(out, victim):
            yield f"{victim.id} is within its share, and gives way to a debug job though {other.id} would do"


def _has_no_right(out: Outcome, victim: Job, other: Job) -> bool:
    """A job that moves has the right of the start that it makes way for."""
    if other in out.moves:
        takers = [job for job in out.jobs_on(other.home) if not job.running]
        return all(_has_no_right(out, victim, job) for job in takers)
    if other.running:
        return False
    head_start = other.debug and victim.gpus <= DEBUG_GPUS and other.leaf is not None and other.leaf.assurance > 0
    return not (head_start or goes_first_anyway(out, other, victim))


def _other_victim(out: Outcome, victim: Job) -> Job | None:
    """A small job outside any share that could have gone in its place, if it goes for one debug job alone."""
    takers = [job for job in out.jobs_on(victim.home) if job in out.arrivals]
    if len(takers) != 1 or victim.caps or (victim.given.run and victim.given.run.notified_at):
        return None
    (taker,) = takers
    if taker.running or taker.caps or taker.ask.instances > 1 or goes_first_anyway(out, taker, victim):
        return None
    (role,) = taker.ask.roles
    if taker.ask.within or role.within:
        return None
    usable = out.open_to(taker).mask & role.matches.mask & ~out.cluster.nodes.mask_of(victim.home)
    for other in out.placed:
        could_go = other.running and not other.protected and other.gpus <= DEBUG_GPUS and other not in out.moves
        if not could_go or out.cluster.is_within_share(other) or out.cluster.on_its_booking(other, other.home):
            continue
        for node in other.home:
            freed = other.ask.needs_on(node, other.home)
            if usable[node] and not overflows(out.left_of[node], taker.ask.needs, freed, 0):
                return other
    return None


def _promised_away(out: Outcome) -> Iterator[str]:
    """No new date but a turn's takes the room of another budget's job within its share that would not fit elsewhere."""
    cluster = out.cluster

    @cache
    def space_off_all_dates() -> Space:
        """What fits here would fit elsewhere at any date, which settles most cases at once."""
        left = out.room_beside(lambda job: job.protected or cluster.is_within_share(job)).left
        left[:, [node for date in out.dates.values() for node in date.nodes]] = -1
        return Space(cluster.nodes, left)

    for holder, date in out.dates.items():
        if holder in out.dated or holder in out.turns or not holder.preempts or holder.leaf in out.unsure_leaves:
            continue
        others = (job for job in out.jobs_on(date.nodes) if job.leaf is not holder.leaf and job not in out.moves)
        there = {job: job.home for job in others if cluster.is_within_share(job)}
        if all(space_off_all_dates().fits(job.ask, cluster.nodes.up) for job in there):
            continue
        rooted = _rooted(out, date, there)
        if rooted and not holds(cluster.nodes, holder, date.nodes, rooted):
            name = min(job.id for job in rooted)
            yield f"{holder.id} is promised the room of {name}, which is within its share"


def _rooted(out: Outcome, date: Date, there: dict[Job, NodeList]) -> dict[Job, NodeList]:
    """Those that would fit nowhere else at the date, with the work gone that is then unprotected and in no share."""
    nodes, within_share, start_by = out.cluster.nodes, out.cluster.within_share, date.start_by

    def stays(job: Job) -> bool:
        outlasts = job.until > start_by and job.ends > start_by
        return (outlasts or job in within_share) and job not in there and job not in out.moves

    elsewhere = out.room_beside(stays)
    usable = nodes.subset(nodes.up.mask & ~nodes.mask_of(date.nodes))
    return {job: home for job, home in there.items() if elsewhere.space.fits(job.ask, usable) is False}
