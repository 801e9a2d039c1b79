"""The rule `turn`: nobody waits for ever."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from gpuplan.models.words import clock
from gpuplan.planner.verify.fitting import Space
from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.later import Later
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.room import RoomLeft
from gpuplan.planner.verify.shapes import flaws
from gpuplan.planner.verify.table import Table
from gpuplan.planner.verify.times import NEVER


def turn(out: Outcome) -> Iterator[str]:
    """Each `turn_at` is right, and each turn that has come is served. `no_needless_victim` bounds what each takes."""
    yield from _misreported(out)
    yield from _passed_over(out)
    yield from _kept_nodes(out)


def _misreported(out: Outcome) -> Iterator[str]:
    for job, wait in out.waits.items():
        right = out.turn_at.get(job)
        if right is None and wait.turn_at:
            yield f"{job.id} is not first in line, and has a turn_at"
        elif right is not None and (wait.turn_at is None or abs(wait.turn_at.timestamp() - right) > 1):
            yield f"the turn of {job.id} comes at {clock(right, out.now)}, and the plan says otherwise"


def _passed_over(out: Outcome) -> Iterator[str]:
    """A job whose turn has come starts or, if it is funded, gets a date. Unfunded, it displaces no funded work."""

    @cache
    def room_for(preempts: bool, funded: bool) -> RoomLeft:
        def stays(other: CheckedJob) -> bool:
            return out.is_pinned(other, preempts) or out.has_a_claim(other) or (not funded and other in out.funded)

        return out.room_beside(stays)

    later = Later(out, lambda _: False)
    for job, order in out.turns.items():
        if job not in out.waits or job in out.dates or not out.room.within_caps(job):
            continue
        funded, ahead = job in out.funded, _ahead_of(out, job)
        earlier = [other for other, theirs in out.turns.items() if theirs < order]
        served = [other for other in earlier if other in out.starts or other in out.awaiting]
        unserved = tuple(other for other in earlier if other in out.waits and other not in out.dates)
        stronger = _serving_stronger_rights(out, served) if funded else []
        room, usable = room_for(job.preempts, funded), out.open_to(job, displacing=True)
        if room.fits(job, usable) and room.beside(
            [*dict.fromkeys(ahead + [other for other in served if other in out.starts] + stronger)]
        ).fits(job, usable):
            yield f"the turn of {job.id} has come, and it waits for work that must give way"
        elif funded and job not in out.kept and later.could_be_promised(job, ahead, unserved):
            yield f"the turn of {job.id} has come, and it gets no date, though one could be given"


def _kept_nodes(out: Outcome) -> Iterator[str]:
    """A turn that stops nobody and has no date keeps nodes that could hold it, and no other work arrives on them."""
    nodes = out.cluster.nodes
    for job, kept in out.kept.items():
        if job.preempts or job not in out.turns or any(flaws(nodes, job.ask, kept)):
            yield f"these nodes may not be kept for {job.id}"
        for other in out.arrivals.keys() & out.jobs_on(kept):
            if job in out.funded or other not in out.funded:
                yield f"{other.id} takes room that is kept for the turn of {job.id}"
    first = next(iter(out.turns), None)
    if first and first in out.undated_turns and not (first.preempts or out.kept) and _could_keep_nodes(out, first):
        yield f"the turn of {first.id} has come, and no nodes are kept for it"


def _could_keep_nodes(out: Outcome, job: CheckedJob) -> bool:
    """That is sure only where nothing else has a call on any node, and no time limit might give it a date."""
    cluster = out.cluster
    calls = (
        out.dates
        or out.dated
        or out.first_claims
        or out.replacements
        or cluster.windows.any_maintenance
        or cluster.windows.bookings
    )
    if calls or job.caps or any(other.ends < NEVER for other in cluster.running):
        return False
    staying = Table(
        cluster.nodes, cluster.role_needs, {other: other.home for other in cluster.running if other.may_stay}
    )
    has_room = Space(cluster.nodes, staying.left()).fits(job.ask, cluster.nodes.up)
    return has_room is False and job.ask.lies_anywhere and bool(cluster.empty.fits(job.ask, cluster.nodes.up))


def _serving_stronger_rights(out: Outcome, earlier_turns: list[CheckedJob]) -> list[CheckedJob]:
    """The running jobs that lie on their bookings, or are ahead of an earlier turn."""
    ahead = [other for turn in earlier_turns for other in _ahead_of(out, turn) if other.running]
    return [*ahead, *(job for job in out.placed if job.booked)] if out.cluster.windows.begun else ahead


def _ahead_of(out: Outcome, job: CheckedJob) -> list[CheckedJob]:
    """The jobs that its turn does not displace: those of its leaf that are ahead, and one expedited for another."""
    own = out.of_leaf[job.leaf] if job.leaf else []
    ahead = [other for other in own if not (out.is_spare(other) or other.extra) and other.place < job.place]
    if job.expedite:
        ahead += [other for other in out.placed if other.expedite]
    return ahead
