"""What a change does to a cluster's settings, in words."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import datetime

from gpuplan.api.service.clusters.versions import Settings
from gpuplan.api.service.managing import items
from gpuplan.api.service.managing.items import Difference
from gpuplan.api.service.managing.proposals import Proposal
from gpuplan.api.service.zones import stamp
from gpuplan.api.store.holdings import hosts_text
from gpuplan.models.reading import format_duration

_MOST_TOLD = 50
_DURATIONS = {"lookback", "max_min_runtime", "patience", "max_notice", "checkpoint_every"}
_FIELD_NAMES = {"used_gpu_hours": "opening balance", "max_gpus": "cap on GPUs", "max_jobs": "cap on jobs"}


def in_words(before: Settings, proposal: Proposal) -> list[str]:
    """A sentence for each thing that changes."""
    said = [f"{old} was renamed to {new}." for old, new in proposal.renamed.items()]
    said += [f"{old} was merged into {new}." for old, new in proposal.merged.items()]
    said += [f"{old} left {new} again, with its hours." for old, new in proposal.parted.items()]
    told = {("budget", name) for name in (*proposal.merged, *proposal.parted)}
    for difference in items.differences(items.of(before, proposal.renamed), items.of(proposal.settings)):
        said += _sentences(difference) if difference.key not in told else ()
    return first_few(said)


def first_few(sentences: list[str], most: int = _MOST_TOLD) -> list[str]:
    """The rest are counted."""
    return sentences if len(sentences) <= most + 1 else [*sentences[:most], f"And {len(sentences) - most:,} more."]


def name_of(difference: Difference) -> str:
    """As it stands inside a sentence."""
    fields = difference.fields
    match difference.key.kind:
        case "budget":
            return str(fields["id"])
        case "boost":
            return f"the boost of {fields['budget']}"
        case "booking" | "limit":
            return f"the {difference.key.kind} {fields['id']}"
        case "maintenance":
            return f"the maintenance of {hosts_text(fields['nodes'])}"
    return "the cluster" if difference.key.kind == "cluster" else "the policy"


def _sentences(difference: Difference) -> Iterator[str]:
    name, (key, old, new) = name_of(difference), difference
    if old is None or new is None:
        subject = name if key.kind == "budget" else f"T{name[1:]}"
        yield f"{subject} was {'added' if new else 'removed'}{_details(difference)}."
        return
    for field in difference.changed:
        if field == "parent":
            yield f"{name} was moved from {_place(old[field])} to {_place(new[field])}."
        else:
            values = f"from {_shown(field, old[field])} to {_shown(field, new[field])}"
            yield f"The {_FIELD_NAMES.get(field, field)} of {name} went {values}."


def _details(difference: Difference) -> str:
    fields = difference.fields
    period = f"from {stamp(fields['start'])} until {stamp(fields['end'])}" if "start" in fields else ""
    match difference.key.kind:
        case "budget" if difference.new:
            place = f"under {fields['parent']}" if fields["parent"] else "at the top"
            balance = f" and {fields['used_gpu_hours']:,.10g} hours used" if fields["used_gpu_hours"] else ""
            return f" {place}, with a share of {fields['share']:,.10g}{balance}"
        case "boost":
            return f": a share of {fields['share']:,.10g} {period}"
        case "booking":
            return f": {hosts_text(fields['nodes'])} for {fields['budget']} {period}"
    return f": {period}" if period else ""


def _place(parent: str | None) -> str:
    return parent or "the top"


def _shown(field: str, value: object) -> str:
    match value:
        case None:
            return "none"
        case datetime():
            return stamp(value)
        case float():
            return format_duration(value) if field in _DURATIONS else f"{value:,.10g}"
        case list():
            return hosts_text(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
