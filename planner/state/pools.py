"""Scheduler-induced fragmentation as a placement changes: each pool's partial nodes, and how many no packing avoids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpuplan.models.inherent import Counts, inherent_partial_nodes
from gpuplan.models.problem.jobs import Shape
from gpuplan.models.problem.resources import GPUS, Vector
from gpuplan.models.problem.topology import Pool, Topology


class PoolCount(NamedTuple):
    partial: int
    inherent: int
    instances: Counts

    @property
    def avoidable(self) -> int:
        return self.partial - self.inherent


class Pools:
    """The placement reports each change here."""

    def __init__(self, topology: Topology, left: Sequence[Vector], bound: int | None) -> None:
        self._members, self._bound = topology.pools, bound
        self._partial = {
            pool: sum(0 < left[node][GPUS] < pool.size for node in nodes) for pool, nodes in self._members.items()
        }
        self._instances = {pool: [0] * pool.size for pool in self._members}
        self._pool_of: list[Pool | None] = [None] * len(topology.nodes)
        for pool, nodes in self._members.items():
            for node in nodes:
                self._pool_of[node] = pool
        self.free_gpus = sum(max(0, left[node][GPUS]) for nodes in self._members.values() for node in nodes)
        """On `up` nodes."""

    def note_free_gpus(self, node: int, before: int, after: int) -> None:
        if pool := self._pool_of[node]:
            self.free_gpus += (after if after > 0 else 0) - (before if before > 0 else 0)
            if change := (0 < after < pool.size) - (0 < before < pool.size):
                self._partial[pool] += change

    def note_instances(self, shape: Shape, nodes: Sequence[int], sign: int) -> None:
        for role, part in ((shape.roles[0], nodes),) if len(shape.roles) == 1 else shape.by_role(nodes):
            for node in part:
                if (pool := self._pool_of[node]) and 0 < role.gpus < pool.size:
                    self._instances[pool][role.gpus] += sign

    def count(self, pool: Pool) -> PoolCount:
        """An overbooked node can hold what no packing could, so the inherent count is held to the real one."""
        partial, instances = self._partial[pool], tuple(self._instances[pool])
        inherent = min(partial, inherent_partial_nodes(instances, len(self._members[pool]))) if partial else 0
        return PoolCount(partial, inherent, instances)

    def excess(self, *pools: Pool) -> int:
        """The avoidable partial nodes beyond the policy's bound, in these pools or else in all."""
        if (bound := self._bound) is None:
            return 0
        above = (pool for pool in pools or self._members if self._partial[pool] > bound)
        return sum(max(0, self.count(pool).avoidable - bound) for pool in above)
