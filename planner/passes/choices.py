"""Choices that the objective is blind to, or all but: which of like jobs starts, which is the victim, and where."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job
from gpuplan.models.problem.precedence import Right
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.placer import widest_first
from gpuplan.planner.search.terms import FREE, Terms
from gpuplan.planner.state.placement import Placement

_SUBSTITUTES_TRIED = 6


def oldest_first(context: Context) -> None:
    """Among a budget's jobs of one size and priority, hand the room of the youngest start to the oldest that waits."""
    state = context.state

    def likeness(job: Job) -> Hashable:
        return job.budget, job.gpus, job.shape.instances, job.shape.share, job.priority, job.tier, job.user

    started: defaultdict[Hashable, list[Job]] = defaultdict(list)
    for job in sorted(state.arrivals, key=lambda job: -job.index):
        if not job.running and state.rights.get(job, 0) <= Right.SHARE:
            started[likeness(job)].append(job)
    for job in state.problem.startable if started else ():
        if state.holds[job.index] or job in state.reservations.of:
            continue
        younger = started.get(likeness(job), [])
        for other in younger[:_SUBSTITUTES_TRIED]:
            if other.index < job.index:
                break
            if (job.preempts or not other.preempts) and _exchange(state, other, job):
                younger.remove(other)
                break


def further_behind_first(context: Context) -> None:
    """Among like jobs of different budgets, the room goes to the one that adds more, by however little."""
    state = context.state
    started: defaultdict[Hashable, list[Job]] = defaultdict(list)
    for job in state.arrivals:
        if not job.running and job.tier and job not in state.rights:
            started[job.shape, job.tier].append(job)
    for jobs in started.values():
        jobs.sort(key=lambda job: (-state.tally.loss(job), job.index))
    for job in context.queue(lambda job: not job.running and job.preempts and (job.shape, job.tier) in started):
        cheapest = started[job.shape, job.tier]
        if not cheapest or job in state.reservations.of or cheapest[-1].budget is job.budget:
            continue
        if state.tally.gain(job) > state.tally.loss(cheapest[-1]) and _exchange(state, cheapest[-1], job):
            cheapest.pop()


def _exchange(state: Placement, start: Job, job: Job) -> bool:
    """Put a waiting job in the place of a start, with its right."""
    mark, nodes = state.mark(), state.where[start]
    state.lift(start)
    if state.cap_in_the_way(job) or not state.accepts(job, nodes):
        state.undo(mark)
        return False
    state.put(job, nodes)
    state.settle(mark, job, state.rights.get(start))
    return True


def kinder_victims(context: Context) -> None:
    """Where it costs no more, a budget loses a job of lower priority, or a resumable one, in a victim's stead."""
    state = context.state
    victims = [job for job in state.victims if not job.spec.resumable or (job.budget and job.budget.ranked)]
    staying: defaultdict[Budget | None, list[Job]] = defaultdict(list)
    for job in state.where if victims else ():
        if job.reclaimable and not job.within_share and job not in state.arrivals:
            staying[job.budget].append(job)
    for victim in sorted(victims, key=lambda job: (_dearness(job), job.index), reverse=True):
        kinder = [
            job
            for job in staying[victim.budget]
            if job in state.where
            and job.tier <= victim.tier
            and _dearness(job) < _dearness(victim)
            and job.user == victim.user
        ]
        if sum(job.gpus for job in kinder) < victim.gpus or context.hurried():
            continue
        kinder.sort(key=lambda job: (job.gpus != victim.gpus, _dearness(job), job.index))
        groups = [[job] for job in kinder[:_SUBSTITUTES_TRIED] if job.gpus >= victim.gpus]
        for group in (*groups, kinder[: 8 * _SUBSTITUTES_TRIED]):
            if victim in state.victims and _substitute(context, victim, group):
                break


def _dearness(job: Job) -> tuple[int, bool]:
    return job.priority, not job.spec.resumable


def _substitute(context: Context, victim: Job, others: list[Job]) -> bool:
    state, placer, members = context.state, context.placer, set(others)
    takers = {other for node in victim.home for other in state.on[node] if other in state.arrivals}
    if not any(role.nodes.flags[other.home[0]] for taker in takers for role in taker.shape.roles for other in others):
        return False
    mark, worth = state.mark(), state.worth
    terms = Terms(FREE.basis, lambda job: 1.0 if job in members else None, others)
    if (
        placer.go_home(
            victim, lambda job: job.gpus if job in takers and job.preempts and state.shiftable(job) else None
        )
        and all(placer.place(job, terms) for job in widest_first(state.displaced_since(mark)))
        and state.worth >= worth
    ):
        return True
    state.undo(mark)
    return False


def gather_arrivals(context: Context) -> None:
    """`prefer_within`: a job that was given the cheapest room is laid out again in all that is now free."""
    state = context.state
    for job in widest_first(job for job in state.arrivals if job.shape.prefers and state.shiftable(job)):
        spread, mark, excess = _spread(state, job), state.mark(), state.pools.excess(context.allowed)
        if max(spread) > 1:
            state.lift(job)
            if (
                not context.placer.place(job)
                or _spread(state, job) >= spread
                or state.pools.excess(context.allowed) > excess
            ):
                state.undo(mark)


def _spread(state: Placement, job: Job) -> list[int]:
    nodes, span = state.where[job], state.topology.span
    spans = [span(nodes, key) for key in job.shape.prefer_within]
    return spans + [span(part, key) for role, part in job.shape.by_role(nodes) for key in role.prefer_within]
