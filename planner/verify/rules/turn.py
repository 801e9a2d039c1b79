"""The rule `turn`: nobody waits for ever."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.models.words import clock
from gpuplan.planner.verify.cluster import Job
from gpuplan.planner.verify.later import Later
from gpuplan.planner.verify.outcome import Outcome, Room
from gpuplan.planner.verify.rules.no_needless_victim import could_stay, goes_first_anyway


def turn(out: Outcome) -> Iterator[str]:
    yield from _misreported(out)
    yield from _passed_over(out)
    started: dict[object, list[Job]] = {}
    for job in out.turns.keys() & out.starts.keys():
        started.setdefault(job.leaf, []).append(job)
    for victim in out.victims:
        own = started.get(victim.leaf, [])
        behind = [
            job
            for job in own
            if not (victim.spare or job.debug or goes_first_anyway(out, job, victim))
            and (job in out.funded) == (victim in out.funded)
        ]
        if behind and victim.may_stay and could_stay(out, victim, behind.__contains__):
            yield f"{victim.id} is stopped for the turn of {behind[0].id}, though it is ahead of it"


def _misreported(out: Outcome) -> Iterator[str]:
    turn_at = out.cluster.turn_at
    for job, wait in out.waits.items():
        if (wait.turn_at or job in turn_at) and out.is_sure_of_line(job.leaf) and wait.reason != "impossible":
            right, said = turn_at.get(job), wait.turn_at.timestamp() if wait.turn_at else None
            if right is None:
                yield f"{job.id} is not first in line, and has a turn_at"
            elif said is None or abs(said - right) > 1:
                yield f"the turn of {job.id} comes at {clock(right, out.now)}, and the plan says otherwise"


def _passed_over(out: Outcome) -> Iterator[str]:
    """A job whose turn has come starts or, if it is funded, gets a date. Unfunded, it displaces no funded work."""
    waiting = [job for job in out.turns if job in out.waits and job not in out.dates and out.room.within_caps(job)]
    rooms: dict[tuple[bool, bool], Room] = {}
    later = Later(out, lambda _: False)
    for job in waiting:
        funded, place = job in out.funded, out.cluster.place_in_line(job)

        def stays(other: Job, job: Job = job, funded: bool = funded) -> bool:
            return (
                out.is_pinned(other, job)
                or other in out.dated
                or other in out.on_bookings
                or (other in out.funded and not funded)
            )

        if (job.preempts, funded) not in rooms:
            rooms[job.preempts, funded] = out.room_beside(stays)
        own = out.of_leaf[job.leaf] if job.leaf else []
        ahead = [other for other in own if not out.is_spare(other) and out.cluster.place_in_line(other) < place]
        ahead += [other for other in out.placed if other.given.expedite] if job.given.expedite else []
        earlier = [other for other in out.turns if out.turns[other] <= out.turns[job] and other is not job]
        room, usable = rooms[job.preempts, funded], out.open_to(job, displacing=True)
        if room.fits(job, usable) and room.beside(ahead + [other for other in earlier if other in out.starts]).fits(
            job, usable
        ):
            yield f"the turn of {job.id} has come, and it waits for work that must give way"
        elif funded and later.could_be_promised(
            job, ahead, tuple(other for other in earlier if other in out.waits and other not in out.dates)
        ):
            yield f"the turn of {job.id} has come, and it gets no date, though one could be given"
