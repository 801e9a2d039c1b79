"""A cluster's history as the forecast takes it: the jobs that have ended, and when each budget was charged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

import sqlalchemy as sa

from gpuplan.api.service.clusters import hours, settings
from gpuplan.api.service.clusters.hours import LedgerWindow
from gpuplan.api.service.clusters.versions import Settings
from gpuplan.api.store import runs
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.holdings import read_request
from gpuplan.api.store.ledger import Stretch
from gpuplan.api.store.tables import DAY, SECOND, micros, moment
from gpuplan.models.schema import Snapshot
from gpuplan.models.schema.forecast import Charge, History, PastJob

_JOBS_SINCE = 14 * DAY
_MOST_STRETCHES = 20_000
_PARTS_OF_A_WINDOW = 336
"""Half hours, for a lookback of a week."""


def history(connection: sa.Connection, cluster: StoredCluster, snapshot: Snapshot) -> History:
    """What the ledger knows of the time before this snapshot."""
    current, now = settings.current(connection, cluster), micros(snapshot.now)
    recent = runs.last_closed(connection, cluster, now - _JOBS_SINCE, _MOST_STRETCHES)
    window = LedgerWindow.ending(now, snapshot.policy.lookback)
    return History.model_construct(
        jobs=list(_past_jobs(recent, present={job.id for job in snapshot.jobs})),
        charges=list(_charges(connection, cluster, current, window)),
    )


def _past_jobs(stretches: Iterable[Stretch], present: Container[str]) -> Iterator[PastJob]:
    """The stretches of one id and one request are one job."""
    jobs: dict[tuple[str, str], list[Stretch]] = defaultdict(list)
    for stretch in stretches:
        if stretch.request is not None and stretch.job not in present:
            jobs[stretch.job, stretch.request].append(stretch)
    for (name, request), parts in jobs.items():
        job = read_request(name, request)
        yield PastJob.model_construct(
            ran_for=sum((part.until or part.since) - part.since for part in parts) / SECOND,
            budget=parts[0].budget,
            user=parts[0].user,
            min_runtime=job.min_runtime,
            time_limit=job.time_limit,
        )


def _charges(
    connection: sa.Connection, cluster: StoredCluster, current: Settings, window: LedgerWindow
) -> Iterator[Charge]:
    """The hours of each budget in each part of the window."""
    step = max(SECOND, (window.now - window.start) // _PARTS_OF_A_WINDOW)
    parts: dict[tuple[str | None, int], float] = defaultdict(float)
    for line in hours.lines(connection, cluster, current, window):
        if not line.charged:
            continue
        for start in range(line.since - (line.since - window.start) % step, line.until, step):
            inside = min(line.until, start + step) - max(line.since, start)
            parts[line.counts_for, start] += line.gpu_hours * inside / (line.until - line.since)
    for (budget, start), gpu_hours in parts.items():
        if budget is not None:
            end = min(start + step, window.now)
            yield Charge.model_construct(budget=budget, start=moment(start), end=moment(end), gpu_hours=gpu_hours)
