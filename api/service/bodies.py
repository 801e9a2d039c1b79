"""What the routes of named clusters take and give."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ModelWrapValidatorHandler, ValidationInfo, field_validator, model_validator

from gpuplan.models.schema import Budget, Policy, checks, fields
from gpuplan.models.schema.fields import Record
from gpuplan.models.schema.snapshot import Budgets, Jobs, Nodes


class _SnapshotPart(Record):
    """Checked as the same fields of a snapshot are."""

    @model_validator(mode="wrap")
    @classmethod
    def _as_a_whole(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return handler(data)
        with fields.snapshot_scope(data.get("now")):
            return checks.validate_beside(checks.faults_between_records(data), handler, data)


class ClusterState(_SnapshotPart):
    """What a cluster holds now. The service adds budgets, usage, protection and reservations."""

    now: fields.Now
    """The moment to plan for. It never goes back."""
    nodes: Nodes
    """Every node, whatever its state."""
    jobs: Jobs = Field(default_factory=list)
    """Every running and pending job."""


class Question(_SnapshotPart):
    """For a dry run only: jobs to try beside those of the last epoch."""

    jobs: Jobs
    """Each is added, or takes the place of the job with its id."""


class SettingsChange(_SnapshotPart):
    """A cluster's settings. A part that is left out keeps its value."""

    budgets: Budgets = Field(default_factory=list)
    """The whole tree. `used_gpu_hours` is an opening balance, spread over the lookback before the first epoch."""
    policy: Policy = Field(default_factory=Policy)
    """The whole policy: `{}` restores the defaults."""
    capacity_gpu_hours: fields.Amount | None = None
    """What the budgets share. Null restores the default, all listed GPUs times the lookback."""
    renamed: dict[fields.Id, fields.Id] = Field(default_factory=dict)
    """Old ids to new ones. Each budget's hours, runs and reservations follow it."""

    meaningful_nulls = frozenset({"capacity_gpu_hours"})

    @model_validator(mode="before")
    @classmethod
    def _drop_read_only(cls, data: Any) -> Any:
        """So that what GET gave can be edited and sent back."""
        read_only = ClusterInfo.model_fields.keys() - cls.model_fields.keys()
        return {key: value for key, value in data.items() if key not in read_only} if isinstance(data, dict) else data


class PastUsage(Record):
    """Hours that a budget used, spread evenly between two times."""

    budget: fields.Id
    """The budget to charge."""
    start: fields.Time
    """When the use began."""
    end: fields.Time
    """When it ended."""
    gpu_hours: fields.Amount
    """How much it was."""

    @field_validator("end")
    @classmethod
    def _after_start(cls, end: datetime, info: ValidationInfo) -> datetime:
        if "start" in info.data and end <= info.data["start"]:
            raise ValueError("is not after start; give the period over which the hours were used")
        return end


class UsageImport(Record):
    """Usage from before the service kept the ledger. Leave out runs that go on: it charges those from their start."""

    usage: Annotated[list[PastUsage], checks.at_most(200_000, "records")]
    """An empty list takes the import back."""


class Imported(BaseModel):
    """What an import now holds."""

    records: int
    gpu_hours: float


class Settings(BaseModel):
    """One version of a cluster's settings."""

    version: int
    changed_at: datetime
    budgets: list[Budget] = []
    policy: Policy = Policy()
    capacity_gpu_hours: float | None = None
    retired: dict[str, str | None] = Field(default={}, description="Budgets that were removed, with their parents.")

    @property
    def leaves(self) -> set[str]:
        return {budget.id for budget in self.budgets} - {budget.parent for budget in self.budgets}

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


class EpochSummary(BaseModel):
    """A stored epoch in one line."""

    number: int
    now: datetime
    engine: str
    time_limit: float
    status: str
    gap: float | None
    seconds: float
    gpus: int = Field(description="On nodes that are not down.")
    busy_gpus: int = Field(description="Held by running jobs, before the plan.")
    starts: int
    preemptions: int
    moves: int
    waits: int
    warnings: int
