"""The budget tree with its balances, and where one budget's hours went."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa
from markupsafe import Markup

from gpuplan.api.service.bodies import Settings
from gpuplan.api.service.hours import Window, spread_spending
from gpuplan.api.service.pages.charts import budget_chart
from gpuplan.api.service.pages.latest import Latest
from gpuplan.api.store import balances, usage
from gpuplan.api.store.balances import Balance
from gpuplan.api.store.clusters import Cluster
from gpuplan.api.store.tables import HOUR, micros
from gpuplan.models.schema import Budget, BudgetReport

_POINTS = 120


@dataclass
class Row:
    budget: Budget
    report: BudgetReport
    depth: int
    fraction: float
    standing: str
    history: list[Balance] = field(default_factory=list)

    def chart(self, colour: str, height: int, axes: bool = True) -> Markup:
        return budget_chart(self.history, colour, height, axes)


@dataclass
class Outlay:
    """What one job, or one import, used inside the window."""

    name: str
    budget: str | None
    is_job: bool
    charged: float = 0.0
    free: float = 0.0


def rows(latest: Latest, spent: Collection[str]) -> list[Row]:
    reports = {report.id: report for report in latest.plan.budgets}
    whole = sum(reports[budget.id].entitled_gpu_hours for budget in latest.children.get(None, [])) or 1.0
    return [
        Row(one, report, depth, report.entitled_gpu_hours / whole, _standing(report, spent, one.id in latest.teams))
        for depth, one in latest.under(None)
        for report in [reports[one.id]]
    ]


def _standing(report: BudgetReport, spent: Collection[str], is_leaf: bool) -> str:
    if not is_leaf:
        return ""
    return "spent" if report.id in spent else "funded" if report.deficit_gpu_hours > 0 else "borrowing"


def add_history(connection: sa.Connection, cluster: Cluster, latest: Latest, shown: Sequence[Row], days: int) -> None:
    now, by_id = micros(latest.plan.now), {row.budget.id: row for row in shown}
    for balance in balances.since(connection, cluster, list(by_id), now - days * 24 * HOUR, _POINTS):
        if balance.at < now:
            by_id[balance.budget].history.append(balance)
    for name, row in by_id.items():
        row.history.append(Balance(now, name, row.report.entitled_gpu_hours, row.report.used_gpu_hours))


def outlays(connection: sa.Connection, cluster: Cluster, latest: Latest, settings: Settings, top: str) -> list[Outlay]:
    """All that makes up the budget's used hours, and what it ran for free, the largest first."""
    now = micros(latest.plan.now)
    start = now - round(latest.snapshot.policy.lookback * 1e6)
    names = {top, *(budget.id for _, budget in latest.under(top))}
    names |= {name for name in settings.retired if settings.heir(name) in names}
    found = [
        Outlay(one.name, one.budget, True, one.charged, one.free)
        for one in usage.by_job(connection, cluster, sorted(names), start, now, 1000)
    ]
    for one in spread_spending(connection, cluster, settings, Window(start, now, now - start)):
        if one.budget in names and one.charged:
            found.append(Outlay(one.name, one.budget, False, one.charged))
    return sorted(found, key=lambda outlay: (-outlay.charged, -outlay.free, outlay.name))
