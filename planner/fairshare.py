"""Hierarchical fair share: what each budget is entitled to, whether it is solvent, and its target now."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import networkx as nx

from gpuplan.models.objective import value_curve
from gpuplan.models.problem import Account, Gang
from gpuplan.models.schema import Budget, Weights

_SOLVENT_ABOVE_GPU_HOURS = 1e-6
_HALF_LAG = 0.15
"""A budget this far behind its entitlement gets half of the most that lagging can add."""
_LEVEL_WEIGHT = 0.75
"""How much of a leaf's lag is decided at each level, from the top; the rest is left to the levels below."""


def open_accounts(budgets: Sequence[Budget], capacity_gpu_hours: float) -> list[Account]:
    """Every budget with its fraction, use and solvency, parents before children and otherwise by id."""
    given = {budget.id: budget for budget in budgets}
    tree: nx.DiGraph[str] = nx.DiGraph()
    tree.add_nodes_from(given)
    tree.add_edges_from((budget.parent, budget.id) for budget in budgets if budget.parent is not None)
    accounts: dict[str, Account] = {}
    for name in (name for generation in nx.topological_generations(tree) for name in sorted(generation)):
        budget = given[name]
        account = accounts[name] = Account(name, budget.max_gpus, budget.used_gpu_hours)
        if budget.parent is not None:
            parent = account.parent = accounts[budget.parent]
            parent.children.append(account)
            account.caps = parent.caps
        if budget.max_gpus is not None:
            account.caps = ((account, budget.max_gpus), *account.caps)
    ordered = list(accounts.values())
    for account in reversed(ordered):
        account.used_gpu_hours += sum(child.used_gpu_hours for child in account.children)
    for fraction, siblings in [(None, _tops(ordered)), *((account, account.children) for account in ordered)]:
        total = sum(given[sibling.id].share for sibling in siblings)
        for sibling in siblings:
            part = given[sibling.id].share / total if total else 1 / len(siblings)
            sibling.fraction = (fraction.fraction if fraction else 1.0) * part
            sibling.entitled_gpu_hours = sibling.fraction * capacity_gpu_hours
    lenders: set[Account | None] = set()
    for account in ordered:
        in_credit = account.deficit_gpu_hours > _SOLVENT_ABOVE_GPU_HOURS
        account.solvent = account.fraction > 0 and (in_credit or account.parent in lenders)
        if account.parent in lenders or (in_credit and account.fraction < 1):
            lenders.add(account)
    return ordered


def set_targets(accounts: Sequence[Account], demand: Mapping[Account, int], gpus: int, weights: Weights) -> None:
    """Split the GPUs down the tree, and give each leaf its value curve.

    Targets follow demand and not what runs, so that carrying out a plan leaves them where they were.
    """
    wanted: dict[Account, float] = {}
    for account in reversed(accounts):
        asked = demand.get(account, 0) + sum(wanted[child] for child in account.children)
        wanted[account] = min(asked, asked if account.max_gpus is None else account.max_gpus) * (account.fraction > 0)
    targets = _level(_tops(accounts), gpus, wanted, weights.horizon_hours)
    for account in accounts:
        targets.update(_level(account.children, targets[account], wanted, weights.horizon_hours))
        account.target_gpus = int(targets[account] + 0.5 + 1e-6)
    for leaf, lag in _lags(accounts, weights.behind).items():
        leaf.curve = value_curve(weights, leaf, lag)


def _tops(accounts: Sequence[Account]) -> list[Account]:
    return [account for account in accounts if account.parent is None]


def _level(
    siblings: Sequence[Account], gpus: float, wanted: Mapping[Account, float], horizon_hours: float
) -> dict[Account, float]:
    """Share out GPUs so as to level `(used + horizon x gpus) / fraction`, nobody getting more than they want."""
    if sum(wanted[sibling] for sibling in siblings) <= gpus:
        return {sibling: wanted[sibling] for sibling in siblings}
    # A sibling too slight to divide by is as good as one with no share.
    rising = [sibling for sibling in siblings if wanted[sibling] and sibling.fraction > 1e-100]
    turns = []
    for sibling in rising:
        begins = sibling.used_gpu_hours / horizon_hours / sibling.fraction
        turns += [(begins, sibling.fraction), (begins + wanted[sibling] / sibling.fraction, -sibling.fraction)]
    level = given = rate = 0.0
    for turn, change in sorted(turns):
        if rate > 0 and given + rate * (turn - level) >= gpus:
            level += (gpus - given) / rate
            break
        given, level, rate = given + rate * (turn - level), turn, rate + change
    shares = dict.fromkeys(siblings, 0.0)
    for sibling in rising:
        share = level * sibling.fraction - sibling.used_gpu_hours / horizon_hours
        shares[sibling] = min(max(share, 0.0), wanted[sibling])
    return shares


def _lags(accounts: Sequence[Account], most: int) -> dict[Account, int]:
    """From 0 to about `most` for each leaf. One that is further behind gets more, however slight the difference."""
    behind = _behind(accounts)
    steps: dict[float, int] = {}
    last = -1
    for standing in sorted(set(behind.values())):
        last = steps[standing] = min(max(round(most * (standing + 1) / 2), last + 1), most + most // 10)
    return {leaf: steps[standing] for leaf, standing in behind.items()}


def _behind(accounts: Sequence[Account]) -> dict[Account, float]:
    """For each leaf, from -1 (far ahead) to 1 (far behind), the upper levels counting most."""
    above: dict[Account | None, tuple[float, float]] = {None: (0.0, 1.0)}
    behind = {}
    for account in accounts:
        decided, left = above[account.parent]
        deficit, entitled = account.deficit_gpu_hours, account.entitled_gpu_hours
        own = deficit / (abs(deficit) + _HALF_LAG * entitled) if deficit else 0.0
        if not account.children:
            behind[account] = round(decided + left * own, 9) if entitled else -1.0
        elif account.fraction < 1:
            above[account] = decided + left * _LEVEL_WEIGHT * own, left * (1 - _LEVEL_WEIGHT)
        else:
            above[account] = decided, left
    return behind


def held_under(accounts: Sequence[Account], gangs: Iterable[Gang]) -> Counter[Account | None]:
    """The GPUs of these jobs under each budget, its children's included."""
    held: Counter[Account | None] = Counter()
    for gang in gangs:
        held[gang.account] += gang.gpus
    for account in reversed(accounts):
        held[account.parent] += held[account]
    return held
