"""Philly's own `cluster_job_log`: a JSON list of jobs, each with its attempts."""

from __future__ import annotations

from typing import Any

from gpuplan.scenarios.traces.records import NO_TEAM, Trace, TraceJob, Unusable
from gpuplan.scenarios.traces.values import unix_seconds


def read_philly(entries: list[Any]) -> Trace:
    trace = Trace("philly")
    for number, entry in enumerate(entries, 1):
        try:
            trace.add(_job(entry))
        except Unusable as why:
            trace.skip(f"job {number}", why)
        except (AttributeError, LookupError, TypeError, ValueError):
            trace.skip(f"job {number}", Unusable("not a job record"))
    return trace


def _job(entry: dict[str, Any]) -> TraceJob:
    """A job runs for as long as all its attempts did, on what the first one had."""
    attempts = [
        attempt
        for attempt in entry["attempts"]
        if all(attempt.get(key) not in (None, "None", "") for key in ("start_time", "end_time"))
    ]
    if not attempts:
        raise Unusable("no attempt with a start and an end")
    servers = attempts[0]["detail"]
    return TraceJob(
        id=str(entry["jobid"]),
        team=str(entry.get("vc") or NO_TEAM),
        submit=unix_seconds(entry["submitted_time"]),
        duration=sum(unix_seconds(attempt["end_time"]) - unix_seconds(attempt["start_time"]) for attempt in attempts),
        gpus=sum(len(server["gpus"]) for server in servers),
        nodes=len(servers),
    )
