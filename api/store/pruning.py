"""Keeping the database bounded: old runs become daily totals, so that their rows go and their hours stay.

A budget that stands at the end of its hours is solvent at one epoch and spent at the next, and each change cuts its
runs into stretches. Those are joined too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import sqlalchemy as sa

from gpuplan.api.store import runs, tables, usage
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.ledger import Stretch
from gpuplan.api.store.tables import DAY
from gpuplan.api.store.usage import Spread

TOTALS = "Earlier runs"
"""The label of the daily totals. An import's label has no space, so none can replace them."""
_MOST_AT_ONCE = 25_000
"""Bounds what pruning adds to one epoch."""
_LONGEST_BY_DAY = 400 * DAY
_MOST_FLICKERS = 8
"""A run may have so many stretches in one period before they are joined."""
_STRETCHES, _EVENTS = tables.stretches.c, tables.events.c


def prune(connection: sa.Connection, cluster: StoredCluster, keep: int, window_start: int) -> None:
    """Keep the newest `keep` closed stretches and events, and all that lie inside the lookback window."""
    if (cut := _cut(connection, cluster, _STRETCHES.until, keep, window_start)) is not None:
        old = sa.and_(_STRETCHES.cluster_id == cluster.id, _STRETCHES.until <= cut)
        _add_to_totals(connection, cluster, [Stretch(*row) for row in connection.execute(runs.STRETCH.where(old))])
        connection.execute(sa.delete(tables.stretches).where(old))
    if (cut := _cut(connection, cluster, _EVENTS.at, keep, window_start)) is not None:
        connection.execute(sa.delete(tables.events).where(_EVENTS.cluster_id == cluster.id, _EVENTS.at <= cut))


def join_flickers(connection: sa.Connection, cluster: StoredCluster, start: int, end: int) -> None:
    """Put two stretches, a charged and a free one, in place of the many that a run has between two times."""
    inside = (_STRETCHES.until > start, _STRETCHES.until <= end, _STRETCHES.since >= start)
    unmarked = _STRETCHES.outcome.is_(None), _STRETCHES.merges.is_(None)
    query = runs.STRETCH.where(_STRETCHES.cluster_id == cluster.id, *unmarked, *inside)
    by_run: dict[Stretch, list[Stretch]] = defaultdict(list)
    for row in connection.execute(query.order_by(_STRETCHES.since, _STRETCHES.id)):
        stretch = Stretch(*row)
        by_run[replace(stretch.at_cost(None), since=0, until=None, id=None)].append(stretch)
    flickering = [stretches for stretches in by_run.values() if _can_be_joined(stretches)]
    if flickering:
        rows = [{"row": stretch.id} for stretches in flickering for stretch in stretches]
        connection.execute(sa.delete(tables.stretches).where(_STRETCHES.id == sa.bindparam("row")), rows)
        runs.add(connection, cluster, [joined for stretches in flickering for joined in _joined(stretches)])


def _can_be_joined(stretches: list[Stretch]) -> bool:
    one_price = len({stretch.cost for stretch in stretches if stretch.charged}) == 1
    unbroken = all(earlier.until == later.since for earlier, later in pairwise(stretches))
    return len(stretches) > _MOST_FLICKERS and one_price and unbroken


def _joined(stretches: list[Stretch]) -> list[Stretch]:
    """The last keeps its kind, since a run that returns goes on as its last stretch did."""
    last = stretches[-1]
    others = [stretch for stretch in stretches if stretch.charged != last.charged]
    turn = stretches[0].since + sum((stretch.until or 0) - stretch.since for stretch in others)
    return [*(replace(other, since=stretches[0].since, until=turn) for other in others[:1]), replace(last, since=turn)]


def _cut(
    connection: sa.Connection, cluster: StoredCluster, time: sa.Column[int], keep: int, window_start: int
) -> int | None:
    """The time up to which a table's rows go now, or None if all stay."""
    times = sa.select(time).where(time.table.c.cluster_id == cluster.id, time.is_not(None)).limit(1)
    newest_spare = connection.scalar(times.order_by(time.desc()).offset(keep))
    if newest_spare is None:
        return None
    batch_end = connection.scalar(times.order_by(time).offset(_MOST_AT_ONCE))
    return min(newest_spare - 1, window_start - 1, newest_spare if batch_end is None else batch_end)


def _add_to_totals(connection: sa.Connection, cluster: StoredCluster, stretches: list[Stretch]) -> None:
    parts = [part for stretch in stretches for part in _by_day(stretch)]
    if not parts:
        return
    after = min(part.since for part in parts)
    stored = [total for total in usage.spreads(connection, cluster, after) if total.label == TOTALS]
    hours: dict[Spread, float] = defaultdict(float)
    for part in (*stored, *parts):
        hours[part._replace(gpu_hours=0.0)] += part.gpu_hours
    totals = [key._replace(gpu_hours=total) for key, total in hours.items()]
    usage.replace_spreads(connection, cluster, TOTALS, totals, after)


def _by_day(stretch: Stretch) -> Iterator[Spread]:
    """A stretch's hours, as parts of the totals of the UTC days that it touches."""
    assert stretch.until is not None
    first = stretch.since // DAY * DAY
    # A start that a wrong clock put centuries back must not cost a row a day.
    step = DAY if stretch.until - first <= _LONGEST_BY_DAY else stretch.until - first
    for day in range(first, stretch.until, step):
        if hours := stretch.hours(day, day + step):
            yield Spread(TOTALS, stretch.budget or "", stretch.user, day, day + step, hours, stretch.charged)
