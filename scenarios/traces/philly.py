"""Philly's own `cluster_job_log`: a JSON list of jobs, each with its attempts."""

from __future__ import annotations

from typing import Any

from gpuplan.scenarios.traces.records import NO_TEAM, Stretch, Trace, TraceJob, Unusable
from gpuplan.scenarios.traces.runs import joined, note_resized
from gpuplan.scenarios.traces.values import unix_seconds


def read_philly(entries: list[Any]) -> Trace:
    """The entries of the log, once it is parsed as JSON."""
    trace = Trace("philly")
    for number, entry in enumerate(entries, 1):
        try:
            trace.add(_job(entry))
        except Unusable as why:
            trace.skip(f"job {number}", why)
        except (AttributeError, LookupError, TypeError, ValueError):
            trace.skip(f"job {number}", Unusable("not a job record"))
    note_resized(trace)
    return trace


def _job(entry: dict[str, Any]) -> TraceJob:
    """A job does the work of all its attempts."""
    attempts = [
        _attempt(entry, attempt)
        for attempt in entry["attempts"]
        if all(attempt.get(key) not in (None, "None", "") for key in ("start_time", "end_time"))
    ]
    if not attempts:
        raise Unusable("no attempt with a start and an end")
    return joined(attempts)


def _attempt(entry: dict[str, Any], attempt: dict[str, Any]) -> TraceJob:
    start, end = unix_seconds(attempt["start_time"]), unix_seconds(attempt["end_time"])
    gpus = sum(len(server["gpus"]) for server in attempt["detail"])
    return TraceJob(
        id=str(entry["jobid"]),
        team=str(entry.get("vc") or NO_TEAM),
        user=str(entry.get("user") or "") or None,
        submit=unix_seconds(entry["submitted_time"]),
        duration=end - start,
        gpus=gpus,
        nodes=len(attempt["detail"]),
        stretches=(Stretch(start, end, gpus),),
    )
