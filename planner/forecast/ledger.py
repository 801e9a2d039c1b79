"""Hours inside the lookback window as it slides forward: old ones leave it, and those of the forecast enter."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from gpuplan.models.schema import Budget, Snapshot
from gpuplan.models.schema.forecast import Charge
from gpuplan.planner.forecast.clock import HOUR, Clock

Slopes = dict[float, float]
"""Use over time: at each of these times, its growth in hours an hour changes by so much."""


class Payer(NamedTuple):
    """A budget, or one user's part of it."""

    budget: str
    user: str = ""


class Ledger:
    """Each payer's use. It is read at times that never run backwards."""

    def __init__(self, snapshot: Snapshot, charges: Iterable[Charge], clock: Clock) -> None:
        self.lookback = snapshot.policy.lookback
        self.slopes: dict[Payer, Slopes] = defaultdict(lambda: defaultdict(float))
        self._by_user = snapshot.policy.fair_between_users
        self._budgets = snapshot.budgets
        self._users = {budget.id: set(budget.used_by_user) for budget in snapshot.budgets}
        self._ahead: list[tuple[float, Payer, float]] = []
        # A payer's use is growth x time - offset, with both summed over the changes that have passed.
        self._growth: dict[Payer, float] = defaultdict(float)
        self._offset: dict[Payer, float] = defaultdict(float)
        known = defaultdict(list)
        for charge in charges:
            known[charge.budget].append(charge)
        for budget in snapshot.budgets if self.lookback else ():
            self._open(budget, known[budget.id], clock)

    def payers(self, budget: str, user: str | None) -> list[Payer]:
        """Who pays for a job. Users are told apart only where the policy does so."""
        if not (user and self._by_user):
            return [Payer(budget)]
        self._users[budget].add(user)
        return [Payer(budget), Payer(budget, user)]

    def charge(self, payer: Payer, start: float, end: float, hours: float) -> None:
        """Spread the hours evenly between two times. They leave the window one lookback later."""
        if not (hours and end > start):
            return
        rate = hours * HOUR / (end - start)
        for at, change in ((start, rate), (end, -rate), (start + self.lookback, -rate), (end + self.lookback, rate)):
            self.slopes[payer][at] += change
            heapq.heappush(self._ahead, (at, payer, change))

    def budgets_at(self, now: float) -> list[Budget]:
        """The snapshot's budgets, with their use at this time."""
        while self._ahead and self._ahead[0][0] <= now:
            at, payer, change = heapq.heappop(self._ahead)
            self._growth[payer] += change
            self._offset[payer] += change * at
        budgets = []
        for budget in self._budgets:
            users = self._users[budget.id] if self._by_user else ()
            update = {
                "used_gpu_hours": self._used(Payer(budget.id), now),
                "used_by_user": {user: self._used(Payer(budget.id, user), now) for user in users},
            }
            budgets.append(budget.model_copy(update=update))
        return budgets

    def _used(self, payer: Payer, now: float) -> float:
        return max(0.0, self._growth[payer] * now - self._offset[payer]) / HOUR

    def _open(self, budget: Budget, charges: list[Charge], clock: Clock) -> None:
        """The snapshot says how much was used, and the charges say when. The rest lies evenly over the window."""
        stretches: dict[tuple[float, float], float] = defaultdict(float)
        for charge in charges:
            start, end = clock.seconds(charge.start), clock.seconds(charge.end)
            first, last = max(start, -self.lookback), min(end, 0.0)
            if first < last:
                stretches[first, last] += charge.gpu_hours * (last - first) / (end - start)
        dated = sum(stretches.values())
        scale = budget.used_gpu_hours / dated if dated > budget.used_gpu_hours else 1.0
        for (first, last), hours in stretches.items():
            self.charge(Payer(budget.id), first, last, scale * hours)
        self.charge(Payer(budget.id), -self.lookback, 0.0, budget.used_gpu_hours - scale * dated)
        for user, hours in budget.used_by_user.items() if self._by_user else ():
            self.charge(Payer(budget.id, user), -self.lookback, 0.0, hours)
