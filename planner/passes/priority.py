"""The rule `priority`: within a budget a job takes the room of those that it goes before, whatever they are worth."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from gpuplan.models.problem.jobs import PlannedJob, Right
from gpuplan.models.problem.precedence import displaces_by_priority, is_of_a_lower_class, outranks, shares_a_cap
from gpuplan.models.problem.resources import fits
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.queue import user_standing
from gpuplan.planner.passes.refusals import Refusals
from gpuplan.planner.passes.rights import start_by_share
from gpuplan.planner.search.clearing import givers_on, with_givers_gone
from gpuplan.planner.search.terms import Terms
from gpuplan.planner.state.placement import Placement


class Priorities:
    """One pass's worth of handovers.

    `by_custom`, the order also holds among starts where no rule asks for it: between users, and for an over-budget job
    that has run before.
    """

    def __init__(self, context: Context, by_custom: bool) -> None:
        self._context, self._state = context, context.state
        self._refused = Refusals()
        self._by_custom = by_custom
        self._users = by_custom and context.problem.policy.fair_between_users

    def may_apply(self, job: PlannedJob) -> bool:
        return not job.running and (job.budget is None or job.budget.ranked or self._users)

    def take_over(self, job: PlannedJob) -> bool:
        """Start a job in the room of its own budget's and of lower classes: of starts before runs, the lowest first."""
        state, spec = self._state, job.spec
        how = job.budget, job.tier, job.user, job.caps, job.times, job.preempts, spec.resumable, spec.restarts
        if not self.may_apply(job) or job in state.reservations.of or self._refused.cover(how, job):
            return False
        if job.caps and not job.preempts and shares_a_cap(job, state.victims):
            return False  # It has no claim to what a victim frees.
        own = list(filter(self._goes_before(job), state.of_leaf[job.budget]))
        steps = sorted({_dearness(other) for other in own})

        def would_do(step: tuple[bool, int]) -> bool:
            mark = state.mark()
            placed = self._context.placer.place(job, self._terms(job, own, step))
            state.undo(mark)
            return placed

        if not (own and self._gains_room(job, own)) or (len(steps) > 1 and not would_do(steps[-1])):
            self._refused.add(how, job)
            return False
        least = steps[bisect_left(steps, True, hi=len(steps) - 1, key=would_do)]
        mark, terms = state.mark(), self._terms(job, own, least)
        if self._context.start(job, terms) and any(map(state.is_missed, state.displaced_since(mark))):
            # Its leaf would fall below its floor, and so has a right to other room first.
            state.undo(mark)
            return start_by_share(self._context, job) or self._context.start(job, terms)
        return job in state.where

    def _goes_before(self, job: PlannedJob) -> Callable[[PlannedJob], bool]:
        """Another user's start gives way if that user stood higher even without it."""
        state, horizon = self._state, self._state.problem.policy.weights.horizon_hours
        standings: dict[str | None, float] = {}

        def standing(other: PlannedJob) -> float:
            if other.user not in standings:
                standings[other.user] = user_standing(state, other)
            return standings[other.user]

        def goes_before(other: PlannedJob) -> bool:
            if other.priority < job.priority and displaces_by_priority(job, other):
                return state.yields(other)
            if not self._by_custom or other.running or other.right >= Right.DEBUG or other.turn is not None:
                return False
            if other.user == job.user or other.tier != job.tier:
                return outranks(job, other)
            return standing(job) < standing(other) - horizon * other.gpus

        return goes_before

    def _terms(self, job: PlannedJob, own: Sequence[PlannedJob], most: tuple[bool, int]) -> Terms:
        state, bases = self._state, self._context.bases
        going = {other: None for other in own if _dearness(other) <= most}

        def rate(other: PlannedJob) -> float | None:
            gives_way = other in going or (other.tier < job.tier and is_of_a_lower_class(other, job))
            return state.tally.loss(other) / other.shape.weight if gives_way and state.yields(other) else None

        return Terms(bases.unfunded, rate, list(going), waste=1)

    def _gains_room(self, job: PlannedJob, own: Sequence[PlannedJob]) -> bool:
        """Whether the budget's jobs are under a cap in its way, or on any node that could then take an instance."""
        state, rate = self._state, self._terms(job, own, max(map(_dearness, own))).rate
        if job.caps and state.cap_in_the_way(job):
            return True
        return rate is not None and any(
            role.nodes.flags[node] and fits(role.need, with_givers_gone(state.left[node], givers_on(state, node, rate)))
            for role in job.shape.roles
            for other in own
            for node in state.where[other]
        )


def _dearness(job: PlannedJob) -> tuple[bool, int]:
    return job.running, job.priority


def serve_priorities(context: Context, by_custom: bool = False) -> None:
    priorities = Priorities(context, by_custom)
    for job in context.queue(priorities.may_apply):
        priorities.take_over(job)


def stop_the_lower_first(state: Placement) -> None:
    """A victim changes places with a like job of its budget that has a lower priority, if its successors can follow."""
    victims = [job for job in state.victims if job.budget and job.budget.ranked and job.tier and job.rigid]
    staying: defaultdict[Hashable, list[PlannedJob]] = defaultdict(list)
    for leaf in {job.budget for job in victims}:
        for job in state.of_leaf[leaf]:
            if job.reclaimable and job not in state.arrivals and job.rigid:
                staying[leaf, job.gpus, len(job.home)].append(job)
    for victim in sorted(victims, key=lambda job: (-job.priority, job.index)):
        like = staying[victim.budget, victim.gpus, len(victim.home)]
        for other in sorted(like, key=lambda job: (job.priority, job.stop_cost, job.index)):
            if is_spared_for(victim, other) and other in state.where and _change_places(state, victim, other):
                break


def is_spared_for(victim: PlannedJob, other: PlannedJob) -> bool:
    return (
        outranks(victim, other)
        and (victim.caps, victim.floors, victim.booked) == (other.caps, other.floors, other.booked)
        and not (victim.warned or other.notice_left > victim.notice_left)
    )


def _change_places(state: Placement, victim: PlannedJob, other: PlannedJob) -> bool:
    instead = dict(zip(victim.home, other.home, strict=True))
    takers = {job: state.where[job] for node in instead for job in state.on[node] if job in state.arrivals}
    if not all(job.rigid for job in takers):
        return False
    mark = state.mark()
    for job in (*takers, other):
        state.lift(job)
    state.put(victim, victim.home)
    for job, nodes in takers.items():
        moved = [instead.get(node, node) for node in nodes]
        if job.running or not state.accepts(job, moved):
            state.undo(mark)
            return False
        state.put(job, moved)
    return True
