"""A plan: what to start, stop and move, who waits and why, and the proof."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from gpuplan.models.schema import scalars
from gpuplan.models.schema.fields import Time
from gpuplan.models.schema.job import Reservation

PreemptReason = Literal["reclaimed", "drain", "broken_gang"]
ResizeReason = Literal["grown", "reclaimed", "drain", "lost", "replaced"]
JobClass = Literal["funded", "over_budget", "spare"]
Status = Literal["optimal", "feasible", "fallback", "heuristic"]
_LISTS = (
    "start",
    "preempt",
    "migrate",
    "resize",
    "notify",
    "wait",
    "charged",
    "budgets",
    "warnings",
    "after",
    "pools",
    "turns",
    "kept_nodes",
)
_Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]
_RoleSizes = Annotated[dict[str, Annotated[int, Field(ge=0, lt=2**63)]], Field(exclude_if=lambda sizes: not sizes)]


class _Report(BaseModel):
    """Unknown fields are passed over, so that a later release's plans can be read."""

    model_config = ConfigDict(
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )

    @field_validator(*_LISTS, mode="before", check_fields=False)
    @classmethod
    def _null_is_empty(cls, value: object) -> object:
        """Go and others write an empty list as null."""
        return [] if value is None else value

    @field_validator("classes", "costs", "used_by_user", "role_sizes", mode="before", check_fields=False)
    @classmethod
    def _null_has_no_entries(cls, value: object) -> object:
        return {} if value is None else value


class Start(_Report):
    """A pending job to start."""

    job: str
    """The job's id."""
    nodes: list[str]
    """One entry an instance, segment by segment. In each role, those of its minimum come first."""
    protected_until: Time
    """Copy it into the job's `run`. It is `now` if the job gets no protection."""
    after: list[str] = Field(default_factory=list)
    """Jobs that must exit first."""
    by: str | None = None
    """The rule that gave it the room, such as `date`, `turn` or `share`. Null if the objective alone chose it."""
    role_sizes: _RoleSizes = Field(default_factory=dict)
    """How many of `nodes` each role has, if any is short. Copy it into the job's `run`."""


class Preempt(_Report):
    """A running job to stop."""

    job: str
    """The job's id."""
    reason: PreemptReason
    """Its room is needed, its node is draining, or its gang has lost an instance."""
    requeue: bool
    """Whether it goes back into the queue."""
    message: str = ""
    """The reason in plain words."""
    stop_at: Time | None = None
    """When to stop it: at the end of its notice. Until then it is only warned."""
    reservation: Reservation | None = None
    """For a protected gang that is broken, the room to start again in. Copy it into the job."""


class Migrate(_Report):
    """A running job to checkpoint, and to restore elsewhere."""

    job: str
    """The job's id."""
    nodes: list[str]
    """One entry an instance, segment by segment."""
    after: list[str] = Field(default_factory=list)
    """Jobs that must exit first."""
    stop_at: Time | None = None
    """When to stop it for the move: at the end of its notice."""


class Resize(_Report):
    """A running job to give more instances, fewer, or others in place of lost ones. It keeps its run."""

    job: str
    """The job's id."""
    nodes: list[str]
    """All that it then holds. The instances that it keeps stay where they are."""
    after: list[str] = Field(default_factory=list)
    """Jobs that must exit or shrink first."""
    stop_at: Time | None = None
    """When to resize it: at the end of its notice, if it gives up a sound instance."""
    reason: ResizeReason
    """There is room for more, its room is needed, a node is draining, or an instance is lost, or lost and replaced."""
    message: str = ""
    """The reason in plain words."""
    role_sizes: _RoleSizes = Field(default_factory=dict)
    """As in a start."""


class Notify(_Report):
    """A running job to warn now. A later plan stops it."""

    job: str
    """The job's id."""
    stop_at: Time
    """When it will have to leave."""
    message: str = ""
    """The reason in plain words."""


class Wait(_Report):
    """A pending job that does not start."""

    job: str
    """The job's id."""
    reason: str
    """One word for programs. `impossible` means that it can never run on this cluster."""
    message: str = ""
    """The reason in plain words, with the numbers."""
    reservation: Reservation | None = None
    """The date and nodes promised to it. Copy it into the job in the next snapshot."""
    for_checkpoint: bool = False
    """Its turn or its share is served by that date, which is within the hour, so that its victims lose less."""
    kept_nodes: list[str] = Field(default_factory=list)
    """If its turn has come and it can get no date, the nodes that are kept for it as they empty."""
    turn_at: Time | None = None
    """When its turn comes, if it is its leaf's first in line."""


