"""Scheduler-induced fragmentation: each pool's partial nodes, and how many of them no packing avoids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpuplan.models.problem import Assignment, Pool, Problem
from gpuplan.planner.inherent import Counts, inherent_partial_nodes


class PoolCount(NamedTuple):
    partial: int
    inherent: int
    instances: Counts

    @property
    def avoidable(self) -> int:
        return self.partial - self.inherent


def count_pool(partial: int, instances: Sequence[int], nodes: int) -> PoolCount:
    """An overbooked node can hold what no packing could, so the inherent count is held to the real one."""
    counts = tuple(instances)
    return PoolCount(partial, min(partial, inherent_partial_nodes(counts, nodes)) if partial else 0, counts)


def count_pools(problem: Problem, placed: Assignment) -> dict[Pool, PoolCount]:
    hosts = problem.hosts
    used = [0] * len(hosts)
    instances = {pool: [0] * pool[1] for pool in problem.pools}
    for gang, nodes in placed.items():
        gpus = gang.shape.gpus
        for node in nodes:
            used[node] += gpus
            host = hosts[node]
            if gpus < host.gpus and host.state == "up":
                instances[host.gpu_type, host.gpus][gpus] += 1
    return {
        pool: count_pool(sum(0 < used[node] < pool[1] for node in nodes), instances[pool], len(nodes))
        for pool, nodes in problem.pools.items()
    }
