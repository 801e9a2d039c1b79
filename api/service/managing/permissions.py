"""What a division's manager may change: how its share is divided among the budgets under it, and nothing else."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.api.service.access import Caller, Right
from gpuplan.api.service.clusters.versions import Settings, lineage
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.managing import items
from gpuplan.api.service.managing.differences import name_of
from gpuplan.api.service.managing.proposals import Proposal


def check(caller: Caller, before: Settings, proposal: Proposal) -> None:
    """It looks at the outcome, so it holds for every route."""
    if caller.right is Right.ADMIN:
        return
    top = caller.budget
    if top is None or top not in {budget.id for budget in before.budgets}:
        raise Refusal(403, f"{caller.name} manages {top}, which is not a budget of this cluster.")
    for thing in _beyond(top, before, proposal):
        raise Refusal(403, f"{caller.name} may divide the share of {top} among the budgets under it, but not {thing}.")


def _beyond(top: str, before: Settings, proposal: Proposal) -> Iterator[str]:
    after, new_ids = proposal.settings, proposal.new_ids
    if proposal.from_cluster:
        yield "speak for an adapter"
    theirs_before, theirs_after = before.family(top), after.family(top)
    known_before, known_after = before.known, after.known

    def is_theirs(name: str) -> bool:
        """An id that is or was another division's would bring that one's hours and jobs along."""
        old, new = before.aliases.get(name, name), after.aliases.get(name, name)
        was = old in theirs_before or old not in known_before
        return name != top and was and (new in theirs_after or new not in known_after)

    yield from (
        f"change {old}" for old, new in new_ids.items() if not is_theirs(old) or not (is_theirs(new) or new == top)
    )
    for difference in items.differences(items.of(before, proposal.renamed), items.of(after)):
        kind, old, fields = difference.key.kind, difference.old, difference.fields
        if kind == "budget":
            allowed = is_theirs(fields["id"])
        elif kind == "boost":
            allowed = is_theirs(fields["budget"])
        else:
            owners = (old or fields).get("budget"), fields.get("budget")
            follows = owners in new_ids.items() or owners[::-1] in proposal.parted.items()
            allowed = follows and difference.changed == ["budget"]
        if not allowed:
            yield f"change {name_of(difference)}"
        elif {"used_gpu_hours", "used_by_user"} & {*difference.changed}:
            yield "change an opening balance"
    if abs(_opening_hours(before) - _opening_hours(after)) > 1e-6:
        yield "change an opening balance"
    caps_before, caps_after = _caps(before, theirs_before), _caps(after, theirs_after)
    for name, caps in caps_before.items():
        if {(new_ids.get(owner, owner), cap) for owner, cap in caps} != caps_after.get(new_ids.get(name, name)):
            yield f"change the caps over {name}"


def _opening_hours(settings: Settings) -> float:
    own = sum(budget.used_gpu_hours for budget in settings.budgets)
    return own + sum(balance.used_gpu_hours for balance in settings.former_balances.values())


def _caps(settings: Settings, names: set[str]) -> dict[str, set[tuple[str, int]]]:
    """Those on each of these budgets and above it, which a move, a merge or a removal could shake off."""
    caps = {budget.id: budget.max_gpus for budget in settings.budgets if budget.max_gpus is not None}
    parents = settings.parents
    return {name: {(above, caps[above]) for above in lineage(name, parents) if above in caps} for name in names}
