"""The site's limits as Slurm states them: in associations, in QOSes and as licences. `headroom` applies them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.models.reading import format_duration


class Measure(IntEnum):
    """What a limit is measured against."""

    AT_ONCE = auto()
    """What the running jobs hold."""
    MINUTES_LEFT = auto()
    """What the running jobs hold, times the minutes that each may still run."""
    MINUTES_SPENT = auto()
    """Past use, which Slurm decays and resets."""
    JOB = auto()
    JOB_MINUTES = auto()
    JOB_ON_NODE = auto()
    JOB_AT_LEAST = auto()


class Rule(NamedTuple):
    """One limit on one resource."""

    owner: str
    """Such as `QOS short` or `account physics`."""
    name: str
    """Slurm's, such as `MaxTRESPU`. A licence has none."""
    kind: Measure
    resource: str
    """One of Slurm's trackable resources, or `jobs`. A limit on wall time is one on the minutes of `jobs`."""
    most: float
    whose: str = ""
    """The user or account, for a QOS's limit on each."""

    @property
    def id(self) -> str:
        """The limit in the site's own words, as a waiting job's message quotes it."""
        if not self.name:
            return self.owner
        if self.resource != "jobs":
            value = f" {self.resource}={self.most:.0f}{'M' * (self.resource == 'mem')}"
        else:
            value = f"={self.most:.0f}" if self.kind is Measure.AT_ONCE else f"={format_duration(self.most * 60)}"
        return f"{self.owner} {self.name}{value}" + (f" for {self.whose}" if self.whose else "")


class Association(NamedTuple):
    """An account's own has no user, and a user's has a partition only if it is for that one alone."""

    account: str
    user: str = ""
    partition: str = ""

    @property
    def owner(self) -> str:
        """What its limits are called by."""
        where = f" on {self.partition}" if self.partition else ""
        return f"user {self.user} in {self.account}{where}" if self.user else f"account {self.account}"


@dataclass(frozen=True)
class Qos:
    """A row of `sacctmgr show qos`."""

    rules: tuple[Rule, ...] = ()
    flags: frozenset[str] = frozenset()
    """In lower case."""
    grace: float = 0.0
    priority: int = 0
    usage_factor: float = 1.0
    preempts: frozenset[str] = frozenset()
    """The QOSes whose jobs Slurm may preempt for this one's."""
    never_preempted: bool = False
    exempt_for: float = 0.0
    """`PreemptExemptTime`."""


class Spent(NamedTuple):
    """Names one count of the minutes that Slurm holds against a limit."""

    owner: str
    resource: str


_KINDS = {
    Measure.AT_ONCE: "GrpTRES GrpJobs MaxJobs MaxTRESPU MaxTRESPA MaxJobsPU MaxJobsPA",
    Measure.MINUTES_LEFT: "GrpTRESRunMins MaxTRESRunMinsPU MaxTRESRunMinsPA",
    Measure.MINUTES_SPENT: "GrpTRESMins GrpWall",
    Measure.JOB: "MaxTRES",
    Measure.JOB_MINUTES: "MaxTRESMins MaxWall",
    Measure.JOB_ON_NODE: "MaxTRESPerNode",
    Measure.JOB_AT_LEAST: "MinTRES",
}
_COLUMNS = {name.lower(): (name, kind) for kind, names in _KINDS.items() for name in names.split()}
# Slurm's pending reasons that name a limit of the site's, and not a lack of room.
_LIMIT_REASON = re.compile(r"QOS|Assoc|Account|Max|Licenses|Partition(Time|Node)Limit|PartitionConfig|Invalid(QOS|Acc)")


def is_limit(state_reason: str) -> bool:
    """Whether Slurm gives this reason to a job that one of the site's limits holds back."""
    return bool(_LIMIT_REASON.match(state_reason))


def association_rules(row: Mapping[str, str]) -> tuple[Association, list[Rule]]:
    """An account's `Max` limits are only defaults, which sacctmgr shows again on each of its users."""
    association = Association(row["account"], row["user"], row.get("partition", ""))
    rules = _rules(association.owner, row)
    return association, [rule for rule in rules if association.user or rule.name.startswith("Grp")]


def parse_qos(text: str) -> dict[str, Qos]:
    """From `sacctmgr -P show qos`."""
    rows = plain.table(text, "name")
    if rows is None or not all(row["name"] and row.keys() & {"gracetime", "priority", *_COLUMNS} for row in rows):
        raise ValueError("is not a table of QOSes; save the output of `sacctmgr -P show qos`")
    return {
        row["name"]: Qos(
            rules=tuple(_rules(f"QOS {row['name']}", row)),
            flags=frozenset(row.get("flags", "").lower().split(",")),
            grace=plain.seconds(row.get("gracetime", "")) or 0.0,
            priority=int(_number(row, "Priority", 0)),
            usage_factor=_number(row, "UsageFactor", 1),
            preempts=frozenset(filter(None, row.get("preempt", "").split(","))),
            never_preempted=row.get("preemptmode", "").lower() == "off",
            exempt_for=plain.seconds(row.get("preemptexempttime", "")) or 0.0,
        )
        for row in rows
    }


def _number(row: Mapping[str, str], column: str, default: float) -> float:
    cell = row.get(column.lower(), "")
    if not re.fullmatch(r"(\d{1,10}(\.\d*)?)?", cell):
        raise ValueError(f"gives QOS {row['name']} the {column} {cell[:40]!r}; write a number such as 1.5")
    return float(cell or default)


def parse_licences(text: str) -> dict[str, int]:
    """How many of each are free, from `scontrol show licenses`."""
    found = plain.records(text, "licensename")
    if not found and not text.strip().lower().startswith("no licenses"):
        raise ValueError("lists no licence; save the output of `scontrol show licenses`")
    # A hierarchical resource has a count for each group of nodes, which is not modelled.
    counted = [row for row in found if row.get("free", "").isdecimal() and not row.get("nodes")]
    return {row["licensename"].lower(): max(int(row["free"]) - int(row.get("reserved") or 0), 0) for row in counted}


def parse_spent(text: str) -> dict[Spent, float]:
    """The minutes used of each `GrpTRESMins` and `GrpWall`, from `scontrol show assoc_mgr`."""
    spent = {}
    for row in plain.records(text, "clustername", "qos"):
        user = row.get("username", "").partition("(")[0]
        association = Association(row.get("account", ""), user, row.get("partition", ""))
        owner = f"QOS {row['qos'].rpartition('(')[0]}" if "qos" in row else association.owner
        counts = f"{row.get('grptresmins', '')},jobs={row.get('grpwall', '')}"
        for resource, minutes in re.findall(r"([^,=]+)=\d+\(([\d.]+)\)", counts):
            spent[Spent(owner, resource.lower())] = float(minutes)
    return spent


def _rules(owner: str, row: Mapping[str, str]) -> Iterator[Rule]:
    for column, cell in row.items():
        if not cell or column not in _COLUMNS:
            continue
        name, kind = _COLUMNS[column]
        if "TRES" in name:
            yield from (Rule(owner, name, kind, resource, most) for resource, most in tres.amounts(cell).items())
        elif "Wall" in name and (seconds := plain.seconds(cell)) is not None:
            yield Rule(owner, name, kind, "jobs", seconds / 60)
        elif "Jobs" in name:
            if not cell.isdecimal():
                raise ValueError(f"gives {owner} the {name} {cell[:40]!r}; write a whole number")
            yield Rule(owner, name, kind, "jobs", int(cell))
