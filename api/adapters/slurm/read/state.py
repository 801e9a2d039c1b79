"""Everything that one reading of Slurm gives, and how to get it from saved files."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from gpuplan.api.adapters.slurm.read.accounts import Accounts, parse_accounts
from gpuplan.api.adapters.slurm.read.documents import Listing, parse_jobs, parse_nodes, parse_reservations
from gpuplan.api.adapters.slurm.read.limits import Qos, Spent, parse_licences, parse_qos
from gpuplan.api.adapters.slurm.read.partitions import JobDefaults, Partition, parse_partitions
from gpuplan.api.adapters.slurm.read.records import JobRecord, NodeRecord, ReservationRecord
from gpuplan.api.adapters.slurm.read.topology import Topology, parse_topology
from gpuplan.models.reading.encoding import TABLE, decode, read_bytes

Parsed = TypeVar("Parsed")
_SAVED = replace(TABLE, if_too_large="save fewer partitions", if_not_text="unpack the file")

_UNKNOWN_PARTITION = Partition()
_UNKNOWN_QOS = Qos()


@dataclass(frozen=True)
class Site:
    """What changes only when an operator changes it, or slowly. Times are in seconds."""

    topology: Topology = field(default_factory=lambda: Topology(given=False))
    accounts: Accounts = field(default_factory=Accounts)
    partitions: Mapping[str, Partition] = field(default_factory=dict)
    qos: Mapping[str, Qos] = field(default_factory=dict)
    spent: Mapping[Spent, float] = field(default_factory=dict)
    enforces: frozenset[str] = frozenset({"limits"})
    """`AccountingStorageEnforce`."""
    counts_memory: bool | None = None
    """Whether Slurm allocates memory. None where its configuration is not known."""
    lists_every_job: bool = False
    bills_largest: bool = False
    """`PriorityFlags=MAX_TRES`: a job is billed for its dearest resource, and not for their sum."""
    has_hooks: bool = False
    """Whether `EpilogSlurmctld` names `gpuplan-event.sh`."""
    knows_limits: bool = True
    """False while the accounting's database has not answered, so that no QOS is known."""
    job_defaults: JobDefaults = field(default_factory=JobDefaults)
    over_time: float = 0.0
    backfill_interval: float = 30.0
    warnings: Sequence[str] = ()

    def partition(self, name: str) -> Partition:
        """The partition, or one that sets no terms if it is not known."""
        return self.partitions.get(name, _UNKNOWN_PARTITION)

    def qos_named(self, name: str) -> Qos:
        """The QOS, or one that sets no terms if it is not known."""
        return self.qos.get(name, _UNKNOWN_QOS)

    def gives_way(self, qos: str) -> bool:
        """Whether a QOS yields to ordinary work: another may preempt it, and it is nobody's default."""
        preemptible = any(qos in other.preempts for name, other in self.qos.items() if name != qos)
        return preemptible and not self.qos_named(qos).never_preempted and qos not in self.accounts.default_qos

    def grace(self, partitions: str, qos: str) -> float:
        """The longest `GraceTime` of a job's partitions, of their QOSes and of its own."""
        longest = self.qos_named(qos).grace
        for partition in map(self.partition, partitions.split(",")):
            longest = max(longest, partition.grace, self.qos_named(partition.qos).grace)
        return longest


@dataclass(frozen=True)
class State:
    """One reading."""

    now: datetime
    nodes: Sequence[NodeRecord]
    jobs: Sequence[JobRecord]
    site: Site = field(default_factory=Site)
    reservations: Sequence[ReservationRecord] = ()
    licences: Mapping[str, int] = field(default_factory=dict)
    """How many of each are free."""


def saved_state(files: Mapping[str, Path | None]) -> State:
    """Its time is the latest that the files mention, so that an old capture is planned as of its own day."""

    def read(name: str, parse: Callable[[str], Parsed], absent: Parsed) -> Parsed:
        path = files.get(name)
        return parse_file(path, parse) if path else absent

    nodes = read("nodes", parse_nodes, Listing[NodeRecord]([], 0))
    jobs: Listing[JobRecord] = read("jobs", lambda text: parse_jobs(text.encode()), Listing([], 0))
    events = (max(job.submit_time, job.start_time if job.holds_nodes else 0) for job in jobs.records)
    latest = max(nodes.changed_at, jobs.changed_at, *events)
    site = Site(
        topology=read("topology", parse_topology, Topology(given=False)),
        accounts=read("accounts", parse_accounts, Accounts()),
        partitions=read("partitions", parse_partitions, {}),
        qos=read("qos", parse_qos, {}),
    )
    return State(
        now=datetime.fromtimestamp(latest, UTC) if latest else datetime.now(UTC).replace(microsecond=0),
        nodes=nodes.records,
        jobs=jobs.records,
        site=site,
        reservations=read("reservations", parse_reservations, []),
        licences=read("licenses", parse_licences, {}),
    )


def parse_file(path: Path, parse: Callable[[str], Parsed]) -> Parsed:
    """Read a file, maybe packed, or standard input for `-`. A fault is a `ValueError` that names the file."""
    try:
        return parse(decode(read_bytes(path, _SAVED), _SAVED))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
