"""What one epoch's plan said, kept for the next epoch. It is stored as JSON: add fields only with defaults."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from pydantic import BaseModel


class _OfABudget(BaseModel):
    budget: str | None
    other_ids: list[str] = []
    """Those by which its job may name that budget, as budgets were renamed, merged or parted since the plan."""

    def is_for(self, budget: str | None) -> bool:
        """Whether a job of this budget can be the one that it was given to."""
        return budget == self.budget or budget in self.other_ids

    def know_as(self, ids: Iterable[str]) -> None:
        """Let its job name the budget by these too."""
        self.other_ids = sorted({*self.other_ids, *ids})


class Grant(_OfABudget):
    """The protection and the price that a plan gave a job that it started or moved."""

    protected_until: int
    charged: bool
    withdrawn_at: int | None = None
    """The first later plan that did not start the job. A run that began after it is not this plan's doing."""
    started_at: int | None = None
    """The time of the plan, if it started the job. With the fields below it describes a run that no snapshot shows."""
    user: str | None = None
    gpus: int = 0
    cost: float | None = None
    hosts: str | None = None
    request: str | None = None


class Promise(_OfABudget):
    """A reservation, and enough of the job to tell it from another with the same id."""

    shape: tuple[int, int, int | None]
    start_by: int
    nodes: list[str]
    role_sizes: dict[str, int] = {}
    while_exiting: bool = False
    """It was given to a broken gang that still ran."""


class Waiting(NamedTuple):
    """When a job joined the queue, and what tells this wait from a later one under the same id."""

    queued_at: int
    submitted_at: int | None
    restarts: int


class Warned(NamedTuple):
    """When a run was warned of a stop, and where it ran then: a move uses the warning up."""

    notified_at: int
    started_at: int
    place: int


class Saved(NamedTuple):
    """A job's last reported checkpoint, and the times between its last few."""

    submitted_at: int | None
    at: int
    gaps: tuple[int, ...]


class Sized(NamedTuple):
    """An elastic run's instances when it was last seen, and how often plans have taken some."""

    started_at: int
    instances: int
    resizes: int
    told_to_shrink: bool = False


class Event(NamedTuple):
    """Something that a plan did to a job, or said of it. `started_at` names the run, if it had one."""

    job: str
    started_at: int | None
    epoch: int
    at: int
    kind: str
    message: str
    takers: str | None = None
    """The jobs that its room was for, as a JSON object of their ids and budgets."""

    @property
    def for_whom(self) -> dict[str, str | None]:
        """`takers`, read."""
        return dict(json.loads(self.takers or "{}"))


class Memory(BaseModel):
    """All that the next epoch takes from the last plan. The keys are job ids, except in `spent` and `prices`."""

    format: Literal[1] = 1
    settings_version: int = 0
    """That of the settings which the plan was made with."""
    window_start: int | None = None
    """The latest start that a lookback has had. Runs that ended before it may have become daily totals."""
    prices: dict[str, float] = {}
    spent: list[str] = []
    """The budgets that were not solvent."""
    charged: list[str] = []
    """The running jobs that pay until the next epoch."""
    costs: dict[str, float] = {}
    grants: dict[str, Grant] = {}
    promises: dict[str, Promise] = {}
    waiting: dict[str, Waiting] = {}
    warned: dict[str, Warned] = {}
    saved: dict[str, Saved] = {}
    sized: dict[str, Sized] = {}
    stops: dict[str, Event] = {}
    """Why each run that is to leave must do so."""
    notices_end: dict[str, int] = {}
    """When those of them must leave that are only warned so far."""
    noted: dict[str, list[str]] = {}
    """What the plan said of each job, so that a plan that says it again adds nothing to the job's history."""

    def rename(self, names: Mapping[str, str]) -> None:
        """Follow budgets to their new ids."""
        self.spent = [names.get(budget, budget) for budget in self.spent]
        for entry in (*self.grants.values(), *self.promises.values()):
            entry.know_as(names[old] for old in entry.other_ids if old in names)
            if entry.budget is not None and entry.budget in names:
                entry.know_as([entry.budget])
                entry.budget = names[entry.budget]

    def part(self, aliases: Mapping[str, str]) -> None:
        """Let jobs keep what they were given when these old ids name budgets of their own again."""
        for entry in (*self.grants.values(), *self.promises.values()):
            leaving = [old for old, new in aliases.items() if entry.is_for(new)]
            if leaving and entry.budget is not None:
                own = next((old for old in leaving if old in entry.other_ids), entry.budget)
                entry.know_as([entry.budget, *leaving])
                entry.budget = own
