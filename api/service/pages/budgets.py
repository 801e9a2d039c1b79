"""The budget tree with its balances, and where one budget's hours went."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple

from markupsafe import Markup

from gpuplan.api.service.clusters import hours
from gpuplan.api.service.pages.charts import balance_chart
from gpuplan.api.service.pages.visit import Visit
from gpuplan.api.store import balances, usage
from gpuplan.api.store.balances import Balance
from gpuplan.api.store.tables import DAY
from gpuplan.api.store.usage import Spending
from gpuplan.models.schema import Budget, BudgetReport

_POINTS = 120
_MOST_JOBS = 1000


@dataclass
class BudgetRow:
    """One budget of the last epoch."""

    budget: Budget
    report: BudgetReport
    depth: int
    fraction: float
    standing: str
    """`funded`, `borrowing` or `spent` for a leaf, and empty for a division."""
    in_use: int
    colour: str
    history: list[Balance] = field(default_factory=list)

    def chart(self, zone: tzinfo, height: int, axes: bool = True) -> Markup:
        """Its balances over time, once `add_history` has read them."""
        return balance_chart(self.history, self.colour, zone, height, axes)


class Outlay(NamedTuple):
    """What a job, an import or an opening balance used inside the window."""

    name: str
    is_job: bool
    budget: str | None
    user: str | None
    charged: float
    free: float


class UserHours(NamedTuple):
    """What one user, or None for work that names nobody, used inside the window."""

    user: str | None
    charged: float
    free: float


class Removed(NamedTuple):
    """A budget that has left the tree, while its hours are still inside the window."""

    id: str
    heir: str | None
    charged: float


@dataclass(frozen=True)
class Account:
    """Where the hours of a budget, and of all that are or were under it, went. The largest come first."""

    users: list[UserHours]
    outlays: list[Outlay]

    @property
    def charged(self) -> float:
        """The budget's used hours."""
        return sum(user.charged for user in self.users)

    @property
    def free(self) -> float:
        """The GPU hours that it was not charged for."""
        return sum(user.free for user in self.users)


def rows(visit: Visit) -> list[BudgetRow]:
    """Every budget, in the tree's order."""
    latest = visit.latest
    order = latest.under(None)
    whole = sum(latest.reports[budget.id].entitled_gpu_hours for budget in latest.children.get(None, [])) or 1.0
    in_use = Counter(latest.in_use)
    for _, budget in reversed(order):
        in_use[budget.parent] += in_use[budget.id]
    spent = _spent(visit)
    found = []
    for depth, budget in order:
        report = latest.reports[budget.id]
        standing = _standing(report, spent) if budget.id in latest.teams else ""
        fraction = report.entitled_gpu_hours / whole
        found.append(BudgetRow(budget, report, depth, fraction, standing, in_use[budget.id], latest.colour(budget.id)))
    return found


def _spent(visit: Visit) -> set[str]:
    """A plan that an earlier release stored does not say who is solvent. The memory of it does."""
    reports = visit.latest.plan.budgets
    if any(report.solvent is None for report in reports):
        return set(visit.cluster.recall().spent)
    return {report.id for report in reports if not report.solvent}


def _standing(report: BudgetReport, spent: Collection[str]) -> str:
    if report.id in spent:
        return "spent"
    return "funded" if report.deficit_gpu_hours > 0 else "borrowing"


def add_history(visit: Visit, shown: Sequence[BudgetRow], days: int) -> None:
    """Read the rows' balances of the last days. The ledger has a renamed budget's under its new id already."""
    now, aliases = visit.latest.window.now, visit.settings.aliases
    by_id = {aliases.get(row.budget.id, row.budget.id): row for row in shown}
    for balance in balances.since(visit.connection, visit.cluster, list(by_id), now - days * DAY, now, _POINTS):
        by_id[balance.budget].history.append(balance)
    for row in {row.budget.id: row for row in shown}.values():
        row.history.append(Balance(now, row.budget.id, row.report.entitled_gpu_hours, row.report.used_gpu_hours))


def removed(visit: Visit) -> list[Removed]:
    """The removed budgets that still have hours."""
    gone = visit.settings.retired.keys() - visit.latest.budgets.keys()
    charged: dict[str, float] = defaultdict(float)
    for one in (*_of_runs(visit), *_of_labels(visit)) if gone else ():
        if one.budget in gone and one.charged:
            charged[one.budget] += one.charged
    return [Removed(name, visit.settings.heir(name), charged[name]) for name in sorted(charged)]


def account(visit: Visit, top: str) -> Account:
    """All that makes up a budget's used hours, and what it ran without charge."""
    family, window = visit.settings.family(top), visit.latest.window
    of_runs = [one for one in _of_runs(visit) if one.budget in family]
    of_labels = [one for one in _of_labels(visit) if one.budget in family]
    jobs = usage.by_job(visit.connection, visit.cluster, sorted(family), *window.times, most=_MOST_JOBS)
    outlays = [Outlay(job.name, True, job.budget, job.user, job.charged, job.free) for job in jobs]
    labelled: dict[tuple[str, str | None], list[Spending]] = defaultdict(list)
    for one in of_labels:
        labelled[one.name, one.budget].append(one)
    for (label, budget), parts in labelled.items():
        name = label if " " in label else f"Import {label}"
        outlays.append(Outlay(name, False, budget, None, *_sums(parts)))
    outlays = sorted((one for one in outlays if one.charged or one.free), key=lambda one: (-one.charged, -one.free))
    if len(jobs) == _MOST_JOBS:
        (all_charged, all_free), (charged, free) = _sums(of_runs), _sums(jobs)
        outlays.append(Outlay("All smaller jobs", False, top, None, all_charged - charged, all_free - free))
    by_user: dict[str | None, list[Spending]] = defaultdict(list)
    for one in (*of_runs, *of_labels):
        by_user[one.user].append(one)
    users = (UserHours(user, *_sums(parts)) for user, parts in by_user.items())
    ranked = sorted((one for one in users if one.charged or one.free), key=lambda one: (-one.charged, -one.free))
    return Account(ranked, outlays)


def _of_runs(visit: Visit) -> list[Spending]:
    return usage.by_payer(visit.connection, visit.cluster, *visit.latest.window.times, with_open=True)


def _of_labels(visit: Visit) -> list[Spending]:
    return hours.spread_spending(visit.connection, visit.cluster, visit.settings, visit.latest.window)


def _sums(parts: Collection[Spending]) -> tuple[float, float]:
    return sum(part.charged for part in parts), sum(part.free for part in parts)
