"""Each budget's balance over time, for the charts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from gpuplan.api.store import tables
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.tables import DAY
from gpuplan.api.store.usage import Spread
from gpuplan.models.schema import BudgetReport

_BALANCES = tables.balances.c
_KEPT = 90 * DAY


class Balance(NamedTuple):
    """Where a budget stood at one time."""

    at: int
    budget: str
    entitled_gpu_hours: float
    used_gpu_hours: float

    @property
    def left(self) -> float:
        """Below 0 if the budget was overdrawn."""
        return self.entitled_gpu_hours - self.used_gpu_hours


def sample(connection: sa.Connection, cluster: StoredCluster, now: int, budgets: Sequence[BudgetReport]) -> None:
    """Keep a plan's balances, and drop those that no chart shows any more."""
    samples = [Balance(now, report.id, report.entitled_gpu_hours, report.used_gpu_hours) for report in budgets]
    if samples:
        connection.execute(sa.insert(tables.balances).values(cluster_id=cluster.id), [one._asdict() for one in samples])
    connection.execute(sa.delete(tables.balances).where(_BALANCES.cluster_id == cluster.id, _BALANCES.at < now - _KEPT))


def since(
    connection: sa.Connection, cluster: StoredCluster, budgets: Sequence[str], start: int, end: int, points: int
) -> list[Balance]:
    """The budgets' balances at up to `points` times. Budgets that were merged by renaming are added up."""
    mine = _BALANCES.cluster_id == cluster.id
    first = sa.select(sa.func.min(_BALANCES.at)).where(mine, _BALANCES.at >= sa.bindparam("earliest"))
    times: list[int] = []
    while (at := connection.scalar(first, {"earliest": start})) is not None and at < end:
        times.append(at)
        start = at + (end - times[0]) // points + 1
    keys = (_BALANCES.at, _BALANCES.budget)
    query = sa.select(*keys, sa.func.sum(_BALANCES.entitled_gpu_hours), sa.func.sum(_BALANCES.used_gpu_hours)).where(
        mine, _BALANCES.at.in_(times), _BALANCES.budget.in_(budgets)
    )
    return [Balance(*row) for row in connection.execute(query.group_by(*keys).order_by(_BALANCES.at))]


def restate(
    connection: sa.Connection, cluster: StoredCluster, late: Mapping[str, Sequence[Spread]], lookback: int
) -> None:
    """Correct the samples that were taken before these hours were known. Hours that are taken back are negative."""
    every = [spread for spreads in late.values() for spread in spreads]
    if not every:
        return
    affected = _BALANCES.at.between(min(one.since for one in every), max(one.until for one in every) + lookback)
    query = sa.select(_BALANCES.budget, _BALANCES.at, _BALANCES.id).where(_BALANCES.cluster_id == cluster.id, affected)
    rows: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for budget, at, row in connection.execute(query):
        rows[budget][at] = row
    change = sa.update(tables.balances).where(_BALANCES.id == sa.bindparam("row"))
    change = change.values(used_gpu_hours=_BALANCES.used_gpu_hours + sa.bindparam("more"))
    for budget in late.keys() & rows.keys():
        times = np.array(list(rows[budget]))
        more = _hours_by(late[budget], times) - _hours_by(late[budget], times - lookback)
        pairs = zip(rows[budget].values(), more.round(6).tolist(), strict=True)
        connection.execute(change, [{"row": row, "more": hours} for row, hours in pairs])


def _hours_by(spreads: Sequence[Spread], times: NDArray[np.int64]) -> NDArray[np.float64]:
    """The hours that lie before each of the times."""
    since, until = np.array([one.since for one in spreads]), np.array([one.until for one in spreads])
    hours = np.array([one.gpu_hours for one in spreads])
    return np.array([hours @ np.clip((time - since) / (until - since), 0, 1) for time in times])
