"""Starting the jobs that have a right to room, the strongest first, whatever the work in their way is worth."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.jobs import PlannedJob, Right, Tier
from gpuplan.models.problem.precedence import (
    displaces_by_priority,
    is_ahead_of_turn,
    may_stop,
    overrides_floor,
    shares_a_cap,
    turn_takes,
)
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.refusals import Refusals
from gpuplan.planner.search.terms import FREE, Basis, Terms, narrowed
from gpuplan.planner.state.placement import Placement


def start_due(context: Context) -> None:
    """Jobs whose date has come start on their reserved nodes, which is sure to work, unless others cost less."""
    state, placer, basis = context.state, context.placer, context.bases.anything
    terms, displaced = Terms(basis, basis.rate), {}
    for job, reservation in context.problem.due.items():
        mark = state.mark()
        if not placer.place_on(job, reservation.nodes, terms):
            raise RuntimeError(f"the nodes reserved for {job.id} cannot be cleared, which is a bug in gpuplan")
        displaced[job] = state.displaced_since(mark)
    for job, victims in displaced.items():
        if stopped := [victim for victim in victims if victim not in state.where]:
            mark, worth = state.mark(), state.worth
            state.lift(job)
            for victim in stopped:
                placer.go_home(victim, lambda _: None)
            placed = placer.place(job) or placer.place(job, _beyond_shares(context, lambda _: True))
            if not placed or state.worth <= worth:
                state.undo(mark)


def serve_rights(context: Context) -> None:
    """Each takes room only from weaker rights and from work that has none."""
    _serve_bookings(context)
    serve_turns(context, Tier.FUNDED)
    _serve_debug_jobs(context)
    _serve_shares(context)


def _serve_bookings(context: Context) -> None:
    """A start that lies on its budget's booking is funded there. Others' unprotected work gives way to the rest."""
    state, twins, calendar = context.state, context.problem.twins, context.problem.calendar
    for job in [job for job in state.arrivals if job in twins] if twins else ():
        for twin in twins[job]:
            if job in state.where and state.reservations.access(twin).mask[list(nodes := state.where[job])].all():
                state.lift(job)
                state.put(twin, nodes)
    begun = {claim.holder for claim in calendar.claims if claim.holder and claim.start <= context.problem.now}
    for job in context.queue(lambda job: not job.running and job.budget is not None) if begun else ():
        holders = [budget for budget in job.budget.path if budget in begun] if job.budget else []
        for holder, twin in zip(holders, twins.get(job, [job] * len(holders)), strict=True):
            if _start_on_booking(context, twin, holder):
                break


def _start_on_booking(context: Context, job: PlannedJob, holder: PlannedBudget) -> bool:
    """For a twin, or for a job that its date funds anywhere."""
    nodes, bases = context.problem.calendar.booked_for(holder), context.bases

    def of_another(other: PlannedJob) -> bool:
        return other.budget is None or holder not in other.budget.path

    ways = FREE, narrowed(bases.anything if job.preempts else bases.starts, of_another)
    return any(context.start(job, terms, context.placer.access(job, terms).only(nodes, nodes.mask)) for terms in ways)


def serve_turns(context: Context, tier: Tier) -> None:
    """Those of one class, in their order."""
    basis = context.bases.anything if tier is Tier.FUNDED else context.bases.unfunded
    for job in context.problem.turns:

        def gives_way(other: PlannedJob, job: PlannedJob = job) -> bool:
            is_earlier = other.tier >= job.tier and other.turn is not None and other.turn < (job.turn or 0)
            is_shielded = tier is Tier.FUNDED and _serves_a_stronger_right(context, other, job.turn)
            return turn_takes(job, other) and not (is_earlier or is_shielded)

        if job.tier is tier and not _is_served(context, job) and not context.start_in_free_room(job):
            _displace(context, job, basis, gives_way)


def _is_served(context: Context, turn: PlannedJob) -> bool:
    return turn.awaits_checkpoint or bool(context.state.holds[turn.index])


def _serve_debug_jobs(context: Context) -> None:
    """A leaf goes below its floor for one only if no other victim will do."""
    state = context.state
    for job in context.problem.startable:
        if not job.head_start or state.holds[job.index] or context.start_in_free_room(job):
            continue

        def gives_way(other: PlannedJob, job: PlannedJob = job) -> bool:
            if not other.running:
                return other.right < Right.DEBUG
            spares_floors = state.is_surplus(other) or overrides_floor(job, other)
            return may_stop(job, other) and spares_floors and not _serves_a_stronger_right(context, other)

        if not (job.preempts and context.start(job, _beyond_shares(context, gives_way)._replace(waste=1))):
            _displace(context, job, context.bases.anything, gives_way, waste=1)


def _serve_shares(context: Context) -> None:
    """Other leaves give up what they hold beyond their shares, and then whatever their floors can do without."""
    state, hopeless = context.state, Refusals()
    for job in context.queue(state.has_headroom):
        if not state.has_headroom(job) or context.start_in_free_room(job) or start_by_share(context, job):
            continue
        gives_way = partial(_gives_way_to_share, context, job)
        if not job.preempts or _with_own_jobs(context, job, gives_way) or hopeless.cover(None, job):
            continue
        if not _above_floors(context, job, gives_way):
            hopeless.add(None, job)


def start_by_share(context: Context, job: PlannedJob) -> bool:
    """In place of work that other leaves hold beyond their shares."""
    gives_way = partial(_gives_way_to_share, context, job)
    return context.start(
        job, _beyond_shares(context, gives_way) if job.preempts else narrowed(context.bases.starts, gives_way)
    )


def _gives_way_to_share(context: Context, job: PlannedJob, other: PlannedJob) -> bool:
    if not other.running:
        is_weaker = not other.right and (job.part is not None or not other.floors)
        return is_weaker and (other.budget is not job.budget or other.tier < job.tier)
    return may_stop(job, other) and not _serves_a_stronger_right(context, other)


def _serves_a_stronger_right(context: Context, job: PlannedJob, before_turn: int | None = None) -> bool:
    """Whether a job runs on its booking, or is ahead of a turn that starts. Stopping it would undo that right."""
    turn = context.turn_of.get(job.budget)
    counts = turn and _is_served(context, turn) and (before_turn is None or (turn.turn or 0) < before_turn)
    return job.running and (job.booked or bool(turn and counts and is_ahead_of_turn(job, turn)))


def _beyond_shares(context: Context, gives_way: Callable[[PlannedJob], bool]) -> Terms:
    is_beyond = context.state.is_beyond_its_share
    return narrowed(context.bases.outside_shares, lambda other: is_beyond(other) and gives_way(other))


def _with_own_jobs(context: Context, job: PlannedJob, gives_way: Callable[[PlannedJob], bool]) -> bool:
    """Its leaf's lower priorities give way too, though they are within its share."""
    state, others, anything = context.state, _beyond_shares(context, gives_way).rate, context.bases.anything.rate
    candidates = state.of_leaf[job.budget] if job.budget and job.budget.ranked else ()
    own = {other: None for other in candidates if other.reclaimable and displaces_by_priority(job, other)}
    if not (own and others and anything):
        return False
    terms = Terms(context.bases.outside_shares, lambda other: (anything if other in own else others)(other), list(own))
    return context.start(job, terms)


def _above_floors(context: Context, job: PlannedJob, gives_way: Callable[[PlannedJob], bool]) -> bool:
    """Any jobs will do, as long as they take no leaf below its floor between them."""
    state, mark = context.state, context.state.mark()
    if not _displace(context, job, context.bases.anything, lambda other: state.is_surplus(other) and gives_way(other)):
        return False
    if any(state.is_missed(other) or _has_a_rival_under_a_cap(state, other) for other in state.displaced_since(mark)):
        state.undo(mark)
    return job in state.where


def _has_a_rival_under_a_cap(state: Placement, victim: PlannedJob) -> bool:
    """A start of its own leaf cannot hold the floor in its stead, if that start would have to give it its room back."""
    starts = (job for job in state.of_leaf[victim.budget] if not job.running) if victim.running and victim.caps else ()
    return shares_a_cap(victim, (job for job in starts if not may_stop(job, victim)))


def _displace(
    context: Context, job: PlannedJob, basis: Basis, gives_way: Callable[[PlannedJob], bool], waste: float = FREE.waste
) -> bool:
    """A job that stops nobody takes only the room of other starts."""
    return context.start(
        job, narrowed(basis if job.preempts else context.bases.starts, gives_way)._replace(waste=waste)
    )
