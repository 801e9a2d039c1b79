"""What an epoch of a named cluster takes, and its summary."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ModelWrapValidatorHandler, model_validator

from gpuplan.api.ended import EndedRun
from gpuplan.models.schema import checks, fields
from gpuplan.models.schema.fields import Record
from gpuplan.models.schema.limits import JOBS, NODES
from gpuplan.models.schema.snapshot import Bookings, Jobs, Limits, Nodes


class SnapshotPart(Record):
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


class ClusterState(SnapshotPart):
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


class Question(SnapshotPart):
    """For a dry run only: jobs to try beside those of the last epoch, once its plan is carried out."""

    jobs: Jobs
    """Each is added, or takes the place of the job with its id."""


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
