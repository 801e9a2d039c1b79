"""A cluster's last epoch, as the pages see it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache

import sqlalchemy as sa

from gpuplan.api.store import epochs
from gpuplan.api.store.clusters import Cluster
from gpuplan.models.schema import Budget, Job, Plan, Snapshot

# Neighbours differ in hue and in lightness, as teams of one division tend to share racks.
_PALETTE = (
    *("#3b76d6", "#f08c2e", "#2f9e6e", "#d9485f", "#8d63d2", "#e3bd27", "#22b0c9", "#a5683c", "#ec86c0", "#86b93c"),
    *("#23468c", "#f7b98a", "#14654a", "#8f2442", "#c3a9f0", "#8a7a14", "#9cc7f5", "#c2560f", "#b0359c", "#8fdcb8"),
)
NO_BUDGET = "#98a1ad"
_DIVISION = "#56708f"


@dataclass(frozen=True)
class Latest:
    snapshot: Snapshot
    plan: Plan

    @cached_property
    def children(self) -> dict[str | None, list[Budget]]:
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

    @cached_property
    def teams(self) -> dict[str | None, str]:
        """Each leaf's colour."""
        leaves = [budget.id for _, budget in self.under(None) if budget.id not in self.children]
        return {leaf: _PALETTE[index % len(_PALETTE)] for index, leaf in enumerate(leaves)}

    def colour(self, budget: str | None) -> str:
        return self.teams.get(budget) or (_DIVISION if budget and budget in self.children else NO_BUDGET)

    @cached_property
    def running(self) -> list[Job]:
        return [job for job in self.snapshot.jobs if job.run is not None]

    @cached_property
    def gpus(self) -> int:
        return sum(node.gpus for node in self.snapshot.nodes if node.state != "down")

    @cached_property
    def planned_gpus(self) -> int:
        """In use once the plan is carried out."""
        leaving, starting = {one.job for one in self.plan.preempt}, {one.job for one in self.plan.start}
        return sum(
            job.instances * job.gpus_per_instance
            for job in self.snapshot.jobs
            if job.id in starting or (job.run and not job.run.stopping and job.id not in leaving)
        )


def load(connection: sa.Connection, cluster: Cluster) -> Latest | None:
    snapshot = epochs.document(connection, cluster, cluster.last_epoch, "snapshot")
    plan = epochs.document(connection, cluster, cluster.last_epoch, "plan")
    return _parsed(snapshot, plan) if snapshot and plan else None


@lru_cache(maxsize=4)
def _parsed(snapshot: bytes, plan: bytes) -> Latest:
    return Latest(Snapshot.model_validate_json(snapshot), Plan.model_validate_json(plan))
