"""Hours in the ledger between two times: those of runs, and those that are spread over a period."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import sqlalchemy as sa

from gpuplan.api.store import runs, tables
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.ledger import Stretch
from gpuplan.api.store.tables import HOUR

_STRETCHES, _IMPORTS = tables.stretches.c, tables.imports.c


class Spread(NamedTuple):
    """Hours that lie evenly between two times: a record of an import, an opening balance, or a daily total."""

    label: str
    budget: str
    """Empty for work that had none."""
    user: str | None
    since: int
    until: int
    gpu_hours: float
    charged: bool = True

    def cut(self, start: int, end: int) -> Spread:
        """The part between two times, which may be empty."""
        since, until = max(self.since, start), min(self.until, end)
        hours = self.gpu_hours * (until - since) / (self.until - self.since) if since < until else 0.0
        return self._replace(since=since, until=until, gpu_hours=hours)


class Spending(NamedTuple):
    """The hours of one group of the ledger's rows. `name` is a job's id or a label, if the rows are grouped by it."""

    budget: str | None
    user: str | None
    charged: float
    free: float
    name: str = ""


def by_payer(
    connection: sa.Connection, cluster: StoredCluster, start: int, now: int, with_open: bool
) -> list[Spending]:
    """The hours of runs, for each budget and user."""
    keys = (_STRETCHES.budget, _STRETCHES.user)
    parts = _reaching(cluster, start)[: 2 if with_open else 1]
    queries = [sa.select(*keys, *_ran(start, now)).where(part).group_by(*keys) for part in parts]
    return [Spending(*row) for query in queries for row in connection.execute(query)]


def by_job(
    connection: sa.Connection, cluster: StoredCluster, budgets: Collection[str], start: int, now: int, most: int
) -> list[Spending]:
    """The hours of the jobs that used most under some budgets."""
    charged, free = _ran(start, now)
    query = sa.select(_STRETCHES.budget, sa.func.max(_STRETCHES.user), charged, free, _STRETCHES.job).where(
        sa.or_(*_reaching(cluster, start)), _STRETCHES.budget.in_(budgets)
    )
    ranked = query.group_by(_STRETCHES.budget, _STRETCHES.job).order_by(charged.desc(), free.desc(), _STRETCHES.job)
    return [Spending(*row) for row in connection.execute(ranked.limit(most))]


def by_label(connection: sa.Connection, cluster: StoredCluster, start: int, now: int) -> list[Spending]:
    """The hours of imports and daily totals, for each budget, user and label."""
    inside = _overlap(_IMPORTS.since, _IMPORTS.until, start, now) / sa.cast(_IMPORTS.until - _IMPORTS.since, sa.Double)
    sums = _charged_and_free(_IMPORTS.charged, _IMPORTS.gpu_hours * inside)
    query = sa.select(_IMPORTS.budget, _IMPORTS.user, *sums, _IMPORTS.label).where(
        _IMPORTS.cluster_id == cluster.id, _IMPORTS.until > start
    )
    return [
        Spending(*row) for row in connection.execute(query.group_by(_IMPORTS.budget, _IMPORTS.user, _IMPORTS.label))
    ]


def stretches(connection: sa.Connection, cluster: StoredCluster, start: int) -> Iterator[Stretch]:
    """Every stretch that reaches past a time, in the order in which they were stored."""
    query = runs.STRETCH.where(sa.or_(*_reaching(cluster, start))).order_by(_STRETCHES.id)
    return (Stretch(*row) for row in connection.execute(query.execution_options(yield_per=5000)))


def spreads(connection: sa.Connection, cluster: StoredCluster, start: int) -> Iterator[Spread]:
    """Every record of an import, and every daily total, that reaches past a time."""
    query = sa.select(*(_IMPORTS[name] for name in Spread._fields))
    mine = query.where(_IMPORTS.cluster_id == cluster.id, _IMPORTS.until > start)
    return (Spread(*row) for row in connection.execute(mine.order_by(_IMPORTS.id)))


def labelled(connection: sa.Connection, cluster: StoredCluster, label: str) -> list[Spread]:
    """The records of one import."""
    query = sa.select(*(_IMPORTS[name] for name in Spread._fields))
    mine = query.where(_IMPORTS.cluster_id == cluster.id, _IMPORTS.label == label)
    return [Spread(*row) for row in connection.execute(mine)]


def replace_spreads(
    connection: sa.Connection, cluster: StoredCluster, label: str, records: Iterable[Spread], after: int | None = None
) -> None:
    """Put records in place of all with this label, or of those that reach past `after`."""
    old = sa.delete(tables.imports).where(_IMPORTS.cluster_id == cluster.id, _IMPORTS.label == label)
    connection.execute(old if after is None else old.where(_IMPORTS.until > after))
    if rows := [record._asdict() for record in records]:
        connection.execute(sa.insert(tables.imports).values(cluster_id=cluster.id), rows)


def _reaching(cluster: StoredCluster, start: int) -> list[sa.ColumnElement[bool]]:
    """The closed stretches that reach past a time, and the open ones. Each is one range of the index."""
    mine = _STRETCHES.cluster_id == cluster.id
    return [sa.and_(mine, _STRETCHES.until > start), sa.and_(mine, _STRETCHES.until.is_(None))]


def _ran(start: int, now: int) -> tuple[sa.Label[float], sa.Label[float]]:
    until = sa.func.coalesce(_STRETCHES.until, sa.literal(now, sa.BigInteger))
    hours = _overlap(_STRETCHES.since, until, start, now) * _STRETCHES.cost / float(HOUR)
    return _charged_and_free(_STRETCHES.charged, hours)


def _charged_and_free(
    charged: sa.ColumnElement[bool], hours: sa.ColumnElement[float]
) -> tuple[sa.Label[float], sa.Label[float]]:
    paid, free = sa.case((charged, hours), else_=0.0), sa.case((charged, 0.0), else_=hours)
    return sa.func.sum(paid).label("paid"), sa.func.sum(free).label("free")


def _overlap(since: sa.ColumnElement[int], until: sa.ColumnElement[int], start: int, end: int) -> sa.Cast[float]:
    left, right = sa.literal(start, sa.BigInteger), sa.literal(end, sa.BigInteger)
    length = sa.case((until < right, until), else_=right) - sa.case((since > left, since), else_=left)
    return sa.cast(sa.case((length > 0, length), else_=0), sa.Double)
