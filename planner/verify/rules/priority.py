"""The rule `priority`: within a budget the higher priority gets room first, and gives it up last."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, partial

from gpuplan.planner.verify.fitting import Space
from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.later import Later
from gpuplan.planner.verify.nodes import NodeList
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.room import RoomLeft
from gpuplan.planner.verify.rules.funded_first import Taker, gives_way
from gpuplan.planner.verify.shapes import flaws, holds, overflows


def priority(out: Outcome) -> Iterator[str]:
    """Its three parts: for waiting jobs, for a first in line, and for victims."""
    lowest: dict[Hashable, int] = {}
    for job in out.placed:
        if job.priority < lowest.setdefault((job.leaf, job.user), job.priority):
            lowest[job.leaf, job.user] = job.priority

    def outranks_some(job: CheckedJob) -> bool:
        return job.priority > lowest.get((job.leaf, job.user), job.priority) and (job.spare or job.leaf is not None)

    waiting = [job for job in out.waits if outranks_some(job) and job.ready and job not in out.dates]
    waiting = [job for job in waiting if job not in out.kept]
    yield from _kept_waiting(out, waiting)
    yield from _put_back(out, [job for job in waiting if job in out.turn_at and job.funded])
    yield from _stopped_first(
        out,
        [
            job
            for job in out.victims
            if outranks_some(job) and job.may_stay and not (job.spare or job.whole or job.core)
        ],
    )


def _lower(out: Outcome, job: CheckedJob) -> list[CheckedJob]:
    """The jobs that hold room, and that this one outranks in its budget and class."""
    funded = job in out.funded
    own = (other for other in out.of_leaf[job.leaf] if other.priority < job.priority and other.user == job.user)
    return [other for other in own if out.is_spare(other) == job.spare and (other in out.funded) == funded]


def _kept_waiting(out: Outcome, waiting: Sequence[CheckedJob]) -> Iterator[str]:
    """No job waits that would fit without the lower classes, and its budget's lower priorities that have no right."""

    def is_displaced(other: CheckedJob, job: CheckedJob) -> bool:
        if not other.running:
            return not (out.has_a_claim(other) or other in out.turns or other in out.head_starts)
        return not out.is_pinned(other, job.preempts and not job.spare)

    @cache
    def room_for(taker: Taker, funded: bool) -> RoomLeft:
        lesser = out.is_spare if not funded else lambda other: other not in out.funded
        return out.room_beside(lambda other: not (lesser(other) and gives_way(out, other, taker)))

    seen: set[Hashable] = set()
    cleared = held_under_caps(out.victims).keys()
    # A job that stops nobody has no claim to what a victim frees under a cap.
    for job in (job for job in waiting if job.preempts or cleared.isdisjoint(dict(job.caps))):
        likeness = (
            job.leaf,
            job.user,
            job.priority,
            job.ask,
            job.caps,
            job.min_runtime,
            job.ends,
            job.preempts,
            job.spare,
        )
        if (job in out.funded or job.spare or not job.given.restarts) and likeness not in seen:
            seen.add(likeness)
            lower = [other for other in _lower(out, job) if is_displaced(other, job)]
            room = out.room if job.spare or not lower else room_for(Taker.of(job), job in out.funded)
            if lower and _fits_without(out, room, job, lower):
                yield f"{job.id} waits, though only lower priorities of its budget are in its way"


def _fits_without(out: Outcome, room: RoomLeft, job: CheckedJob, lower: list[CheckedJob]) -> bool:
    nodes = {node for other in lower for node in out.placed[other]}
    gains_room = any(
        role.matches.flags[node]
        and not overflows(room.left[:, node].tolist(), [role.need], out.needs_on(node, there), 1e-9)
        for node in nodes
        for there in [[other for other in out.on[node] if other in lower]]
        for role in job.ask.roles
    )
    if not (gains_room or job.caps):
        return False
    freed = held_under_caps(lower)
    if not job.fits_under_caps({cap: room.held.get(cap, 0) - freed.get(cap, 0) for cap, _ in job.caps}):
        return False
    left = room.left.copy()
    for other in lower:
        for node, need in zip(out.placed[other], other.ask.needs, strict=False):
            left[:, node] += need
    return bool(Space(out.cluster.nodes, left).fits(job.ask, out.open_to(job, displacing=True)))


def _put_back(out: Outcome, first_in_line: Sequence[CheckedJob]) -> Iterator[str]:
    """A first in line has a date, if it would fit the room of lower priorities but for their starts in this plan."""
    for job in first_in_line:
        lower = _lower(out, job)
        running = [other for other in lower if other.running]
        if job.preempts and len(running) < len(lower) and _fits_without(out, out.room, job, lower):
            later = Later(out, partial(_is_not_among, set(lower)))
            starts = [other for other in lower if not other.running]
            beside_funded = Later(out, out.funded.difference(lower).__contains__)
            if later.could_be_promised(job, (), out.undated_turns) and not beside_funded.would_fit(job, starts):
                yield f"{job.id} is put back by {starts[0].id}, which has a lower priority, and gets no date"


def _is_not_among(jobs: set[CheckedJob], job: CheckedJob) -> bool:
    return job not in jobs


def _stopped_first(out: Outcome, victims: Sequence[CheckedJob]) -> Iterator[str]:
    """No job is stopped while a like one of lower priority runs on, whose nodes would have served as well."""
    staying: defaultdict[Hashable, list[CheckedJob]] = defaultdict(list)
    for leaf in {job.leaf for job in victims}:
        for job in out.of_leaf[leaf]:
            is_rigid = not (job.whole or job.core)
            if job.may_stay and is_rigid and not out.is_pinned(job, out.policy.reclaim) and job not in out.moves:
                staying[_likeness(job)].append(job)
    for victim in victims:
        warned = victim.given.run and victim.given.run.notified_at
        for other in () if warned else staying[_likeness(victim)]:
            if other.priority < victim.priority and not other.given.notice and _could_swap(out, victim, other):
                yield f"{victim.id} is stopped, though {other.id} is like it and has a lower priority"
                break


def _likeness(job: CheckedJob) -> Hashable:
    return job.leaf, job.user, job.spare, job.funded, job.booked, job.gpus, len(job.home), job.ask.share, job.caps


def _could_swap(out: Outcome, victim: CheckedJob, other: CheckedJob) -> bool:
    """Whether all that arrives on the victim's nodes could lie on the other's instead, node for node."""
    nodes, instead = out.cluster.nodes, dict(zip(victim.home, other.home, strict=True))
    takers = [job for job in out.jobs_on(instead) if job in out.arrivals]
    if any(job.running or job.whole or job.core or out.has_a_claim(job) for job in takers):
        return False
    moved = {job: tuple(instead.get(node, node) for node in out.placed[job]) for job in takers}
    nearby: dict[CheckedJob, NodeList] = {job: out.placed[job] for job in out.jobs_on(other.home) if job is not other}
    nearby |= moved | {victim: victim.home}
    return all(
        not any(flaws(nodes, job.ask, there))
        and out.open_to(job).holds(there)
        and holds(
            nodes,
            job,
            there,
            {each: lies for each, lies in (_on(out, there) | nearby).items() if each not in (job, other)},
        )
        for job, there in moved.items()
    )


def _on(out: Outcome, nodes: NodeList) -> dict[CheckedJob, NodeList]:
    return {job: out.placed[job] for job in out.jobs_on(nodes)}
