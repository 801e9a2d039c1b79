"""Reading and writing what happened to single jobs: the stretches of their runs, and their events."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import NamedTuple

import sqlalchemy as sa

from gpuplan.api.store import tables
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.ledger import Entry, Stretch
from gpuplan.api.store.memory import Event

_STRETCHES, _EVENTS = tables.stretches.c, tables.events.c
STRETCH = sa.select(*(_STRETCHES[field.name] for field in fields(Stretch)))
"""Selects rows that `Stretch(*row)` takes."""
_IDS_A_QUERY = 5000


class Word(NamedTuple):
    """Selects the runs that have it inside their job's id, user or outcome, in any case, and those of these budgets."""

    text: str
    budgets: Collection[str]


def open_stretches(connection: sa.Connection, cluster: StoredCluster, last: Entry | None = None) -> dict[str, Stretch]:
    """Those of the jobs that ran at the last epoch. With that epoch's entry, only the rows that it added are read."""
    is_open = _STRETCHES.until.is_(None)
    if last is None:
        rows = connection.execute(STRETCH.where(_STRETCHES.cluster_id == cluster.id, is_open))
        return {row.job: Stretch(*row) for row in rows}
    added = [job for job, stretch in last.runs.items() if stretch.id is None]
    return last.runs | {stretch.job: stretch for stretch in _of_jobs(connection, cluster, added, is_open)}


def timelines(
    connection: sa.Connection,
    cluster: StoredCluster,
    running: Mapping[str, Stretch],
    jobs: Collection[str],
    reaching: int,
) -> dict[str, list[Stretch]]:
    """The open stretches, after the closed ones of `jobs` that reach a time, in order for each job."""
    closed = defaultdict(list)
    for stretch in sorted(_of_jobs(connection, cluster, list(jobs), _STRETCHES.until >= reaching), key=_order):
        closed[stretch.job].append(stretch)
    found = {job: [stretch] for job, stretch in running.items()}
    return found | {job: [*stretches, *found.get(job, ())] for job, stretches in closed.items()}


def _of_jobs(
    connection: sa.Connection, cluster: StoredCluster, jobs: list[str], condition: sa.ColumnElement[bool]
) -> Iterator[Stretch]:
    for offset in range(0, len(jobs), _IDS_A_QUERY):
        theirs = tables.of_jobs(tables.stretches, cluster.id, jobs[offset : offset + _IDS_A_QUERY])
        yield from (Stretch(*row) for row in connection.execute(STRETCH.where(theirs, condition)))


def record(
    connection: sa.Connection, cluster: StoredCluster, changed: Collection[Stretch], events: Iterable[Event]
) -> None:
    """Store the stretches that an epoch has closed or added, and its events."""
    closed = [
        {"row": stretch.id, "until": stretch.until, "outcome": stretch.outcome}
        for stretch in changed
        if stretch.id is not None
    ]
    if closed:
        connection.execute(sa.update(tables.stretches).where(_STRETCHES.id == sa.bindparam("row")), closed)
    add(connection, cluster, [stretch for stretch in changed if stretch.id is None])
    if rows := [event._asdict() for event in events]:
        connection.execute(sa.insert(tables.events).values(cluster_id=cluster.id), rows)


def add(connection: sa.Connection, cluster: StoredCluster, stretches: Iterable[Stretch]) -> None:
    """Store stretches as new rows."""
    if rows := [{name: value for name, value in vars(stretch).items() if name != "id"} for stretch in stretches]:
        connection.execute(sa.insert(tables.stretches).values(cluster_id=cluster.id), rows)


def stretches_of(connection: sa.Connection, cluster: StoredCluster, job: str, most: int) -> list[Stretch]:
    """A job's newest stretches, in order."""
    query = STRETCH.where(tables.of_jobs(tables.stretches, cluster.id, [job])).order_by(_STRETCHES.since.desc())
    return sorted((Stretch(*row) for row in connection.execute(query.limit(most))), key=_order)


def events_of(connection: sa.Connection, cluster: StoredCluster, job: str, most: int) -> list[Event]:
    """A job's newest events, newest first."""
    query = sa.select(*(_EVENTS[name] for name in Event._fields)).where(
        tables.of_jobs(tables.events, cluster.id, [job])
    )
    return [Event(*row) for row in connection.execute(query.order_by(_EVENTS.id.desc()).limit(most))]


def last_events(connection: sa.Connection, cluster: StoredCluster, jobs: Sequence[str], kind: str) -> dict[str, Event]:
    """Each job's newest of this kind."""
    newest = sa.select(sa.func.max(_EVENTS.id)).where(
        tables.of_jobs(tables.events, cluster.id, jobs), _EVENTS.kind == kind
    )
    query = sa.select(*(_EVENTS[name] for name in Event._fields)).where(_EVENTS.id.in_(newest.group_by(_EVENTS.job)))
    return {row.job: Event(*row) for row in connection.execute(query)}


def last_closed(
    connection: sa.Connection, cluster: StoredCluster, after: int, most: int, words: Iterable[Word] = ()
) -> list[Stretch]:
    """The stretches that closed last and match every word, newest first."""
    query = STRETCH.where(_STRETCHES.cluster_id == cluster.id, _STRETCHES.until > after)
    texts = (
        _STRETCHES.job + " " + sa.func.coalesce(_STRETCHES.user, "") + " " + sa.func.coalesce(_STRETCHES.outcome, "")
    )
    for word in words:
        query = query.where(sa.or_(_STRETCHES.budget.in_(word.budgets), texts.regexp_match(_in_any_case(word.text))))
    found = connection.execute(query.order_by(_STRETCHES.until.desc(), _STRETCHES.id.desc()).limit(most))
    return [Stretch(*row) for row in found]


def _in_any_case(text: str) -> str:
    """A pattern that both databases read alike. Their own ways to ignore case may know only ASCII."""
    return "".join(
        f"(?:{letter}|{letter.lower()}|{letter.upper()})" if letter.isalpha() else re.escape(letter) for letter in text
    )


def _order(stretch: Stretch) -> tuple[bool, int, int, int]:
    """A late report is stored after the stretches that followed it, so ids alone do not give the order."""
    return stretch.until is None, stretch.since, stretch.until or 0, stretch.id or 0
