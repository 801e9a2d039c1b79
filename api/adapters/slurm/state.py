"""Everything that one reading of Slurm gives, from saved files or from its commands."""

from __future__ import annotations

import gzip
import json
import sys
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from gpuplan.api.adapters.slurm import text as plain
from gpuplan.api.adapters.slurm.accounts import Accounts, parse_accounts
from gpuplan.api.adapters.slurm.records import JobRecord, NodeRecord, parse_jobs, parse_nodes
from gpuplan.api.adapters.slurm.topology import Topology, parse_topology

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class Partition:
    runs_jobs: bool = True
    exclusive: bool = False


@dataclass(frozen=True)
class Site:
    """What changes only when an operator changes it."""

    topology: Topology = field(default_factory=lambda: Topology(given=False))
    accounts: Accounts = field(default_factory=Accounts)
    partitions: Mapping[str, Partition] = field(default_factory=dict)
    counts_memory: bool | None = None
    """Whether Slurm allocates memory. None where its configuration is not known."""
    lists_every_job: bool = False
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class State:
    now: datetime
    nodes: Sequence[NodeRecord]
    jobs: Sequence[JobRecord]
    site: Site = field(default_factory=Site)


def parse_partitions(text: str) -> dict[str, Partition]:
    found = plain.records(text, "partitionname")
    if not found:
        raise ValueError("lists no partition; save the output of `scontrol --all show partitions`")
    return {
        record["partitionname"]: Partition(
            runs_jobs=record.get("state", "UP").upper() in ("UP", "DRAIN"),
            exclusive=record.get("oversubscribe", "").upper() == "EXCLUSIVE",
        )
        for record in found
    }


def saved_state(
    *, nodes: Path | None, jobs: Path | None, topology: Path | None, accounts: Path | None, partitions: Path | None
) -> State:
    """Its time is the latest that the files mention, so that an old capture is planned as of its own day."""
    node_records, nodes_time = parse_file(nodes, parse_nodes) if nodes else ([], 0)
    job_records, jobs_time = parse_file(jobs, parse_jobs) if jobs else ([], 0)
    events = (max(job.submit_time, job.start_time if job.holds_nodes else 0) for job in job_records)
    latest = max(nodes_time, jobs_time, *events)
    site = Site(
        topology=parse_file(topology, parse_topology) if topology else Topology(given=False),
        accounts=parse_file(accounts, parse_accounts) if accounts else Accounts(),
        partitions=parse_file(partitions, parse_partitions) if partitions else {},
    )
    now = datetime.fromtimestamp(latest, UTC) if latest else datetime.now(UTC).replace(microsecond=0)
    return State(now, node_records, job_records, site)


def parse_file(path: Path, parse: Callable[[str], Parsed]) -> Parsed:
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        # Users' job names need not be valid text, and no field that matters here is outside ASCII.
        text = data.decode(json.detect_encoding(data), errors="replace")
        return parse(text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n"))
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from None
