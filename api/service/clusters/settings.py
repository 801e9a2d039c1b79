"""Reading a cluster's settings, and telling what they add to an epoch from what the cluster reported."""

from __future__ import annotations

import json
from functools import lru_cache

import sqlalchemy as sa

from gpuplan.api.service.clusters.bodies import ClusterState
from gpuplan.api.service.clusters.versions import ClusterInfo, Settings
from gpuplan.api.service.errors import Refusal
from gpuplan.api.store import clusters
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.tables import moment
from gpuplan.models.schema import Snapshot
from gpuplan.planner.carry.merging import Merger, windows_by_node, with_new_names

_BEFORE_THE_FIRST = Settings(version=0, changed_at=moment(0))


def existing(connection: sa.Connection, name: str, lock: bool = False) -> StoredCluster:
    """The cluster of this name, or a refusal."""
    cluster = clusters.find(connection, name, lock)
    if cluster is None:
        raise Refusal(404, f"There is no cluster named {name}. Create it with PUT /v1/clusters/{name}.")
    return cluster


def history(connection: sa.Connection, cluster: StoredCluster, limit: int, before: int | None = None) -> list[Settings]:
    """Versions of the settings, newest first."""
    return [_parsed(*row) for row in clusters.history(connection, cluster, limit, before)]


@lru_cache(maxsize=16)
def _parsed(number: int, changed_at: int, document: str) -> Settings:
    return Settings(version=number, changed_at=moment(changed_at), **json.loads(document))


def version(connection: sa.Connection, cluster: StoredCluster, number: int) -> Settings:
    """One version of the settings. Version 0 is empty."""
    return next(iter(history(connection, cluster, limit=1, before=number + 1)), _BEFORE_THE_FIRST)


def current(connection: sa.Connection, cluster: StoredCluster) -> Settings:
    """The settings that the next epoch is planned with."""
    return version(connection, cluster, cluster.settings_version)


def info(connection: sa.Connection, cluster: StoredCluster) -> ClusterInfo:
    """The present settings, and how far the epochs have come."""
    return ClusterInfo(
        **dict(current(connection, cluster)),
        name=cluster.name,
        last_epoch=cluster.last_epoch,
        last_epoch_at=None if cluster.last_at is None else moment(cluster.last_at),
        change_pending=cluster.change_pending,
    )


def as_reported(connection: sa.Connection, cluster: StoredCluster, snapshot: Snapshot) -> ClusterState:
    """The last epoch's snapshot without what its settings added, so that newer settings can take their place."""
    settings = version(connection, cluster, cluster.recall().settings_version)
    windows = windows_by_node(settings.maintenance)
    nodes = [
        node.model_copy(update={"maintenance": [one for one in node.maintenance if one not in windows[node.id]]})
        if node.id in windows
        else node
        for node in snapshot.nodes
    ]
    stored_limits, stored_bookings = set(settings.limits), {booking.id for booking in settings.bookings}
    return ClusterState.model_construct(
        now=snapshot.now,
        nodes=nodes,
        jobs=snapshot.jobs,
        limits=[limit for limit in snapshot.limits if limit not in stored_limits],
        bookings=[booking for booking in snapshot.bookings if booking.id not in stored_bookings],
        prices={name: price for name, price in snapshot.policy.prices.items() if name not in settings.policy.prices},
    )


def ahead(connection: sa.Connection, cluster: StoredCluster, snapshot: Snapshot, settings: Settings) -> Merger:
    """Gives the nodes, bookings and limits that an epoch would have, with these settings and the last one's state."""
    state = as_reported(connection, cluster, snapshot)
    return Merger(settings, state.model_copy(update={"bookings": with_new_names(state.bookings, settings.aliases)}))
