"""A change of the budget tree, made so that no hour vanishes: renames, removals and opening balances."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from gpuplan.api.service.clusters.versions import OpeningBalance, Settings
from gpuplan.models.schema import Budget, limits
from gpuplan.planner.carry.merging import with_new_names

_NOTHING = OpeningBalance()


def with_new_ids(budgets: Iterable[Budget], new_ids: Mapping[str, str]) -> list[Budget]:
    """In the place of each old id, as a budget's own and as its parent."""
    return [
        budget.model_copy(
            update={"id": new_ids.get(budget.id, budget.id), "parent": new_ids.get(budget.parent or "", budget.parent)}
        )
        if budget.id in new_ids or budget.parent in new_ids
        else budget
        for budget in budgets
    ]


def renamed_back(budgets: Sequence[Budget], before: Settings, renamed: Mapping[str, str]) -> dict[str, str]:
    """A tree that has a renamed budget's old id in place of its new one undoes the rename."""
    kept = {budget.id for budget in budgets}
    gone = {budget.id for budget in before.budgets} - kept - renamed.keys()
    returns = [(new, old) for old, new in before.aliases.items() if old in kept and new in gone]
    claims = Counter(new for new, _ in returns)
    return {new: old for new, old in returns if claims[new] == 1}


def changed(
    before: Settings, budgets: Sequence[Budget], renamed: Mapping[str, str], last_epoch_at: datetime | None
) -> Settings:
    """The settings with this tree in place of theirs."""
    kept = {budget.id for budget in budgets}
    known = before.parents
    retired = {
        name: renamed.get(parent or "", parent)
        for name, parent in known.items()
        if name not in kept and name not in renamed
    }
    aliases = {old: renamed.get(new, new) for old, new in before.aliases.items()} | dict(renamed)
    sources = Counter(renamed.values())
    moves = {new: old for old, new in renamed.items() if sources[new] == 1 and new not in known}
    added_at = (
        dict.fromkeys(kept - known.keys() - before.aliases.keys() - moves.keys(), last_epoch_at) | before.added_at
    )
    added_at |= {new: before.added_at.get(old) for new, old in moves.items()}
    budgets, former_balances = _with_opening_balances(before, budgets, renamed, moves)
    return before.model_copy(
        update={
            "budgets": budgets,
            "retired": retired,
            "aliases": {old: new for old, new in aliases.items() if old not in kept},
            "former_balances": former_balances,
            "added_at": {name: time for name, time in sorted(added_at.items()) if time},
            "bookings": with_new_names(before.bookings, renamed),
        }
    )


def _with_opening_balances(
    before: Settings, budgets: Sequence[Budget], renamed: Mapping[str, str], moves: Mapping[str, str]
) -> tuple[list[Budget], dict[str, OpeningBalance]]:
    """The budgets, each with its earlier balance unless it was retyped; and the balances that none of them holds.

    A plain rename `moves` a balance. In a merge it stays under its old id, and so returns if that does.
    """
    own = {budget.id: OpeningBalance.of(budget) for budget in before.budgets}
    former = dict(before.former_balances)
    for name in own.keys() - {budget.id for budget in budgets}:
        _add(former, name, own[name])
    merged: defaultdict[str, list[str]] = defaultdict(list)
    for old, new in renamed.items():
        merged[new] += [old] * (old in former and moves.get(new) != old)
    completed = []
    for budget in budgets:
        if budget.id in own:
            earlier, typed = own[budget.id], "used_gpu_hours" in budget.model_fields_set
        else:
            earlier, typed = former.pop(moves.get(budget.id, budget.id), _NOTHING), bool(budget.used_gpu_hours)
        # A balance that only came along with one of the merged budgets was not retyped.
        typed = typed and all(former[old].used_gpu_hours != budget.used_gpu_hours for old in merged[budget.id])
        balance = OpeningBalance.of(budget) if typed else earlier
        together = sum((former[old] for old in merged[budget.id]), earlier)
        retyped_as_one = typed and (budget.id not in own or balance.used_gpu_hours >= together.used_gpu_hours - 1e-6)
        for old in merged[budget.id] if retyped_as_one else ():
            del former[old]
        completed.append(budget.model_copy(update=dict(balance)))
    return completed, {name: balance for name, balance in sorted(former.items()) if balance.used_gpu_hours}


def _add(balances: dict[str, OpeningBalance], name: str, balance: OpeningBalance) -> None:
    total = balances.get(name, _NOTHING) + balance
    balances[name] = total.model_copy(update={"used_gpu_hours": min(total.used_gpu_hours, limits.AMOUNT)})
