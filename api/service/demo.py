"""Fills a cluster named `demo` from the simulator, through the same bookkeeping as a real one."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from gpuplan.api.service import logs, settings
from gpuplan.api.service.bodies import ClusterState
from gpuplan.api.service.bookkeeper import Draft
from gpuplan.api.service.core import Service
from gpuplan.api.store import clusters
from gpuplan.models.schema import Snapshot
from gpuplan.planner.epoch import plan
from gpuplan.scenarios.simulator.demo import demo_snapshots

_NAME = "demo"
_DAYS = 8
_EPOCH_SECONDS = 3600
_RACKS = 7
_TIME_LIMIT = 2.0
# Greedy plans the earlier epochs, so that the demo is up in seconds.
_SOLVED = timedelta(hours=12)


def fill(service: Service) -> None:
    with service.database.reading() as connection:
        if clusters.find(connection, _NAME):
            return
    logs.info("simulating a cluster for the demo", days=_DAYS)
    end = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    for index, snapshot in enumerate(demo_snapshots(end - timedelta(days=_DAYS), _DAYS, _EPOCH_SECONDS, _RACKS)):
        if index == 0:
            settings.change(service.database, _NAME, snapshot.model_dump_json(include={"budgets", "policy"}).encode())
        _take_epoch(service, snapshot, "cpsat" if end - snapshot.now <= _SOLVED else "greedy")


def _take_epoch(service: Service, snapshot: Snapshot, engine: str) -> None:
    state = ClusterState.model_construct(now=snapshot.now, nodes=snapshot.nodes, jobs=snapshot.jobs)
    draft = service.bookkeeper.draft(_NAME, state, engine)
    if isinstance(draft, Draft):
        # The simulator carries out its own plans, not these, so its reservations are the ones that hold.
        given = draft.snapshot.model_copy(update={"jobs": snapshot.jobs})
        draft = replace(draft, snapshot=given, document=given.model_dump_json(exclude_defaults=True).encode())
        made = plan(draft.snapshot, engine=engine, time_limit=_TIME_LIMIT)
        service.bookkeeper.store(draft, made.model_dump_json().encode(), _TIME_LIMIT)
