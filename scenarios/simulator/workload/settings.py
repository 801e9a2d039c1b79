"""Everything that decides the outcome of one run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from gpuplan.models.reading import Document, parse_duration
from gpuplan.models.schema import Weights, fields, limits
from gpuplan.scenarios.simulator.workload.jobs import HOUR, MINUTE

Engine = Literal["greedy", "cpsat", "milp"]
Baseline = Literal["priority", "quota", "fairtree", "fairtree-limits", "fifo", "fgd", "pods", "compass"]
PolicyName = Literal[Engine, Baseline, "history"]
ENGINES: tuple[str, ...] = get_args(Engine)
BASELINES: tuple[str, ...] = get_args(Baseline)
HISTORY = "history"
GENERATORS = ("lab", "racks", "poisson", "fleet", "crowd", "roles")
POLICY_FIELDS = frozenset(
    {"lookback", "max_min_runtime", "reclaim", "migrate_protected", "patience", "fair_between_users"}
)
"""The settings that overrule the field of the same name in a snapshot's policy."""


def _epoch(value: object) -> object:
    if value == "events":
        return value
    if (seconds := parse_duration(value)) < 1:
        raise ValueError("is too short; write 1s or more, or events")
    return seconds


def _period(seconds: float) -> float:
    if 0 < seconds < 1:
        raise ValueError("is too short; write 1s or more, or 0 for no checkpoints")
    return seconds


Chance = Annotated[float, Field(ge=0, le=1)]
Days = Annotated[float, Field(ge=0, le=3650)]
Rate = Annotated[float, Field(ge=0, le=10_000)]
Size = Annotated[int, Field(ge=1, le=limits.NODES)]


class Settings(fields.Record):
    """None means a default that depends on the workload or on the cluster file."""

    workload: str
    columns: str | None = None
    dates: Literal["dmy", "mdy"] | None = None
    timezone: str | None = None
    day: Annotated[int, Field(ge=1)] | None = None
    policy: PolicyName = "greedy"
    seed: int = 1
    days: Annotated[Days, Field(gt=0)] | None = None
    warmup_days: Days | None = None
    epoch: Annotated[float | Literal["events"], BeforeValidator(_epoch)] = 5 * MINUTE
    work_limit: Annotated[float, Field(gt=0, le=3600)] = 1.0

    cluster: str | None = None
    nodes: Size | None = None
    gpus_per_node: Annotated[int, Field(ge=1, le=limits.NODE_GPUS)] | None = None
    rack_nodes: Size | None = None
    quotas: str | None = None
    shares: dict[str, fields.Share] = Field(default_factory=dict)

    lookback: fields.PolicyDuration | None = None
    max_min_runtime: fields.PolicyDuration | None = None
    reclaim: fields.Flag | None = None
    migrate_protected: fields.Flag | None = None
    patience: fields.PolicyDuration | None = None
    fair_between_users: fields.Flag | None = None
    prices: fields.Prices = Field(default_factory=dict)
    weights: Weights = Field(default_factory=Weights)

    min_runtime: fields.PolicyDuration = 4 * HOUR
    segment: Size | None = None
    migratable: Chance = 0.0
    non_resumable: Chance = 0.0
    elastic: Chance = 0.0
    elastic_segment: Size | None = None
    rigid: fields.Flag = False
    efficiency: Annotated[float, Field(gt=0.5, le=1)] = 0.9
    replace_lost: Chance = 0.0
    roll_back: fields.Flag = False
    quiet: Annotated[float, Field(ge=0, lt=1)] = 0.0
    sizes_as_on: Annotated[int, Field(ge=1, le=limits.CLUSTER_GPUS)] | None = None
    load: Annotated[float, Field(gt=0, le=100)] = 0.9
    users: Annotated[int, Field(ge=1, le=1000)] | None = None
    time_limits: fields.Flag = False
    notice: fields.PolicyDuration = 0.0
    checkpoint_every: Annotated[fields.PolicyDuration, AfterValidator(_period)] | None = None
    restart_cost: fields.PolicyDuration | None = None
    exit_time: fields.PolicyDuration = 30.0
    hide_checkpoints: fields.Flag = False
    lost_work: fields.PolicyDuration = 5 * MINUTE
    move_cost: fields.PolicyDuration = MINUTE
    failures: Rate = 0.0
    drains: Rate = 0.0
    repair: fields.PolicyDuration = 4 * HOUR
    maintenance: Chance = 0.0
    maintenance_at: fields.PolicyDuration | None = None
    maintenance_for: Annotated[fields.PolicyDuration, Field(ge=1)] = 12 * HOUR
    by_limit: fields.Flag = False

    @property
    def generated(self) -> bool:
        """Whether the workload is a generator's name, and not a file."""
        return self.workload in GENERATORS


def settings_from(values: Mapping[str, Any]) -> Settings:
    """Raises InputError with every fault."""
    return Document(dict(values)).validate(Settings)
