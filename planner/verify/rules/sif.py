"""The rule `sif`: the avoidable partial nodes of each pool are within `allowed`, and the figures say what is so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpuplan.models.inherent import inherent_partial_nodes
from gpuplan.planner.verify.cluster import Job
from gpuplan.planner.verify.outcome import Outcome

Pool = tuple[str, int]


class Count(NamedTuple):
    partial: int
    inherent: int


def sif(out: Outcome) -> Iterator[str]:
    report, bound = out.plan.fragmentation, out.policy.max_avoidable_partial_nodes
    rows = {(row.gpu_type.lower(), row.gpus_per_node): row for row in report.pools}
    counts = count_pools(out, out.node_of, out.need_of[0])
    for pool, count in counts.items():
        name, row = f"the pool of {pool[1]}-GPU {pool[0]} nodes".replace("  ", " "), rows.get(pool)
        if row is None or (row.partial_nodes, row.inherent_partial_nodes) != count:
            yield f"{name} has {count.partial} partial nodes, {count.inherent} inherent; the plan says otherwise"
        if (allowed := _allowed(out, pool)) is not None and count.partial - count.inherent > allowed:
            yield f"{name} has {count.partial - count.inherent} avoidable partial nodes, and {allowed} are allowed"
    partial, inherent = (
        sum(count.partial for count in counts.values()),
        sum(count.inherent for count in counts.values()),
    )
    if (
        (report.partial_nodes, report.inherent_partial_nodes) != (partial, inherent)
        or abs(report.sif - (partial - inherent) / max(1, int(out.cluster.nodes.up.sum()))) > 1e-6
        or report.bound_met
        != (bound is None or all(count.partial - count.inherent <= bound for count in counts.values()))
    ):
        yield f"the totals do not follow from {partial} partial nodes, {inherent} of them inherent"


def _allowed(out: Outcome, pool: Pool) -> int | None:
    rows = (row for row in out.plan.fragmentation.pools if (row.gpu_type.lower(), row.gpus_per_node) == pool)
    stated = next((row.allowed for row in rows), None)
    return out.policy.max_avoidable_partial_nodes if stated is None else stated


def count_pools(
    out: Outcome, node_of: Sequence[int] | np.ndarray, gpus_of: Sequence[float] | np.ndarray
) -> dict[Pool, Count]:
    """For instances of these GPUs on these nodes."""
    nodes, node_of, gpus_of = (
        out.cluster.nodes,
        np.asarray(node_of, dtype=np.int64),
        np.asarray(gpus_of, dtype=np.int64),
    )
    used, counts = np.bincount(node_of, gpus_of, len(nodes.given)), {}
    for pool, number in sorted(
        {
            (name, node.gpus): number
            for number, (name, node) in enumerate(zip(nodes.types, nodes.given, strict=True))
            if nodes.states[number] == "up"
        }.items()
    ):
        members = nodes.up & (nodes.level("") == nodes.level("")[number]) & (nodes.has[0] == pool[1])
        partial = int((members & (used > 0) & (used < pool[1])).sum())
        small = gpus_of[members[node_of] & (gpus_of > 0) & (gpus_of < pool[1])]
        inherent = (
            inherent_partial_nodes(tuple(np.bincount(small, minlength=pool[1]).tolist()), int(members.sum()))
            if partial
            else 0
        )
        counts[pool] = Count(partial, min(partial, inherent))
    return counts


def could_start_within_bound(out: Outcome, job: Job, left: np.ndarray, usable: bytes) -> bool:
    """Only a solver may hold a job back for `sif`, and not if a plain first fit in this room keeps the bound.

    The jobs that the room leaves out give way on the nodes that the job takes.
    """
    if out.policy.max_avoidable_partial_nodes is None or out.plan.solver.status in ("heuristic", "fallback"):
        return True
    placed = out.cluster.nodes.first_fit(job.ask, left, np.frombuffer(usable, dtype=bool)) or []
    taken = {node for node, _ in placed if left[0][node] != out.room.left[0][node]}
    gone = {
        other for node in taken for other, _ in out.on[node] if other not in out.funded and not out.is_pinned(other)
    }
    staying = [
        pair
        for other, nodes in out.placed.items()
        if other not in gone
        for pair in zip(nodes, other.ask.of_instance, strict=False)
    ]
    counts = count_pools(out, [node for node, _ in staying + placed], [part.gpus for _, part in staying + placed])
    return all(count.partial - count.inherent <= (_allowed(out, pool) or 0) for pool, count in counts.items())
