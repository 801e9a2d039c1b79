"""Nodes from `sinfo`, and from the text of `scontrol show nodes`, as the rows that its JSON would have."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from gpuplan.api.adapters.slurm.read import text as plain

_SUFFIXES = {
    "*": "NOT_RESPONDING",
    "~": "POWERED_DOWN",
    "#": "POWERING_UP",
    "!": "POWER_DOWN",
    "%": "POWERING_DOWN",
    "$": "MAINTENANCE",
    "@": "REBOOT_REQUESTED",
    "^": "REBOOT_ISSUED",
    "-": "PLANNED",
}
_SHORT_STATES = {
    "ALLOC": "ALLOCATED",
    "BLOCK": "BLOCKED",
    "BOOT": "REBOOT_REQUESTED",
    "COMP": "COMPLETING",
    "DRAINED": "DRAIN",
    "DRAINING": "DRAIN",
    "DRNG": "DRAIN",
    "FAILG": "FAIL",
    "FAILING": "FAIL",
    "FUTR": "FUTURE",
    "INVAL": "INVALID_REG",
    "MAINT": "MAINTENANCE",
    "MIX": "MIXED",
    "NPC": "PERFCTRS",
    "PLND": "PLANNED",
    "POW_DN": "POWER_DOWN",
    "POW_UP": "POWERING_UP",
    "REBOOT": "REBOOT_REQUESTED",
    "RESV": "RESERVED",
    "UNK": "UNKNOWN",
}
_SINFO_COLUMNS = {"partition": "partitions", "memory": "real_memory", "avail_features": "features"}
_SCONTROL_KEYS = {
    "nodename": "name",
    "availablefeatures": "features",
    "cputot": "cpus",
    "cpuefctv": "effective_cpus",
    "cpualloc": "alloc_cpus",
    "threadspercore": "threads",
    "realmemory": "real_memory",
    "memspeclimit": "specialized_memory",
    "allocmem": "alloc_memory",
    "gresdrain": "gres_drained",
}


def state_flags(text: str) -> list[str]:
    """A state in any of its spellings, as the JSON's flags: `drng*` is DRAIN and NOT_RESPONDING."""
    words = [_SHORT_STATES.get(word, word) for word in re.findall("[A-Z_]+", text.upper())]
    return words + [flag for suffix, flag in _SUFFIXES.items() if suffix in text]


def from_groups(groups: Any) -> Iterator[dict[str, Any]]:
    """From `sinfo --json`, which gives only the range of CPUs and of memory in each group of nodes."""
    try:
        for group in groups:
            cpus, memory = group["cpus"], group["memory"]
            for name in group["nodes"]["nodes"]:
                yield {
                    "name": name,
                    "state": group["node"]["state"],
                    "reason": group.get("reason", {}).get("description"),
                    "partitions": group["partition"]["name"],
                    "features": group.get("features", {}).get("total"),
                    "gres": group["gres"]["total"],
                    "gres_used": group["gres"].get("used"),
                    "cpus": cpus["minimum"],
                    "real_memory": memory["minimum"],
                    "uneven": any(span.get("maximum", span["minimum"]) != span["minimum"] for span in (cpus, memory)),
                }
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"is not as `sinfo --json` writes it: {error!r}") from None


def from_text(text: str, remedy: str) -> list[Any]:
    """From a table of `sinfo`'s, where `64+` is the least in a group, or from `scontrol show nodes`."""
    if (listed := plain.table(text, "nodelist", "state", "gres")) is not None:
        return [
            {_SINFO_COLUMNS.get(key, key): value.rstrip("*+") for key, value in row.items()}
            | {"name": name, "uneven": any(row.get(key, "").endswith("+") for key in ("cpus", "memory"))}
            | {"state": state_flags(row["state"])}
            for row in listed
            for name in plain.hosts(row["nodelist"])
        ]
    shown = plain.records(text, "nodename")
    if not shown or not all("state" in row for row in shown):
        raise ValueError(f"does not list Slurm's nodes with their states; {remedy}")
    return [
        {_SCONTROL_KEYS.get(key, key): value for key, value in row.items()}
        | {"state": state_flags(row["state"]), "gres_used": row.get("gresused") or _totals(row.get("alloctres", ""))}
        for row in shown
    ]


def _totals(allocated: str) -> str:
    """`AllocTRES` may count a resource twice: in all, and by its type."""
    items = {item.partition("=")[0]: item for item in allocated.split(",")}
    return ",".join(item for name, item in items.items() if ":" not in name or name.partition(":")[0] not in items)
