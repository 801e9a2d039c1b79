"""What running jobs hold on each node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import ceil, gcd
from typing import Any, NamedTuple

from gpuplan.api.adapters.slurm import text as plain
from gpuplan.api.adapters.slurm import tres
from gpuplan.api.adapters.slurm.demand import asks_for_gpus, spread
from gpuplan.api.adapters.slurm.records import JobRecord


class Share(NamedTuple):
    gpus: int
    cpus: int
    memory_mib: int


class Gang(NamedTuple):
    """Like instances, as many on each node as make up the GPUs that the job has there."""

    each: Share
    nodes: list[str]


@dataclass
class Usage:
    """Amounts by node."""

    gpus: Counter[str] = field(default_factory=Counter)
    cpus: Counter[str] = field(default_factory=Counter)
    memory_mib: Counter[str] = field(default_factory=Counter)

    def add(self, shares: Iterable[tuple[str, Share]], sign: int = 1) -> None:
        for node, share in shares:
            self.gpus[node] += sign * share.gpus
            self.cpus[node] += sign * share.cpus
            self.memory_mib[node] += sign * share.memory_mib


def holdings_of(job: JobRecord) -> dict[str, Share]:
    """Slurm drops the detail of a job that is exiting, and older versions give little: then its request is used."""
    nodes = plain.hosts(job.nodes)
    reported = _reported(job.job_resources)
    if len(job.gres_detail) == len(nodes):
        gpus = [tres.gpus(detail) for detail in job.gres_detail]
    elif (total := tres.gpus(job.tres_alloc_str)) and not job.completing:
        gpus = [ceil(total / len(nodes))] * len(nodes)
    elif asks_for_gpus(job):
        gpus = [spread(job.model_copy(update={"node_count": max(len(reported), len(nodes))}), 0)[1]] * len(nodes)
    else:
        gpus = [0] * len(nodes)
    cpus = ceil(job.cpus / len(nodes))
    memory, guess = _older_memory(job.job_resources), job.memory_per_cpu * cpus or job.memory_per_node
    return {
        node: Share(count, *reported.get(node, (cpus, memory.get(node) or guess)))
        for node, count in zip(nodes, gpus, strict=True)
    }


def as_gang(holdings: dict[str, Share], order: Iterable[str]) -> Gang | None:
    """None if the job has no GPU. CPUs and memory are the least that any instance has."""
    held = {node: holdings[node] for node in order if holdings[node].gpus}
    if not held:
        return None
    gpus = gcd(*(share.gpus for share in held.values()))
    cpus = min(share.cpus * gpus // share.gpus for share in held.values())
    memory = min(share.memory_mib * gpus // share.gpus for share in held.values())
    return Gang(Share(gpus, cpus, memory), [node for node, share in held.items() for _ in range(share.gpus // gpus)])


def _reported(resources: dict[str, Any]) -> dict[str, tuple[int, int]]:
    """CPUs and memory by node, as Slurm gives them from 24.05."""
    try:
        return {
            str(entry["name"]): (max(int(entry["cpus"]["count"]), 0), max(int(entry["memory"]["allocated"]), 0))
            for entry in resources["nodes"]["allocation"]
        }
    except (KeyError, TypeError, ValueError):
        return {}


def _older_memory(resources: dict[str, Any]) -> dict[str, int]:
    """Memory by node, as 23.02 and 23.11 give it. They list a node's cores, but not its CPUs."""
    try:
        entries = resources["allocated_nodes"]
        return {str(entry["nodename"]): max(int(entry["memory_allocated"]), 0) for entry in entries}
    except (KeyError, TypeError, ValueError):
        return {}
