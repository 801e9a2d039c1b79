"""A cluster's last epoch, as the pages see it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from gpuplan.api.service.clusters import occupancy
from gpuplan.api.service.clusters.hours import LedgerWindow
from gpuplan.api.service.clusters.occupancy import Holding
from gpuplan.api.store.tables import micros
from gpuplan.models.schema import Budget, BudgetReport, Job, Plan, Snapshot
from gpuplan.planner.epoch import plan

# Neighbours differ in hue and in lightness, as teams of one division tend to share racks.
_PALETTE = (
    *("#3b76d6", "#f08c2e", "#2f9e6e", "#d9485f", "#8d63d2", "#e3bd27", "#22b0c9", "#a5683c", "#ec86c0", "#86b93c"),
    *("#23468c", "#f7b98a", "#14654a", "#8f2442", "#c3a9f0", "#8a7a14", "#9cc7f5", "#c2560f", "#b0359c", "#8fdcb8"),
)
_NO_BUDGET = "#98a1ad"
_DIVISION = "#56708f"


@dataclass(frozen=True)
class Latest:
    """A snapshot and its plan, with the look-ups that pages need."""

    snapshot: Snapshot
    plan: Plan

    @classmethod
    def empty(cls) -> Latest:
        """Stands in before a cluster's first epoch."""
        snapshot = Snapshot(now=datetime.now(UTC), nodes=[])
        return cls(snapshot, plan(snapshot, engine="greedy"))

    @cached_property
    def window(self) -> LedgerWindow:
        """The lookback that the plan's balances cover."""
        return LedgerWindow.ending(micros(self.snapshot.now), self.snapshot.policy.lookback)

    @cached_property
    def budgets(self) -> dict[str, Budget]:
        """By id."""
        return {budget.id: budget for budget in self.snapshot.budgets}

    @cached_property
    def reports(self) -> dict[str, BudgetReport]:
        """Where each budget stands, by id."""
        return {report.id: report for report in self.plan.budgets}

    @cached_property
    def children(self) -> dict[str | None, list[Budget]]:
        """Those of each budget that has any, the largest share first. The top's are under None."""
        children = defaultdict(list)
        for budget in sorted(self.snapshot.budgets, key=lambda budget: (-budget.share, budget.id)):
            children[budget.parent].append(budget)
        return dict(children)

    def under(self, top: str | None) -> list[tuple[int, Budget]]:
        """The budgets below `top` in the tree's order, each with its depth."""
        order, stack = [], [(0, budget) for budget in reversed(self.children.get(top, []))]
        while stack:
            depth, budget = stack.pop()
            order.append((depth, budget))
            stack += [(depth + 1, child) for child in reversed(self.children.get(budget.id, []))]
        return order

    def subtree(self, top: str) -> set[str]:
        """A budget's id, and those of all below it."""
        return {top, *(budget.id for _, budget in self.under(top))}

    def ancestors(self, name: str) -> list[str]:
        """The budgets above one, from the top."""
        above = []
        while name in self.budgets and (parent := self.budgets[name].parent):
            above.append(name := parent)
        return above[::-1]

    @cached_property
    def teams(self) -> dict[str | None, str]:
        """Each leaf's colour."""
        leaves = [budget.id for _, budget in self.under(None) if budget.id not in self.children]
        return {leaf: _PALETTE[index % len(_PALETTE)] for index, leaf in enumerate(leaves)}

    def colour(self, budget: str | None) -> str:
        """A leaf's own, one for all divisions, and grey for work with no budget."""
        return self.teams.get(budget) or (_DIVISION if budget and budget in self.children else _NO_BUDGET)

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """By id."""
        return {job.id: job for job in self.snapshot.jobs}

    @cached_property
    def running(self) -> list[Job]:
        """The jobs that hold anything."""
        return [job for job in self.snapshot.jobs if job.run is not None]

    @cached_property
    def gpus(self) -> int:
        """Those of the nodes that are not down."""
        return occupancy.working_gpus(self.snapshot)

    @cached_property
    def holdings(self) -> list[Holding]:
        """What each running job has on each node."""
        return list(occupancy.holdings(self.snapshot))

    @cached_property
    def in_use(self) -> Counter[str | None]:
        """The GPUs that each leaf's jobs hold before the plan. None stands for jobs with no budget."""
        held: Counter[str | None] = Counter()
        for holding in self.holdings:
            held[holding.job.budget if holding.job.budget in self.teams else None] += holding.gpus
        return held

    @cached_property
    def gpu_types(self) -> list[str]:
        """The cluster's, each in one spelling."""
        spellings = {
            node.gpu_type.lower(): node.gpu_type for node in self.snapshot.nodes if node.gpus and node.gpu_type
        }
        return [spellings[name] for name in sorted(spellings)]

    @property
    def hours(self) -> str:
        """What the ledger's unit is called on this cluster."""
        return "priced hours" if self.snapshot.policy.prices else "GPU hours"
