"""Reading and writing what happened to single jobs: the stretches of their runs, and their events."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import NamedTuple

import sqlalchemy as sa

from gpuplan.api.store import tables
from gpuplan.api.store.clusters import Cluster
from gpuplan.api.store.ledger import Entry, Stretch
from gpuplan.api.store.memory import Event

_STRETCHES, _EVENTS = tables.stretches.c, tables.events.c
STRETCH = sa.select(*(_STRETCHES[field.name] for field in fields(Stretch)))
"""Selects rows that `Stretch(*row)` takes."""
_IDS_A_QUERY = 5000


class Owner(NamedTuple):
    """Selects the runs of this user, and those of any of these budgets."""

    user: str
    budgets: Collection[str]


def timelines(
    connection: sa.Connection, cluster: Cluster, jobs: Collection[str], reaching: int
) -> dict[str, list[Stretch]]:
    """Every open stretch, and the closed ones of `jobs` that reach a time, in order for each job."""
    rows = list(connection.execute(STRETCH.where(_STRETCHES.cluster_id == cluster.id, _STRETCHES.until.is_(None))))
    names = list(jobs)
    for offset in range(0, len(names), _IDS_A_QUERY):
        theirs = tables.of_jobs(tables.stretches, cluster.id, names[offset : offset + _IDS_A_QUERY])
        rows += connection.execute(STRETCH.where(theirs, _STRETCHES.until >= reaching))
    found = defaultdict(list)
    for stretch in sorted((Stretch(*row) for row in rows), key=_order):
        found[stretch.job].append(stretch)
    return found


def running(connection: sa.Connection, cluster: Cluster) -> set[str]:
    """The jobs that ran at the last epoch."""
    query = sa.select(_STRETCHES.job).where(_STRETCHES.cluster_id == cluster.id, _STRETCHES.until.is_(None))
    return set(connection.scalars(query))


def record(connection: sa.Connection, cluster: Cluster, entry: Entry, events: Iterable[Event]) -> None:
    """Store one epoch's changes. A run that goes on as it was costs no write."""
    closed = [
        {"row": stretch.id, "until": stretch.until, "outcome": stretch.outcome}
        for stretch in entry.unsettled
        if stretch.id is not None and stretch.until is not None
    ]
    if closed:
        connection.execute(sa.update(tables.stretches).where(_STRETCHES.id == sa.bindparam("row")), closed)
    add(connection, cluster, [stretch for stretch in entry.unsettled if stretch.id is None])
    if rows := [event._asdict() for event in events]:
        connection.execute(sa.insert(tables.events).values(cluster_id=cluster.id), rows)


def add(connection: sa.Connection, cluster: Cluster, stretches: Iterable[Stretch]) -> None:
    """Store stretches as new rows."""
    if rows := [{name: value for name, value in vars(stretch).items() if name != "id"} for stretch in stretches]:
        connection.execute(sa.insert(tables.stretches).values(cluster_id=cluster.id), rows)


def stretches_of(connection: sa.Connection, cluster: Cluster, job: str, most: int) -> list[Stretch]:
    """A job's newest stretches, in order."""
    query = STRETCH.where(tables.of_jobs(tables.stretches, cluster.id, [job])).order_by(_STRETCHES.since.desc())
    return sorted((Stretch(*row) for row in connection.execute(query.limit(most))), key=_order)


def events_of(connection: sa.Connection, cluster: Cluster, job: str, most: int) -> list[Event]:
    """A job's newest events, newest first."""
    query = sa.select(*(_EVENTS[name] for name in Event._fields)).where(
        tables.of_jobs(tables.events, cluster.id, [job])
    )
    return [Event(*row) for row in connection.execute(query.order_by(_EVENTS.id.desc()).limit(most))]


def last_closed(
    connection: sa.Connection, cluster: Cluster, after: int, most: int, owner: Owner | None = None
) -> list[Stretch]:
    """The stretches that closed last, newest first."""
    query = STRETCH.where(_STRETCHES.cluster_id == cluster.id, _STRETCHES.until > after)
    if owner is not None:
        is_user = sa.func.lower(_STRETCHES.user) == sa.func.lower(owner.user)
        query = query.where(sa.or_(is_user, _STRETCHES.budget.in_(owner.budgets)))
    found = connection.execute(query.order_by(_STRETCHES.until.desc(), _STRETCHES.id.desc()).limit(most))
    return [Stretch(*row) for row in found]


def _order(stretch: Stretch) -> tuple[bool, int, int, int]:
    """A late report is stored after the stretches that followed it, so ids alone do not give the order."""
    return stretch.until is None, stretch.since, stretch.until or 0, stretch.id or 0
