"""An adapter's tree and policy, beside the edits that were made here.

Only what the adapter has changed since it last sent them is applied. So of two changes to one thing, the later holds.
"""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.api.service.clusters.versions import Settings, lineage
from gpuplan.models.schema import Budget, Policy


def with_policy(before: Settings, sent: Policy) -> dict[str, object]:
    """What has left the adapter's file goes back to its default. What an operator has changed since stays."""
    new, stored = sent.model_dump(mode="json", exclude_unset=True), before.policy.model_dump(mode="json")
    if before.adapter_policy is None:
        return {"policy": sent, "adapter_policy": new} if new else {"policy": before.policy}
    old = before.adapter_policy
    as_set = Policy.model_validate(old).model_dump(mode="json")
    kept = {key: value for key, value in stored.items() if key in new or key not in old or value != as_set[key]}
    changed = {key: value for key, value in new.items() if key not in old or value != old[key]}
    return {"policy": Policy.model_validate(kept | changed), "adapter_policy": new}


def with_tree(before: Settings, sent: Sequence[Budget]) -> list[Budget]:
    """The stored tree, with the cluster's changes. The first one that is sent replaces all but renames and boosts."""
    stored, new = {budget.id: budget for budget in before.budgets}, _by_present_id(sent, before)
    if before.adapter_budgets is None:
        boosts = {
            name: budget.boosts or (stored[name].boosts if name in stored else []) for name, budget in new.items()
        }
        return [budget.model_copy(update={"boosts": boosts[name]}) for name, budget in new.items()]
    old = _by_present_id(before.adapter_budgets, before)
    tree = stored | {name: budget for name, budget in new.items() if name not in stored and name not in old}
    parents = before.retired | {name: budget.parent for name, budget in tree.items()}
    new_parents = {name: budget.parent for name, budget in new.items()}
    # From the top down, so that a budget and its parent can change places.
    for name in sorted(new.keys() & old.keys() & stored.keys(), key=lambda name: len([*lineage(name, new_parents)])):
        changes = {field: value for field, value in new[name] if value != getattr(old[name], field)}
        if "parent" in changes and name not in lineage(changes["parent"], parents):
            parents[name] = changes["parent"]
        tree[name] = tree[name].model_copy(update=changes)
    gone = {name for name in old.keys() - new.keys() if name in stored and vars(stored[name]) == vars(old[name])}
    kept = tree.keys() - gone

    def nearest_parent(name: str) -> str | None:
        return next((above for above in lineage(parents[name], parents) if above in kept), None)

    return [budget.model_copy(update={"parent": nearest_parent(name)}) for name, budget in tree.items() if name in kept]


def _by_present_id(reported: Sequence[Budget], settings: Settings) -> dict[str, Budget]:
    """Of budgets that were merged here, the one that the others joined speaks for all."""
    aliases, parents = settings.aliases, {budget.id: budget.parent for budget in reported}
    speakers: dict[str, str] = {}
    for budget in reported:
        if (name := aliases.get(budget.id, budget.id)) == budget.id or name not in speakers:
            speakers[name] = budget.id
    budgets: dict[str, Budget] = {}
    placed: dict[str, str | None] = {}
    for budget in reported:
        if speakers[name := aliases.get(budget.id, budget.id)] == budget.id:
            above = (aliases.get(one, one) for one in lineage(budget.parent, parents))
            placed[name] = next((one for one in above if name not in lineage(one, placed)), None)
            budgets[name] = budget.model_copy(update={"id": name, "parent": placed[name]})
    return budgets
