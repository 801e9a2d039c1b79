"""A snapshot as a workload. Its jobs say how long they run, and can have what no table holds, such as roles."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Annotated

from pydantic import Field

from gpuplan.models.reading import InputFault, parse_document
from gpuplan.models.schema import Job, Snapshot, checks, fields, limits
from gpuplan.scenarios.traces.records import Trace, TraceJob

_Length = Annotated[fields.PolicyDuration, Field(gt=0)]


class _Job(Job):
    duration: _Length | None = None
    """The work that it has to do. By default its `time_limit`."""


class _Workload(Snapshot):
    jobs: Annotated[list[_Job], checks.at_most(limits.JOBS, "jobs")] = Field(default_factory=list)  # type: ignore[assignment]


def is_snapshot(text: str) -> bool:
    """No trace has this key, and every job of a snapshot does."""
    return re.search(r"""gpus_per_instance["']? *:""", text) is not None


def read_snapshot_jobs(text: str) -> Trace:
    """The cluster begins empty. Each job arrives at `now`, or at its `submitted_at` or `not_before` if later."""
    document = parse_document(text)
    snapshot = document.validate(_Workload)
    endless = [index for index, job in enumerate(snapshot.jobs) if not (job.duration or job.time_limit)]
    if endless:
        remedy = "does not say how long it runs; give it a duration or a time_limit, or put the file after --cluster"
        raise document.refuse([InputFault(remedy, ("jobs", index)) for index in endless[: limits.FAULTS]])
    trace = Trace("snapshot", cluster=snapshot.model_copy(update={"jobs": []}))
    oldest_first = sorted(snapshot.jobs, key=lambda job: job.submitted_at or snapshot.now)
    trace.jobs = [_row(job, snapshot.now) for job in oldest_first]
    if running := sum(job.run is not None for job in snapshot.jobs):
        trace.notes.append(f"The cluster begins empty: {running:,} jobs that run in the snapshot are queued.")
    return trace


def _row(job: _Job, now: datetime) -> TraceJob:
    return TraceJob(
        id=job.id,
        team=job.budget or "",
        submit=max(now, job.submitted_at or now, job.not_before or now).timestamp(),
        duration=job.duration or job.time_limit or 0.0,
        gpus=job.gpus,
        time_limit=job.time_limit,
        priority=job.priority,
        user=job.user,
        notice=job.notice,
        restart_cost=job.restart_cost,
        checkpoint_every=job.checkpoint_every,
        request=job,
    )
