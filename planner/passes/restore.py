"""The rule `no_needless_victim`, and its like for moves: whoever can stay where they run does."""

from __future__ import annotations

from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.precedence import Right, gives_way_to_funded, may_stop
from gpuplan.models.problem.resources import fits, plus
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.placer import widest_first
from gpuplan.planner.state.placement import Placement


def move_drained_jobs(context: Context) -> None:
    """A job that must leave its nodes gets free room before any job that has yet to start."""
    drained = [
        job for job in context.problem.running if job.must_leave and job.movable and job not in context.state.where
    ]
    for job in sorted(widest_first(drained), key=lambda job: -job.tier):
        context.start(job)


def send_movers_home(context: Context) -> None:
    """Unless the move keeps the bound on fragmentation."""
    state = context.state
    for job in sorted((job for job in state.arrivals if job.running), key=lambda job: job.index):
        mark, excess, worth = state.mark(), state.pools.excess(context.allowed), state.worth
        home = job in state.arrivals and context.placer.reprieve(job)
        if home and (state.pools.excess(context.allowed) > excess or state.worth <= worth):
            state.undo(mark)


def restore_victims(context: Context) -> None:
    """A victim takes its room back from whatever has no right to it. Those look for free room elsewhere."""
    state = context.state
    victims = [victim for victim in state.victims if _could_stay(state, victim)]
    for victim in sorted(victims, key=lambda job: (-job.tier, -state.tally.gain(job), job.index)):

        def rate(other: Job, victim: Job = victim) -> float | None:
            return state.tally.loss(other) if _gives_way(state, other, victim) else None

        mark = state.mark()
        if victim in state.victims and context.placer.go_home(victim, rate):
            for other in widest_first(state.displaced_since(mark)):
                if not other.running:
                    context.placer.place(other)
            if any(other.tier for other in state.displaced_since(mark)):
                context.kept.add(victim)
            state.settle(mark, victim)
    for victim in sorted((job for job in state.victims if job.within_share), key=lambda job: job.index):
        _restore_past_movers(context, victim)


def _restore_past_movers(context: Context, victim: Job) -> None:
    """A move gives no right to the room of a job within its share. The mover finds other room, or has its own back."""
    state, placer = context.state, context.placer
    movers = {job for node in victim.home for job in state.on[node] if job.running and job in state.arrivals}
    if not movers or victim not in state.victims:
        return

    def rate(other: Job) -> float | None:
        return state.tally.loss(other) if not other.running and _gives_way(state, other, victim) else None

    mark = state.mark()
    restored = placer.go_home(victim, lambda other: state.tally.loss(other) if other in movers else rate(other))
    displaced = widest_first(job for job in state.displaced_since(mark) if job.running)
    if not (
        restored and all(placer.place(job) or (not job.must_leave and placer.go_home(job, rate)) for job in displaced)
    ):
        state.undo(mark)
        return
    for other in widest_first(state.displaced_since(mark)):
        placer.place(other)
    context.kept.add(victim)
    state.settle(mark, victim)


def _could_stay(state: Placement, victim: Job) -> bool:
    """By the room on its nodes alone."""
    for node, load in victim.shape.loads(victim.home).items():
        room = state.left[node]
        for other, taken in state.on[node].items():
            if _gives_way(state, other, victim):
                room = plus(room, taken)
        if not fits(load, room) and state.receives(node) and not _only_by_grace(state, node, victim):
            return False
    return True


def _only_by_grace(state: Placement, node: int, victim: Job) -> bool:
    """Whether all that arrives on a node would give way, which leaves an overbooked node as it was."""
    return all(_gives_way(state, other, victim) for other in state.on[node] if other in state.arrivals)


def _gives_way(state: Placement, other: Job, victim: Job) -> bool:
    if other.running:
        return victim.tier is Tier.FUNDED and state.yields(other) and gives_way_to_funded(other, victim)
    right = state.rights.get(other, 0)
    return right < Right.BOOKING and not may_stop(other, victim, head_start=right is Right.DEBUG)
