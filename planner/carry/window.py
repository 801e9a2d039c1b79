"""Use inside the lookback window as it slides: charged hours enter it, and leave it one lookback later."""

from __future__ import annotations

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from gpuplan.models.schema import Budget

Hours = NDArray[np.float64]
_HOUR = 3600.0
_DIGITS = 8
"""Prices such as 0.1 leave a little behind in a sum, which must not count as use."""


class SlidingWindow:
    """The accounts of some budgets, and of their users. Times are seconds on any clock, and rates are hours an hour."""

    def __init__(self, budgets: Sequence[Budget], lookback: float) -> None:
        self._lookback, self._now = lookback, -math.inf
        self._accounts = {budget.id: number for number, budget in enumerate(budgets)}
        self._users: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._opened = len(budgets)
        self._hours, self._growth = np.zeros((2, len(budgets)))
        self._changes: list[tuple[float, int, int | slice, float | Hours]] = []
        """At each of these times, the growth of some accounts changes by so much."""
        self._order = itertools.count()

    def charge(self, budget: str, rate: float, since: float, until: float = math.inf, user: str | None = None) -> None:
        """A negative rate ends an earlier charge that had no end."""
        self._enter(self._accounts[budget], rate, since, until)
        if user is not None:
            self._enter(self._account_of(budget, user), rate, since, until)

    def charge_each(self, rates: Hours, since: float, until: float) -> None:
        """A rate for each budget, in their order."""
        self._enter(slice(len(rates)), rates, since, until)

    def spread(self, budget: Budget, until: float) -> None:
        """Enter use of which only the sums are known, as if it lay evenly over the lookback before some time."""
        used = {self._account_of(budget.id, user): hours for user, hours in budget.used_by_user.items()}
        used[self._accounts[budget.id]] = budget.used_gpu_hours
        for account, hours in used.items() if self._lookback else ():
            self._enter(account, hours * _HOUR / self._lookback, until - self._lookback, until)

    def hours_at(self, now: float) -> Hours:
        """Each budget's own use, in their order. The times that are asked about never go back."""
        return self._slide(now)[: len(self._accounts)]

    def budgets_at(self, budgets: Iterable[Budget], now: float) -> list[Budget]:
        """These budgets, with their use and their users'."""
        hours = self._slide(now).tolist()
        return [
            budget.model_copy(
                update={
                    "used_gpu_hours": hours[self._accounts[budget.id]],
                    "used_by_user": {user: hours[account] for user, account in self._users[budget.id].items()},
                }
            )
            for budget in budgets
        ]

    def _account_of(self, budget: str, user: str) -> int:
        if user not in self._users[budget]:
            self._users[budget][user] = self._opened
            self._opened += 1
        return self._users[budget][user]

    def _enter(self, accounts: int | slice, rate: float | Hours, since: float, until: float) -> None:
        edges = (since, rate), (until, -rate), (since + self._lookback, -rate), (until + self._lookback, rate)
        for at, change in edges if since < until else ():
            if at < math.inf:
                heapq.heappush(self._changes, (at, next(self._order), accounts, change))

    def _slide(self, now: float) -> Hours:
        if now < self._now:
            raise ValueError(f"the window ends at {self._now} s, and cannot go back to {now} s")
        if new := self._opened - len(self._hours):
            self._hours, self._growth = np.pad(self._hours, (0, new)), np.pad(self._growth, (0, new))
        if self._now > -math.inf:
            self._hours += self._growth * ((now - self._now) / _HOUR)
        while self._changes and self._changes[0][0] <= now:
            at, _, accounts, change = heapq.heappop(self._changes)
            self._hours[accounts] += change * ((now - at) / _HOUR)
            self._growth[accounts] += change
        self._now = now
        return np.maximum(self._hours.round(_DIGITS), 0.0)
