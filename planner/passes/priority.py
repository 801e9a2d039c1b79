"""The order within a budget: a job takes the room of those that it goes before, whatever that does to the objective."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable

from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.precedence import Right, may_stop, outranks
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.queue import spare_load, user_standing
from gpuplan.planner.passes.refusals import Refusals
from gpuplan.planner.search.terms import Basis, Rate, Terms, narrowed

_OWN_JOB = 1e12
"""Above the loss of any lesser class of work, so that a budget's own jobs give way last."""
_FEW_JOBS = 200
"""A budget that holds more gets a table of its own."""


class Priorities:
    """One pass's worth of handovers."""

    def __init__(self, context: Context) -> None:
        self._context, self._state = context, context.state
        self._refused = Refusals()
        self._bases: dict[Hashable, Basis] = {}
        self._ranks: dict[Hashable, dict[int, int]] = {}
        self._users = context.problem.policy.fair_between_users

    def take_over(self, job: Job) -> bool:
        """Start a job in the room of its own budget's, and of lesser classes of work."""
        state, leaf = self._state, job.budget
        if job.running or not (leaf is None or leaf.ranked or self._users):
            return False
        how = leaf, job.tier, job.user, job.until, job.preempts
        if (self._ranks_in(job)[job.priority] == 1 and not self._users) or self._refused.cover(how, job):
            return False
        gives_way = self._goes_before(job)
        if len(state.of_leaf[leaf]) > _FEW_JOBS:
            terms = Terms(self._basis(job), self._rate(job, gives_way), waste=1)
        elif own := [other for other in state.of_leaf[leaf] if gives_way(other)]:
            terms = Terms(self._context.bases.unfunded, self._rate(job, gives_way), own, waste=1)
        else:
            return False
        mark = state.mark()
        if self._context.start(job, terms, Right.PRIORITY):
            self._context.handovers.update(
                (job, other) for other in state.displaced_since(mark) if outranks(job, other)
            )
            return True
        self._refused.add(how, job)
        return False

    def _goes_before(self, job: Job) -> Callable[[Job], bool]:
        """Another user's start gives way if that user stood higher even without it."""
        state, horizon = self._state, self._state.problem.policy.weights.horizon_hours
        standings: dict[str | None, float] = {}

        def standing(other: Job) -> float:
            if other.user not in standings:
                standings[other.user] = user_standing(state, other)
            return standings[other.user]

        def goes_before(other: Job) -> bool:
            if other.budget is not job.budget or other.tier != job.tier:
                return False
            if other.running:
                return (
                    other.priority < job.priority
                    and outranks(job, other)
                    and state.yields(other)
                    and may_stop(job, other)
                )
            if state.rights.get(other, 0) >= Right.DEBUG:
                return False
            return outranks(job, other) or (
                other.user != job.user and standing(job) < standing(other) - horizon * other.gpus
            )

        return goes_before

    def _rate(self, job: Job, own: Callable[[Job], bool]) -> Rate:
        """Its own jobs give way the lowest priority first, starts before runs, and resumable runs before others."""
        lesser = self._context.bases.unfunded.rate

        def rate(other: Job) -> float | None:
            if other.tier < job.tier:
                return lesser(other) if lesser and (job.preempts or not other.running) else None
            if not own(other):
                return None
            rank = self._ranks_in(job)[other.priority]
            return (
                _OWN_JOB * (other.running + 1e-3) * (2 * rank + (not other.spec.resumable))
                + self._state.tally.loss(other) / other.shape.weight
            )

        return rate

    def _ranks_in(self, job: Job) -> dict[int, int]:
        """The rank of each priority in a job's budget, from 1."""
        if not self._ranks:
            priorities: dict[Hashable, set[int]] = {}
            for other in self._state.problem.jobs:
                priorities.setdefault(other.budget, set()).add(other.priority)
            self._ranks = {
                leaf: {each: rank for rank, each in enumerate(sorted(own), 1)} for leaf, own in priorities.items()
            }
        return self._ranks[job.budget]

    def _basis(self, job: Job) -> Basis:
        """What any job of this budget and class might take."""
        key, top = (job.budget, job.tier, job.preempts), next(reversed(self._ranks_in(job)))

        def own(other: Job) -> bool:
            lower = other.priority < top or (self._users and not other.running)
            return lower and other.budget is job.budget and other.tier == job.tier and self._state.yields(other)

        return self._bases.setdefault(key, Basis(self._rate(job, own)))


def keep_higher_priorities(context: Context) -> None:
    """No job is stopped for the start of one that ranks below it in its own budget."""
    state = context.state
    for victim in sorted(state.victims, key=lambda job: (-job.priority, job.index)):
        if victim.budget and victim.budget.ranked and victim in state.victims:

            def rate(other: Job, victim: Job = victim) -> float | None:
                lower = not other.running and outranks(victim, other)
                return other.gpus if lower and other not in state.rights else None

            mark = state.mark()
            if context.placer.go_home(victim, rate) and state.displaced_since(mark):
                context.kept.add(victim)


def share_spare_room(context: Context) -> None:
    """A spare job takes the room of other budgets' spare starts, if they hold more for their fractions anyway."""
    state = context.state
    starts = {job for job in state.arrivals if not job.running and job.tier is Tier.SPARE}
    if not starts:
        return
    held: Counter[Budget | None] = Counter()
    for job in state.where:
        if job.tier is Tier.SPARE:
            held[job.budget] += job.gpus
    basis, refused = Basis(lambda other: 1.0 if other in starts else None), Refusals()

    def load_without(start: Job) -> float:
        return spare_load(start.budget, held[start.budget] - start.gpus)

    most = max(map(load_without, starts))
    for job in context.queue(
        lambda job: not (job.tier or job.running) and spare_load(job.budget, held[job.budget]) < most
    ):
        load, mark = spare_load(job.budget, held[job.budget]), state.mark()

        def gives_way(start: Job, load: float = load) -> bool:
            return load_without(start) > load

        if refused.cover(None, job) or not context.placer.place(
            job, narrowed(basis, gives_way), state.reservations.access(job)
        ):
            refused.add(None, job)
            continue
        held[job.budget] += job.gpus
        for other in context.placer.save_victims(mark, job):
            held[other.budget] -= other.gpus
        state.settle(mark, job, Right.SPARE_SHARE)
