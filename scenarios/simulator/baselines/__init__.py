"""Other ways to schedule a cluster, each given its best chance, to compare the planner with."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpuplan.scenarios.simulator.baselines.bending import Bending
from gpuplan.scenarios.simulator.baselines.compass import Compass
from gpuplan.scenarios.simulator.baselines.fairtree import FairTree, FairTreeByLimits
from gpuplan.scenarios.simulator.baselines.fifo import BestFit, Fgd, PodByPod
from gpuplan.scenarios.simulator.baselines.quotas import FixedQuotas, Priorities
from gpuplan.scenarios.simulator.cluster.state import SimulatedCluster
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.workload.jobs import JobSpec


def baseline(name: str, cluster: SimulatedCluster, typical: Sequence[JobSpec]) -> Scheduler:
    """The baseline of this name. `typical` are jobs like those that it will meet."""
    makers: dict[str, Callable[[SimulatedCluster], Scheduler]] = {
        "priority": Priorities,
        "quota": FixedQuotas,
        "fairtree": FairTree,
        "fairtree-limits": FairTreeByLimits,
        "fifo": BestFit,
        "fgd": lambda cluster: Fgd(cluster, typical),
        "pods": PodByPod,
        "compass": lambda cluster: Compass(cluster, typical),
    }
    return Bending(makers[name](cluster))
