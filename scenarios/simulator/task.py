"""A job's life in a simulation."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from gpuplan.scenarios.simulator.workload import JobSpec


@dataclass(slots=True, eq=False)
class Task:
    spec: JobSpec
    number: int  # its place in the order of arrival
    remaining: float  # seconds of work left when its present run began
    nodes: list[int] = field(default_factory=list)  # one an instance; fewer while it is half started
    started_at: float = math.inf
    ends_at: float = math.inf
    protected_until: float = 0.0
    restarts: int = 0
    charged: bool = False
    plans_seen: int = 0  # how many plans had been made when it arrived
    promised: float | None = None

    @property
    def running(self) -> bool:
        return self.ends_at < math.inf
