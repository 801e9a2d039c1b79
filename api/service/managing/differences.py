"""What differs between two versions of a cluster's settings, in words."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from gpuplan.api.service.clusters.bodies import Settings
from gpuplan.models.reading import compress_hosts, format_time

_MOST_TOLD = 10
_Fields = Mapping[str, Any]


def summary(before: Settings, after: Settings) -> str:
    """A sentence with the first few."""
    found = list(between(before, after))
    more = f"; and {len(found) - _MOST_TOLD:,} more" if len(found) > _MOST_TOLD else ""
    return f"Meanwhile {'; '.join(found[:_MOST_TOLD])}{more}." if found else "They hold the same again."


def between(before: Settings, after: Settings) -> Iterator[str]:
    """One clause for each."""
    old, new = _by_name(before), _by_name(after)
    for name in sorted(old.keys() - new.keys()):
        became = after.aliases.get(name.removeprefix("the budget ")) if name.startswith("the budget ") else None
        yield f"{name} became {became}" if became else f"{name} was removed"
    for name, fields in new.items():
        if name not in old:
            yield f"{name} was added"
            continue
        for field, value in fields.items():
            if value != old[name][field]:
                yield f"{field} of {name} went from {_shown(old[name][field])} to {_shown(value)}"


def _by_name(settings: Settings) -> dict[str, _Fields]:
    kinds = ("budget", settings.budgets), ("limit", settings.limits), ("booking", settings.bookings)
    named: dict[str, _Fields] = {
        f"the {kind} {one.id}": one.model_dump(mode="json") for kind, some in kinds for one in some
    }
    for window in settings.maintenance:
        named[f"the maintenance of {compress_hosts(window.nodes)} from {format_time(window.start)}"] = (
            window.model_dump(mode="json")
        )
    cluster = {"capacity_gpu_hours": settings.capacity_gpu_hours}
    return named | {"the policy": settings.policy.model_dump(mode="json"), "the cluster": cluster}


def _shown(value: object) -> str:
    text = f"{value:g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
