"""The cluster of a snapshot: which resources count, its nodes, and the claims on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from gpuplan.models import schema
from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.calendar import Calendar, Claim
from gpuplan.models.problem.resources import Resources, Vector
from gpuplan.models.problem.topology import Node, Topology


def read_resources(snapshot: schema.Snapshot) -> Resources:
    """CPUs and memory count only if they could run out on some node before its GPUs do."""
    parts = [part for job in snapshot.jobs for part in job.roles or (job,)]
    cpus = {(part.cpus_per_instance, part.gpus_per_instance) for part in parts}
    memory = {(part.memory_gib_per_instance, part.gpus_per_instance) for part in parts}
    named = {name for part in parts for name, amount in part.resources_per_instance.items() if amount}
    return Resources(
        cpus=_can_run_out(cpus, {(node.cpus, node.gpus) for node in snapshot.nodes}),
        memory=_can_run_out(memory, {(node.memory_gib, node.gpus) for node in snapshot.nodes}),
        named=tuple(sorted(named)),
    )


def _can_run_out(asked: set[tuple[float, int]], offered: set[tuple[float | None, int]]) -> bool:
    """Both are pairs of an amount and the GPUs that go with it."""
    stated = [(amount, gpus) for amount, gpus in offered if amount is not None]
    if stated and any(amount and not gpus for amount, gpus in asked):
        return True
    leanest_node = min((amount / gpus for amount, gpus in stated if gpus), default=float("inf"))
    return any(gpus and amount / gpus > leanest_node for amount, gpus in asked)


def read_topology(snapshot: schema.Snapshot, resources: Resources) -> Topology:
    """A node in its maintenance window is `draining`, and one that only a run names is `cordoned`."""
    makes: dict[tuple[str, Vector], int] = {}
    vectors: dict[Hashable, Vector] = {}
    nodes = []
    for node in sorted(snapshot.nodes, key=lambda node: node.id):
        stated = node.gpus, node.cpus, node.memory_gib, *node.resources.items()
        if stated not in vectors:
            vectors[stated] = resources.of_node(node.gpus, node.cpus, node.memory_gib, node.resources)
        has, gpu_type, state = vectors[stated], node.gpu_type.lower(), node.state
        if node.maintenance and state != "down" and any(window.covers(snapshot.now) for window in node.maintenance):
            state = "draining"
        make = makes.setdefault((gpu_type, has), len(makes))
        nodes.append(Node(node.id, has, node.gpus, gpu_type, node.domain or None, node.labels, state, make))
    named = {name for job in snapshot.jobs if job.run for name in job.run.nodes}
    nothing = resources.of_node(0, None, None, {})
    for name in sorted(named.difference(node.id for node in nodes)):
        nodes.append(Node(name, nothing, 0, "", None, {}, "cordoned", len(makes)))
    return Topology(nodes, len(nothing))


def read_calendar(snapshot: schema.Snapshot, topology: Topology, budgets: Sequence[Budget]) -> Calendar:
    """Where nothing is reclaimed, only time limits can clear booked nodes."""
    windows: defaultdict[tuple[float, float, bool], list[int]] = defaultdict(list)
    for node in snapshot.nodes:
        for window in node.maintenance:
            if window.end > snapshot.now:
                windows[window.start.timestamp(), window.end.timestamp(), window.by_limit].append(
                    topology.index[node.id]
                )
    claims = [
        Claim("maintenance", start, end, tuple(sorted(set(nodes))), by_limit)
        for (start, end, by_limit), nodes in sorted(windows.items())
    ]
    holders = {budget.id: budget for budget in budgets} if snapshot.bookings else {}
    for booking in sorted(snapshot.bookings, key=lambda booking: booking.id):
        if booking.end > snapshot.now:
            nodes = tuple(sorted({topology.index[name] for name in booking.nodes if name in topology.index}))
            start, end = booking.start.timestamp(), booking.end.timestamp()
            claims.append(
                Claim("booked", start, end, nodes, not snapshot.policy.reclaim, booking.id, holders[booking.budget])
            )
    return Calendar(snapshot.now.timestamp(), topology, claims)
