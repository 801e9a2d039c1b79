"""Slurm's accounting records, as text or JSON. Each is one run of a job."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpuplan.models.costs import part_of_a_gpu
from gpuplan.models.reading import parse_duration
from gpuplan.scenarios.traces.clocks import Life, clock_for
from gpuplan.scenarios.traces.records import NO_TEAM, Trace, TraceJob, Unusable
from gpuplan.scenarios.traces.runs import Run, add_runs, runs_by
from gpuplan.scenarios.traces.sacct_text import sacct_rows
from gpuplan.scenarios.traces.values import Dates, gibibytes, has_offset

Tres = Mapping[str, str]
"""Slurm's trackable resources: `cpu`, `mem`, `node`, `billing`, `gres/gpu` and `gres/gpu:TYPE`."""

_RUN_AGAIN = ("REQUEUED", "PREEMPTED", "NODE_FAIL", "RESIZING")
_NO_TIME = {"", "unknown", "none"}
_TIMES = ("submit", "eligible", "start", "end")
_COLUMNS = {
    *("jobid", "jobidraw", "account", "user", "state", "alloctres", "reqtres", "nnodes"),
    *("elapsed", "elapsedraw", "suspended", "timelimit", "timelimitraw", *_TIMES),
}


def read_sacct_text(text: str, columns: str | None, order: str | None, zone: str | None = None) -> Trace:
    """What `sacct -P` prints. Its times are those of the local clock."""
    trace, runs = Trace("sacct"), []
    rows = [(line, {key: row[key] for key in _COLUMNS & row.keys()}) for line, row in sacct_rows(text, columns, trace)]
    dates = Dates(((line, row.get(key, "")) for line, row in rows for key in ("submit", "end")), order)
    for line, row in rows:
        try:
            runs.append(_from_row(f"line {line}", row, dates))
        except Unusable as why:
            trace.skip(f"line {line}", why)
        except ValueError as error:
            trace.skip(f"line {line}", Unusable("an unreadable field", f"one {error}"))
    if not any(has_offset(row["submit"]) for _, row in rows):
        clock = clock_for((run.life for run in runs), zone, trace.notes)
        runs = runs_by(clock, runs)
    if rows and "eligible" not in rows[0][1]:
        trace.notes.append("There is no column Eligible, so a job that waited for another counts as waiting for GPUs.")
    return add_runs(runs, trace)


def read_sacct_json(records: list[Any]) -> Trace:
    """The list `jobs` of `sacct --json`."""
    trace, runs = Trace("sacct"), []
    for number, record in enumerate(records, 1):
        try:
            runs.append(_from_json(f"job {number}", record))
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
            trace.skip(f"job {number}", Unusable("not a job record"))
    return add_runs(runs, trace)


def _job(name: str, account: str | None, user: str | None, requested: Tres, allocated: Tres) -> TraceJob:
    """A job with all but its times."""
    tres = allocated or requested
    slices = [name for name in _types(tres) if part_of_a_gpu(name) < 1]
    # Beside whole GPUs, slices are left out. A job with nothing else keeps them, and is skipped for that.
    whole_gpus = _gpus(tres) - sum(int(tres.get(f"gres/gpu:{name}", 0)) for name in slices)
    left_out = slices if whole_gpus > 0 else []
    got, asked = ([name for name in _types(part) if name not in left_out] for part in (allocated, requested))
    return TraceJob(
        id=name,
        team=account or user or NO_TEAM,
        user=user or None,
        submit=0.0,
        duration=0.0,
        gpus=whole_gpus if left_out else _gpus(tres) or _gpus(requested),
        nodes=_count(tres, "node"),
        cpus=_count(tres, "cpu"),
        memory_gib=gibibytes(tres.get("mem", ""), plain="m"),
        billing=_count(tres, "billing"),
        gpu_types=tuple(asked),
        ran_on=got[0] if len(got) == 1 or (got and not whole_gpus) else None,
    )


def _count(tres: Tres, name: str) -> int | None:
    text = tres.get(name, "")
    return (int(text) or None) if text.isdecimal() else None


def _gpus(tres: Tres) -> int:
    """The count with no type is the total. Counts by type are added only where it is missing."""
    if "gres/gpu" in tres:
        return int(tres["gres/gpu"])
    return sum(int(count) for name, count in tres.items() if name.startswith("gres/gpu:"))


def _types(tres: Tres) -> tuple[str, ...]:
    return tuple(name.partition(":")[2].lower() for name in tres if name.startswith("gres/gpu:"))


def _tres(text: str) -> Tres:
    return dict(re.findall(r"([^,=\s]+)=([^,\s]*)", text.lower().replace("gres:gpu", "gres/gpu")))


def _slurm_duration(text: str) -> float | None:
    """None for `UNLIMITED`, `Partition_Limit` and the like. Slurm's two-part form is minutes and seconds."""
    if not text[:1].isdigit():
        return None
    return parse_duration(f"0:{text}" if text.count(":") == 1 and "-" not in text else text)


def _from_row(where: str, row: dict[str, str], dates: Dates) -> Run:
    name = row.get("jobid") or row.get("jobidraw", "")
    if "." in name:
        raise Unusable("a step of another job")
    submit, eligible, start, end = (
        None if row.get(key, "").lower() in _NO_TIME else dates.seconds(row[key]) for key in _TIMES
    )
    if submit is None:
        raise Unusable("no submit")
    elapsed = _slurm_duration(row.get("elapsedraw") or row.get("elapsed", ""))
    life = Life(submit, eligible, start, end, elapsed, _slurm_duration(row.get("suspended", "")) or 0.0)

    job = _job(
        name, row.get("account"), row.get("user"), _tres(row.get("reqtres", "")), _tres(row.get("alloctres", ""))
    )
    minutes = row.get("timelimitraw", "")
    limit = 60 * float(minutes) if minutes.isdecimal() else _slurm_duration(row.get("timelimit", ""))
    job = replace(job, nodes=job.nodes or _count(row, "nnodes"), time_limit=limit or None)
    return _run(where, job, life, row.get("state", ""), started=start is not None or "start" not in row)


def _number(value: Any) -> float | None:
    """From Slurm 23.02 on, a number that may be missing is an object."""
    if isinstance(value, dict):
        value = value["number"] if value.get("set") and not value.get("infinite") else None
    return float(value) if value and math.isfinite(float(value)) else None


def _from_json(where: str, record: dict[str, Any]) -> Run:
    requested, allocated = (
        {
            f"{item['type']}/{item.get('name') or ''}".rstrip("/"): str(int(item["count"] or 0))
            for item in record["tres"].get(key) or []
        }
        for key in ("requested", "allocated")
    )
    time, state = record["time"], record["state"]["current"]
    eligible, start, end, elapsed, suspended, minutes = (
        _number(time.get(key)) for key in ("eligible", "start", "end", "elapsed", "suspended", "limit")
    )
    life = Life(_number(time["submission"]), eligible, start, end, elapsed, suspended or 0.0)
    account, user = (str(record.get(key) or "") for key in ("account", "user"))
    job = _job(str(record["job_id"]), account, user, requested, allocated)
    job = replace(job, time_limit=60 * minutes if minutes and minutes > 0 else None)
    return _run(where, job, life, " ".join(state) if isinstance(state, list) else state, started=start is not None)


def _run(where: str, job: TraceJob, life: Life, state: str, started: bool) -> Run:
    words = state.upper().split()
    goes_on = any(word.startswith(_RUN_AGAIN) for word in words)
    return Run(where, job, life, started, goes_on, running=words[:1] in (["RUNNING"], ["SUSPENDED"]) and not goes_on)
