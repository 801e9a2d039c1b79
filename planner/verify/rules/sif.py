"""The rule `sif`: the avoidable partial nodes of each pool are within `allowed`, and the figures say what is so."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuplan.models.inherent import inherent_partial_nodes
from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.nodes import GPU_TYPE, GPUS, Nodes, Numbers
from gpuplan.planner.verify.outcome import Outcome


class Pool(NamedTuple):
    """The `up` nodes of one GPU type and size."""

    gpu_type: str
    size: int


class Count(NamedTuple):
    """A pool's partial nodes, and how many of them no packing avoids."""

    partial: int
    inherent: int

    @property
    def avoidable(self) -> int:
        return self.partial - self.inherent


def sif(out: Outcome) -> Iterator[str]:
    """A plan may state a wider allowance than the policy's, unless moves are sure to reach that."""
    report, bound, nodes = out.plan.fragmentation, out.policy.max_avoidable_partial_nodes, out.cluster.nodes
    said = {
        Pool(row.gpu_type.lower(), row.gpus_per_node): Count(row.partial_nodes, row.inherent_partial_nodes)
        for row in report.pools
    }
    counts = _count_pools(nodes, out.table.node_of, out.table.need_of[GPUS].astype(np.int64))
    for pool, count in counts.items():
        name = f"the pool of {pool.size}-GPU {pool.gpu_type} nodes".replace("  ", " ")
        if said.get(pool) != count:
            yield f"{name} has {count.partial} partial nodes, {count.inherent} inherent; the plan says otherwise"
        allowed = _allowed(out, pool)
        if allowed is not None and count.avoidable > allowed:
            yield f"{name} has {count.avoidable} avoidable partial nodes, and {allowed} are allowed"
        elif bound is not None and count.avoidable > bound and _packs_freely(out, pool):
            yield f"{name} has {count.avoidable} avoidable partial nodes, though moves could bring them to {bound}"
    total = Count(sum(count.partial for count in counts.values()), sum(count.inherent for count in counts.values()))
    bound_met = bound is None or all(count.avoidable <= bound for count in counts.values())
    if (
        Count(report.partial_nodes, report.inherent_partial_nodes) != total
        or abs(report.sif - total.avoidable / max(1, nodes.count - len(nodes.not_up))) > 1e-6
        or report.bound_met != bound_met
    ):
        yield f"the totals do not follow from {total.partial} partial nodes, {total.inherent} of them inherent"


def _allowed(out: Outcome, pool: Pool) -> int | None:
    for row in out.plan.fragmentation.pools:
        if row.allowed is not None and row.gpus_per_node == pool.size and row.gpu_type.lower() == pool.gpu_type:
            return row.allowed
    return out.policy.max_avoidable_partial_nodes


def _count_pools(nodes: Nodes, node_of: Numbers, gpus_of: Numbers) -> dict[Pool, Count]:
    """For instances of these GPUs on these nodes."""
    sizes, types = nodes.has[GPUS], nodes.level(GPU_TYPE)
    used = np.bincount(node_of, gpus_of, nodes.count)
    is_partial = (used > 0) & (used < sizes)
    counts, uncounted = {}, nodes.up.mask.copy()
    while uncounted.any():
        first = int(uncounted.argmax())
        pool = Pool(nodes.types[first], int(sizes[first]))
        members = uncounted & (types == types[first]) & (sizes == pool.size)
        uncounted &= ~members
        partial_nodes, inherent = int(np.count_nonzero(members & is_partial)), 0
        if partial_nodes:
            small = gpus_of[members[node_of] & (gpus_of > 0) & (gpus_of < pool.size)]
            of_each_size = tuple(np.bincount(small, minlength=pool.size).tolist())
            inherent = inherent_partial_nodes(of_each_size, int(np.count_nonzero(members)))
        counts[pool] = Count(partial_nodes, min(partial_nodes, inherent))
    return counts


def _packs_freely(out: Outcome, pool: Pool) -> bool:
    """Whether no date, window or booking touches a pool, and every smaller instance that could be in it is loose."""
    cluster, nodes = out.cluster, out.cluster.nodes
    members = nodes.up.mask & (nodes.has[GPUS] == pool.size) & np.array([each == pool.gpu_type for each in nodes.types])
    claimed = [
        *nodes.with_windows,
        *(node for date in (*out.dates.values(), *out.dated.values()) for node in date.nodes),
        *(node for kept in (*out.kept.values(), *out.first_claims.values()) for node in kept),
    ]
    if pool.size.bit_count() != 1 or members[claimed].any() or cluster.windows.bookings:
        return False
    if any(job.given.reservation for job in cluster.waiting):
        return False
    for job in cluster.jobs:
        there = members[list(job.home)].any() if job.running else True
        if there and not _is_loose(out, job) and any(role.gpus != pool.size for role in job.ask.roles):
            return False
    return True


def _is_loose(out: Outcome, job: CheckedJob) -> bool:
    """It may be given any nodes, and asks only for GPUs: a power of two of them in one instance."""
    given = job.given
    may_move = given.migratable and given.resumable and (out.policy.migrate_protected or not job.protected)
    asks_more = given.roles or given.cpus_per_instance or given.memory_gib_per_instance or given.resources_per_instance
    choosy = given.node_selector or given.gpu_types or given.within or given.prefer_within or given.instances > 1
    is_free = (may_move and not (job.stopping or job.broken)) or not job.running
    return is_free and job.gpus.bit_count() == 1 and not (asks_more or choosy)
