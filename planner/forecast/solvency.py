"""When each spent budget funds jobs again: the first time that it, or a budget that lends to it, is in credit.

Whether a job is charged depends on its budget's solvency, which depends on who was charged. So time goes on in steps.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuplan.models.costs import PriceList
from gpuplan.models.schema import Budget, Job, Plan, Snapshot
from gpuplan.planner.carry.window import Hours, SlidingWindow
from gpuplan.planner.forecast.clock import NEVER, Clock

_STEPS_A_LOOKBACK = 1008
"""Ten minutes each, of a week."""
_FAR_STEPS = 500
"""For all that lies more than two lookbacks ahead."""
_BOOST_EDGES = 100
"""Shares are followed through this many changes, the nearest first."""
_IN_CREDIT = 1e-6


class Stay(NamedTuple):
    """A run, as the forecast expects it."""

    job: Job
    """With its `run`."""
    since: float
    until: float
    protected_until: float


class Solvency:
    """Follows the budgets that the snapshot's own plan calls spent."""

    def __init__(self, snapshot: Snapshot, plan: Plan) -> None:
        self._snapshot, self._clock, self._policy = snapshot, Clock(snapshot.now), snapshot.policy
        self._tree = _Tree(snapshot.budgets)
        spent = {report.id for report in plan.budgets if not report.solvent}
        self._spent = np.array([budget.id in spent for budget in snapshot.budgets], dtype=bool)
        tops = {budget.id for budget in snapshot.budgets if budget.parent is None}
        self._capacity = sum(report.entitled_gpu_hours for report in plan.budgets if report.id in tops)
        boosts = [boost for budget in snapshot.budgets for boost in budget.boosts]
        edges = {self._clock.seconds(edge) for boost in boosts for edge in (boost.start, boost.end)}
        self._edges = set(sorted(edge for edge in edges if edge > 0)[:_BOOST_EDGES])
        self._prices, self._types = PriceList(self._policy.prices), {node.id: node.gpu_type for node in snapshot.nodes}

    def recoveries(self, opening: Callable[[], SlidingWindow], stays: Iterable[Stay]) -> dict[str, float]:
        """When each spent budget recovers, given these runs. `opening` makes the snapshot's window."""
        if not self._spent.any():
            return {}
        window = opening()
        changes, last = self._charge(window, stays)
        tree, found = self._tree, np.where(self._spent, NEVER, 0.0)
        fractions, rates = tree.fractions(self._snapshot.now), np.zeros(len(found))
        credit = tree.credit(fractions, self._capacity, window.hours_at(0.0))
        for begin, end in pairwise(self._times(last)):
            if begin in self._edges:
                fractions = tree.fractions(self._clock.moment(begin))
                credit = tree.credit(fractions, self._capacity, window.hours_at(begin))
                found[(found == NEVER) & (credit > _IN_CREDIT)] = begin
            while changes and changes[-1][0] <= (begin + end) / 2:
                _, leaf, change = changes.pop()
                rates[leaf] += change
            window.charge_each(rates * (credit > _IN_CREDIT), begin, end)
            before, credit = credit, tree.credit(fractions, self._capacity, window.hours_at(end))
            for number in ((found == NEVER) & (credit > _IN_CREDIT)).nonzero()[0]:
                part = max(0.0, -before[number]) / max(credit[number] - before[number], _IN_CREDIT)
                found[number] = math.floor(begin + part * (end - begin) + 1e-3) + 1.0
            if found.max() < NEVER:
                break
        budgets = zip(self._snapshot.budgets, found.tolist(), self._spent, strict=True)
        return {budget.id: at for budget, at, spent in budgets if spent and at < NEVER}

    def _charge(self, window: SlidingWindow, stays: Iterable[Stay]) -> tuple[list[tuple[float, int, float]], float]:
        """Enter the hours that are charged whatever happens, and give the time at which the last of them ends.

        The others are charged while their leaf is solvent. They are returned as changes in its rate, the soonest last.
        """
        changes, last = [], 0.0
        for stay in stays:
            job = stay.job
            if job.run is None or job.budget is None or job.budget not in self._tree.leaves:
                continue
            rate = self._prices.of_job(job, job.sizes(job.run), [self._types.get(node, "") for node in job.run.nodes])
            leaf, since = self._tree.leaves[job.budget], stay.since
            for start, end in [*sorted(self._always_charged(stay)), (NEVER, NEVER)]:
                start, end = min(max(start, since), stay.until), min(max(end, since), stay.until)
                if job.min_runtime and since < start:
                    changes += [(since, leaf, rate), (start, leaf, -rate)]
                window.charge(job.budget, rate, start, end)
                since, last = end, max(last, end if start < end < NEVER else 0.0)
        return sorted(changes, reverse=True), last

    def _always_charged(self, stay: Stay) -> Iterator[tuple[float, float]]:
        """While a run is protected or lies on its budget's booking, or all the time if it cannot be stopped."""
        job = stay.job
        yield stay.since, NEVER if job.expedite or not self._policy.reclaim else stay.protected_until
        for booking in self._snapshot.bookings:
            if job.run and booking.budget in self._tree.path(job.budget) and {*job.run.nodes} <= {*booking.nodes}:
                yield self._clock.seconds(booking.start), self._clock.seconds(booking.end)

    def _times(self, last: float) -> list[float]:
        """Until every charge that is sure has left the window, and every boost has begun and ended."""
        lookback = self._policy.lookback or 1.0
        near = np.linspace(0.0, 2 * lookback, 2 * _STEPS_A_LOOKBACK + 1).tolist()
        end = max([last, *self._edges]) + lookback
        far = np.geomspace(near[-1], end, _FAR_STEPS).tolist() if end > near[-1] else []
        return sorted({*near, *far, *self._edges})


