"""The budget tree, as the simulator and the baselines read it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from gpuplan.models.schema import Budget


class Teams:
    """The leaves are the teams."""

    def __init__(self, budgets: Sequence[Budget]) -> None:
        self.budgets = list(budgets)
        self.children: dict[str | None, list[Budget]] = defaultdict(list)
        for budget in budgets:
            self.children[budget.parent].append(budget)
        self.share = {budget.id: budget.share for budget in budgets}
        self.fraction: dict[str, float] = {}
        self.max_gpus: dict[str, float] = {}
        """The tightest cap on a team or above it."""
        self.teams_under: dict[str, set[str]] = defaultdict(set)
        self._walk()

    def apply_boosts(self, moment: datetime) -> None:
        """Set the shares and fractions to those of this moment."""
        for budget in self.budgets:
            self.share[budget.id] = next((boost.share for boost in budget.boosts if boost.covers(moment)), budget.share)
        self._walk()

    def _walk(self) -> None:
        below: list[tuple[tuple[str, ...], float, float]] = [((), 1.0, math.inf)]
        for path, fraction, cap in below:
            siblings = self.children[path[-1] if path else None]
            total = sum(self.share[budget.id] for budget in siblings)
            for budget in siblings:
                own = fraction * (self.share[budget.id] / total if total else 1 / len(siblings))
                own_cap = cap if budget.max_gpus is None else min(cap, budget.max_gpus)
                if budget.id in self.children:
                    below.append(((*path, budget.id), own, own_cap))
                    continue
                self.fraction[budget.id], self.max_gpus[budget.id] = own, own_cap
                for name in (*path, budget.id):
                    self.teams_under[name].add(budget.id)
