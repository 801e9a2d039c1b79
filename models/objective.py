"""The objective: what a plan is worth. It depends on which jobs run, stop and move, and never on where."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

from gpuplan.models.problem import Account, Assignment, Gang, Problem, Tier, at_home
from gpuplan.models.schema import Weights

OPTIMAL_GAP = 0.001


def relative_gap(objective: int, bound: int) -> float:
    return (bound - objective) / max(1, abs(bound))


def scale(weights: Weights, solvent: bool) -> int:
    """The factor that sets the classes of work apart."""
    return weights.over_budget * (weights.funded if solvent else 1)


def value_curve(weights: Weights, account: Account, lag: int) -> tuple[tuple[int, int], ...]:
    """A leaf's GPUs are worth less the more it holds, and more the further it lags."""
    first = (account.target_gpus + 1) // 2
    pieces = (
        (first, weights.first_half),
        (account.target_gpus - first, weights.second_half),
        (1 << 40, weights.beyond),
    )
    return tuple((gpus, (worth + lag) * scale(weights, account.solvent)) for gpus, worth in pieces if gpus)


def curve_worth(account: Account, held_gpus: int) -> int:
    total = 0
    for gpus, worth in account.curve:
        if held_gpus <= gpus:
            return total + held_gpus * worth
        total += gpus * worth
        held_gpus -= gpus
    return total


def curve_account(gang: Gang) -> Account | None:
    """The budget on whose curve a job's GPUs count. Spare work is on none."""
    return gang.account if gang.tier else None


def flat_worth(weights: Weights, gang: Gang) -> int:
    """What a job that holds GPUs is worth beside its budget's curve."""
    account = curve_account(gang)
    if account is None:
        return weights.spare * gang.gpus
    if gang.tier is Tier.FUNDED and not account.solvent:
        return weights.beyond * scale(weights, True) * gang.gpus
    return 0


def preempt_rate(weights: Weights, account: Account | None) -> int:
    return weights.preempt * scale(weights, account.solvent) if account else weights.preempt_spare


def preempt_cost(weights: Weights, gang: Gang) -> int:
    """A job that must leave and cannot move costs nothing to stop."""
    return 0 if gang.must_leave and not gang.movable else preempt_rate(weights, curve_account(gang)) * gang.gpus


def move_cost(weights: Weights, gang: Gang) -> int:
    return weights.move * gang.gpus


def debug_rate(weights: Weights, account: Account) -> int:
    return weights.debug * scale(weights, account.solvent)


def debug_gpus(started: Mapping[int, int], room: int) -> int:
    """The most GPUs that whole debug jobs, counted by size, can take of a budget's allowance."""
    total = sum(size * count for size, count in started.items())
    if total <= room:
        return total
    reachable = 1
    for size, count in started.items():
        for _ in range(min(count, room // size)):
            reachable |= reachable << size
    return (reachable & ((2 << room) - 1)).bit_length() - 1


def handed_over_gpus(stopped: Mapping[int, int], started: Mapping[int, int]) -> int:
    """The GPUs that a budget's victims pass to its own starts of a higher priority. Both are counted by priority."""
    total = below = 0
    for priority in sorted({*stopped, *started}):
        taken = min(below, started.get(priority, 0))
        total += taken
        below += stopped.get(priority, 0) - taken
    return total


class Tally:
    """The objective of a plan that is being built. It begins with no job holding anything."""

    def __init__(self, problem: Problem) -> None:
        self._weights = problem.policy.weights
        self._linear = -sum(preempt_cost(self._weights, gang) for gang in problem.gangs if gang.running)
        self.held: dict[Account, int] = dict.fromkeys(problem.accounts, 0)
        """The GPUs on each leaf's curve."""
        self._debug: defaultdict[Account, Counter[int]] = defaultdict(Counter)
        self._started: defaultdict[Account, Counter[int]] = defaultdict(Counter)
        self._stopped: defaultdict[Account, Counter[int]] = defaultdict(Counter)
        self._worth: dict[Account, int] = dict.fromkeys(problem.accounts, 0)
        self._stale: set[Account] = set()
        self._budgets = 0
        for gang in problem.gangs:
            if gang.running and gang.tier and gang.account and gang.account.ranked and not gang.must_leave:
                self._stopped[gang.account][gang.priority] += gang.gpus

    def count(self, gang: Gang, sign: int, moved: bool) -> None:
        """Count a job in (1) or out (-1)."""
        weights, account = self._weights, curve_account(gang)
        worth = flat_worth(weights, gang)
        if gang.running:
            worth += preempt_cost(weights, gang) - (move_cost(weights, gang) if moved else 0)
        self._linear += sign * worth
        if account is None:
            return
        self.held[account] += sign * gang.gpus
        self._stale.add(account)
        if gang.debug:
            self._debug[account][gang.gpus] += sign
        if account.ranked and not gang.running:
            _add(self._started[account], gang.priority, sign * gang.gpus)
        elif account.ranked and not gang.must_leave:
            _add(self._stopped[account], gang.priority, -sign * gang.gpus)

    def gain(self, gang: Gang) -> int:
        """What a job that holds nothing would add, leaving moves and handovers aside."""
        worth = flat_worth(self._weights, gang) + (preempt_cost(self._weights, gang) if gang.running else 0)
        if account := curve_account(gang):
            held = self.held[account]
            worth += curve_worth(account, held + gang.gpus) - curve_worth(account, held)
            if gang.debug and self.debug_gpus(account) + gang.gpus <= account.debug_room:
                worth += debug_rate(self._weights, account) * gang.gpus
        return worth

    def loss(self, gang: Gang) -> int:
        """What taking out a job would cost, leaving moves, handovers and debug jobs aside."""
        worth = flat_worth(self._weights, gang) + (preempt_cost(self._weights, gang) if gang.running else 0)
        if account := curve_account(gang):
            held = self.held[account]
            worth += curve_worth(account, held) - curve_worth(account, held - gang.gpus)
        return worth

    @property
    def total(self) -> int:
        while self._stale:
            account = self._stale.pop()
            worth = curve_worth(account, self.held[account]) + debug_rate(self._weights, account) * self.debug_gpus(
                account
            )
            if account.ranked:
                worth += preempt_rate(self._weights, account) * self.handed_over_gpus(account)
            self._budgets += worth - self._worth[account]
            self._worth[account] = worth
        return self._linear + self._budgets

    def debug_gpus(self, account: Account) -> int:
        return debug_gpus(self._debug[account], account.debug_room) if account in self._debug else 0

    def handed_over_gpus(self, account: Account) -> int:
        stopped, started = self._stopped[account], self._started[account]
        return handed_over_gpus(stopped, started) if stopped and started else 0


def _add(counts: Counter[int], key: int, amount: int) -> None:
    counts[key] += amount
    if not counts[key]:
        del counts[key]


def score(problem: Problem, placed: Assignment) -> int:
    tally = Tally(problem)
    for gang, nodes in placed.items():
        tally.count(gang, 1, gang.running and nodes is not gang.home and not at_home(gang, nodes))
    return tally.total
