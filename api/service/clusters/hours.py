"""What each budget and user has used inside a window: the ledger, the opening balances, and who answers for them."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import sqlalchemy as sa

from gpuplan.api.service.clusters.versions import OpeningBalance, Settings
from gpuplan.api.store import usage
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.ledger import Entry
from gpuplan.api.store.tables import SECOND, micros
from gpuplan.api.store.usage import Spending, Spread
from gpuplan.models.schema import Budget, limits

OPENING = "Opening balance"


class LedgerWindow(NamedTuple):
    """A period that ends at an epoch, and the lookback that held there. The period is most often that lookback."""

    start: int
    now: int
    lookback: int

    @classmethod
    def ending(cls, now: int, lookback_seconds: float) -> LedgerWindow:
        """The window of a policy's `lookback`."""
        lookback = round(lookback_seconds * SECOND)
        return cls(now - lookback, now, lookback)

    @property
    def times(self) -> tuple[int, int]:
        """Its start and its end."""
        return self.start, self.now


class Line(NamedTuple):
    """A stretch of a job's run, or hours under a label, cut to a window."""

    budget: str | None
    counts_for: str | None
    """The budget that answers for it now. None if it had no budget, or one that was removed with all above it."""
    user: str | None
    job: str | None
    label: str | None
    since: int
    until: int
    gpus: int | None
    gpu_hours: float
    charged: bool


def lines(
    connection: sa.Connection, cluster: StoredCluster, settings: Settings, window: LedgerWindow
) -> Iterator[Line]:
    """Everything that lies in a window. The charged lines add up to what the budgets have used in it."""
    for whole in chain(_openings(cluster, settings, window), usage.spreads(connection, cluster, window.start)):
        part, budget = whole.cut(*window.times), whole.budget or None
        if part.since < part.until:
            amounts = part.since, part.until, None, part.gpu_hours, part.charged
            yield Line(budget, settings.heir(budget), part.user, None, part.label, *amounts)
    for run in usage.stretches(connection, cluster, window.start):
        since, until = max(run.since, window.start), window.now if run.until is None else min(run.until, window.now)
        if since < until:
            names = run.budget, settings.heir(run.budget), run.user, run.job, None
            yield Line(*names, since, until, run.gpus, run.hours(*window.times), run.charged)


def _openings(cluster: StoredCluster, settings: Settings, window: LedgerWindow) -> Iterator[Spread]:
    """The opening balances, each spread over the lookback before its budget's first epoch."""
    first_at = window.now if cluster.first_at is None else cluster.first_at
    typed = [(budget.id, OpeningBalance.of(budget)) for budget in settings.budgets if budget.used_gpu_hours]
    for name, balance in (*typed, *settings.former_balances.items()):
        until = min(micros(settings.added_at[name]), window.now) if name in settings.added_at else first_at
        budget, since = settings.aliases.get(name, name), until - max(1, window.lookback)
        named = sum(balance.used_by_user.values())
        # The users' hours are a part of the budget's, so they cannot come to more.
        scale = min(1.0, balance.used_gpu_hours / named) if named else 0.0
        parts: dict[str | None, float] = {user: scale * hours for user, hours in balance.used_by_user.items()}
        parts[None] = balance.used_gpu_hours - named
        yield from (Spread(OPENING, budget, user, since, until, hours) for user, hours in parts.items() if hours > 0)


def spread_spending(
    connection: sa.Connection, cluster: StoredCluster, settings: Settings, window: LedgerWindow
) -> list[Spending]:
    """The hours in a window that belong to no single job, each under its label."""
    opening = (part.cut(*window.times) for part in _openings(cluster, settings, window))
    spending = [Spending(part.budget, part.user, part.gpu_hours, 0.0, OPENING) for part in opening]
    return [*spending, *usage.by_label(connection, cluster, *window.times)]


def budgets_with_usage(
    connection: sa.Connection, cluster: StoredCluster, settings: Settings, entry: Entry, window: LedgerWindow
) -> list[Budget]:
    """The settings' budgets, with what they and their users have used once this epoch's entry is made."""
    spending = [
        *usage.by_payer(connection, cluster, *window.times, with_open=False),
        *(Spending(budget, user, hours, 0.0) for (budget, user), hours in entry.charges(*window.times).items()),
        *spread_spending(connection, cluster, settings, window),
    ]
    used: dict[str | None, dict[str | None, float]] = defaultdict(lambda: defaultdict(float))
    for one in spending:
        used[settings.heir(one.budget)][one.user] += one.charged
    return [budget.model_copy(update=_as_fields(used[budget.id])) for budget in settings.budgets]


def _as_fields(by_user: Mapping[str | None, float]) -> dict[str, object]:
    """Users' hours are rounded down, so that they stay a part of the budget's."""
    named = ((user, hours) for user, hours in by_user.items() if user is not None and hours > 0)
    largest = heapq.nlargest(limits.USERS, named, key=lambda pair: pair[1])
    return {
        "used_gpu_hours": round(float(min(sum(by_user.values()), limits.AMOUNT)), 9),
        "used_by_user": {
            user: math.floor(round(min(hours, limits.AMOUNT), 9) * 1e6) / 1e6 for user, hours in sorted(largest)
        },
    }
