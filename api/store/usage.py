"""Reading and writing the ledger: stretches of runs, imported usage, and balances over time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import sqlalchemy as sa

from gpuplan.api.store import tables
from gpuplan.api.store.clusters import Cluster
from gpuplan.api.store.ledger import Entry, Stretch
from gpuplan.api.store.tables import HOUR
from gpuplan.models.schema import BudgetReport

_STRETCHES, _IMPORTS, _BALANCES = tables.stretches.c, tables.imports.c, tables.balances.c
_STRETCH = [_STRETCHES[field.name] for field in fields(Stretch)]
_BALANCE_EVERY = HOUR // 4
_BALANCES_KEPT = 90 * 24 * HOUR


class Spending(NamedTuple):
    """Hours that one job, or one import, put on one budget."""

    budget: str | None
    name: str
    charged: bool
    gpu_hours: float


class Line(NamedTuple):
    """A stretch of a job's run, or a record of a labelled import."""

    budget: str | None
    job: str | None
    label: str | None
    since: int
    until: int
    gpus: int | None
    gpu_hours: float
    charged: bool


class Balance(NamedTuple):
    at: int
    budget: str
    entitled_gpu_hours: float
    used_gpu_hours: float


def last_stretches(connection: sa.Connection, cluster: Cluster, starts: Mapping[str, int]) -> dict[str, Stretch]:
    """Every open stretch, and the last closed one of each job in `starts` that is back after going missing."""
    mine = sa.select(*_STRETCH).where(_STRETCHES.cluster_id == cluster.id)
    known = {row.job: Stretch(*row) for row in connection.execute(mine.where(_STRETCHES.until.is_(None)))}
    if cluster.last_at is None:
        return known
    returned = [job for job, start in starts.items() if job not in known and start <= cluster.last_at]
    for offset in range(0, len(returned), 5000):
        batch = returned[offset : offset + 5000]
        query = mine.where(_STRETCHES.until >= min(starts[job] for job in batch), _STRETCHES.job.in_(batch))
        known.update({row.job: Stretch(*row) for row in connection.execute(query.order_by(_STRETCHES.id))})
    return known


def settled_gpu_hours(connection: sa.Connection, cluster: Cluster, start: int, now: int) -> dict[str, float]:
    """What closed stretches and imports charge to each budget between two times."""
    hours: dict[str, float] = defaultdict(float)
    ran = sa.select(_STRETCHES.budget, sa.func.sum(_ran(start, now))).where(
        _STRETCHES.cluster_id == cluster.id, _STRETCHES.until > start, _STRETCHES.charged
    )
    for budget, amount in connection.execute(ran.group_by(_STRETCHES.budget)):
        hours[budget] += amount
    for spending in imported(connection, cluster, start, now):
        hours[str(spending.budget)] += spending.gpu_hours
    return hours


def record(connection: sa.Connection, cluster: Cluster, entry: Entry) -> None:
    if entry.closed:
        close = sa.update(tables.stretches).where(_STRETCHES.id == sa.bindparam("row"))
        connection.execute(close, [{"row": stretch.id, "until": stretch.until} for stretch in entry.closed])
    if entry.opened:
        rows = [{**vars(stretch), "cluster_id": cluster.id} for stretch in entry.opened]
        connection.execute(sa.insert(tables.stretches), [{k: v for k, v in row.items() if k != "id"} for row in rows])


def lines(connection: sa.Connection, cluster: Cluster, start: int, now: int) -> Iterator[Line]:
    """Everything in the ledger between two times, cut to them."""
    mine = sa.select(tables.imports).where(_IMPORTS.cluster_id == cluster.id, _IMPORTS.until > start)
    for row in connection.execute(mine.where(_IMPORTS.since < now).order_by(_IMPORTS.id)):
        since, until = max(row.since, start), min(row.until, now)
        hours = row.gpu_hours * (until - since) / (row.until - row.since)
        yield Line(row.budget, None, row.label, since, until, None, hours, True)
    for row in connection.execute(sa.select(*_STRETCH).where(_reaching(cluster, start)).order_by(_STRETCHES.id)):
        since, until = max(row.since, start), now if row.until is None else min(row.until, now)
        if since < until:
            yield Line(
                row.budget, row.job, None, since, until, row.gpus, row.gpus * (until - since) / HOUR, row.charged
            )


