"""What a finished plan hands to the programme as data: its reservations, and what the rules have settled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.precedence import Right, may_stop, outranks
from gpuplan.models.problem.topology import Nodes, NodeSet
from gpuplan.models.programme.conditions import Conditions, KnownCount
from gpuplan.models.schema import Given
from gpuplan.planner.passes.context import Context
from gpuplan.planner.state.placement import Placement

_MOST_RANKED = 24
_MOST_PAIRS = 3
"""For one queue, how many of its first jobs are paired with those below them, and with how many each of those is."""
_FEW_SHARES = 2
"""With no more starts than this within their shares, the solver is left to choose others if they do as well."""


@dataclass
class Lessons:
    """What the passes had to put right in a solver's answers, so that the next does not repeat it."""

    starts: set[Job] = field(default_factory=set)
    stays: set[Job] = field(default_factory=set)
    before: set[tuple[Job, Job]] = field(default_factory=set)
    counts: list[KnownCount] = field(default_factory=list)


def conditions_of(context: Context, lessons: Lessons | None = None, in_place: bool = False) -> Conditions:
    """Of the lessons, only those are taken that the plan itself keeps.

    With `in_place`, the starts by a right also keep their nodes, which leaves a far smaller programme.
    """
    state, lessons = context.state, lessons or Lessons()
    fixed = _fixed(state, state.rights if in_place else ())
    fixed.update((job, job.home) for job in lessons.stays if state.where.get(job) is job.home)
    required = {job for job in (*_required(context), *lessons.starts) if job in state.where and job not in fixed}
    sets: dict[Hashable, NodeSet] = {}

    def open_to(job: Job) -> NodeSet:
        access = state.reservations.access(job)
        if access.key not in sets:
            sets[access.key] = state.topology.subset(access.mask)
        return sets[access.key]

    settled = required | fixed.keys()
    pairs = (*_before(state, settled), *sorted(lessons.before, key=lambda pair: (pair[0].index, pair[1].index)))
    return Conditions(
        placed=state.where,
        reservations=dict(state.reservations.of),
        open_to=open_to,
        required=required,
        fixed=fixed,
        first=_first(state, settled),
        allowed=context.allowed,
        floors=_floors(state),
        known=tuple(lessons.counts),
        before=[(higher, lower) for higher, lower in pairs if higher in state.where or lower not in state.where],
    )


def as_given(conditions: Conditions) -> Given:
    """The same, as a plan states it."""
    return Given.model_construct(
        start=sorted(job.id for job in conditions.required),
        fixed=sorted(job.id for job in conditions.fixed),
        floors={leaf.id: gpus for leaf, gpus in conditions.floors.items()},
        first=sorted(job.id for job in conditions.first),
        before=sorted((higher.id, lower.id) for higher, lower in conditions.before),
    )


def _required(context: Context) -> Iterable[Job]:
    """The starts by a right. Those by a share are left to the objective where it is likely to see to them."""
    state = context.state
    shares = [job for job, right in state.rights.items() if right is Right.SHARE and job in state.where]
    rivals = {job.budget for job in context.problem.startable if job.tier is Tier.FUNDED}
    if len(shares) <= _FEW_SHARES or len(rivals) < 2:
        shares = [job for job in shares if job in context.unpaid]
    return [*shares, *(job for job, right in state.rights.items() if right is not Right.SHARE)]


def _floors(state: Placement) -> dict[Budget, int]:
    """For each leaf that leaves a job waiting which may go anywhere: what keeps that job outside its share.

    It is never more than the leaf holds in this plan, where the job may have found no room.
    """
    floors: dict[Budget, int] = {}
    all_gpus = state.topology.gpus_in(state.topology.up.mask)
    for job in state.problem.startable:
        leaf, share = job.budget, job.shape.share
        if leaf and job.gpus and job.has_share and share.total == all_gpus and not state.holds[job.index]:
            floors[leaf] = max(floors.get(leaf, 0), int(share.assured(leaf)) - job.gpus + 1)
    held = {
        leaf: sum([job.gpus for job in state.of_leaf[leaf] if job.tier]) for leaf, gpus in floors.items() if gpus > 0
    }
    return {leaf: min(floors[leaf], gpus) for leaf, gpus in held.items() if gpus}


def _fixed(state: Placement, starts: Iterable[Job]) -> dict[Job, Nodes]:
    """These starts, those on bookings, and victims that only certain jobs may stop, with what their nodes depend on."""
    had: dict[int, list[Job]] = {}
    for job in (*state.victims, *state.arrivals):
        for node in job.home:
            had.setdefault(node, []).append(job)
    pending = [job for job, right in state.rights.items() if right is Right.BOOKING and job in state.where]
    pending += (job for job in starts if job in state.where)
    for victim in state.victims:
        takers = (other for node in victim.home for other in state.on[node] if other in state.arrivals)
        if (
            victim.within_share
            or victim.warned
            or any(outranks(other, victim) and other in state.rights for other in takers)
        ):
            pending.append(victim)
    fixed: dict[Job, Nodes] = {}
    while pending:
        if (job := pending.pop()) not in fixed:
            fixed[job] = state.where.get(job, ())
            # A job can only lie where it does if those that it displaces go.
            pending += (other for node in fixed[job] for other in had.get(node, ()))
            if job in state.victims and (job.within_share or job.warned or job.budget is None or job.budget.ranked):
                pending += (
                    other
                    for node in job.home
                    for other in state.on[node]
                    if other in state.arrivals and state.rights.get(other, 0) >= Right.PRIORITY
                )
    return fixed


def _first(state: Placement, settled: set[Job]) -> set[Job]:
    """The other starts that outrank some waiting job. That one may start beside them, but not in their place."""
    lowest: dict[Hashable, int] = {}
    for job in state.problem.startable:
        if job not in settled and (job.budget is None or job.budget.ranked):
            queue = job.budget, job.tier, job.user
            lowest[queue] = min(job.priority, lowest.get(queue, job.priority))
    starts = (job for job in state.arrivals if not job.running and job not in settled)
    return {job for job in starts if job.priority > lowest.get((job.budget, job.tier, job.user), job.priority)}


def _before(state: Placement, settled: set[Job]) -> Iterator[tuple[Job, Job]]:
    """Each waiting job with those of its budget that it outranks, and whose room would be large enough for it."""
    queues: defaultdict[Hashable, list[Job]] = defaultdict(list)
    for job in (*state.problem.startable, *state.problem.running):
        if (
            job.tier
            and job.budget
            and job.budget.ranked
            and job not in settled
            and (job.reclaimable or not job.running)
        ):
            queues[job.budget, job.tier, job.user, job.shape.share.nodes].append(job)
    for jobs in queues.values():
        waiting = [job for job in jobs if not job.running and job not in state.reservations.of and job.shape.simple]
        waiting = sorted(waiting, key=lambda job: (-job.priority, job.gpus))[:_MOST_RANKED]
        for lower in jobs if waiting else ():
            higher = (job for job in waiting if job.priority > lower.priority and _fits_room_of(job, lower))
            yield from ((job, lower) for job in islice(higher, _MOST_PAIRS))


def _fits_room_of(job: Job, lower: Job) -> bool:
    """By GPUs alone."""
    role, theirs = job.shape.roles[0], lower.shape.roles[0]
    if job.caps != lower.caps or (lower.running and not may_stop(job, lower)) or not 0 < role.gpus <= theirs.gpus:
        return False
    return role.instances <= theirs.instances * (theirs.gpus // role.gpus) and role.segment <= theirs.segment
