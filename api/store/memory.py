"""What one epoch's plan promised, kept for the next epoch. It is stored as JSON: add fields only with defaults."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel


class Grant(BaseModel):
    """The protection that a plan gave a job that it started or moved."""

    budget: str | None
    protected_until: int
    charged: bool
    # The first later plan that did not start the job. A run that began after it is not this plan's doing.
    withdrawn_at: int | None = None


class Promise(BaseModel):
    """A reservation, and enough of the job to tell it from another with the same id."""

    budget: str | None
    shape: tuple[int, int, int | None]
    start_by: int
    nodes: list[str]


class Memory(BaseModel):
    format: Literal[1] = 1
    charged: list[str] = []
    spent: list[str] = []
    grants: dict[str, Grant] = {}
    promises: dict[str, Promise] = {}

    def rename(self, names: Mapping[str, str]) -> None:
        self.spent = [names.get(budget, budget) for budget in self.spent]
        entries: list[Grant | Promise] = [*self.grants.values(), *self.promises.values()]
        for entry in entries:
            if entry.budget is not None:
                entry.budget = names.get(entry.budget, entry.budget)
