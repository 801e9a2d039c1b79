"""A forecast of when jobs start and budgets recover, and the history that sharpens it."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from gpuplan.models.schema import fields
from gpuplan.models.schema.fields import Record, Time
from gpuplan.models.schema.plan import _Report
from gpuplan.models.schema.windows import Window


class PastJob(Record):
    """A job that has ended. It says how long such jobs last."""

    ran_for: fields.Duration
    """The length of all its runs together."""
    budget: fields.OptionalId = None
    """The leaf that it belonged to."""
    user: fields.OptionalId = None
    """Whose job it was."""
    min_runtime: fields.Duration = 0.0
    """The protection that it asked for."""
    time_limit: fields.TimeLimit | None = None
    """The limit that it asked for."""


class Charge(Window):
    """Hours that were charged to a budget, evenly between two times. It says when they leave the lookback window."""

    budget: fields.Id
    """The budget that was charged, without those above it."""
    gpu_hours: fields.Amount
    """Priced hours."""


class History(Record):
    """What a cluster remembers. Either list may be partial, and in any order."""

    jobs: list[PastJob] = Field(default_factory=list)
    """Jobs that have ended. Those of the last week or two are enough."""
    charges: list[Charge] = Field(default_factory=list)
    """The charges inside the lookback window, such as one for each budget and hour."""


class JobForecast(_Report):
    """When a waiting job starts."""

    job: str
    """The job's id."""
    expected_start: Time | None
    """The best guess. Null if it lies past the horizon, or the job is `impossible`."""
    earliest: Time | None
    """It cannot start sooner unless a job ends early or the cluster changes. Null if it cannot start until then."""
    latest: Time | None
    """The date that it was promised, or null."""
    reason: str | None = None
    """Why it waits now, as in the plan. Null if the plan starts it."""


class BudgetForecast(_Report):
    """When a budget recovers."""

    id: str
    """The budget's id."""
    solvent_at: Time | None
    """When it funds jobs again. Null if it does so now, or has no share."""
    solvent: bool = True
    """Whether it funds jobs now."""


class Forecast(_Report):
    """What is to come of a snapshot's queue."""

    version: Literal[1] = 1
    """The version of this format."""
    now: Time
    """The snapshot's `now`, in UTC."""
    horizon: Time
    """How far the forecast looks ahead."""
    jobs: list[JobForecast] = Field(default_factory=list)
    """One entry for each waiting job, by id."""
    budgets: list[BudgetForecast] = Field(default_factory=list)
    """One entry for each budget, in the plan's order."""
    warnings: list[str] = Field(default_factory=list)
    """The plan's warnings, and what limits this forecast."""
