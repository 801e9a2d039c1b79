"""The edit that replaces whole parts of the settings. Every smaller one comes down to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from gpuplan.api.service.clusters.bodies import SnapshotPart
from gpuplan.api.service.clusters.versions import ClusterInfo, Settings
from gpuplan.api.service.managing import adapters, tree
from gpuplan.api.service.managing.proposals import MOST_FAULTS, Edit, Present, Proposal, unknown_budget
from gpuplan.api.service.zones import read_zone
from gpuplan.models.reading import Document, InputError, InputFault
from gpuplan.models.reading.errors import show
from gpuplan.models.schema import Policy, checks, fields
from gpuplan.models.schema.limits import WINDOWS
from gpuplan.models.schema.snapshot import Bookings, Budgets, Limits
from gpuplan.planner.carry.merging import PlannedMaintenance, with_new_names

Zone = Annotated[str, BeforeValidator(read_zone)]
_STORED_AS_GIVEN = {"capacity_gpu_hours", "limits", "bookings", "maintenance", "zone"}


class SettingsChange(SnapshotPart, Edit):
    """Create a cluster, or replace parts of its settings. A part that is left out keeps its value."""

    budgets: Budgets = Field(default_factory=list)
    """The whole tree, with its boosts. `used_gpu_hours` is an opening balance, which is kept if it is left out."""
    policy: Policy = Field(default_factory=Policy)
    """The fields to change. The others keep their values, but `{}` restores all the defaults."""
    capacity_gpu_hours: fields.Amount | None = None
    """What the budgets share. Null restores the default, all listed GPUs times the lookback."""
    limits: Limits = Field(default_factory=list)
    """All caps across the tree."""
    bookings: Bookings = Field(default_factory=list)
    """All bookings."""
    maintenance: Annotated[list[PlannedMaintenance], Field(max_length=WINDOWS)] = Field(default_factory=list)
    """All maintenance windows."""
    from_cluster: fields.Flag = False
    """An adapter sends it. Only what differs from the last `budgets` and `policy` of an adapter is applied."""
    renamed: dict[fields.Id, fields.Id] = Field(default_factory=dict)
    """Old ids to new ones. Each budget's hours, runs and reservations follow it, as do jobs that name the old id."""
    zone: Zone = "UTC"
    """The time zone of the pages, such as `Europe/Berlin`."""

    meaningful_nulls = frozenset({"capacity_gpu_hours"})

    @model_validator(mode="before")
    @classmethod
    def _drop_read_only(cls, data: Any) -> Any:
        """So that what GET or PUT gave can be edited and sent back."""
        read_only = {*ClusterInfo.model_fields, "preview"} - cls.model_fields.keys()
        return {key: value for key, value in data.items() if key not in read_only} if isinstance(data, dict) else data

    def propose(self, present: Present) -> Proposal:
        """With no hour lost to a change of the tree."""
        before, given = present.settings, self.model_fields_set
        budgets = self.budgets if "budgets" in given else before.budgets
        parts = {part: getattr(self, part) for part in given & _STORED_AS_GIVEN}
        if self.from_cluster and "budgets" in given:
            budgets = _checked(budgets=adapters.with_tree(before, self.budgets)).budgets
            parts["adapter_budgets"] = self.budgets
        if "policy" in given:
            parts |= (adapters.with_policy if self.from_cluster else _with_policy)(before, self.policy)
        if faults := list(_bad_renames(self.renamed, before, {budget.id for budget in budgets})):
            raise InputError(faults)
        new_ids = tree.renamed_back(budgets, before, self.renamed) | self.renamed
        after = tree.changed(before, budgets, new_ids, present.last_epoch_at).model_copy(update=parts)
        after = after.model_copy(update={"bookings": with_new_names(after.bookings, after.aliases)})
        if faults := list(self._bad_bookings(after, present)):
            raise InputError(faults[:MOST_FAULTS])
        known, sources = before.known, Counter(new_ids.values())
        changed = {old: new for old, new in new_ids.items() if old in known or before.aliases.get(old) != new}
        renamed = {old: new for old, new in changed.items() if sources[new] == 1 and new not in known}
        merged = {old: new for old, new in changed.items() if old not in renamed}
        return Proposal(after, renamed, merged, from_cluster=self.from_cluster)

    def _bad_bookings(self, after: Settings, present: Present) -> Iterator[InputFault]:
        """An adapter's tree is never refused for a booking, and a booking that is over may outlive its budget."""
        budgets, last_at = {budget.id for budget in after.budgets}, present.last_epoch_at
        had_one = {budget.id for budget in present.settings.budgets}
        stored = {booking.id: booking for booking in present.settings.bookings}
        for index, booking in enumerate(after.bookings):
            over = last_at is not None and booking.end <= last_at
            if booking.budget in budgets or (over and booking.budget in after.retired):
                continue
            if stored.get(booking.id) != booking:
                yield unknown_budget(("bookings", index, "budget"), booking.budget, budgets)
            elif booking.budget in had_one and not self.from_cluster:
                message = f"leaves out {booking.budget}, which has the booking {booking.id}; remove that booking too"
                yield InputFault(message, ("budgets",))
        for fault in checks.double_bookings(after.bookings) if "bookings" in self.model_fields_set else ():
            yield InputFault(str(fault["ctx"]["error"]), fault["loc"], show(fault["input"]))


def replacing(present: Present, **parts: object) -> Proposal:
    """What a PUT of these parts would propose."""
    return _checked(**parts).propose(present)


def _checked(**parts: object) -> SettingsChange:
    return Document(parts).validate(SettingsChange)


def _with_policy(before: Settings, sent: Policy) -> dict[str, object]:
    given, stored = sent.model_dump(mode="json", exclude_unset=True), before.policy.model_dump(mode="json")
    if given.get("weights"):
        given["weights"] = stored["weights"] | given["weights"]
    merged = stored | given if given else {}
    return {"policy": _checked(policy=merged).policy}


def _bad_renames(renamed: Mapping[str, str], before: Settings, after: Collection[str]) -> Iterator[InputFault]:
    known = before.known
    for old, new in renamed.items():
        if new not in after:
            yield unknown_budget(("renamed", old), new, after)
        elif old in after:
            yield InputFault("is still in budgets; remove the old id there", ("renamed", old), show(old))
        # A rename that is done already may be sent again.
        elif old not in known and new not in known:
            yield unknown_budget(("renamed", old), old, known)
