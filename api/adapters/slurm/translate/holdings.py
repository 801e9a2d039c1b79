"""What running jobs hold on each node."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import ceil, gcd
from typing import Any, NamedTuple

from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.records import Allocated, JobRecord
from gpuplan.api.adapters.slurm.read.tres import Gres
from gpuplan.api.adapters.slurm.translate.demand import gres_on_a_node, spread
from gpuplan.api.adapters.slurm.translate.gres import Resources


class Holding(NamedTuple):
    """What a job, or one instance of it, has on one node."""

    gpus: int
    cpus: int = 0
    memory_mib: int = 0
    resources: Mapping[str, int] = {}
    """Named as in the snapshot."""
    gres: tuple[Gres, ...] = ()
    """Named as in Slurm."""

    def fields(self, instances: int) -> dict[str, Any]:
        """Those of a job or role of so many such instances."""
        return {
            "instances": instances,
            "gpus_per_instance": self.gpus,
            "cpus_per_instance": self.cpus,
            "memory_gib_per_instance": self.memory_mib / 1024,
            "resources_per_instance": dict(self.resources),
        }


class Gang(NamedTuple):
    """Like instances, as many on each node as make up the GPUs that the job has there."""

    each: Holding
    nodes: list[str]


@dataclass
class Usage:
    """Amounts by node."""

    gpus: Counter[str] = field(default_factory=Counter)
    cpus: Counter[str] = field(default_factory=Counter)
    memory_mib: Counter[str] = field(default_factory=Counter)
    resources: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, holdings: Iterable[tuple[str, Holding]]) -> None:
        """Count what is held on each of some nodes."""
        for node, holding in holdings:
            self.gpus[node] += holding.gpus
            self.cpus[node] += holding.cpus
            self.memory_mib[node] += holding.memory_mib
            if holding.resources:
                self.resources[node].update(holding.resources)


def holdings_of(job: JobRecord, resources: Resources) -> dict[str, Holding]:
    """Slurm drops the detail of a job that is exiting, and older versions give little: then its request is used."""
    nodes, allocation = plain.hosts(job.nodes), job.job_resources or {}
    if len(job.gres_detail) == len(nodes):
        given = [(tres.gpus(detail), tres.entries(detail)) for detail in job.gres_detail]
    else:
        count = max(len(allocation), len(nodes))
        total = 0 if job.completing else tres.gpus(job.tres_alloc_str)
        gpus = ceil(total / len(nodes)) or spread(job._replace(node_count=count), 0)[1]
        given = [(gpus, gres_on_a_node(job, count, gpus))] * len(nodes)
    cpus = ceil(job.cpus / len(nodes))
    guess = Allocated(cpus, job.memory_per_cpu * cpus or job.memory_per_node)
    holdings = {}
    for node, (gpus, gres) in zip(nodes, given, strict=True):
        got = allocation.get(node, guess)
        if got.cpus is None:
            got = Allocated(cpus, got.memory_mib or guess.memory_mib)
        holdings[node] = Holding(gpus, got.cpus or 0, got.memory_mib, resources.taken(gres), gres)
    return holdings


def as_gang(holdings: Mapping[str, Holding], order: Iterable[str]) -> Gang | None:
    """An instance has the least that any has; the rest comes off the nodes. None if `order` names no node."""
    held = {node: holdings[node] for node in order}
    if not held:
        return None
    gpus = gcd(*(holding.gpus for holding in held.values()))
    counts = {node: holding.gpus // gpus if gpus else 1 for node, holding in held.items()}
    split = [(held[node], count) for node, count in counts.items() if count]
    each = Holding(
        gpus=gpus,
        cpus=min(holding.cpus // count for holding, count in split),
        memory_mib=min(holding.memory_mib // count for holding, count in split),
        resources={
            name: least
            for name in split[0][0].resources
            if (least := min(holding.resources.get(name, 0) // count for holding, count in split))
        },
    )
    return Gang(each, [node for node, count in counts.items() for _ in range(count)])
