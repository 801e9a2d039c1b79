"""The jobs that will be submitted: each day to come is taken to be like the last one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from gpuplan.models.schema import Job, Snapshot
from gpuplan.models.schema.forecast import PastJob
from gpuplan.planner.forecast.clock import DAY, Clock
from gpuplan.planner.forecast.lengths import Lengths

_ASKED_FOR = PastJob.model_fields.keys() & Job.model_fields.keys()
_FRESH = {"run": None, "reservation": None, "restarts": 0, "queued_at": None, "not_before": None, "expedite": False}


class Arrival(NamedTuple):
    """A job that may be submitted, and how long it would run."""

    at: float
    job: Job
    length: float


def arrivals(snapshot: Snapshot, past: Sequence[PastJob], lengths: Lengths, clock: Clock) -> Iterator[Arrival]:
    """In order of time and without end, or none at all for a cluster with less than a day of history."""
    if not any(clock.seconds(job.submitted_at) <= -DAY for job in past):
        return
    last_day = _last_day(snapshot, past, lengths, clock)
    for day in count(1) if last_day else ():
        for number, (at, job, length) in enumerate(last_day):
            # No snapshot has a NUL in an id, so these clash with none.
            update = {"id": f"\0{day}-{number}", "submitted_at": clock.moment(at + day * DAY), **_FRESH}
            yield Arrival(at + day * DAY, job.model_copy(update=update), length)


def _last_day(snapshot: Snapshot, past: Sequence[PastJob], lengths: Lengths, clock: Clock) -> list[Arrival]:
    """What was submitted in the last 24 hours, whether it has ended or is still there."""
    found = []
    for job in sorted(snapshot.jobs, key=lambda job: job.id):
        if job.submitted_at and -DAY < (at := clock.seconds(job.submitted_at)) < 0:
            elapsed = -clock.seconds(job.run.started_at) if job.run else 0.0
            found.append(Arrival(at, job, lengths.expected(job, elapsed)))
    for ended in past:
        if -DAY < (at := clock.seconds(ended.submitted_at)) < 0:
            again = Job.model_construct(id="", **{name: getattr(ended, name) for name in _ASKED_FOR})
            found.append(Arrival(at, again, min(ended.ran_for, ended.time_limit or ended.ran_for)))
    return sorted(found, key=lambda arrival: (arrival.at, arrival.job.budget or "", arrival.job.gpus, arrival.length))
