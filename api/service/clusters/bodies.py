"""What the routes of named clusters take and give."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ModelWrapValidatorHandler, ValidationInfo, field_validator, model_validator

from gpuplan.api.ended import EndedRun
from gpuplan.models.schema import Booking, Budget, Limit, Policy, checks, fields
from gpuplan.models.schema.fields import Record
from gpuplan.models.schema.limits import JOBS, NODES, WINDOWS
from gpuplan.models.schema.snapshot import Bookings, Budgets, Jobs, Limits, Nodes
from gpuplan.planner.carry.merging import PlannedMaintenance


class _SnapshotPart(Record):
    """Checked as the same fields of a snapshot are."""

    @model_validator(mode="wrap")
    @classmethod
    def _as_a_whole(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return handler(data)
        # A booking's budget may be in the stored settings, so it is looked for once those are at hand.
        found = checks.faults_between_records(data)
        found = [fault for fault in found if (fault["loc"][0], fault["loc"][-1]) != ("bookings", "budget")]
        with fields.snapshot_scope(data.get("now")):
            return checks.validate_beside(found, handler, data)


class ClusterState(_SnapshotPart):
    """What a cluster holds now. The service adds budgets, usage, protection and reservations."""

    now: fields.Now
    """The moment to plan for. It never goes back."""
    nodes: Nodes
    """Every node, whatever its state."""
    jobs: Jobs = Field(default_factory=list)
    """Every running and pending job."""
    ended: Annotated[list[EndedRun], checks.at_most(JOBS, "ended runs")] = Field(default_factory=list)
    """Runs that are over. A run that goes without a word is charged to the last epoch that showed it."""
    limits: Limits = Field(default_factory=list)
    """The cluster's own, for this epoch. Where the settings have the same id, the tighter cap holds."""
    bookings: Bookings = Field(default_factory=list)
    """The cluster's own, for this epoch. One that clashes with the settings is left out, with a warning."""
    prices: fields.Prices = Field(default_factory=dict)
    """The cluster's own, for this epoch. A price in the settings' policy stands."""


class Changes(ClusterState):
    """A cluster's state, as its differences from an earlier one. All but the nodes and jobs is sent whole."""

    since: fields.Id
    """The `State-Tag` of the last answer."""
    nodes: Nodes = Field(default_factory=list)
    """Each is added, or takes the place of the node with its id."""
    jobs: Jobs = Field(default_factory=list)
    """Likewise."""
    gone_nodes: Annotated[list[fields.Hosts], checks.at_most(NODES, "nodes")] = Field(default_factory=list)
    """The ids, as they were sent, of the nodes that are no longer listed."""
    gone_jobs: Annotated[list[fields.Id], checks.at_most(JOBS, "jobs")] = Field(default_factory=list)
    """Those of the jobs."""


class Question(_SnapshotPart):
    """For a dry run only: jobs to try beside those of the last epoch, once its plan is carried out."""

    jobs: Jobs
    """Each is added, or takes the place of the job with its id."""


class SettingsChange(_SnapshotPart):
    """A cluster's settings. A part that is left out keeps its value."""

    budgets: Budgets = Field(default_factory=list)
    """The whole tree, with its boosts. `used_gpu_hours` is an opening balance, which is kept if it is left out."""
    policy: Policy = Field(default_factory=Policy)
    """The fields to change. The others keep their values, but `{}` restores all the defaults."""
    capacity_gpu_hours: fields.Amount | None = None
    """What the budgets share. Null restores the default, all listed GPUs times the lookback."""
    limits: Limits = Field(default_factory=list)
    """All caps across the tree."""
    bookings: Bookings = Field(default_factory=list)
    """All bookings."""
    maintenance: Annotated[list[PlannedMaintenance], Field(max_length=WINDOWS)] = Field(default_factory=list)
    """All maintenance windows."""
    from_cluster: fields.Flag = False
    """An adapter read `budgets` from the cluster. Old ids then stand for the new ones, and boosts are kept.

    Of its `policy`, only what differs from the last one that an adapter sent is applied.
    """
    renamed: dict[fields.Id, fields.Id] = Field(default_factory=dict)
    """Old ids to new ones. Each budget's hours, runs and reservations follow it, as do jobs that name the old id."""

    version: fields.Count | None = None
    """The version that was edited. If the settings have changed since, the change is refused."""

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
    """How much it was, in priced hours."""
    user: fields.OptionalId = None
    """Whose use it was."""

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


class Settings(BaseModel):
    """One version of a cluster's settings."""

    version: int
    changed_at: datetime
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

    @property
    def leaves(self) -> set[str]:
        """The budgets that jobs may belong to."""
        return {budget.id for budget in self.budgets} - {budget.parent for budget in self.budgets}

    @property
    def known(self) -> set[str]:
        """Every budget that is in the tree, or was removed from it."""
        return {budget.id for budget in self.budgets} | self.retired.keys()

    def family(self, top: str) -> set[str]:
        """A budget with all that are or were under it, by their present ids. Empty if there never was such a budget."""
        parents = self.retired | {budget.id: budget.parent for budget in self.budgets}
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
    busy_gpus: int = Field(description="Those of them that running jobs hold, before the plan.")
    starts: int
    preemptions: int
    moves: int
    resizes: int = 0
    waits: int
    warnings: int
    notices: int = Field(0, description="Running jobs that are warned of a later stop.")

    @model_validator(mode="after")
    def _no_more_than_there_are(self) -> Self:
        """Format 1 of the database also counted what jobs held on nodes that were down or not listed."""
        self.busy_gpus = min(self.busy_gpus, self.gpus)
        return self