class _Tree:
    """The budgets by their numbers, in the snapshot's order."""

    def __init__(self, budgets: Sequence[Budget]) -> None:
        self._budgets, self._parent = budgets, {budget.id: budget.parent for budget in budgets}
        numbers, parents = {budget.id: number for number, budget in enumerate(budgets)}, {*self._parent.values()}
        self.leaves = {name: number for name, number in numbers.items() if name not in parents}
        pairs = [(numbers[budget.id], numbers[name]) for budget in budgets for name in self.path(budget.id)]
        self._below, self._above = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
        """Each budget, beside itself and each one above it."""
        self._firsts = (self._below == self._above).nonzero()[0]

    def path(self, name: str | None) -> Iterator[str]:
        while name is not None:
            yield name
            name = self._parent[name]

    def fractions(self, moment: datetime) -> NDArray[np.float64]:
        """Each budget's part of the cluster at a moment, with the boosts that hold then."""
        budgets = self._budgets
        shares = [next((boost.share for boost in one.boosts if boost.covers(moment)), one.share) for one in budgets]
        siblings, totals = Counter(budget.parent for budget in budgets), defaultdict[str | None, float](float)
        for budget, share in zip(budgets, shares, strict=True):
            totals[budget.parent] += share
        parts = [
            share / totals[budget.parent] if totals[budget.parent] else 1 / siblings[budget.parent]
            for budget, share in zip(budgets, shares, strict=True)
        ]
        return np.multiply.reduceat(np.array(parts)[self._above], self._firsts)

    def credit(self, fractions: NDArray[np.float64], capacity: float, own_use: Hours) -> Hours:
        """The largest deficit that each budget may draw on: its own, or that of one above which is not the whole."""
        deficits = fractions * capacity - np.bincount(self._above, own_use[self._below], len(own_use))
        lends = (self._below == self._above) | (fractions[self._above] < 1)
        best = np.maximum.reduceat(np.where(lends, deficits[self._above], -np.inf), self._firsts)
        return np.where(fractions > 0, best, -1.0)
