"""The files that a run reads. They are read once, where the command is given, and travel to the workers."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field

from gpuplan.models.schema import Snapshot
from gpuplan.scenarios.simulator.workload.settings import Settings
from gpuplan.scenarios.traces import Trace, read_trace
from gpuplan.scenarios.traces.clusters import read_cluster, read_quotas


@dataclass(frozen=True)
class Inputs:
    """What was read."""

    trace: Trace | None = None
    cluster: Snapshot | None = None
    quotas: dict[str, float] = field(default_factory=dict)

    def digest(self) -> str:
        """Changes when what was read does, and not when a file is moved."""
        jobs = self.trace.jobs if self.trace else None
        cluster = self.cluster.model_dump_json() if self.cluster else None
        return hashlib.sha256(repr((jobs, cluster, self.quotas)).encode()).hexdigest()


def read_inputs(settings: Settings) -> Inputs:
    """A snapshot that is replayed brings its own cluster, unless another is given."""
    trace = None
    if not settings.generated:
        trace = read_trace(settings.workload, settings.columns, settings.dates, settings.timezone)
    own_cluster = trace.cluster if trace else None
    return Inputs(
        trace,
        read_cluster(settings.cluster) if settings.cluster else own_cluster,
        read_quotas(settings.quotas) if settings.quotas else {},
    )
