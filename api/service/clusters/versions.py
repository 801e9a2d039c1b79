"""A cluster's settings, as each version of them is stored and given out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from gpuplan.models.schema import Booking, Budget, Limit, Policy
from gpuplan.planner.carry.merging import PlannedMaintenance


class OpeningBalance(BaseModel):
    """Hours from before a budget's first epoch, spread over the lookback that ends there."""

    used_gpu_hours: float = 0.0
    used_by_user: dict[str, float] = {}

    @classmethod
    def of(cls, budget: Budget) -> OpeningBalance:
        """The balance that was typed for a budget."""
        return cls(used_gpu_hours=budget.used_gpu_hours, used_by_user=budget.used_by_user)

    def __add__(self, other: OpeningBalance) -> OpeningBalance:
        by_user = {user: hours + other.used_by_user.get(user, 0) for user, hours in self.used_by_user.items()}
        total = self.used_gpu_hours + other.used_gpu_hours
        return OpeningBalance(used_gpu_hours=total, used_by_user=other.used_by_user | by_user)


class Change(BaseModel):
    """How a version of the settings came from the one before."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    by: str | None = None
    """The token's name. Null on a service that has no tokens."""
    from_cluster: bool = False
    """An adapter sent it."""
    reason: str = ""
    words: list[str]
    """What changed, a sentence for each thing. Past 50, the rest are counted."""
    warnings: list[str] = []
    """What was saved, but may not happen as it was meant."""
    renamed: dict[str, str] = {}
    """Old ids, with new ones that were not in use."""
    merged: dict[str, str] = {}
    """Old ids, with the budgets that they joined."""
    parted: dict[str, str] = {}
    """Budgets that came back out of a merge, with those that they left."""
    undid: int | None = None
    """The version whose change it took back."""


class Settings(BaseModel):
    """One version of a cluster's settings."""

    version: int
    changed_at: datetime
    change: Change | None = Field(
        default=None, description="Null if an earlier release stored it, or an edit changed nothing."
    )
    zone: str = Field(default="UTC", description="The time zone of the pages.")
    budgets: list[Budget] = []
    policy: Policy = Policy()
    capacity_gpu_hours: float | None = None
    retired: dict[str, str | None] = Field(default={}, description="Budgets that were removed, with their parents.")
    limits: list[Limit] = []
    bookings: list[Booking] = []
    maintenance: list[PlannedMaintenance] = []
    aliases: dict[str, str] = Field(default={}, description="The old ids of renamed budgets, with their new ones.")
    former_balances: dict[str, OpeningBalance] = Field(
        default={}, description="The opening balances of removed or merged budgets, by their old ids."
    )
    added_at: dict[str, datetime] = Field(
        default={}, description="For each budget that came after the first epoch, the last epoch before it."
    )
    adapter_policy: dict[str, Any] | None = Field(default=None, description="The policy that an adapter last sent.")
    adapter_budgets: list[Budget] | None = Field(default=None, description="The tree that an adapter last sent.")

    @property
    def leaves(self) -> set[str]:
        """The budgets that jobs may belong to."""
        return {budget.id for budget in self.budgets} - {budget.parent for budget in self.budgets}

    @property
    def known(self) -> set[str]:
        """Every budget that is in the tree, or was removed from it."""
        return {budget.id for budget in self.budgets} | self.retired.keys()

    @property
    def parents(self) -> dict[str, str | None]:
        """Those of all known budgets."""
        return self.retired | {budget.id: budget.parent for budget in self.budgets}

    def family(self, top: str) -> set[str]:
        """A budget with all that are or were under it, by their present ids. Empty if there never was such a budget."""
        parents = self.parents
        children: dict[str | None, list[str]] = defaultdict(list)
        for name, parent in parents.items():
            children[parent].append(name)
        found: set[str] = set()
        unvisited = list({self.aliases.get(top, top)} & parents.keys())
        while unvisited:
            found.add(name := unvisited.pop())
            unvisited += children[name]
        return found

    def heir(self, budget: str | None) -> str | None:
        """The budget that answers for these hours: itself or, once it is removed, its nearest ancestor that is not."""
        while budget is not None and budget in self.retired:
            budget = self.retired[budget]
        return budget


class ClusterInfo(Settings):
    """A cluster's settings, and how far its epochs have come."""

    name: str
    last_epoch: int = Field(description="0 before the first.")
    last_epoch_at: datetime | None
    change_pending: bool = Field(description="The settings or an import have changed since the last epoch.")


def lineage(budget: str | None, parents: Mapping[str, str | None]) -> Iterator[str]:
    """A budget, and then each one above it."""
    while budget is not None:
        yield budget
        budget = parents.get(budget)
