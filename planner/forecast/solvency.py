"""When each spent budget funds jobs again: the first time that it, or a budget that lends to it, is in credit."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from gpuplan.models.schema import Budget, Plan, Snapshot
from gpuplan.planner.forecast.clock import HOUR, NEVER, Clock
from gpuplan.planner.forecast.ledger import Ledger, Payer, Slopes

_BOOST_EDGES = 100
"""Shares are followed through this many changes, the nearest first."""


class Owed(NamedTuple):
    """A charge that is still running: so many hours an hour, between two times."""

    budget: str
    start: float
    end: float
    rate: float


class Solvency:
    """Follows the budgets that the snapshot's own plan calls spent."""

    def __init__(self, snapshot: Snapshot, plan: Plan, clock: Clock) -> None:
        given = {budget.id: budget for budget in snapshot.budgets}
        self._clock = clock
        self._tree = _parents_first(snapshot.budgets)
        self._spent = {report.id for report in plan.budgets if not report.solvent}
        self._capacity = sum(report.entitled_gpu_hours for report in plan.budgets if given[report.id].parent is None)
        boosts = [boost for budget in snapshot.budgets for boost in budget.boosts]
        edges = {clock.seconds(edge) for boost in boosts for edge in (boost.start, boost.end)}
        self._edges = sorted(edge for edge in edges if edge > 0)[:_BOOST_EDGES]

    def recoveries(self, ledger: Ledger, running: Iterable[Owed]) -> dict[str, float]:
        """The time for each spent budget that recovers, given what was charged and what is still running."""
        found: dict[str, float] = {}
        use = self._use_under_each(ledger, running) if self._spent else {}
        for begin, end in pairwise([0.0, *self._edges, NEVER]):
            if len(found) == len(self._spent):
                break
            fractions = _fractions(self._tree, self._clock.moment(begin))
            lends_from: dict[str | None, float] = {None: NEVER}
            for budget in self._tree:
                fraction = fractions[budget.id]
                in_credit = _first_below(use[budget.id], fraction * self._capacity, begin) if fraction else NEVER
                solvent_from = min(in_credit, lends_from[budget.parent])
                lends_from[budget.id] = solvent_from if fraction < 1 else NEVER
                if fraction and solvent_from < end and budget.id in self._spent:
                    found.setdefault(budget.id, solvent_from)
        return found

    def _use_under_each(self, ledger: Ledger, running: Iterable[Owed]) -> Mapping[str, Slopes]:
        """Each budget's own use and its children's."""
        use: dict[str, Slopes] = {
            budget.id: defaultdict(float, ledger.slopes.get(Payer(budget.id), {})) for budget in self._tree
        }
        for owed in running:
            for at, change in ((owed.start, owed.rate), (owed.end, -owed.rate)):
                use[owed.budget][at] += change
                use[owed.budget][at + ledger.lookback] -= change
        for budget in reversed(self._tree):
            if budget.parent is not None:
                for at, change in use[budget.id].items():
                    use[budget.parent][at] += change
        return use


def _parents_first(budgets: Sequence[Budget]) -> list[Budget]:
    children = defaultdict(list)
    for budget in sorted(budgets, key=lambda budget: budget.id):
        children[budget.parent].append(budget)
    ordered = children[None]
    for budget in ordered:
        ordered.extend(children[budget.id])
    return ordered


def _fractions(tree: Sequence[Budget], moment: datetime) -> dict[str | None, float]:
    """Each budget's part of the cluster at a moment, with the boosts that hold then."""
    shares = {
        budget.id: next((boost.share for boost in budget.boosts if boost.covers(moment)), budget.share)
        for budget in tree
    }
    siblings = Counter(budget.parent for budget in tree)
    totals: dict[str | None, float] = defaultdict(float)
    for budget in tree:
        totals[budget.parent] += shares[budget.id]
    fractions: dict[str | None, float] = {None: 1.0}
    for budget in tree:
        total = totals[budget.parent]
        part = shares[budget.id] / total if total else 1 / siblings[budget.parent]
        fractions[budget.id] = fractions[budget.parent] * part
    return fractions


def _first_below(use: Slopes, entitled: float, begin: float) -> float:
    """The first whole second from `begin` on at which the use is less than the entitlement."""
    hours = growth = 0.0
    for start, end in pairwise([*sorted({begin, *use}), NEVER]):
        growth += use.get(start, 0.0)
        if start >= begin:
            if hours < entitled - 1e-6:
                return start
            crossing = start + (entitled - hours) / growth * HOUR if growth < -1e-9 else NEVER
            if crossing < end - 1e-3:
                return math.floor(crossing + 1e-3) + 1.0
        hours += growth * (end - start) / HOUR
    return NEVER
