"""Epochs and the service's own clock: refusing one that lies in the future, and taking back those that got in."""

from __future__ import annotations

import json
from datetime import UTC, datetime

import sqlalchemy as sa

from gpuplan.api.service.clusters import promises, settings
from gpuplan.api.service.clusters.hours import LedgerWindow
from gpuplan.api.service.clusters.versions import ClusterInfo
from gpuplan.api.service.errors import Refusal
from gpuplan.api.store import clusters, epochs, rewinding, runs
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.database import Database
from gpuplan.api.store.ledger import Entry
from gpuplan.api.store.memory import Memory
from gpuplan.api.store.tables import micros, moment
from gpuplan.models.reading import format_time

_BEFORE_ALL = -(2**63)


def check(cluster: StoredCluster, now: datetime, tolerance: float) -> None:
    """An epoch in the future would charge hours that have not passed, and make every later request out of date."""
    present = datetime.now(UTC)
    if (now - present).total_seconds() > tolerance:
        times = f"now is {format_time(now)}, and the service's clock says {format_time(present)}"
        remedy = "Check both clocks. For simulated time, start the service with a larger --clock-tolerance."
        raise Refusal(409, f"The request lies in the future: {times}. {remedy}")
    if cluster.last_at is not None and now < (last := moment(cluster.last_at)):
        times = f"now is {format_time(now)}, and the last epoch of {cluster.name} was at {format_time(last)}"
        undo = f"If that came from a wrong clock, take it back with DELETE /v1/clusters/{cluster.name}/epochs/future."
        raise Refusal(
            409, f"The request is out of date: {times}. {undo if last > present else 'Send a fresh snapshot.'}"
        )


def take_back_the_future(database: Database, name: str) -> ClusterInfo:
    """The last epoch that is not in the future becomes the latest again, and its runs pay on as its plan said."""
    present = micros(datetime.now(UTC))
    with database.writing(create=False) as connection:
        cluster = settings.existing(connection, name, lock=True)
        if cluster.last_at is not None and cluster.last_at > present:
            _rewind(connection, cluster, present)
        return settings.info(connection, settings.existing(connection, name))


def _rewind(connection: sa.Connection, cluster: StoredCluster, present: int) -> None:
    if cluster.first_at is None or cluster.first_at > present:
        rewinding.forget_the_future(connection, cluster, _BEFORE_ALL, _BEFORE_ALL)
        clusters.revise(connection, cluster, last_epoch=0, memory=None, first_at=None, last_at=None)
        return
    number = rewinding.last_epoch_by(connection, cluster, present)
    sound = epochs.parsed(connection, cluster, number)
    last_at = micros(sound[0].now) if sound else present
    rewinding.forget_the_future(connection, cluster, present, last_at)
    if sound is None:
        clusters.revise(connection, cluster, last_epoch=0, memory=None, last_at=last_at)
        return
    snapshot, plan = sound
    running = runs.open_stretches(connection, cluster)
    entry = Entry({job: [stretch] for job, stretch in running.items()}, {stretch.id for stretch in running.values()})
    memory = promises.remember(snapshot, plan, entry, Memory())
    memory.settings_version = cluster.recall().settings_version
    memory.window_start = LedgerWindow.ending(last_at, snapshot.policy.lookback).start
    memory.rename(settings.current(connection, cluster).aliases)
    # Replicas and callers know an epoch by its number, so none is used twice.
    summary = epochs.summaries(connection, cluster, 1)[0] | {"number": cluster.last_epoch + 1}
    rewinding.renumber(connection, cluster, number, json.dumps(summary))
    clusters.revise(
        connection, cluster, last_epoch=cluster.last_epoch + 1, last_at=last_at, memory=memory.model_dump_json()
    )
