"""Jobs that take whole nodes and name no GPU. On a GPU node, Slurm gives them every GPU."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from gpuplan.api.adapters.slurm.jobs.admin_comment import excluded_by_owner
from gpuplan.api.adapters.slurm.jobs.gpus import asks_for_gpus, asks_for_shards
from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.records import JobRecord, NodeRecord
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.translate.demand import satisfies


def with_gpus_implied(state: State) -> State:
    """A waiting one that only GPU nodes can hold asks for GPUs, like any other job. So does one that has had them."""
    known: dict[object, bool] = {}
    whole = cache(lambda names: any(state.site.partition(name).keeps_out == "NODE" for name in names.split(",")))
    sizes = cache(lambda: {node.name: tres.gpus(node.gres) for node in state.nodes})

    def needs_gpu_nodes(job: JobRecord) -> bool:
        if (key := (job.request, excluded_by_owner(job))) not in known:
            nodes = [] if asks_for_gpus(job) or asks_for_shards(job) else _usable(job, state)
            with_gpus = sum(bool(tres.gpus(node.gres)) for node in nodes)
            known[key] = len(nodes) - with_gpus < max(job.node_count, 1) <= with_gpus
        return known[key]

    def implied(job: JobRecord) -> int:
        if not (job.keeps_out == "NODE" or whole(job.partition)):
            return 0
        if job.pending:
            return int(needs_gpu_nodes(job))
        if not (job.finished or job.completing) or asks_for_gpus(job) or asks_for_shards(job):
            return 0
        # Slurm forgets a job's GPUs as it exits.
        return min((sizes().get(name, 0) for name in plain.hosts(job.nodes)), default=0)

    jobs = [job._replace(tres_per_node=f"gres/gpu:{gpus}") if (gpus := implied(job)) else job for job in state.jobs]
    return replace(state, jobs=jobs)


def gpu_nodes_to_spare(job: JobRecord, state: State) -> list[str]:
    """The GPU nodes that it may use, if it can do without them."""
    nodes = _usable(job, state)
    with_gpus = [node.name for node in nodes if tres.gpus(node.gres)]
    return with_gpus if len(nodes) - len(with_gpus) >= max(job.node_count, 1) else []


def _usable(job: JobRecord, state: State) -> list[NodeRecord]:
    partitions, barred = set(job.partition.split(",")), set(plain.hosts(excluded_by_owner(job)))
    required = set(plain.hosts(job.required_nodes))
    return [
        node
        for node in state.nodes
        if not partitions.isdisjoint(node.partitions)
        and node.name not in barred
        and (node.name in required or not required)
        and job.minimum_cpus_per_node <= node.cpus
        and job.memory_per_node <= node.real_memory
        and satisfies(job.features, node.features)
    ]
