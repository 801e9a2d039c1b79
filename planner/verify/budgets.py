"""The verifier's reading of the budget tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpuplan.models import schema


@dataclass(slots=True, eq=False)
class Budget:
    given: schema.Budget
    parent: Budget | None
    fraction: float
    entitled: float
    used: float
    children: list[Budget] = field(default_factory=list)
    caps: tuple[tuple[str, str, int], ...] = ()
    """The `max_gpus` above it, each as its kind, the budget's id and the cap."""
    solvent: bool = False
    at_the_line: bool = False
    assurance: float = 0.0

    @property
    def id(self) -> str:
        return self.given.id

    def upwards(self) -> Iterator[Budget]:
        """It, and every budget above it."""
        budget: Budget | None = self
        while budget:
            yield budget
            budget = budget.parent


def price(policy: schema.Policy, name: str, default: float) -> float:
    """Of an hour of a GPU type or a resource."""
    return next((each for priced, each in policy.prices.items() if priced.lower() == name.lower()), default)


def read_budgets(snapshot: schema.Snapshot) -> list[Budget]:
    """Parents before children."""
    policy, capacity = snapshot.policy, snapshot.capacity_gpu_hours or _capacity(snapshot)
    under = defaultdict(list)
    for given in sorted(snapshot.budgets, key=lambda given: given.id):
        boosted = [boost.share for boost in given.boosts if boost.start <= snapshot.now < boost.end]
        under[given.parent].append((given, boosted[0] if boosted else given.share))
    budgets: list[Budget] = []
    parents: list[Budget | None] = [None]
    for parent in parents:
        siblings = under[parent.id if parent else None]
        total = sum(share for _, share in siblings)
        for given, share in siblings:
            fraction = (parent.fraction if parent else 1.0) * (share / total if total else 1 / len(siblings))
            budget = Budget(given, parent, fraction, fraction * capacity, given.used_gpu_hours)
            own_cap = () if given.max_gpus is None else (("max_gpus", given.id, given.max_gpus),)
            budget.caps = own_cap + (parent.caps if parent else ())
            budgets.append(budget)
            parents += [budget] * (given.id in under)
            if parent:
                parent.children.append(budget)
    for budget in reversed(budgets):
        budget.used += sum([child.used for child in budget.children])
    _judge(budgets, policy)
    return budgets


def _capacity(snapshot: schema.Snapshot) -> float:
    policy = snapshot.policy
    hourly: list[float] = [node.gpus for node in snapshot.nodes]
    if policy.prices:
        hourly = [
            node.gpus * price(policy, node.gpu_type, 1)
            + sum(amount * price(policy, name, 0) for name, amount in node.resources.items())
            for node in snapshot.nodes
        ]
    return sum(sorted(hourly)) * policy.lookback / 3600


def _judge(budgets: list[Budget], policy: schema.Policy) -> None:
    """Solvency, the line and assurance. Each hangs on the best lender above a budget, or the worst debtor."""
    never = -float("inf")
    above: dict[Budget | None, tuple[float, float, bool]] = {None: (never, never, False)}
    for budget in budgets:
        lent_hours, lent_part, under_a_debtor = above[budget.parent]
        deficit = budget.entitled - budget.used
        part = deficit / budget.entitled if budget.entitled else never
        budget.solvent = budget.fraction > 0 and max(deficit, lent_hours) > 1e-6
        budget.at_the_line = budget.entitled > 0 and (
            abs(part) <= policy.margin or abs(max(part, lent_part)) <= policy.margin
        )
        if budget.solvent and not under_a_debtor:
            budget.assurance = 1 if deficit > policy.far_behind * budget.entitled else policy.floor
        if budget.children:
            lends = (max(deficit, lent_hours), max(part, lent_part)) if budget.fraction < 1 else (lent_hours, lent_part)
            above[budget] = *lends, under_a_debtor or -deficit > policy.margin * budget.entitled
