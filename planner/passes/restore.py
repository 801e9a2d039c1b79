"""The rule `no_needless_victim`, and its like for moves: whoever can stay where they run does."""

from __future__ import annotations

from collections.abc import Container

from gpuplan.models.problem.jobs import PlannedJob, Right, Tier
from gpuplan.models.problem.precedence import gives_way_to_funded, may_stop, outranks, overrides_floor
from gpuplan.models.problem.resources import fits, plus
from gpuplan.models.problem.room import Room
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.placer import widest_first
from gpuplan.planner.state.placement import Placement


def move_drained_jobs(context: Context) -> None:
    """A job that must leave its nodes gets free room before any job that has no right to it."""
    drained = [
        job for job in context.problem.running if job.must_leave and job.movable and job not in context.state.where
    ]
    for job in sorted(widest_first(drained), key=lambda job: -job.tier):
        context.start(job)


def send_movers_home(context: Context) -> None:
    """Unless the move keeps the bound on fragmentation."""
    state = context.state
    for job in sorted((job for job in state.arrivals if job.running), key=lambda job: job.index):
        mark, excess, worth = state.mark(), state.pools.excess(), state.worth
        home = job in state.arrivals and context.placer.reprieve(job)
        if home and (state.pools.excess() > excess or state.worth <= worth):
            state.undo(mark)


def restore_victims(context: Context) -> None:
    """A victim takes its room back from whatever has no right to it. Those look for free room elsewhere."""
    state, placer = context.state, context.placer
    victims = [victim for victim in state.victims if _could_stay(state, victim)]
    for victim in sorted(victims, key=lambda job: (-job.tier, job.extra, -state.tally.gain(job), job.index)):

        def rate(other: PlannedJob, victim: PlannedJob = victim) -> float | None:
            return state.tally.loss(other) if _gives_way(state, other, victim) else None

        mark = state.mark()
        if victim in state.victims and placer.go_home(victim, rate):
            starts = widest_first(other for other in state.displaced_since(mark) if not other.running)
            homeless = [other for other in starts if not placer.place(other)]
            if any(other in state.problem.due and other.preempts for other in homeless):
                state.undo(mark)


def _could_stay(state: Placement, victim: PlannedJob) -> bool:
    """By the room on its nodes alone."""
    for node, load in victim.shape.loads(victim.home).items():
        room = state.left[node]
        for other, taken in state.on[node].items():
            if _gives_way(state, other, victim):
                room = plus(room, taken)
        if not fits(load, room) and state.receives(node) and not _only_by_grace(state, node, victim):
            return False
    return True


def _only_by_grace(state: Placement, node: int, victim: PlannedJob) -> bool:
    """Whether all that arrives on a node would give way, which leaves an overbooked node as it was."""
    return all(_gives_way(state, other, victim) for other in state.on[node] if other in state.arrivals)


def _gives_way(state: Placement, other: PlannedJob, victim: PlannedJob) -> bool:
    if other.running:
        return victim.tier is Tier.FUNDED and state.yields(other) and gives_way_to_funded(other, victim)
    if not other.preempts and other.tier and _has_a_taker(state, victim):
        return not _took_free_room(state, other, state.victims.keys() - {victim})
    if not other.preempts and other.right is Right.DATE:
        return not _took_free_room(state, other, ())
    if other.preempts and other.budget is victim.budget and not may_stop(other, victim):
        return not (_has_a_ground_of_its_own(state, other, victim) and _has_a_taker(state, victim))
    return not may_stop(other, victim) or (state.is_missed(victim) and not _floor_is_overridden(state, victim))


def _has_a_ground_of_its_own(state: Placement, start: PlannedJob, victim: PlannedJob) -> bool:
    """A turn, or another user's handover, may use what is left over of room that the victim loses to others."""
    return start.turn is not None or (start.user != victim.user and any(outranks(start, own) for own in state.victims))


def _has_a_taker(state: Placement, victim: PlannedJob) -> bool:
    return any(may_stop(start, victim) for start in _starts_near(state, victim))


def _floor_is_overridden(state: Placement, victim: PlannedJob) -> bool:
    return any(may_stop(start, victim) and overrides_floor(start, victim) for start in _starts_near(state, victim))


def _starts_near(state: Placement, victim: PlannedJob) -> list[PlannedJob]:
    """Those on its nodes, or under its caps."""
    near = [other for node in victim.home for other in state.on[node]]
    if caps := dict(victim.caps).keys():
        near += [other for other in state.arrivals if not caps.isdisjoint(dict(other.caps))]
    return [other for other in near if not other.running]


def _took_free_room(state: Placement, start: PlannedJob, gone: Container[PlannedJob]) -> bool:
    """Whether it would fit where it lies if every other running job stayed."""
    running = [(job, job.home) for job in state.problem.running if not (job.must_leave or job in gone)]
    return Room(state.topology, running).has_room(start.shape, state.where[start])
