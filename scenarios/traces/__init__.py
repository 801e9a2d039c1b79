"""Job histories from real clusters. The content tells the format, not the file's name."""

from __future__ import annotations

import json
import re
from pathlib import Path

from gpuplan.models.reading import InputError
from gpuplan.scenarios.traces.philly import read_philly
from gpuplan.scenarios.traces.records import Trace, TraceJob
from gpuplan.scenarios.traces.sacct import read_sacct_json, read_sacct_text
from gpuplan.scenarios.traces.sacct_text import is_sacct
from gpuplan.scenarios.traces.sheet import find_sheet, read_sheet
from gpuplan.scenarios.traces.swf import is_swf, read_swf
from gpuplan.scenarios.traces.text import read_text

__all__ = ["Trace", "TraceJob", "parse_trace", "read_trace"]


def read_trace(path: str | Path, columns: str | None = None, dates: str | None = None) -> Trace:
    """`columns` names those of sacct output with no header. `dates` is `dmy` or `mdy`, where the file cannot tell."""
    try:
        return parse_trace(read_text(path), columns, dates)
    except InputError as error:
        raise InputError(error.faults, str(path)) from None


def parse_trace(text: str, columns: str | None = None, dates: str | None = None) -> Trace:
    if not text.strip():
        raise InputError("is empty")
    if re.match(r'\s*(?:\{\s*["}]|\[\s*[{\]])', text):
        return _from_json(text).close()
    if columns or is_sacct(text):
        return read_sacct_text(text, columns, dates).close()
    if is_swf(text.split("\n", 1000)[:1000]) and not find_sheet(text):
        return read_swf(text).close()
    return read_sheet(text, dates).close()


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
