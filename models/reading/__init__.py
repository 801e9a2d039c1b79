"""Reading snapshots and plans as people and programs save them. Whatever is refused raises `InputError`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuplan.models.reading.documents import Document, parse_document, read_document
from gpuplan.models.reading.errors import InputError, InputFault, printable
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.models.schema.durations import format_duration, parse_duration
from gpuplan.models.schema.hosts import compress_hosts, expand_hosts
from gpuplan.models.schema.times import format_time, parse_time

__all__ = [
    "Document",
    "InputError",
    "InputFault",
    "as_snapshot",
    "compress_hosts",
    "expand_hosts",
    "format_duration",
    "format_time",
    "parse_document",
    "parse_duration",
    "parse_snapshot",
    "parse_time",
    "printable",
    "read_document",
    "read_plan",
    "read_snapshot",
]


def read_snapshot(path: str | Path) -> Snapshot:
    """From a JSON or YAML file, maybe gzipped, or from standard input for `-`."""
    return read_document(path).validate(Snapshot)


def parse_snapshot(data: bytes | str) -> Snapshot:
    """From a file's content."""
    return parse_document(data).validate(Snapshot)


def as_snapshot(snapshot: Snapshot | Mapping[str, Any]) -> Snapshot:
    """A Snapshot as it is, and anything else validated."""
    if isinstance(snapshot, Snapshot):
        return snapshot
    return Document(dict(snapshot) if isinstance(snapshot, Mapping) else snapshot).validate(Snapshot)


def read_plan(path: str | Path) -> Plan:
    """As `read_snapshot`, for a plan."""
    return read_document(path).validate(Plan)