def by_job(connection: sa.Connection, cluster: Cluster, budgets: Sequence[str], start: int, now: int) -> list[Spending]:
    keys = (_STRETCHES.budget, _STRETCHES.job, _STRETCHES.charged)
    query = sa.select(*keys, sa.func.sum(_ran(start, now))).where(
        _reaching(cluster, start), _STRETCHES.budget.in_(budgets)
    )
    return [Spending(*row) for row in connection.execute(query.group_by(*keys))]


def imported(connection: sa.Connection, cluster: Cluster, start: int, now: int) -> list[Spending]:
    """An import's hours are spread evenly between its start and its end."""
    inside = _overlap(_IMPORTS.since, _IMPORTS.until, start, now) / sa.cast(_IMPORTS.until - _IMPORTS.since, sa.Double)
    keys = (_IMPORTS.budget, _IMPORTS.label)
    query = sa.select(*keys, sa.func.sum(_IMPORTS.gpu_hours * inside)).where(
        _IMPORTS.cluster_id == cluster.id, _IMPORTS.until > start
    )
    return [Spending(budget, label, True, hours) for budget, label, hours in connection.execute(query.group_by(*keys))]


def replace_import(connection: sa.Connection, cluster: Cluster, label: str, rows: Iterable[Mapping[str, Any]]) -> None:
    connection.execute(sa.delete(tables.imports).where(_IMPORTS.cluster_id == cluster.id, _IMPORTS.label == label))
    if labelled := [{**row, "cluster_id": cluster.id, "label": label} for row in rows]:
        connection.execute(sa.insert(tables.imports), labelled)


def sample_balances(connection: sa.Connection, cluster: Cluster, now: int, budgets: Sequence[BudgetReport]) -> None:
    """Keep the first epoch's balances of each quarter of an hour, for the charts."""
    mine = _BALANCES.cluster_id == cluster.id
    last = connection.scalar(sa.select(sa.func.max(_BALANCES.at)).where(mine))
    if not budgets or (last is not None and last // _BALANCE_EVERY == now // _BALANCE_EVERY):
        return
    samples = [Balance(now, report.id, report.entitled_gpu_hours, report.used_gpu_hours) for report in budgets]
    connection.execute(sa.insert(tables.balances).values(cluster_id=cluster.id), [one._asdict() for one in samples])
    connection.execute(sa.delete(tables.balances).where(mine, _BALANCES.at < now - _BALANCES_KEPT))


def balances(
    connection: sa.Connection, cluster: Cluster, budgets: Sequence[str], start: int, points: int
) -> list[Balance]:
    """The budgets' balances at up to `points` times. Budgets that were merged by renaming are added up."""
    mine = _BALANCES.cluster_id == cluster.id
    times = sorted(connection.scalars(sa.select(_BALANCES.at).distinct().where(mine, _BALANCES.at >= start)))
    keys = (_BALANCES.at, _BALANCES.budget)
    query = sa.select(*keys, sa.func.sum(_BALANCES.entitled_gpu_hours), sa.func.sum(_BALANCES.used_gpu_hours)).where(
        mine, _BALANCES.at.in_(times[:: len(times) // points + 1]), _BALANCES.budget.in_(budgets)
    )
    return [Balance(*row) for row in connection.execute(query.group_by(*keys).order_by(_BALANCES.at))]


def _reaching(cluster: Cluster, start: int) -> sa.ColumnElement[bool]:
    return sa.and_(_STRETCHES.cluster_id == cluster.id, sa.or_(_STRETCHES.until.is_(None), _STRETCHES.until > start))


def _ran(start: int, now: int) -> sa.ColumnElement[float]:
    until = sa.func.coalesce(_STRETCHES.until, sa.literal(now, sa.BigInteger))
    return _overlap(_STRETCHES.since, until, start, now) * _STRETCHES.gpus / float(HOUR)


def _overlap(since: sa.ColumnElement[int], until: sa.ColumnElement[int], start: int, end: int) -> sa.Cast[float]:
    left, right = sa.literal(start, sa.BigInteger), sa.literal(end, sa.BigInteger)
    length = sa.case((until < right, until), else_=right) - sa.case((since > left, since), else_=left)
    return sa.cast(sa.case((length > 0, length), else_=0), sa.Double)
