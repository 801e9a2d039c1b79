"""Fills a cluster named `demo`, as an adapter would: each epoch is planned from the records, and carried out."""

from __future__ import annotations

import itertools
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

from gpuplan.api.ended import EndedRun
from gpuplan.api.service import logs
from gpuplan.api.service.access import Caller
from gpuplan.api.service.clusters.bodies import ClusterState
from gpuplan.api.service.clusters.bookkeeper import Bookkeeper, Draft
from gpuplan.api.service.clusters.events import warned_jobs
from gpuplan.api.service.clusters.reports import Report
from gpuplan.api.service.core import Service
from gpuplan.api.service.demo import lab
from gpuplan.api.service.managing import saving
from gpuplan.api.service.managing.whole import SettingsChange
from gpuplan.api.store import clusters
from gpuplan.models.schema import Job, Plan, Run
from gpuplan.planner.epoch import plan

_NAME = "demo"
_DAYS = 8
_EPOCH = timedelta(hours=1)
_TIME_LIMIT = 2.0
# Greedy plans the earlier epochs, so that the demo is up in seconds.
_SOLVED = timedelta(hours=6)


def fill(service: Service) -> None:
    """Run the lab for some days up to this hour, unless the database has it already."""
    with service.database.reading() as connection:
        if clusters.find(connection, _NAME):
            return
    logs.info("simulating a cluster for the demo", days=_DAYS)
    end = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    saving.save(service.database, _NAME, SettingsChange(**lab.settings(end)), Caller("the demo"))
    cluster, now = _Cluster(), end - timedelta(days=_DAYS)
    bookkeeper = Bookkeeper(service.database, _NAME)
    while now <= end:
        engine = "cpsat" if end - now < _SOLVED else "greedy"
        draft = bookkeeper.draft(Report.of(cluster.state(now)), engine)
        assert isinstance(draft, Draft)
        made = plan(draft.snapshot, engine=engine, time_limit=_TIME_LIMIT)
        service.store(bookkeeper.outcome(draft, made, made.model_dump_json().encode(), _TIME_LIMIT))
        cluster.carry_out(made)
        now += _EPOCH


class _Cluster:
    """Jobs that arrive, run and end. It keeps no protection, date or usage: those are the service's to remember."""

    def __init__(self) -> None:
        self._nodes = lab.nodes()
        self._chance = random.Random(1)
        self._numbers = itertools.count(1)
        self._jobs: dict[str, Job] = {}
        self._work_left: dict[str, timedelta] = {}
        self._ended: list[EndedRun] = []

    def state(self, now: datetime) -> ClusterState:
        """Move on to `now`."""
        for job in list(self._jobs.values()):
            if job.run and (done_at := job.run.started_at + self._work_left[job.id]) <= now:
                self._end(job, done_at, "COMPLETED")
        asked: Counter[str | None] = Counter()
        for job in self._jobs.values():
            asked[job.budget] += job.gpus
        for team in lab.TEAMS:
            while asked[team.name] < team.appetite:
                job, seconds = lab.submission(team, next(self._numbers), now, self._chance)
                self._jobs[job.id], self._work_left[job.id] = job, timedelta(seconds=seconds)
                asked[team.name] += job.gpus
        ended, self._ended = self._ended, []
        return ClusterState(now=now, nodes=self._nodes, jobs=list(self._jobs.values()), ended=ended)

    def carry_out(self, made: Plan) -> None:
        """Victims leave at the end of their notice, and those who wait for them start then."""
        stops = warned_jobs(made)
        for victim in made.preempt:
            job, stop_at = self._jobs[victim.job], stops.get(victim.job, made.now)
            assert job.run is not None
            self._end(job, stop_at, None)
            if victim.requeue:
                left = self._work_left[job.id] - (stop_at - job.run.started_at)
                self._work_left[job.id] = max(left, timedelta(minutes=1))
                self._jobs[job.id] = job.model_copy(update={"run": None, "restarts": job.restarts + 1})
        for move in made.migrate:
            job = self._jobs[move.job]
            assert job.run is not None
            self._jobs[job.id] = job.model_copy(update={"run": Run(started_at=job.run.started_at, nodes=move.nodes)})
        for start in made.start:
            started_at = max([made.now, *(stops.get(job, made.now) for job in start.after)])
            run = Run(started_at=started_at, nodes=start.nodes)
            self._jobs[start.job] = self._jobs[start.job].model_copy(update={"run": run})

    def _end(self, job: Job, at: datetime, outcome: str | None) -> None:
        assert job.run is not None
        self._ended.append(EndedRun(job=job.id, started_at=job.run.started_at, ended_at=at, outcome=outcome))
        del self._jobs[job.id]
