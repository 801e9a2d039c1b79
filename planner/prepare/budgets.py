"""The budget tree: what each budget is entitled to, whether it is solvent, and how much it is assured of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from gpuplan.models import schema
from gpuplan.models.costs import PriceList
from gpuplan.models.problem.budgets import Cap, PlannedBudget

_SOLVENT_ABOVE_GPU_HOURS = 1e-6


def read_budgets(snapshot: schema.Snapshot) -> list[PlannedBudget]:
    """Parents before children, and otherwise by id."""
    under: defaultdict[str | None, list[schema.Budget]] = defaultdict(list)
    for given in sorted(snapshot.budgets, key=lambda given: given.id):
        under[given.parent].append(given)
    capacity = snapshot.capacity_gpu_hours or _hourly_capacity(snapshot) * snapshot.policy.lookback / 3600
    budgets = _siblings(under[None], None, snapshot, capacity)
    for parent in budgets:
        if parent.id in under:
            parent.children = _siblings(under[parent.id], parent, snapshot, capacity)
            budgets += parent.children
    for budget in reversed(budgets):
        if budget.children:
            budget.used_gpu_hours += sum(child.used_gpu_hours for child in budget.children)
    _set_standing(budgets, snapshot.policy)
    return budgets


def _hourly_capacity(snapshot: schema.Snapshot) -> float:
    """The priced hours that all listed nodes give in an hour."""
    if not snapshot.policy.prices:
        return sum([node.gpus for node in snapshot.nodes])
    prices = PriceList(snapshot.policy.prices)
    each = [node.gpus * prices.of_gpu(node.gpu_type) + prices.of_resources(node.resources) for node in snapshot.nodes]
    # Sorted, as a sum of floats would otherwise depend on the order of the nodes.
    return sum(sorted(each))


def _siblings(
    given: Sequence[schema.Budget], parent: PlannedBudget | None, snapshot: schema.Snapshot, capacity: float
) -> list[PlannedBudget]:
    """Siblings whose shares are all 0 split their parent's fraction evenly."""
    shares = [_share_at(each, snapshot.now) for each in given]
    total, siblings = sum(shares), []
    for each, share in zip(given, shares, strict=True):
        fraction = (parent.fraction if parent else 1.0) * (share / total if total else 1 / len(given))
        budget = PlannedBudget(each.id, each.used_gpu_hours, each.max_gpus, fraction, fraction * capacity, parent)
        budget.caps = parent.caps if parent else ()
        if each.max_gpus is not None:
            budget.caps = (Cap(each.id, each.max_gpus), *budget.caps)
        if snapshot.policy.fair_between_users:
            budget.user_hours.update(each.used_by_user.items())
        siblings.append(budget)
    return siblings


def _share_at(budget: schema.Budget, now: datetime) -> float:
    """That of a boost, while one lasts."""
    for boost in budget.boosts:
        if boost.covers(now):
            return boost.share
    return budget.share


def _set_standing(budgets: Sequence[PlannedBudget], policy: schema.Policy) -> None:
    """A budget in credit lends to those under it, unless it is the whole cluster's.

    A leaf is also at the line when the lender that its solvency hangs on is.
    """
    lenders: set[PlannedBudget | None] = set()
    overdrawn: set[PlannedBudget | None] = set()
    best_credit: dict[PlannedBudget | None, float] = {None: -float("inf")}
    """For each budget, the most credit that it or any lender above it has, as a part of that one's entitlement."""
    margin = policy.margin
    for budget in budgets:
        deficit, entitled, parent = budget.deficit_gpu_hours, budget.entitled_gpu_hours, budget.parent
        in_credit, lends = deficit > _SOLVENT_ABOVE_GPU_HOURS, budget.fraction < 1
        credit = deficit / entitled if entitled else -float("inf")
        budget.solvent = budget.fraction > 0 and (in_credit or parent in lenders)
        best = max(credit, best_credit[parent])
        budget.at_the_line = entitled > 0 and (abs(credit) <= margin or abs(best) <= margin)
        if budget.solvent and parent not in overdrawn:
            budget.assurance = 1.0 if deficit > policy.far_behind * entitled else policy.floor
        best_credit[budget] = best if lends else best_credit[parent]
        if parent in lenders or (in_credit and lends):
            lenders.add(budget)
        if parent in overdrawn or -deficit > margin * entitled:
            overdrawn.add(budget)
