"""Job histories from real clusters. The content tells the format, not the file's name."""

from __future__ import annotations

import json
import re
from pathlib import Path

from gpuplan.models.reading import InputError
from gpuplan.models.reading.encoding import TABLE, decode, read_bytes
from gpuplan.scenarios.traces.pbs import is_pbs, read_pbs
from gpuplan.scenarios.traces.philly import read_philly
from gpuplan.scenarios.traces.records import Stretch, Trace, TraceJob, same_names
from gpuplan.scenarios.traces.sacct import read_sacct_json, read_sacct_text
from gpuplan.scenarios.traces.sacct_text import is_sacct
from gpuplan.scenarios.traces.sheet import find_sheet, read_sheet
from gpuplan.scenarios.traces.snapshot import is_snapshot, read_snapshot_jobs
from gpuplan.scenarios.traces.swf import is_swf, read_swf

__all__ = ["Stretch", "Trace", "TraceJob", "parse_trace", "read_trace", "same_names"]

_HEAD_LINES = 1000


def read_trace(
    path: str | Path, columns: str | None = None, dates: str | None = None, timezone: str | None = None
) -> Trace:
    """Reads a file, or standard input for `-`.

    `columns` names those of sacct output with no header. `dates` is `dmy` or `mdy`, where the file cannot tell.
    `timezone` is that of the times which have no offset.
    """
    try:
        return parse_trace(decode(read_bytes(path, TABLE), TABLE), columns, dates, timezone)
    except InputError as error:
        raise InputError(error.faults, str(path)) from None


def parse_trace(text: str, columns: str | None = None, dates: str | None = None, timezone: str | None = None) -> Trace:
    """As `read_trace`, from text."""
    if not text.strip():
        raise InputError("is empty")
    if is_snapshot(text):
        return read_snapshot_jobs(text).close()
    if re.match(r'\s*(?:\{\s*["}]|\[\s*[{\]])', text):
        return _from_json(text).close()
    head = text.split("\n", _HEAD_LINES)[:_HEAD_LINES]
    if is_pbs(head):
        return read_pbs(text).close()
    if columns or is_sacct(text):
        return read_sacct_text(text, columns, dates, timezone).close()
    if is_swf(head) and not find_sheet(text):
        return read_swf(text).close()
    return read_sheet(text, dates, timezone).close()


def _from_json(text: str) -> Trace:
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not JSON, or is cut short: {error}") from None
    records = value.get("jobs") if isinstance(value, dict) else value
    first = next((record for record in records if isinstance(record, dict)), {}) if isinstance(records, list) else None
    if records and first and "attempts" in first:
        return read_philly(records)
    if isinstance(records, list) and (not first or "tres" in first):
        return read_sacct_json(records)
    raise InputError("is JSON, but neither sacct --json nor Philly's job log; a snapshot goes after --cluster")
