"""The terms on which room is sought: which jobs may give way, and the price of each."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpuplan.models import tuning
from gpuplan.models.objective import scale
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.planner.state.placement import Placement

Rate = Callable[[PlannedJob], float | None]
"""The price of each GPU that a job gives up, or None if it stays."""


@dataclass(frozen=True, eq=False, slots=True)
class Basis:
    """Terms that many jobs seek room on, so that a table of them is worth keeping."""

    rate: Rate | None
    closes: Callable[[PlannedJob], bool] | None = None
    """Whether a job rules its whole node out."""


class Terms(NamedTuple):
    """One job's terms. Whoever gives way on them must do so on their basis too, or be listed in `also`."""

    basis: Basis
    rate: Rate | None
    also: Sequence[PlannedJob] = ()
    waste: float = tuning.SOME_WASTE
    """How much of a victim's room beyond the job's needs is reckoned as lost, and not as room for others."""
    frees_caps: bool = True


FREE = Terms(Basis(None), None)


def narrowed(basis: Basis, gives_way: Callable[[PlannedJob], bool], frees_caps: bool = True) -> Terms:
    """Terms on which only some of the basis's jobs give way, at its prices."""
    rate = basis.rate or (lambda _: None)
    return Terms(basis, lambda other: rate(other) if gives_way(other) else None, frees_caps=frees_caps)


class Bases:
    """The bases of one placement."""

    def __init__(self, state: Placement) -> None:
        rates = _Rates(state)
        self.anything = Basis(rates.anything)
        """All unprotected work, and starts."""
        self.outside_shares = Basis(rates.outside_shares)
        """The same without the jobs by which floors were reckoned, and the starts that have a right."""
        self.reclaimable = Basis(
            lambda job: rates.outside_shares(job) if job.running or job.tier < Tier.FUNDED else None
        )
        """The same without funded starts."""
        self.unfunded = Basis(lambda job: None if job.tier is Tier.FUNDED else rates.anything(job))
        self.yielding = Basis(lambda job: None if job.tier is Tier.FUNDED or job.about_to_save else rates.anything(job))
        self.starts = Basis(lambda job: None if job.running else rates.anything(job))
        self.moving = Basis(rates.moving)
        """Jobs that can lie elsewhere. Those that the plan starts or moves anyway do so almost for nothing."""
        self.later = Basis(rates.later, rates.arrives_for_good)
        """All work whose protection ends within `max_min_runtime`: the least worth first, then the soonest."""
        self.later_outside_shares = Basis(
            lambda job: None if job.within_share or job.right else rates.later(job), rates.arrives_for_good
        )
        self.ending = Basis(rates.ending, lambda job: job in state.arrivals and job.ends == math.inf)
        """All work that has a time limit, the soonest first."""
        self.emptying = Basis(rates.emptying)
        """All work, for a job that can only wait until its nodes are empty."""


class _Rates:
    def __init__(self, state: Placement) -> None:
        self._state, problem = state, state.problem
        self._latest = round(problem.now + problem.policy.max_min_runtime, 6)
        self._per_second = tuning.POINTS_AN_HOUR * scale(problem.policy.weights, True) / 3600

    def anything(self, job: PlannedJob) -> float | None:
        if not (job.reclaimable or self._state.yields(job)):
            return None
        tally = self._state.tally
        rate = (tally.loss_with_resize(job) if job.extra else tally.loss(job)) / job.shape.weight
        delay = tuning.NOTICE_AN_HOUR * job.notice_left / 3600
        return (rate * tuning.WITHIN_SHARE if job.within_share else rate) + delay

    def outside_shares(self, job: PlannedJob) -> float | None:
        return None if job.within_share or job.protected or job.right else self.anything(job)

    def moving(self, job: PlannedJob) -> float | None:
        if not self._state.shiftable(job):
            return None
        return job.shape.instances * (tuning.MOVING_ANYWAY if job in self._state.arrivals else 1)

    def later(self, job: PlannedJob) -> float | None:
        until = min(job.until, job.ends)
        if until > self._latest:
            return None
        tally = self._state.tally
        loss = (tally.loss_with_resize(job) if job.extra else tally.loss(job) - job.untimely_cost) / job.shape.weight
        loss *= tuning.WITHIN_SHARE if job.within_share or job.part else 1
        return loss + self._per_second * max(0.0, until - self._state.problem.now)

    def arrives_for_good(self, job: PlannedJob) -> bool:
        return min(job.until, job.ends) > self._latest and job in self._state.arrivals

    def ending(self, job: PlannedJob) -> float | None:
        return None if job.ends == math.inf else job.ends - self._state.problem.now

    def emptying(self, job: PlannedJob) -> float:
        """The seconds that it may yet run. Work that the planner must leave alone for long may never end."""
        longest = self._state.problem.policy.lookback + 1
        return min(
            job.ends - self._state.problem.now, longest * (tuning.WITHIN_SHARE if job.until > self._latest else 1)
        )
