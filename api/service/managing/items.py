"""The settings as single things that can each be added, changed or removed."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from gpuplan.api.service.clusters.versions import Settings
from gpuplan.api.service.managing import tree
from gpuplan.planner.carry.merging import with_new_names

Kind = Literal["budget", "boost", "booking", "maintenance", "limit", "policy", "weights", "cluster"]
Fields = dict[str, Any]


class Key(NamedTuple):
    """Names a thing in any version."""

    kind: Kind
    name: Hashable = None


class Difference(NamedTuple):
    """A thing in two versions. It is None in one that lacks it."""

    key: Key
    old: Fields | None
    new: Fields | None

    @property
    def fields(self) -> Fields:
        """As they last were."""
        return self.new or self.old or {}

    @property
    def changed(self) -> list[str]:
        """The fields that differ, of a thing that both versions have."""
        old, new = self.old, self.new
        return [field for field in new if old[field] != new[field]] if old and new else []


def of(settings: Settings, renamed: Mapping[str, str] | None = None) -> dict[Key, Fields]:
    """With the ids that budgets get by a rename, so that they can be compared across it."""
    found = {}
    for budget in tree.with_new_ids(settings.budgets, renamed or {}):
        found[Key("budget", budget.id)] = {field: value for field, value in budget if field != "boosts"}
        found |= {Key("boost", (budget.id, boost.start)): dict(boost, budget=budget.id) for boost in budget.boosts}
    found |= {Key("booking", one.id): dict(one) for one in with_new_names(settings.bookings, renamed or {})}
    found |= {Key("maintenance", (one.start, one.end, *one.nodes)): dict(one) for one in settings.maintenance}
    found |= {Key("limit", limit.id): dict(limit) for limit in settings.limits}
    return found | {
        Key("policy"): {field: value for field, value in settings.policy if field != "weights"},
        Key("weights"): dict(settings.policy.weights),
        Key("cluster"): {"capacity_gpu_hours": settings.capacity_gpu_hours, "zone": settings.zone},
    }


def differences(old: Mapping[Key, Fields], new: Mapping[Key, Fields]) -> Iterator[Difference]:
    """What was removed comes first."""
    yield from (Difference(key, fields, None) for key, fields in old.items() if key not in new)
    yield from (Difference(key, old.get(key), fields) for key, fields in new.items() if old.get(key) != fields)


def as_parts(items: Mapping[Key, Fields]) -> dict[str, Any]:
    """The parts of a PUT that gives these things."""

    def every(kind: Kind) -> list[Fields]:
        return [dict(fields) for key, fields in items.items() if key.kind == kind]

    budgets: dict[str, Fields] = {fields["id"]: fields | {"boosts": []} for fields in every("budget")}
    for boost in every("boost"):
        if (owner := boost.pop("budget")) in budgets:
            budgets[owner]["boosts"].append(boost)
    lists = {"bookings": every("booking"), "maintenance": every("maintenance"), "limits": every("limit")}
    policy = items[Key("policy")] | {"weights": items[Key("weights")]}
    return {"budgets": list(budgets.values()), "policy": policy, **lists, **items[Key("cluster")]}
