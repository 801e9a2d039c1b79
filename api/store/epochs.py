"""Stored epochs: the snapshot as it was planned, the plan, and a line about it."""

from __future__ import annotations

import gzip
import json
from functools import lru_cache
from typing import Any, Literal

import sqlalchemy as sa

from gpuplan.api.store import tables
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.models.schema import Plan, Snapshot

_EPOCHS = tables.epochs.c


def packed(document: bytes) -> bytes:
    """A snapshot or a plan, as it is stored."""
    return gzip.compress(document, compresslevel=2, mtime=0)


def append(
    connection: sa.Connection, cluster: StoredCluster, at: int, summary: str, snapshot: bytes, plan: bytes, keep: int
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
    connection: sa.Connection, cluster: StoredCluster, number: int, part: Literal["snapshot", "plan"]
) -> bytes | None:
    """An epoch's snapshot or plan as JSON, or None if that epoch is not kept."""
    stored = connection.scalar(
        sa.select(_EPOCHS[part]).where(_EPOCHS.cluster_id == cluster.id, _EPOCHS.number == number)
    )
    return None if stored is None else gzip.decompress(stored)


def parsed(connection: sa.Connection, cluster: StoredCluster, number: int) -> tuple[Snapshot, Plan] | None:
    """An epoch's snapshot and plan, or None if that epoch is not kept."""
    query = sa.select(_EPOCHS.snapshot, _EPOCHS.plan).where(_EPOCHS.cluster_id == cluster.id, _EPOCHS.number == number)
    row = connection.execute(query).first()
    return None if row is None else _parse(row.snapshot, row.plan)


@lru_cache(maxsize=4)
def _parse(snapshot: bytes, plan: bytes) -> tuple[Snapshot, Plan]:
    return Snapshot.model_validate_json(gzip.decompress(snapshot)), Plan.model_validate_json(gzip.decompress(plan))


def why_missing(cluster: StoredCluster, number: int) -> str:
    """The message for an epoch that is not kept."""
    why = "was pruned" if 0 < number <= cluster.last_epoch else "has not been taken yet"
    return f"Epoch {max(number, 1)} of {cluster.name} {why}."


def summaries(
    connection: sa.Connection, cluster: StoredCluster, limit: int, before: int | None = None
) -> list[dict[str, Any]]:
    """Newest first."""
    query = sa.select(_EPOCHS.summary).where(_EPOCHS.cluster_id == cluster.id)
    if before is not None:
        query = query.where(_EPOCHS.number < before)
    return [json.loads(summary) for summary in connection.scalars(query.order_by(_EPOCHS.number.desc()).limit(limit))]


def numbers(connection: sa.Connection, cluster: StoredCluster) -> range:
    """Those of the epochs that are kept, newest first."""
    oldest = connection.scalar(sa.select(sa.func.min(_EPOCHS.number)).where(_EPOCHS.cluster_id == cluster.id))
    return range(cluster.last_epoch, (oldest or 1) - 1, -1)
