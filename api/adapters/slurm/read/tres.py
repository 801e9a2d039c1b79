"""Slurm's texts for generic resources, such as `gpu:h100:4(IDX:0-1,3)` and `cpu=2,gres/gpu=1`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from gpuplan.models.schema.limits import NODE_GPUS

SHARED = ("shard", "mps")
"""The resources that are parts of a GPU."""

_BRACKETS = re.compile(r"\([^()]*\)")
_COUNT = re.compile(r"(\d+(?:\.\d+)?)([KMGTP]?)", re.IGNORECASE)
_NOT_GENERIC = {"cpu", "mem", "node", "billing", "energy", "n/a", ""}
_SHARED_USE = re.compile(r"(?:^|,)(shard|mps)(?::\(null\)|:[^:,()]+)?:\d+\(([^()]*)\)(?=,|$)", re.IGNORECASE)


class Gres(NamedTuple):
    """An amount of one generic resource."""

    name: str
    kind: str
    """Slurm's type, or empty."""
    amount: int
    consumed: bool = True
    """False for `no_consume`: a node must have it, but a job uses none of it up."""


class Shares(NamedTuple):
    """The shards of one GPU."""

    used: int
    total: int


@lru_cache(maxsize=65_536)
def entries(text: str) -> tuple[Gres, ...]:
    """The generic resources in a text, in lower case."""
    found = []
    counted = re.sub(r"\(CNT:(\d+)\)", r":\1", text)
    for item in _BRACKETS.sub("", counted).split(","):
        name, *rest = re.split("[:=]", re.sub("^gres[:/]", "", item.strip().lower()))
        amount = int(_scaled(rest.pop())) if rest and _COUNT.fullmatch(rest[-1]) else 1
        kinds = [word for word in rest if word != "no_consume"]
        if name not in _NOT_GENERIC:
            found.append(Gres(name, kinds[0] if kinds else "", amount, "no_consume" not in rest))
    return tuple(found)


@lru_cache(maxsize=4096)
def amounts(text: str) -> Mapping[str, float]:
    """A list such as `cpu=4,mem=2G,gres/gpu=1`, by Slurm's names. Memory is in MiB."""
    found = {}
    for item in filter(None, text.lower().replace(" ", "").split(",")):
        name, _, value = item.partition("=")
        if _COUNT.fullmatch(value):
            in_bytes = name == "mem" and not value[-1].isdecimal()
            found[name] = _scaled(value) / 2**20 if in_bytes else _scaled(value)
    return found


def _scaled(count: str) -> float:
    number, unit = (count, " ") if count[-1].isdecimal() else (count[:-1], count[-1].lower())
    return float(number) * (1 << 10 * " kmgtp".index(unit))


def gpus_by_type(text: str) -> Counter[str]:
    """An untyped count beside typed ones is their total, so only what it adds to them is left untyped."""
    counts: Counter[str] = Counter()
    for gres in entries(text):
        if gres.name == "gpu":
            counts[gres.kind] += gres.amount
    counts[""] -= counts.total() - counts[""]
    return +counts


@lru_cache(maxsize=4096)
def gpus(text: str) -> int:
    return gpus_by_type(text).total()


def amount_of(name: str, text: str) -> int:
    """Of one resource, all its types together."""
    return sum(gres.amount for gres in entries(text) if gres.name == name)


def shared_gpus(gres_used: str, name: str, per_gpu: int, by_jobs: int) -> list[Shares]:
    """The GPUs that are partly in use as `name`, one of `SHARED`, and so cannot be given out whole.

    `by_jobs` is how much of it the jobs on the node are known to hold.
    """
    details = (detail for resource, detail in _SHARED_USE.findall(gres_used) if resource.lower() == name)
    if listed := [Shares(int(used), int(total)) for used, total in re.findall(r"(\d+)/(\d+)", ",".join(details))]:
        return [shares for shares in listed if shares.used]
    # The text forms and older versions give only a total, and Slurm fills one GPU after another.
    total = max(amount_of(name, gres_used), by_jobs)
    size = per_gpu or total or 1
    return [Shares(min(left, size), size) for left in islice(range(total, 0, -size), NODE_GPUS)]
