"""Removing what epochs with a wrong clock have stored."""

from __future__ import annotations

import sqlalchemy as sa

from gpuplan.api.store import tables
from gpuplan.api.store.clusters import StoredCluster

_EPOCHS, _STRETCHES = tables.epochs.c, tables.stretches.c


def last_epoch_by(connection: sa.Connection, cluster: StoredCluster, time: int) -> int:
    """The number of the last one that is kept and is not after this time, or 0."""
    query = sa.select(sa.func.max(_EPOCHS.number)).where(_EPOCHS.cluster_id == cluster.id, _EPOCHS.at <= time)
    return connection.scalar(query) or 0


def forget_the_future(connection: sa.Connection, cluster: StoredCluster, present: int, last_seen: int) -> None:
    """A stretch that reaches into the future ends when it was `last_seen` by a sound clock."""
    for time in (_EPOCHS.at, tables.events.c.at, tables.balances.c.at, _STRETCHES.since):
        table = tables.metadata.tables[time.table.name]
        connection.execute(sa.delete(table).where(table.c.cluster_id == cluster.id, time > present))
    seen = sa.literal(last_seen, sa.BigInteger)
    reaching = sa.update(tables.stretches).where(_STRETCHES.cluster_id == cluster.id, _STRETCHES.until > present)
    connection.execute(
        reaching.values(until=sa.case((_STRETCHES.since > seen, _STRETCHES.since), else_=seen), outcome=None)
    )


def renumber(connection: sa.Connection, cluster: StoredCluster, number: int, summary: str) -> None:
    """Make an epoch the next one."""
    epoch = sa.update(tables.epochs).where(_EPOCHS.cluster_id == cluster.id, _EPOCHS.number == number)
    connection.execute(epoch.values(number=cluster.last_epoch + 1, summary=summary))
