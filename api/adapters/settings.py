"""How an adapter's loop behaves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from gpuplan.models.schema import Booking, Budget, Limit, Policy
from gpuplan.planner.carry.merging import PlannedMaintenance


@dataclass(frozen=True)
class Settings:
    """Times are in seconds."""

    name: str
    """The cluster's name at the service."""
    apply: bool = False
    interval: float = 10.0
    """The longest time between two plans."""
    engine: str = "cpsat"
    time_limit: float = 2.0
    max_plan_age: float = 60.0
    """No job is stopped or started by a plan whose reading of the cluster is older."""
    stop_wait: float = 30.0
    """How long a single epoch waits for its victims, and how long a mover may be missing from the cluster."""
    start_wait: float = 30.0
    """How long a started job may take to show as running."""
    without_service: Literal["plan", "hand-over", "wait"] = "plan"
    """Once the service has given no plan for `service_grace`: plan here, leave the queue to the cluster, or wait."""
    service_grace: float = 60.0
    poll: float = 0.1
    """The first pause between readings while a start is under way."""
    budgets: tuple[Budget, ...] | None = None
    """Replaces the tree that the cluster reports."""
    policy: Policy | None = None


class StoredSettings(BaseModel):
    """What the service holds for the cluster, as far as a plan depends on it."""

    budgets: list[Budget] = Field(default_factory=list)
    policy: Policy = Field(default_factory=Policy)
    limits: list[Limit] = Field(default_factory=list)
    bookings: list[Booking] = Field(default_factory=list)
    maintenance: list[PlannedMaintenance] = Field(default_factory=list)
    capacity_gpu_hours: float | None = None
    aliases: dict[str, str] = Field(default_factory=dict)
    """The old names of renamed budgets, with their new ones."""
