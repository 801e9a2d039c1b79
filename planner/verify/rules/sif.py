"""The rule `sif`: the avoidable partial nodes of each pool are within `allowed`, and the figures say what is so."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuplan.models.inherent import inherent_partial_nodes
from gpuplan.planner.verify.jobs import Job
from gpuplan.planner.verify.nodes import GPU_TYPE, GPUS, Nodes, NodeSet, Numbers
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.room import Room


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
    """A plan may state a wider allowance than the policy's, where moves cannot reach that."""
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


def could_start_within_bound(out: Outcome, job: Job, room: Room, usable: NodeSet) -> bool:
    """Only a solver may hold a job back for `sif`, and not if a plain first fit in this room keeps the bound.

    The jobs that the room leaves out give way on the nodes that the job takes. Stating a narrower allowance than the
    policy's excuses nothing.
    """
    bound = out.policy.max_avoidable_partial_nodes
    if bound is None or out.plan.solver.status in ("heuristic", "fallback"):
        return True
    seats, table = room.space.first_fit(job.ask, usable) or [], out.table
    cleared = tuple(seat.node for seat in seats if room.left[GPUS][seat.node] != out.room.left[GPUS][seat.node])
    unfunded = (other for other in out.jobs_on(cleared) if other not in out.funded)
    gone = [other for other in unfunded if not out.is_pinned(other, out.policy.reclaim)]
    stays = ~np.isin(table.job_of, table.places(gone))
    node_of = np.append(table.node_of[stays], [seat.node for seat in seats]).astype(np.int64)
    gpus_of = np.append(table.need_of[GPUS][stays], [seat.gpus for seat in seats]).astype(np.int64)
    counts = _count_pools(out.cluster.nodes, node_of, gpus_of)
    return all(count.avoidable <= max(bound, _allowed(out, pool) or 0) for pool, count in counts.items())
