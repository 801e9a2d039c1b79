"""Each budget's balance over time, for the charts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from gpuplan.api.store import tables
from gpuplan.api.store.clusters import Cluster
from gpuplan.api.store.tables import DAY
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


def sample(connection: sa.Connection, cluster: Cluster, now: int, budgets: Sequence[BudgetReport]) -> None:
    """Keep a plan's balances, and drop those that no chart shows any more."""
    samples = [Balance(now, report.id, report.entitled_gpu_hours, report.used_gpu_hours) for report in budgets]
    if samples:
        connection.execute(sa.insert(tables.balances).values(cluster_id=cluster.id), [one._asdict() for one in samples])
    connection.execute(sa.delete(tables.balances).where(_BALANCES.cluster_id == cluster.id, _BALANCES.at < now - _KEPT))


def since(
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
