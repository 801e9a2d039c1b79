"""The Standard Workload Format: 18 numbers a line, -1 for unknown, and comments after `;`."""

from __future__ import annotations

import math
import re

from gpuplan.scenarios.traces.records import NO_TEAM, Trace, TraceJob, Unusable, stretches_of

FIELDS = 18
_NUMBER, _SUBMIT, _WAIT, _RUN_TIME, _ALLOCATED = range(5)
_REQUESTED, _TIME_LIMIT, _STATUS, _USER, _GROUP = 7, 8, 10, 11, 12
_PARTS = (2, 3, 4)  # statuses of the pieces of a job that also has a line of its own


def is_swf(lines: list[str]) -> bool:
    """Whether any of these lines is a job of this format."""
    return any(re.fullmatch(rf"\s*(?:-?[\d.]+\s+){{{FIELDS - 1}}}-?[\d.]+\s*", line) for line in lines)


def read_swf(text: str) -> Trace:
    """Times count from the header's `UnixStartTime`, if it has one."""
    start = re.search(r"^\s*;\s*UnixStartTime:\s*(\d{1,10})\b", text, re.MULTILINE | re.IGNORECASE)
    trace = Trace("swf", dated=bool(start), notes=["Each processor is taken as a GPU."])
    for number, line in enumerate(text.split("\n"), 1):
        if cells := line.partition(";")[0].split():
            try:
                trace.add(_job(cells, int(start[1]) if start else 0))
            except Unusable as why:
                trace.skip(f"line {number}", why)
    return trace


def _job(cells: list[str], start: int) -> TraceJob:
    try:
        row = [float(cell) for cell in cells]
    except ValueError:
        row = []
    if len(row) != FIELDS or not all(map(math.isfinite, row)):
        raise Unusable(f"not {FIELDS} numbers")
    if row[_STATUS] in _PARTS:
        raise Unusable("part of another job")
    if row[_SUBMIT] < 0:
        raise Unusable("no submit")
    owners = (f"{kind}{int(row[field])}" for kind, field in (("group", _GROUP), ("user", _USER)) if row[field] >= 0)
    submit = start + row[_SUBMIT]
    started = submit + row[_WAIT] if row[_WAIT] >= 0 else None
    gpus = int(row[_ALLOCATED] if row[_ALLOCATED] > 0 else row[_REQUESTED])
    return TraceJob(
        id=cells[_NUMBER],
        team=next(owners, NO_TEAM),
        user=f"user{int(row[_USER])}" if row[_USER] >= 0 else None,
        submit=submit,
        duration=row[_RUN_TIME],
        gpus=gpus,
        time_limit=row[_TIME_LIMIT] if row[_TIME_LIMIT] > 0 else None,
        stretches=stretches_of(started, None, row[_RUN_TIME], gpus),
    )
