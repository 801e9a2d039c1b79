"""Taking one change back, while all that was changed after it stays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from gpuplan.api.service.clusters import settings
from gpuplan.api.service.clusters.versions import Change, Settings, lineage
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.managing import items
from gpuplan.api.service.managing.differences import name_of
from gpuplan.api.service.managing.items import Difference, Fields, Key
from gpuplan.api.service.managing.proposals import Edit, Present, Proposal
from gpuplan.api.service.managing.whole import replacing
from gpuplan.models.reading import InputError
from gpuplan.models.schema import fields


class Undo(Edit):
    """Take a change back. Merged budgets get their hours again. It is refused if a later change has built on it."""

    change: fields.Count
    """The version that the change made."""

    def propose(self, present: Present) -> Proposal:
        """The way back is a change like any other, so it can be taken back too."""
        if not 0 < self.change <= present.settings.version:
            raise Refusal(404, f"{present.cluster.name} has no change {self.change}.")
        then, prior = (settings.version(present.connection, present.cluster, self.change - back) for back in (0, 1))
        if then.change is None:
            raise self._refusal("an earlier release made it, and did not record which budgets it renamed")
        if not prior.version:
            raise self._refusal("it created the cluster")
        self._check_ids(then.change, prior, then, present.settings)
        renamed = {new: old for old, new in then.change.renamed.items()}
        made = items.differences(items.of(prior), items.of(then, renamed))
        parts = items.as_parts(self._reverted(items.of(present.settings, renamed), made))
        kept = {budget["id"] for budget in parts["budgets"]}
        unadded = (
            {budget.id for budget in then.budgets} - {budget.id for budget in prior.budgets} - kept - renamed.keys()
        )
        # An id that stood for another budget before it was added does so again.
        rejoining = {name: prior.aliases[name] for name in unadded if prior.aliases.get(name) in kept}
        try:
            proposal = replacing(present, **parts, renamed=renamed | rejoining | then.change.parted)
        except InputError as error:
            first = error.faults[0]
            raise self._refusal(f"then {first.value or 'the tree'} {first.message.partition(';')[0]}") from None
        after = _with_records(proposal.settings, prior, unadded, then.change.merged)
        return replace(proposal, settings=after, parted=then.change.merged, undid=self.change)

    def _refusal(self, because: str) -> Refusal:
        return Refusal(409, f"Change {self.change} cannot be taken back, as {because}.")

    def _check_ids(self, change: Change, prior: Settings, then: Settings, now: Settings) -> None:
        """The ids that it gave must be in use, and those that it freed must be as it left them."""
        before, after, in_use = ({budget.id for budget in one.budgets} for one in (prior, then, now))
        for name in sorted({*(after - before), *change.renamed.values(), *change.merged.values()} - in_use):
            raise self._refusal(f"a later one has renamed, merged or removed {name}")
        for name in sorted(before - after):
            left, found = ((one.aliases.get(name), one.former_balances.get(name)) for one in (then, now))
            if name in in_use or left != found:
                raise self._refusal(f"a later one has brought {name} back")

    def _reverted(self, now: dict[Key, Fields], made: Iterable[Difference]) -> dict[Key, Fields]:
        reverted = dict(now)
        for difference in made:
            key, old, new = difference
            if old and new and key in now:
                clash = any(now[key][field] not in (old[field], new[field]) for field in difference.changed)
                reverted[key] = now[key] | {field: old[field] for field in difference.changed}
            else:
                clash = now.get(key) not in (old, new)
                reverted.pop(key, None)
                reverted |= {key: old} if old else {}
            if clash or (old and key.kind == "boost" and Key("budget", old["budget"]) not in reverted):
                raise self._refusal(f"a later one has changed {name_of(difference)}")
        return reverted


def _with_records(after: Settings, prior: Settings, unadded: set[str], parted: Mapping[str, str]) -> Settings:
    """What hung on a merged budget hangs on it again, and the hours of one that was added count where they did."""

    def hung_back(now: Mapping[str, str | None], earlier: Mapping[str, str | None]) -> dict[str, str | None]:
        back = {name: old for name, old in earlier.items() if old and old in parted and now.get(name) == parted[old]}
        return {**now, **back}

    balances = {name: balance for name, balance in after.former_balances.items() if name not in unadded}
    balances |= {name: balance for name, balance in prior.former_balances.items() if name in unadded}
    retired, parents = hung_back(after.retired, prior.retired), after.parents
    for name, parent in (prior.retired | prior.aliases).items():
        parent = after.aliases.get(parent or "", parent)
        if name in unadded and name in retired and name not in lineage(parent, parents):
            retired[name] = parents[name] = parent
    aliases = hung_back(after.aliases, prior.aliases)
    return after.model_copy(update={"aliases": aliases, "retired": retired, "former_balances": balances})
