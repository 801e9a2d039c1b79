"""Slurm's texts for generic resources, such as `gpu:h100:4(IDX:0-1,3)` and `cpu=2,gres/gpu=1`."""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache

_BRACKETS = re.compile(r"\([^()]*\)")
_COUNT = re.compile(r"(\d+(?:\.\d+)?)([KMGTP]?)", re.IGNORECASE)
_NOT_GENERIC = {"cpu", "mem", "node", "billing", "energy", "n/a", ""}


@lru_cache(maxsize=4096)
def _entries(text: str) -> tuple[tuple[str, str, int], ...]:
    """Each resource's name, type and count."""
    entries = []
    for item in _BRACKETS.sub("", text).split(","):
        name, *rest = re.split("[:=]", re.sub("^gres[:/]", "", item.strip().lower()))
        count = 1
        if rest and (match := _COUNT.fullmatch(rest[-1])):
            count = int(float(match[1]) * 1024 ** " kmgtp".index(match[2] or " "))
            rest.pop()
        if name not in _NOT_GENERIC:
            entries.append((name, rest[0] if rest else "", count))
    return tuple(entries)


def gpus_by_type(text: str) -> Counter[str]:
    """An untyped count beside typed ones is their total, so only what it adds to them is left untyped."""
    counts: Counter[str] = Counter()
    for name, kind, count in _entries(text):
        if name == "gpu":
            counts[kind] += count
    counts[""] -= counts.total() - counts[""]
    return +counts


@lru_cache(maxsize=4096)
def gpus(text: str) -> int:
    return gpus_by_type(text).total()


def other_resources(text: str) -> list[str]:
    return [name for name, _, count in _entries(text) if name != "gpu" and count]


def shared_gpus(gres_used: str) -> int:
    """GPUs that are partly in use as shards or by MPS, and so cannot be given out whole."""
    busy = 0
    for count, detail in re.findall(r"(?:shard|mps)(?::\(null\)|:[\w.]+)?:(\d+)(?:\(([^()]*)\))?(?:,|$)", gres_used):
        shares = re.findall(r"(\d+)/\d+", detail)
        busy += sum(int(share) > 0 for share in shares) if shares else int(count) > 0
    return busy
