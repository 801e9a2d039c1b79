"""The budget tree, as the simulator and the baselines read it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from gpuplan.models.schema import Budget


class Teams:
    """The leaves are the teams."""

    def __init__(self, budgets: Sequence[Budget]) -> None:
        self.budgets = list(budgets)
        self.children: dict[str | None, list[Budget]] = defaultdict(list)
        for budget in budgets:
            self.children[budget.parent].append(budget)
        self.fraction: dict[str, float] = {}
        self.max_gpus: dict[str, float] = {}
        below: list[tuple[str | None, float, float]] = [(None, 1.0, math.inf)]
        for parent, fraction, cap in below:
            siblings = self.children[parent]
            total = sum(budget.share for budget in siblings)
            for budget in siblings:
                own = fraction * (budget.share / total if total else 1 / len(siblings))
                own_cap = cap if budget.max_gpus is None else min(cap, budget.max_gpus)
                if budget.id in self.children:
                    below.append((budget.id, own, own_cap))
                else:
                    self.fraction[budget.id], self.max_gpus[budget.id] = own, own_cap
