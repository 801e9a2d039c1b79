"""The passes in their order."""

from __future__ import annotations

from itertools import count

from gpuplan.models.problem.jobs import Tier
from gpuplan.planner.compass.compaction import compact
from gpuplan.planner.passes import choices, priority
from gpuplan.planner.passes.admit import admit
from gpuplan.planner.passes.balance import balance
from gpuplan.planner.passes.booked import serve_bookings
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.dates import reserve_for_the_rest
from gpuplan.planner.passes.debug import serve_debug_jobs, spare_jobs_within_shares
from gpuplan.planner.passes.fill import fill
from gpuplan.planner.passes.restore import move_drained_jobs, restore_victims, send_movers_home
from gpuplan.planner.passes.shares import serve_shares
from gpuplan.planner.passes.turns import serve_turns

_FEW_LINES = 60
"""With more kinds of job waiting, a second search for victims costs more than it finds."""
_COMPACTIONS = 12
_ROUNDS_WITH_RIGHTS = 12


def improve(context: Context) -> None:
    """From a placement in which the due jobs have started to one that keeps every rule, but perhaps `sif`."""
    priority.keep_higher_priorities(context)
    restore_victims(context)
    serve_bookings(context)
    serve_turns(context, Tier.FUNDED)
    move_drained_jobs(context)
    serve_debug_jobs(context)
    serve_shares(context)
    displaced = admit(context)
    balance(context)
    if displaced and not context.hurried():
        admit(context, reclaiming=len(context.lines) <= _FEW_LINES)
    if context.solved:
        choices.further_behind_first(context)
        priority.share_spare_room(context)
    choices.kinder_victims(context)
    choices.oldest_first(context)
    reserve_for_the_rest(context)
    finish(context)


def finish(context: Context, hold_back: bool = False) -> None:
    """Keep the rules that say that nothing more fits, and get as near to the bound on fragmentation as moves can."""
    choices.gather_arrivals(context)
    _settle(context, hold_back)
    for _ in range(_COMPACTIONS):
        if not compact(context.state, context.allowed):
            break
        _settle(context, hold_back)


def _settle(context: Context, hold_back: bool) -> None:
    """Each start can give another job a right, so the passes are repeated until none has anything to do.

    Without the rights, every step favours a higher class of work or stops fewer jobs, so this comes to an end.
    """
    state = context.state
    for rounds in count(1):
        before = state.mark(), len(state.reservations.of)
        send_movers_home(context)
        restore_victims(context)
        if rounds <= _ROUNDS_WITH_RIGHTS:
            spare_jobs_within_shares(context)
            serve_bookings(context)
            serve_turns(context, Tier.FUNDED)
            serve_shares(context)
        fill(context, hold_back)
        if rounds <= _ROUNDS_WITH_RIGHTS:
            serve_turns(context, Tier.OVER_BUDGET)
        if before == (state.mark(), len(state.reservations.of)):
            return
