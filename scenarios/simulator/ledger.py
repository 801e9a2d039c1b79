"""The priced hours charged to each budget, and to each of its users, inside a sliding window."""

from __future__ import annotations

from collections import deque


class _Account:
    """The GPUs that one budget is charged for, as a step function of time."""

    def __init__(self, opened_at: float) -> None:
        # Each step is (since, GPU seconds charged before it, GPUs from then on).
        self.steps = deque([(opened_at, 0.0, 0.0)])

    def change(self, gpus: float, at: float) -> None:
        since, before, held = self.steps[-1]
        if at == since:
            self.steps.pop()
        # Rounded, so that prices such as 0.1 leave nothing behind when the last job has gone.
        self.steps.append((at, before + held * (at - since), round(held + gpus, 9)))

    def forget(self, until: float) -> None:
        while len(self.steps) > 1 and self.steps[1][0] <= until:
            self.steps.popleft()

    def gpu_seconds(self, start: float, end: float) -> float:
        self.forget(start)
        first, before_first, held_first = self.steps[0]
        last, before_last, held_last = self.steps[-1]
        return before_last + held_last * (end - last) - before_first - held_first * max(0.0, start - first)


class Ledger:
    """Accounts kept as jobs come and go. Times are seconds on any clock that never runs backwards.

    A reading takes constant time, and nothing older than the window is kept.
    """

    def __init__(self, lookback: float) -> None:
        self.lookback = lookback
        self._accounts: dict[str, _Account] = {}
        self._users: dict[str, dict[str, _Account]] = {}
        self._now = float("-inf")

    def charge(self, budget: str, gpus: float, at: float, user: str | None = None) -> None:
        """From `at` on, charge the budget for `gpus` more priced GPUs; a negative number ends an earlier charge."""
        self._tick(at)
        self._change(self._accounts, budget, gpus)
        if user is not None:
            self._change(self._users.setdefault(budget, {}), user, gpus)

    def used_gpu_hours(self, budget: str, now: float) -> float:
        """What was charged in the window that ends at `now`."""
        self._tick(now)
        account = self._accounts.get(budget)
        return self._hours(account) if account else 0.0

    def used_by_user(self, budget: str, now: float) -> dict[str, float]:
        """Each user's part of that."""
        self._tick(now)
        return {user: self._hours(account) for user, account in self._users.get(budget, {}).items()}

    def _change(self, accounts: dict[str, _Account], name: str, gpus: float) -> None:
        if name not in accounts:
            accounts[name] = _Account(self._now)
        accounts[name].change(gpus, self._now)
        accounts[name].forget(self._now - self.lookback)

    def _hours(self, account: _Account) -> float:
        return max(0.0, account.gpu_seconds(self._now - self.lookback, self._now)) / 3600

    def _tick(self, now: float) -> None:
        if now < self._now:
            raise ValueError(f"the ledger is at {self._now} s and cannot go back to {now} s")
        self._now = now
