"""Named clusters and the history of their settings."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from gpuplan.api.store import tables
from gpuplan.api.store.memory import Memory

Document = dict[str, Any]
_CLUSTERS, _SETTINGS = tables.clusters.c, tables.settings.c


@dataclass(frozen=True)
class StoredCluster:
    """A row of `clusters`."""

    id: int
    name: str
    revision: int
    settings_version: int
    last_epoch: int
    first_at: int | None
    last_at: int | None
    last_digest: str | None
    memory: str | None

    @property
    def change_pending(self) -> bool:
        """Whether the settings or an import have changed since the last epoch."""
        return self.last_epoch > 0 and self.last_digest is None

    def recall(self) -> Memory:
        """What the last plan left for the next epoch."""
        return Memory.model_validate_json(self.memory) if self.memory else Memory()


def every(connection: sa.Connection) -> list[StoredCluster]:
    """All clusters, by name."""
    return [StoredCluster(*row) for row in connection.execute(sa.select(tables.clusters).order_by(_CLUSTERS.name))]


def find(connection: sa.Connection, name: str, lock: bool = False) -> StoredCluster | None:
    """With `lock`, nobody else changes the cluster until the transaction ends."""
    query = sa.select(tables.clusters).where(_CLUSTERS.name == name)
    row = connection.execute(query.with_for_update() if lock else query).first()
    return None if row is None else StoredCluster(*row)


def create_and_lock(connection: sa.Connection, name: str) -> StoredCluster:
    """The cluster of this name, made now if there is none."""
    insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(tables.clusters)
    while (cluster := find(connection, name, lock=True)) is None:
        connection.execute(
            insert.values(name=name, revision=0, settings_version=0, last_epoch=0).on_conflict_do_nothing()
        )
    return cluster


def delete(connection: sa.Connection, cluster: StoredCluster) -> None:
    """The rows of every other table go with it."""
    connection.execute(sa.delete(tables.clusters).where(_CLUSTERS.id == cluster.id))


def try_a_write(connection: sa.Connection) -> None:
    """Leaves nothing behind, but the transaction has something to commit."""
    connection.execute(sa.insert(tables.clusters).values(id=0, name="", revision=0, settings_version=0, last_epoch=0))
    connection.execute(sa.delete(tables.clusters).where(_CLUSTERS.id == 0))


def revise(connection: sa.Connection, cluster: StoredCluster, last_digest: str | None = None, **values: object) -> bool:
    """Change the cluster's row, unless someone else has since it was read.

    A change that is not an epoch clears the digest, so that the last request, sent again, is planned afresh.
    """
    unchanged = sa.update(tables.clusters).where(_CLUSTERS.id == cluster.id, _CLUSTERS.revision == cluster.revision)
    change = unchanged.values(revision=cluster.revision + 1, last_digest=last_digest, **values)
    return connection.execute(change).rowcount == 1


def history(
    connection: sa.Connection, cluster: StoredCluster, limit: int, before: int | None = None
) -> list[tuple[int, int, str]]:
    """Each version's number, time and settings as JSON, newest first."""
    query = sa.select(tables.settings).where(_SETTINGS.cluster_id == cluster.id)
    if before is not None:
        query = query.where(_SETTINGS.version < before)
    rows = connection.execute(query.order_by(_SETTINGS.version.desc()).limit(limit))
    return [(row.version, row.changed_at, row.document) for row in rows]


def add_version(connection: sa.Connection, cluster: StoredCluster, document: Document, memory: Memory) -> None:
    """Store new settings for a locked cluster."""
    version, now = cluster.settings_version + 1, tables.micros(datetime.now(UTC))
    row = {"cluster_id": cluster.id, "version": version, "changed_at": now, "document": json.dumps(document)}
    connection.execute(sa.insert(tables.settings).values(row))
    revise(connection, cluster, settings_version=version, memory=memory.model_dump_json())


def amend_version(connection: sa.Connection, cluster: StoredCluster, document: Document) -> None:
    """Rewrite the present settings, for a difference that no plan depends on."""
    present = _SETTINGS.cluster_id == cluster.id, _SETTINGS.version == cluster.settings_version
    connection.execute(sa.update(tables.settings).where(*present).values(document=json.dumps(document)))
