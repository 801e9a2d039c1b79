"""Stored epochs: the snapshot as it was planned, the plan, and a line about it."""

from __future__ import annotations

import gzip
import json
from typing import Any, Literal

import sqlalchemy as sa

from gpuplan.api.store import tables
from gpuplan.api.store.clusters import Cluster

_EPOCHS = tables.epochs.c


def packed(document: bytes) -> bytes:
    return gzip.compress(document, compresslevel=4, mtime=0)


def append(
    connection: sa.Connection, cluster: Cluster, at: int, summary: str, snapshot: bytes, plan: bytes, keep: int
) -> None:
    """Add the next epoch, from packed documents, and drop all but the newest `keep`."""
    number = cluster.last_epoch + 1
    connection.execute(
        sa.insert(tables.epochs).values(
            cluster_id=cluster.id, number=number, at=at, summary=summary, snapshot=snapshot, plan=plan
        )
    )
    connection.execute(
        sa.delete(tables.epochs).where(_EPOCHS.cluster_id == cluster.id, _EPOCHS.number <= number - keep)
    )


def document(
    connection: sa.Connection, cluster: Cluster, number: int, part: Literal["snapshot", "plan"]
) -> bytes | None:
    stored = connection.scalar(
        sa.select(_EPOCHS[part]).where(_EPOCHS.cluster_id == cluster.id, _EPOCHS.number == number)
    )
    return None if stored is None else gzip.decompress(stored)


def summaries(
    connection: sa.Connection, cluster: Cluster, limit: int, before: int | None = None
) -> list[dict[str, Any]]:
    """Newest first."""
    query = sa.select(_EPOCHS.summary).where(_EPOCHS.cluster_id == cluster.id)
    if before is not None:
        query = query.where(_EPOCHS.number < before)
    return [json.loads(summary) for summary in connection.scalars(query.order_by(_EPOCHS.number.desc()).limit(limit))]


def numbers(connection: sa.Connection, cluster: Cluster) -> range:
    """Those of the epochs that are kept, newest first."""
    oldest = connection.scalar(sa.select(sa.func.min(_EPOCHS.number)).where(_EPOCHS.cluster_id == cluster.id))
    return range(cluster.last_epoch, (oldest or 1) - 1, -1)
