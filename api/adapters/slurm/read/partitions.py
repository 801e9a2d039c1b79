"""Partitions, from `scontrol show partitions`: who may use each, on what terms and at what price."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read.limits import Measure, Rule

_LIMITS = {
    "MaxNodes": (Measure.JOB, "node"),
    "MinNodes": (Measure.JOB_AT_LEAST, "node"),
    "MaxCPUsPerNode": (Measure.JOB_ON_NODE, "cpu"),
}


class JobDefaults(NamedTuple):
    """What a job gets for each GPU if it does not say. 0 where the site does not say either."""

    cpus: int = 0
    memory_mib: int = 0

    @classmethod
    def parse(cls, text: str) -> JobDefaults:
        """From `JobDefaults`, of a partition or of the cluster."""
        found = (re.search(rf"{key}=(\d+)", text, re.IGNORECASE) for key in ("DefCpuPerGPU", "DefMemPerGPU"))
        return cls(*(int(each[1]) if each else 0 for each in found))


@dataclass(frozen=True)
class Access:
    """A partition's lists of accounts, or of QOSes. With no `allowed`, all are that are not `denied`."""

    allowed: frozenset[str] = frozenset()
    denied: frozenset[str] = frozenset()

    def admits(self, names: Sequence[str]) -> bool:
        """`names` are a QOS, or an account and those above it."""
        return not self.allowed.isdisjoint(names) if self.allowed else self.denied.isdisjoint(names)


@dataclass(frozen=True)
class Partition:
    """The default is a partition of which nothing is known. Times are in seconds."""

    runs_jobs: bool = True
    keeps_out: str = ""
    """What each of its jobs closes to others: NODE, USER, TOPO, or nothing."""
    qos: str = ""
    topology: str = ""
    rules: tuple[Rule, ...] = ()
    accounts: Access = Access()
    qoses: Access = Access()
    longest: float | None = None
    """`MaxTime`, which is also the limit of a waiting job that shows none."""
    over_time: float | None = None
    """How long a job may outlast its limit. None leaves that to the cluster's setting."""
    grace: float = 0.0
    job_defaults: JobDefaults = field(default_factory=JobDefaults)
    weights: Mapping[str, float] = field(default_factory=dict)
    """`TRESBillingWeights`, for each unit. Memory is in MiB."""


def parse_partitions(text: str) -> dict[str, Partition]:
    """Partitions by name."""
    found = plain.records(text, "partitionname")
    if not found:
        raise ValueError("lists no partition; save the output of `scontrol --all show partitions`")
    return {row["partitionname"]: _partition(row) for row in found}


def over_time(text: str) -> float | None:
    """`OverTimeLimit` in seconds, from minutes. None where it is not set."""
    minutes = text.partition(" ")[0].upper()
    return float("inf") if minutes in ("UNLIMITED", "INFINITE") else int(minutes) * 60 if minutes.isdecimal() else None


def _partition(row: Mapping[str, str]) -> Partition:
    longest = plain.seconds(row.get("maxtime", ""))
    return Partition(
        runs_jobs=row.get("state", "UP").upper() in ("UP", "DRAIN"),
        keeps_out=_keeps_out(row),
        qos=row.get("qos", "").replace("N/A", ""),
        topology=row.get("topology", ""),
        rules=tuple(_rules(row, longest)),
        accounts=Access(_names(row.get("allowaccounts")), _names(row.get("denyaccounts"))),
        qoses=Access(_names(row.get("allowqos")), _names(row.get("denyqos"))),
        longest=longest,
        over_time=over_time(row.get("overtimelimit", "")),
        grace=plain.seconds(row.get("gracetime", "")) or 0.0,
        job_defaults=JobDefaults.parse(row.get("jobdefaults", "")),
        weights=dict(_weights(row.get("tresbillingweights", ""))),
    )


def _keeps_out(row: Mapping[str, str]) -> str:
    """26.05 has one setting, `Exclusive`, for what were three."""
    older = ("exclusivetopo", "YES", "TOPO"), ("oversubscribe", "EXCLUSIVE", "NODE"), ("exclusiveuser", "YES", "USER")
    stated = {row.get("exclusive", "").upper()} | {kind for key, on, kind in older if row.get(key, "").upper() == on}
    return next((kind for kind in ("TOPO", "NODE", "USER") if kind in stated), "")


def _rules(row: Mapping[str, str], longest: float | None) -> Iterator[Rule]:
    owner = f"partition {row['partitionname']}"
    if longest is not None:
        yield Rule(owner, "MaxTime", Measure.JOB_MINUTES, "jobs", longest / 60)
    for name, (kind, resource) in _LIMITS.items():
        value = row.get(name.lower(), "")
        if value.isdecimal() and not (kind is Measure.JOB_AT_LEAST and int(value) <= 1):
            yield Rule(owner, name, kind, resource, int(value))


def _names(text: str | None) -> frozenset[str]:
    return frozenset(text.lower().split(",")) - {"all"} if text else frozenset()


def _weights(text: str) -> Iterator[tuple[str, float]]:
    """A suffix names the unit that is weighed: `mem=0.25G` is a quarter for each GiB."""
    for item in filter(None, text.lower().split(",")):
        name, _, weight = item.partition("=")
        power = " kmgtp".index(weight[-1]) if weight[-1:] in tuple("kmgtp") else 0
        unit = 1024.0 ** (power - 2 if name == "mem" and power else power)
        try:
            yield name, float(weight[:-1] if power else weight) / unit
        except ValueError:
            raise ValueError(f"has the billing weight {item[:40]!r}; write it as gres/gpu=2.0") from None
