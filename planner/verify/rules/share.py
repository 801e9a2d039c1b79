"""The rule `share`: a team gets its share at once, and keeps it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from gpuplan.planner.verify.budgets import Budget
from gpuplan.planner.verify.cluster import Job, taken_of
from gpuplan.planner.verify.dates import holds
from gpuplan.planner.verify.later import Later
from gpuplan.planner.verify.outcome import Outcome, Room
from gpuplan.planner.verify.rules.no_needless_victim import could_stay, goes_first_anyway


def share(out: Outcome) -> Iterator[str]:
    yield from _kept_waiting(out)
    yield from _reclaimed(out)
    yield from _promised_away(out)


def _kept_waiting(out: Outcome) -> Iterator[str]:
    """No job waits within its share that would fit with the other budgets' unprotected work and new starts gone."""
    waiting = _waiting_within_share(out)
    if not waiting:
        return
    staying = out.cluster.within_share | _starts_within_share(out)

    def stays(job: Job) -> bool:
        by_right = (
            not job.home and job in out.funded and (job in out.turns or job in out.dated or job in out.on_bookings)
        )
        return job in staying or job.debug or by_right

    rooms: dict[bool, Room] = {}
    later = Later(out, stays)
    turns = tuple(job for job in out.turns if job in out.waits and job in out.funded and job not in out.dates)
    for job in waiting:
        if job.preempts not in rooms:
            rooms[job.preempts] = out.room_beside(lambda other, job=job: stays(other) or out.is_pinned(other, job))  # type: ignore[misc]
        room, usable, own = rooms[job.preempts], out.open_to(job, displacing=True), out.of_leaf[job.leaf]
        if room.fits(job, usable) and room.beside(own).fits(job, usable):
            yield f"{job.id} waits within its share, though only other budgets' unprotected work is in its way"
        elif job not in out.dates and later.could_be_promised(job, own, turns):
            yield f"{job.id} waits within its share with no date, though one could be given"


def _waiting_within_share(out: Outcome) -> list[Job]:
    """A waiting job counts all that its leaf holds or is promised after the plan."""
    promised: defaultdict[Budget | None, list[Job]] = defaultdict(list)
    for holder in out.dates:
        promised[holder.leaf].append(holder)
    held: dict[Hashable, float] = {}
    within = []
    for job in out.waits:
        if job.ready and job.ask.amount <= (assured := out.cluster.assured(job)):
            measured = job.ask.share_nodes, job.ask.measure
            if (job.leaf, measured) not in held:
                held[job.leaf, measured] = sum(
                    taken_of(*measured, other, out.placed[other])
                    for other in out.of_leaf[job.leaf]
                    if not out.is_spare(other)
                )
                held[job.leaf, measured] += sum(
                    taken_of(*measured, other, out.dates[other].nodes) for other in promised[job.leaf]
                )
            its_own = taken_of(*measured, job, out.dates[job].nodes) if job in out.dates else 0
            if held[job.leaf, measured] - its_own + job.ask.amount <= assured and out.room.within_caps(job):
                within.append(job)
    return within


def _starts_within_share(out: Outcome) -> set[Job]:
    """Those that come first in their leaf's order; and those that say so, as long as they alone are within it."""
    cluster, within = out.cluster, set()
    claimed: Counter[Hashable] = Counter()
    for leaf in {job.leaf for job in out.starts}:
        running = [(job, out.placed[job]) for job in out.of_leaf[leaf] if job in cluster.within_share]
        starts = sorted((job for job in out.of_leaf[leaf] if not job.home), key=cluster.place_in_line)
        within.update(cluster.first_within_share(running, [(job, out.placed[job]) for job in starts]))
        for job in (job for job in starts if out.starts[job].by == "share"):
            claimed[key := (leaf, job.ask.share_nodes, job.ask.measure)] += int(job.ask.amount)
            if claimed[key] <= cluster.assured(job):
                within.add(job)
    return within


def _reclaimed(out: Outcome) -> Iterator[str]:
    """A running job within its share goes only for a date, a booking, a turn, a priority or a debug job."""
    for victim in (victim for victim in out.victims if victim in out.cluster.within_share):

        def has_no_right(other: Job, victim: Job = victim) -> bool:
            debugs = other.debug and victim.gpus <= 8 and other.leaf is not None and other.leaf.assurance > 0
            return not (other.home or debugs or goes_first_anyway(out, other, victim))

        if could_stay(out, victim, has_no_right):
            yield f"{victim.id} is within its share, and is reclaimed for work that has no right to its room"


def _promised_away(out: Outcome) -> Iterator[str]:
    """No new date but a turn's takes the room of another budget's job within its share that would not fit elsewhere."""
    cluster = out.cluster
    for holder, (date, nodes) in out.dates.items():
        if holder in out.dated or holder in out.turns or not holder.preempts or not out.is_sure_of_line(holder.leaf):
            continue
        there = {
            job
            for node in nodes
            for job, _ in out.on[node]
            if job in cluster.within_share and job.leaf is not holder.leaf and job not in out.moves
        }
        if there and not holds(cluster, holder, nodes, [(job, job.home) for job in there]):
            elsewhere = out.room_beside(
                {
                    job for job in cluster.running if min(job.until, job.ends) > date or job in cluster.within_share
                }.difference(out.moves).__contains__
            )
            usable = cluster.nodes.up & ~np.isin(np.arange(len(cluster.nodes.up)), nodes)
            left = elsewhere.left.copy()
            for job in there:
                for node, part in zip(job.home, job.ask.of_instance, strict=False):
                    left[:, node] += np.array(part.need)
            rooted = [(job, job.home) for job in there if cluster.nodes.fits(job.ask, left, usable) is False]
            if rooted and not holds(cluster, holder, nodes, rooted):
                yield f"{holder.id} is promised the room of {rooted[0][0].id}, which is within its share"
