"""The terms on which room is sought: which jobs may give way, and the price of each."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gpuplan.models.objective import scale
from gpuplan.models.problem import Gang, Tier
from gpuplan.planner.placement import Placement

_POINTS_AN_HOUR = 10
"""What a later date costs a reservation for each GPU: enough to decide between like victims, and no more."""
_OWN_JOB = 1e15
"""Above the loss of any lesser class of work, so that a budget's own jobs give way last."""


@dataclass(frozen=True, eq=False)
class Terms:
    rate: Callable[[Gang], float | None] | None = None
    """The price of each GPU that a job gives up on a node, or None if it stays. With no rate, every job stays."""
    givers: Callable[[], Iterable[Gang]] = tuple
    """Every job that may have a rate."""


FREE = Terms()


def reclaiming(state: Placement, up_to: Tier, gpus_needed: int | None = None) -> Terms:
    """Unprotected work of this class or a lesser one gives way.

    A victim is priced by the GPU, as if others will take up the rest of its room; with `gpus_needed`, whole.
    """

    def rate(gang: Gang) -> float | None:
        if gang.tier > up_to or not state.yields(gang):
            return None
        return state.tally.loss(gang) / min(gang.gpus, gpus_needed or gang.gpus)

    return Terms(rate, lambda: (gang for gang in state.where if gang.tier <= up_to and state.yields(gang)))


def moving(state: Placement) -> Terms:
    """Jobs that can lie elsewhere give way. Those that the plan starts or moves anyway do so almost for nothing."""

    def rate(gang: Gang) -> float | None:
        if not state.shiftable(gang):
            return None
        return gang.instances / 1024 if gang in state.arrivals else gang.instances

    return Terms(rate, lambda: filter(state.shiftable, state.where))


def ranks_above(one: Gang, other: Gang) -> bool:
    return one.account is other.account and one.tier == other.tier and one.priority > other.priority


def outranked(state: Placement, by: Gang, gang: Gang) -> bool:
    """Whether a job holds room that one of its own budget with a higher priority may take."""
    if not ranks_above(by, gang):
        return False
    if not gang.running:
        return not (state.bound_to_start(gang) or (gang.debug and not by.debug))
    # An over-budget start earns no protection, so only its first run displaces: otherwise the jobs could take turns.
    return state.yields(gang) and (by.tier is Tier.FUNDED or (by.tier is Tier.OVER_BUDGET and not by.job.restarts))


def outranking(state: Placement, by: Gang, own: list[Gang]) -> Terms:
    """These jobs of the same budget give way, the lowest priority first, and before them any lesser class of work."""
    ranks = {priority: rank for rank, priority in enumerate(sorted({gang.priority for gang in own}), 1)}
    members = set(own)

    def rate(gang: Gang) -> float | None:
        if gang in members:
            kept = 2 * ranks[gang.priority] + (not gang.job.resumable)
            return _OWN_JOB * (gang.running + 1e-3) * kept * gang.gpus / min(gang.gpus, by.gpus)
        return state.tally.loss(gang) / gang.gpus if gang.tier < by.tier and state.yields(gang) else None

    return Terms(rate, lambda: [*own, *(gang for gang in state.where if gang.tier < by.tier and state.yields(gang))])


def promising(state: Placement) -> Terms:
    """All work gives way whose protection ends within `max_min_runtime`: the least worth first, then the soonest."""
    problem = state.problem
    horizon = round(problem.now + problem.policy.max_min_runtime, 6)
    hourly = _POINTS_AN_HOUR * scale(problem.policy.weights, True) / 3600

    def rate(gang: Gang) -> float | None:
        if gang.until > horizon:
            return None
        return state.tally.loss(gang) / gang.gpus + hourly * max(0.0, gang.until - problem.now)

    return Terms(rate, lambda: state.where)
