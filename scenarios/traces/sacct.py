"""Slurm's accounting records, as text or JSON. Each is one run of a job."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gpuplan.models.reading import parse_duration
from gpuplan.scenarios.traces.records import NO_TEAM, Trace, TraceJob, Unusable
from gpuplan.scenarios.traces.sacct_text import sacct_rows
from gpuplan.scenarios.traces.values import Dates

_RUN_AGAIN = ("REQUEUED", "PREEMPTED", "NODE_FAIL", "RESIZING")
_NO_TIME = {"", "unknown", "none"}


@dataclass(frozen=True)
class _Run:
    where: str
    job: TraceJob
    state: str
    start: float | None
    open: bool  # it had not ended, and the record does not say how long it had run


def read_sacct_text(text: str, columns: str | None, order: str | None) -> Trace:
    trace, runs = Trace("sacct"), []
    keep = {"jobid", "jobidraw", "account", "user", "state", "submit", "start", "end", "elapsed", "elapsedraw"}
    keep |= {"timelimit", "timelimitraw", "alloctres", "reqtres", "nnodes"}
    rows = [(line, {key: row[key] for key in keep & row.keys()}) for line, row in sacct_rows(text, columns, trace)]
    dates = Dates(((line, row.get(key, "")) for line, row in rows for key in ("submit", "end")), order)
    for line, row in rows:
        try:
            runs.append(_from_row(f"line {line}", row, dates))
        except Unusable as why:
            trace.skip(f"line {line}", why)
        except ValueError as error:
            trace.skip(f"line {line}", Unusable("an unreadable field", f"one {error}"))
    return _join_runs(runs, trace)


def read_sacct_json(records: list[Any]) -> Trace:
    trace, runs = Trace("sacct"), []
    for number, record in enumerate(records, 1):
        try:
            runs.append(_from_json(f"job {number}", record))
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
            trace.skip(f"job {number}", Unusable("not a job record"))
    return _join_runs(runs, trace)


def _gpus(tres: Mapping[str, str]) -> int:
    """The count with no type is the total. Counts by type are added only where it is missing."""
    if "gres/gpu" in tres:
        return int(tres["gres/gpu"])
    return sum(int(count) for name, count in tres.items() if name.startswith("gres/gpu:"))


def _types(requested: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.partition(":")[2].lower() for name in requested if name.startswith("gres/gpu:"))


def _tres(text: str) -> dict[str, str]:
    return dict(re.findall(r"([^,=\s]+)=([^,\s]*)", text.lower().replace("gres:gpu", "gres/gpu")))


def _slurm_duration(text: str) -> float | None:
    """None for `UNLIMITED`, `Partition_Limit` and the like. Slurm's two-part form is minutes and seconds."""
    return (
        parse_duration(f"0:{text}" if text.count(":") == 1 and "-" not in text else text)
        if text[:1].isdigit()
        else None
    )


def _from_row(where: str, row: dict[str, str], dates: Dates) -> _Run:
    name = row.get("jobid") or row.get("jobidraw", "")
    if "." in name:
        raise Unusable("a step of another job")
    submit, start, end = (
        None if row.get(key, "").lower() in _NO_TIME else dates.seconds(row[key]) for key in ("submit", "start", "end")
    )
    if submit is None:
        raise Unusable("no submit")
    elapsed = _slurm_duration(row.get("elapsedraw") or row.get("elapsed", ""))
    if elapsed is None and start is not None and end is not None:
        elapsed = end - start
    requested = _tres(row.get("reqtres", ""))
    tres = _tres(row.get("alloctres", "")) or requested
    if not (gpus := _gpus(tres) or _gpus(requested)):
        raise Unusable("no GPUs")
    minutes, nodes = row.get("timelimitraw", ""), tres.get("node") or row.get("nnodes", "")
    job = TraceJob(
        id=name,
        team=row.get("account") or row.get("user") or NO_TEAM,
        submit=submit,
        duration=elapsed or 0.0,
        gpus=gpus,
        nodes=int(nodes) if nodes.isdecimal() else None,
        time_limit=(60 * float(minutes) if minutes.isdecimal() else _slurm_duration(row.get("timelimit", ""))) or None,
        gpu_types=_types(requested),
    )
    return _Run(where, job, row.get("state", "").upper(), start if "start" in row else submit, elapsed is None)


def _number(value: Any) -> float | None:
    """From Slurm 23.02 on, a number that may be missing is an object."""
    if isinstance(value, dict):
        value = value["number"] if value.get("set") and not value.get("infinite") else None
    return float(value) if value and math.isfinite(float(value)) else None


def _from_json(where: str, record: dict[str, Any]) -> _Run:
    requested, allocated = (
        {
            f"{item['type']}/{item.get('name') or ''}".rstrip("/"): item["count"]
            for item in record["tres"].get(key) or []
        }
        for key in ("requested", "allocated")
    )
    tres, time, state = allocated or requested, record["time"], record["state"]["current"]
    start, end, limit = _number(time.get("start")), _number(time.get("end")), _number(time.get("limit"))
    elapsed = _number(time.get("elapsed")) or (end - start if start and end else None)
    job = TraceJob(
        id=str(record["job_id"]),
        team=str(record.get("account") or record.get("user") or NO_TEAM),
        submit=_number(time["submission"]) or -1,
        duration=elapsed or 0.0,
        gpus=_gpus(tres) or _gpus(requested),
        nodes=max(0, int(tres.get("node", 0))) or None,
        time_limit=60 * limit if limit and limit > 0 else None,
        gpu_types=_types(requested),
    )
    return _Run(where, job, (state[0] if isinstance(state, list) else state).upper(), start, elapsed is None)


def _join_runs(runs: list[_Run], trace: Trace) -> Trace:
    """A job that was requeued is one job: it arrives with its first run and lasts as long as all of them."""
    latest = max((max(run.job.submit, (run.start or 0) + run.job.duration) for run in runs), default=0.0)
    seen: dict[str, tuple[int, _Run]] = {}
    running = 0
    for run in sorted(runs, key=lambda run: (run.job.submit, run.start or math.inf)):
        try:
            if run.job.gpus > 0 and run.start is None:
                raise Unusable("never started")
            job = replace(run.job, duration=latest - run.start) if run.open and run.start else run.job
            index, before = seen.get(job.id, (0, None))
            if before and (before.job.submit, before.start) == (job.submit, run.start):
                raise Unusable("a repeated row")
            if before and before.state.startswith(_RUN_AGAIN):
                first = trace.jobs[index]
                trace.jobs[index] = replace(first, duration=first.duration + max(0.0, job.duration))
                trace.skip(run.where, Unusable("a further run of a job, added to its first"))
            else:
                trace.add(job)
                index = len(trace.jobs) - 1
            seen[job.id] = index, run
            running += run.state == "RUNNING"
        except Unusable as why:
            trace.skip(run.where, why)
    if running:
        trace.notes.append(f"{running:,} of the jobs were still running, and last as long as they had by then.")
    return trace
