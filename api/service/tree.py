"""A change of the budget tree, made so that no hour vanishes: renames, removals and opening balances."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from gpuplan.api.service.bodies import OpeningBalance, Settings
from gpuplan.models.schema import Budget, limits
from gpuplan.planner.carry.merging import with_new_names

_NOTHING = OpeningBalance()


def as_the_operator_has_it(reported: Sequence[Budget], before: Settings) -> list[Budget]:
    """A cluster's own tree, with the renames and boosts that were made at the service."""
    aliases = before.aliases
    boosts = {budget.id: budget.boosts for budget in before.budgets}
    parents = {budget.id: budget.parent for budget in reported}
    budgets: dict[str, Budget] = {}
    for budget in reported:
        name = aliases.get(budget.id, budget.id)
        parent = budget.parent
        while parent is not None and aliases.get(parent, parent) == name:
            parent = parents[parent]
        changes = {
            "id": name,
            "parent": aliases.get(parent or "", parent),
            "boosts": budget.boosts or boosts.get(name, []),
        }
        if name == budget.id or name not in budgets:
            budgets[name] = budget.model_copy(update=changes)
    return list(budgets.values())


def renamed_back(budgets: Sequence[Budget], before: Settings, renamed: Mapping[str, str]) -> dict[str, str]:
    """A tree that has a renamed budget's old id in place of its new one undoes the rename."""
    kept = {budget.id for budget in budgets}
    gone = {budget.id for budget in before.budgets} - kept - renamed.keys()
    returns = [(new, old) for old, new in before.aliases.items() if old in kept and new in gone]
    claims = Counter(new for new, _ in returns)
    return {new: old for new, old in returns if claims[new] == 1}


def changed(before: Settings, budgets: Sequence[Budget], renamed: Mapping[str, str]) -> Settings:
    """The settings with this tree in place of theirs."""
    kept = {budget.id for budget in budgets}
    known = before.retired | {budget.id: budget.parent for budget in before.budgets}
    retired = {
        name: renamed.get(parent or "", parent)
        for name, parent in known.items()
        if name not in kept and name not in renamed
    }
    aliases = {old: renamed.get(new, new) for old, new in before.aliases.items()} | dict(renamed)
    budgets, former_balances = _with_opening_balances(before, budgets, renamed)
    return before.model_copy(
        update={
            "budgets": budgets,
            "retired": retired,
            "aliases": {old: new for old, new in aliases.items() if old not in kept},
            "former_balances": former_balances,
            "bookings": with_new_names(before.bookings, renamed),
        }
    )


def _with_opening_balances(
    before: Settings, budgets: Sequence[Budget], renamed: Mapping[str, str]
) -> tuple[list[Budget], dict[str, OpeningBalance]]:
    """The budgets, each with its earlier balance unless it was retyped; and the balances that none of them holds."""
    own = {budget.id: OpeningBalance.of(budget) for budget in before.budgets}
    inherited: dict[str, OpeningBalance] = {}
    former: dict[str, OpeningBalance] = {}
    for name, balance in before.former_balances.items():
        _add(inherited if name in before.retired else former, renamed.get(name, name), balance)
    kept = {budget.id for budget in budgets}
    for name in own.keys() - kept:
        _add(inherited, renamed.get(name, name), own[name])
    completed = []
    for budget in budgets:
        legacy = inherited.pop(budget.id, _NOTHING)
        earlier = own.get(budget.id)
        if earlier is None:
            balance = OpeningBalance.of(budget) if budget.used_gpu_hours else legacy
        else:
            balance = OpeningBalance.of(budget) if "used_gpu_hours" in budget.model_fields_set else earlier
            # Merged into a budget that has its own balance. It is kept apart, unless the two were retyped as one.
            if balance.used_gpu_hours < (earlier + legacy).used_gpu_hours - 1e-6:
                _add(former, budget.id, legacy)
        completed.append(budget.model_copy(update=dict(balance)))
    for name, balance in inherited.items():
        _add(former, name, balance)
    return completed, {name: balance for name, balance in sorted(former.items()) if balance.used_gpu_hours}


def _add(balances: dict[str, OpeningBalance], name: str, balance: OpeningBalance) -> None:
    total = balances.get(name, _NOTHING) + balance
    balances[name] = total.model_copy(update={"used_gpu_hours": min(total.used_gpu_hours, limits.AMOUNT)})