class BudgetReport(_Report):
    """Where a budget stands."""

    id: str
    """The budget's id."""
    entitled_gpu_hours: float
    """Its fraction of the capacity over the lookback window."""
    used_gpu_hours: float
    """Its own use and its children's."""
    deficit_gpu_hours: float
    """Entitled minus used."""
    target_gpus: _Whole
    """The GPUs that fair share would give it now."""
    planned_gpus: _Whole
    """The GPUs that its jobs hold after the plan."""
    solvent: bool | None = None
    """Whether it funds its jobs. Null only in plans of a release that did not say."""
    assured_gpus: float | None = None
    """The GPUs of the `up` nodes that the rule `share` assures it of; for a parent, its leaves' in all."""
    used_by_user: dict[str, float] = Field(default_factory=dict)
    """Under `fair_between_users`, each user's part of its use."""
    lag: Annotated[float, Field(ge=0, lt=2**63)] | None = None
    """For a leaf, the points that being behind adds to each of its GPUs."""


class PoolReport(_Report):
    """Fragmentation among the `up` nodes of one GPU type and size."""

    gpu_type: str
    """The pool's GPU type."""
    gpus_per_node: _Whole
    """The size of its nodes."""
    nodes: _Whole
    """How many nodes it has."""
    partial_nodes: _Whole
    """Nodes that are neither empty nor full."""
    inherent_partial_nodes: _Whole
    """The fewest partial nodes in any packing of its instances."""
    allowed: _Whole | None
    """The avoidable partial nodes that this plan may leave. Null if the bound is off."""


class Fragmentation(_Report):
    """Fragmentation after the plan."""

    partial_nodes: _Whole
    """`up` nodes that are neither empty nor full."""
    inherent_partial_nodes: _Whole
    """Those that no packing avoids."""
    sif: float
    """Avoidable partial nodes over `up` nodes."""
    bound_met: bool
    """Whether every pool is within the policy's bound."""
    pools: list[PoolReport] = Field(default_factory=list)
    """The counts of each pool."""


class Rights(_Report):
    """The rights that a plan serves. More of an earlier one outweighs any amount of a later one, and of worth."""

    booked_gpus: _Whole
    """The GPUs of the jobs that stay or start on their budgets' bookings."""
    turns: list[bool]
    """For each funded job whose turn has come, in their order: whether it starts or waits for a checkpoint."""
    debug_jobs: _Whole
    """The debug jobs with a head start that do start."""
    floor_gpus: _Whole
    """How much of their floors the leaves still hold."""
    share_gpus: _Whole
    """How much of the leaves' unused shares is filled by starts, and by jobs that wait for a checkpoint."""

    @property
    def rank(self) -> tuple[int, list[bool], int, int, int]:
        """Of two plans of one snapshot, the one with the higher rank serves the rights better."""
        return self.booked_gpus, self.turns, self.debug_jobs, self.floor_gpus, self.share_gpus


class SolverReport(_Report):
    """How the plan was found, and what is proved of it."""

    engine: str
    """The engine that was asked for."""
    status: Status
    """`optimal`: the rights are proved, and the worth within 0.1%. `feasible`: not proved. `fallback` and
    `heuristic`: greedy's plan."""
    objective: _Whole
    """The plan's worth. Higher is better, and it is the same function for all engines."""
    rights: Rights | None = None
    """What it is judged by before its worth. Null only in plans of a release that did not say."""
    bound: _Whole | None = None
    """No legal plan that serves each right as well is worth more. Null if greedy was asked for."""
    gap: float | None = None
    """(bound - objective) / max(1, |bound|)."""
    greedy_objective: _Whole
    """The worth of greedy's plan."""
    greedy_rights: Rights | None = None
    """The rights that greedy's plan serves."""
    seconds: float
    """The time that the whole plan took."""
    timed_out: bool = False
    """Whether the clock cut the search short, so that another run may differ."""


class Plan(_Report):
    """What to do with a cluster now."""

    version: Annotated[Literal[1], BeforeValidator(scalars.read_integer)] = 1
    """The version of this format."""
    now: Time
    """The snapshot's `now`, in UTC."""
    start: list[Start] = Field(default_factory=list)
    """Jobs to start."""
    preempt: list[Preempt] = Field(default_factory=list)
    """Jobs to stop."""
    migrate: list[Migrate] = Field(default_factory=list)
    """Jobs to move."""
    resize: list[Resize] = Field(default_factory=list)
    """Jobs to grow, to shrink, or to make whole."""
    notify: list[Notify] = Field(default_factory=list)
    """Jobs to warn."""
    wait: list[Wait] = Field(default_factory=list)
    """Every other pending job."""
    charged: list[str] = Field(default_factory=list)
    """The jobs whose time is charged to their budgets until the next plan."""
    costs: dict[str, float] = Field(default_factory=dict)
    """The priced hours that each charged job costs an hour."""
    classes: dict[str, JobClass] = Field(default_factory=dict)
    """Each job's class of work."""
    budgets: list[BudgetReport] = Field(default_factory=list)
    """Where each budget stands."""
    fragmentation: Fragmentation
    """Fragmentation after the plan."""
    solver: SolverReport
    """How the plan was found."""
    warnings: list[str] = Field(default_factory=list)
    """What an operator should know."""

    @property
    def acts(self) -> bool:
        """Whether it starts, stops, moves or resizes any job."""
        return bool(self.start or self.preempt or self.migrate or self.resize)
