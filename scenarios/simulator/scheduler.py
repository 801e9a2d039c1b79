"""What a simulation asks of a policy."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

from gpuplan.scenarios.simulator.cluster.state import SimulatedCluster
from gpuplan.scenarios.simulator.workload.jobs import JobSpec
from gpuplan.scenarios.simulator.workload.task import Task


class Scheduler(ABC):
    """A policy, in charge of a simulated cluster."""

    preempts = False
    """Whether it stops spare work to make room."""

    def __init__(self, cluster: SimulatedCluster) -> None:
        self.cluster = cluster
        self.seconds = 0.0  # spent in the planner

    def admits(self, spec: JobSpec) -> bool:
        """Whether a job that fits the cluster may join the queue."""
        return True

    def may_hold(self, task: Task, gpus: int) -> bool:
        """Whether a running job may have so many more GPUs."""
        return True

    @abstractmethod
    def decide(self) -> str | None:
        """Act on the cluster. Returns the solver's status, if there is a solver."""

    def wake_at(self) -> float:
        """When it would act again though no job arrived or left."""
        return math.inf
