"""The verifier's reading of the budget tree: fractions, hours, solvency, the line and assurance."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from gpuplan.models import schema


@dataclass(slots=True, eq=False)
class Cap:
    """A budget's `max_gpus`, or a limit's `max_gpus` or `max_jobs`."""

    owner: str
    """As a message names it."""
    counts: Literal["gpus", "jobs"]
    most: int


@dataclass(slots=True, eq=False)
class CheckedBudget:
    """A budget, with the hours of those below it."""

    given: schema.Budget
    id: str
    number: int
    parent: CheckedBudget | None
    fraction: float
    entitled: float
    used: float
    caps: tuple[Cap, ...]
    """Its own, and those above it."""
    children: list[CheckedBudget] = field(default_factory=list)
    solvent: bool = False
    at_the_line: bool = False
    assurance: float = 0.0

    def is_under(self, name: str) -> bool:
        """Whether it is that budget, or lies below it."""
        budget: CheckedBudget | None = self
        while budget and budget.id != name:
            budget = budget.parent
        return budget is not None


class Prices:
    """Of an hour of a GPU type or a named resource, whatever the case of its name."""

    def __init__(self, policy: schema.Policy) -> None:
        self._prices = {name.lower(): price for name, price in reversed(policy.prices.items())}

    def of_gpu(self, gpu_type: str) -> float:
        return self._prices.get(gpu_type.lower(), 1)

    def of_resources(self, amounts: dict[str, int]) -> float:
        return sum(amount * self._prices.get(name.lower(), 0) for name, amount in amounts.items()) if amounts else 0


def read_budgets(snapshot: schema.Snapshot, gpus: float) -> list[CheckedBudget]:
    """Parents before children, and otherwise by id. The cluster has so many `gpus` in all."""
    capacity = snapshot.capacity_gpu_hours or _hourly_capacity(snapshot, gpus) * snapshot.policy.lookback / 3600
    under: defaultdict[str | None, list[schema.Budget]] = defaultdict(list)
    for given in sorted(snapshot.budgets, key=lambda given: given.id):
        under[given.parent].append(given)
    budgets: list[CheckedBudget] = []
    parents: list[CheckedBudget | None] = [None]
    for parent in parents:
        siblings = under[parent.id if parent else None]
        shares = [_share_at(snapshot.now, given) if given.boosts else given.share for given in siblings]
        total = sum(shares)
        for given, share in zip(siblings, shares, strict=True):
            fraction = (parent.fraction if parent else 1.0) * (share / total if total else 1 / len(siblings))
            caps = parent.caps if parent else ()
            if given.max_gpus is not None:
                caps = (Cap(given.id, "gpus", given.max_gpus), *caps)
            entitled = fraction * capacity
            budget = CheckedBudget(
                given, given.id, len(budgets), parent, fraction, entitled, given.used_gpu_hours, caps
            )
            budgets.append(budget)
            if budget.id in under:
                parents.append(budget)
            if parent:
                parent.children.append(budget)
    for parent in filter(None, reversed(parents)):
        parent.used += sum(child.used for child in parent.children)
    _judge(budgets, snapshot.policy)
    return budgets


def _share_at(now: datetime, given: schema.Budget) -> float:
    return next((boost.share for boost in given.boosts if boost.start <= now < boost.end), given.share)


def _hourly_capacity(snapshot: schema.Snapshot, gpus: float) -> float:
    """In priced hours. It is summed in order of size, so that the order of the nodes cannot matter."""
    if not snapshot.policy.prices:
        return gpus
    prices = Prices(snapshot.policy)
    hourly = [node.gpus * prices.of_gpu(node.gpu_type) + prices.of_resources(node.resources) for node in snapshot.nodes]
    return sum(sorted(hourly))


class _Above(NamedTuple):
    """What the budgets above one mean for it."""

    lent_hours: float = -math.inf
    """The greatest deficit among those that lend: a team may spend what its siblings leave."""
    lent_part: float = -math.inf
    """The same, as a part of the lender's entitlement."""
    overdrawn: bool = False
    """Whether any of them is, by more than the margin."""


def _judge(budgets: list[CheckedBudget], policy: schema.Policy) -> None:
    """Set solvency, the line and assurance."""
    margin, far_behind, floor = policy.margin, policy.far_behind, policy.floor
    above_children: dict[CheckedBudget | None, _Above] = {None: _Above()}
    for budget in budgets:
        above = above_children[budget.parent]
        deficit = budget.entitled - budget.used
        part = deficit / budget.entitled if budget.entitled else -math.inf
        best_hours, best_part = max(deficit, above.lent_hours), max(part, above.lent_part)
        budget.solvent = budget.fraction > 0 and best_hours > 1e-6
        budget.at_the_line = budget.entitled > 0 and (abs(part) <= margin or abs(best_part) <= margin)
        if budget.solvent and not above.overdrawn:
            budget.assurance = 1 if deficit > far_behind * budget.entitled else floor
        if budget.children:
            overdrawn = above.overdrawn or -deficit > margin * budget.entitled
            lender = _Above(best_hours, best_part) if budget.fraction < 1 else above
            above_children[budget] = _Above(lender.lent_hours, lender.lent_part, overdrawn)
