"""The cluster of a snapshot: which resources count, its nodes, and the claims on them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, chain, pairwise
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from gpuplan.models import schema
from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.calendar import Calendar, Claim
from gpuplan.models.problem.resources import Resources, Vector
from gpuplan.models.problem.topology import PlannedNode, Topology
from gpuplan.models.schema.windows import Maintenance

_HARDWARE = itemgetter("gpus", "cpus", "memory_gib", "gpu_type")
_PLACE = itemgetter("id", "domain", "labels", "state", "resources", "maintenance")
_NOTHING: list[Any] = []


class _Make(NamedTuple):
    """What nodes with the same hardware have in common."""

    has: Vector
    gpus: int
    gpu_type: str
    number: int


def read_resources(snapshot: schema.Snapshot, parts: Sequence[schema.Instances]) -> Resources:
    """CPUs and memory count only if the `parts` of jobs could use them up on some node before its GPUs."""
    cpus = {(part.cpus_per_instance, part.gpus_per_instance) for part in parts}
    memory = {(part.memory_gib_per_instance, part.gpus_per_instance) for part in parts}
    named = {name for part in parts for name, amount in part.resources_per_instance.items() if amount}
    asked = any(amount for amount, _ in (*cpus, *memory))
    hardware = set(map(_HARDWARE, map(vars, snapshot.nodes))) if asked else set()
    return Resources(
        cpus=_can_run_out(cpus, {(node_cpus, gpus) for gpus, node_cpus, _, _ in hardware}),
        memory=_can_run_out(memory, {(memory_gib, gpus) for gpus, _, memory_gib, _ in hardware}),
        named=tuple(sorted(named)),
    )


def _can_run_out(asked: set[tuple[float, int]], offered: set[tuple[float | None, int]]) -> bool:
    """Both are pairs of an amount and the GPUs that go with it."""
    stated = [(amount, gpus) for amount, gpus in offered if amount is not None]
    if stated and any(amount and not gpus for amount, gpus in asked):
        return True
    leanest_node = min((amount / gpus for amount, gpus in stated if gpus), default=float("inf"))
    return any(gpus and amount / gpus > leanest_node for amount, gpus in asked)


def read_topology(snapshot: schema.Snapshot, jobs: Sequence[schema.Job], resources: Resources) -> Topology:
    """A node in its maintenance window is `draining`, and one that only a run names is `cordoned`."""
    numbers: dict[tuple[str, Vector], int] = {}

    @cache
    def make_of(
        gpus: int, cpus: float | None, memory_gib: float | None, gpu_type: str, *named: tuple[str, int]
    ) -> _Make:
        has = resources.of_node(gpus, cpus, memory_gib, dict(named))
        return _Make(has, gpus, gpu_type.lower(), numbers.setdefault((gpu_type.lower(), has), len(numbers)))

    nodes, held = [], _held(snapshot, jobs)
    # A record's `vars` give up many fields in one call, which counts where there are 200,000 nodes.
    for stated in sorted(map(vars, snapshot.nodes), key=lambda stated: _likeness(stated, held)):
        name, domain, labels, state, named, windows = _PLACE(stated)
        has, gpus, gpu_type, number = make_of(*_HARDWARE(stated), *named.items())
        if windows and state != "down" and any(window.covers(snapshot.now) for window in windows):
            state = "draining"
        nodes.append(PlannedNode(name, has, gpus, gpu_type, domain or None, labels, state, number))
    in_runs = set(chain.from_iterable([run.nodes for job in jobs if (run := job.run)]))
    nothing = resources.of_node(0, None, None, {})
    for name in sorted(in_runs.difference([node.id for node in nodes])):
        nodes.append(PlannedNode(name, nothing, 0, "", None, {}, "cordoned", len(numbers)))
    return Topology(nodes, len(nothing))


def _held(snapshot: schema.Snapshot, jobs: Sequence[schema.Job]) -> dict[str, list[int]]:
    """For each node, a number for each role that runs or is promised there, and for each booking of it.

    A younger job's is lower, so that of two like victims the younger comes first.
    """
    lists: list[Sequence[str]] = []
    for job in jobs:
        if where := job.run or job.reservation:
            ends = [*accumulate([role.instances for role in job.roles])]
            lists += [where.nodes[first:end] for first, end in pairwise([0, *ends])] if ends else [where.nodes]
    lists += [booking.nodes for booking in sorted(snapshot.bookings, key=attrgetter("id"))]
    held: defaultdict[str, list[int]] = defaultdict(list)
    for number, names in enumerate(lists):
        for name in names:
            held[name].append(-number)
    return held


def _likeness(stated: dict[str, Any], held: dict[str, list[int]]) -> tuple[object, ...]:
    """The order of the nodes breaks every tie, so a name comes last: it only tells apart nodes that are alike."""
    name, domain, labels, state, named, windows = _PLACE(stated)
    gpus, cpus, memory_gib, gpu_type = _HARDWARE(stated)
    return (
        domain or "",
        held.get(name, _NOTHING),
        (gpu_type.lower(), gpus, cpus or math.inf, memory_gib or math.inf, cpus is None, memory_gib is None, state),
        sorted(named.items()) if named else _NOTHING,
        sorted([(window.start, window.end, window.by_limit) for window in windows]) if windows else _NOTHING,
        sorted(labels.items()) if labels else _NOTHING,
        name,
    )


def read_calendar(snapshot: schema.Snapshot, topology: Topology, budgets: Sequence[PlannedBudget]) -> Calendar:
    """The windows and bookings that have not ended. With no reclaiming, only time limits clear booked nodes."""
    windows: defaultdict[tuple[float, float, bool], list[int]] = defaultdict(list)
    for node in filter(attrgetter("maintenance"), snapshot.nodes):
        for window in _pressing(node.maintenance, snapshot):
            windows[window.start.timestamp(), window.end.timestamp(), window.by_limit].append(topology.index[node.id])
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


def _pressing(windows: list[Maintenance], snapshot: schema.Snapshot) -> list[Maintenance]:
    """Of a node's windows, those within a notice from now and the first of each sort. Later ones bar nothing more."""
    now = snapshot.now
    ahead = sorted([window for window in windows if window.end > now], key=attrgetter("start", "end"))
    first = {window.by_limit: window for window in reversed(ahead)}
    soon = [window for window in ahead if (window.start - now).total_seconds() <= snapshot.policy.max_notice + 1]
    return [*soon, *first.values()]
