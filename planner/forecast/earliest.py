"""A time before which a job cannot start, whatever any engine decides.

The job is given the cluster to itself: no other waiting job competes, and each running job leaves as soon as it could.
What is left out only makes the time earlier, so it stays true.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuplan.models.schema import Instances, Job, Node, Plan, Snapshot
from gpuplan.planner.forecast.clock import NEVER, Clock
from gpuplan.planner.forecast.closures import Closures, Stay
from gpuplan.planner.forecast.departures import Departures

Amounts = Mapping[Hashable, float]
"""By resource. A named resource's key is a tuple, so that it cannot clash with the three that every node has."""

_MOST_NODE_VISITS = 300_000
"""The bound on this work. Past it, a job of a new size is bounded by its caps and its `not_before` alone."""
_ROUNDS = 8
_SLACK = 1e-6


class _Holder(NamedTuple):
    """A running job's hold on a node or under a cap."""

    leaves_at: float
    amounts: Amounts


class _Opening(NamedTuple):
    """From this time on, a node has room for so many more instances."""

    at: float
    instances: int


class Earliest:
    """Answers for the waiting jobs of one snapshot. Jobs that are alike are worked out once."""

    def __init__(self, snapshot: Snapshot, plan: Plan, clock: Clock) -> None:
        self._clock = clock
        self._closures = Closures(snapshot, plan, clock)
        self._nodes = [node for node in snapshot.nodes if node.state == "up"]
        self._parents = {budget.id: budget.parent for budget in snapshot.budgets}
        self._caps = _caps(snapshot)
        self._on_node: dict[str, list[_Holder]] = defaultdict(list)
        self._under_cap: dict[Hashable, list[_Holder]] = defaultdict(list)
        self._known: dict[Hashable, float] = {}
        self._visits = 0
        departures = Departures(snapshot, clock)
        for leaves_at, _, job in sorted((departures.of(job), job.id, job) for job in snapshot.jobs if job.run):
            if leaves_at > 0:
                self._hold(job, leaves_at)

    def of(self, job: Job) -> float:
        """Seconds from now, or NEVER if the nodes that are up cannot hold it."""
        time = max(0.0, self._clock.seconds(job.not_before) if job.not_before else 0.0, self._within_caps(job))
        stay = self._closures.stay(job)
        # Windows close nodes again, so the roles' times are raised until they agree.
        for _ in range(_ROUNDS if self._closures.any else 1):
            later = max(self._room_for(part, job, stay, time) for part in job.parts)
            if later <= time or later == NEVER:
                return max(time, later)
            time = later
        return time

    def _hold(self, job: Job, leaves_at: float) -> None:
        assert job.run
        nodes = iter(job.run.nodes)
        for part, size in zip(job.parts, job.sizes(job.run), strict=True):
            holder = _Holder(leaves_at, _asked(part))
            for _, node in zip(range(size), nodes, strict=False):
                self._on_node[node].append(holder)
        for cap in self._caps_over(job):
            self._under_cap[cap].append(_Holder(leaves_at, {"gpus": job.gpus_in(job.run), "jobs": 1}))

    def _caps_over(self, job: Job) -> Iterator[Hashable]:
        names: list[Hashable] = [("limit", name) for name in set(job.limits)]
        budget = job.budget if self._caps else None
        while budget in self._parents:
            names.append(("budget", budget))
            budget = self._parents[budget]
        return (name for name in names if name in self._caps)

    def _within_caps(self, job: Job) -> float:
        time, gpus = 0.0, sum(part.fewest * part.gpus_per_instance for part in job.parts)
        for cap in self._caps_over(job):
            if (cap, gpus) not in self._known:
                asked: Amounts = {name: amount for name, amount in (("gpus", gpus), ("jobs", 1)) if amount}
                openings = _openings(self._caps[cap], self._under_cap[cap], asked, most=1)
                self._known[cap, gpus] = openings[0].at if openings else NEVER
            time = max(time, self._known[cap, gpus])
        return time

    def _room_for(self, part: Instances, job: Job, stay: Stay, time: float) -> float:
        """The first time at which one GPU type, in one group of nodes, has room for a role's minimum."""
        types = frozenset(name.lower() for name in part.gpu_types or job.gpu_types)
        selector = part.node_selector or job.node_selector
        asked, levels = _asked(part), sorted({part.within, job.within} - {None}, key=str)
        segment = min(part.segment, part.instances) if isinstance(part.segment, int) else 1
        time = time if self._closures.any else 0.0
        shape = (part.fewest, segment, part.distinct_nodes, part.distinct_domains, *levels)
        key = (shape, tuple(asked.items()), types, repr(selector), stay, time)
        if key in self._known or self._visits > _MOST_NODE_VISITS:
            return self._known.get(key, 0.0)
        self._visits += len(self._nodes)
        groups: dict[Hashable, dict[str, list[_Opening]]] = defaultdict(lambda: defaultdict(list))
        for node in self._nodes:
            if _matches(node, types if part.gpus_per_instance else frozenset(), selector):
                most = 1 if part.distinct_nodes else part.fewest
                openings = _openings(_offered(node), self._on_node.get(node.id, []), asked, most)
                if self._closures.any:
                    first_open = self._closures.first_open
                    openings = [_Opening(first_open(node, stay, max(at, time)), count) for at, count in openings]
                gpu_type = node.gpu_type.lower() if part.gpus_per_instance else ""
                group = (gpu_type, *(_value_at(node, level) for level in levels))
                groups[group][_value_at(node, "domain") or "" if segment > 1 else ""] += openings
        whole = (_all_placed(list(domains.values()), part, segment) for domains in groups.values())
        self._known[key] = min(whole, default=NEVER)
        return self._known[key]


def _caps(snapshot: Snapshot) -> dict[Hashable, Amounts]:
    caps: dict[Hashable, Amounts] = {}
    for budget in snapshot.budgets:
        if budget.max_gpus is not None:
            caps["budget", budget.id] = {"gpus": budget.max_gpus, "jobs": NEVER}
    for limit in snapshot.limits:
        given = {"gpus": limit.max_gpus, "jobs": limit.max_jobs}
        caps["limit", limit.id] = {name: NEVER if most is None else most for name, most in given.items()}
    return caps


def _asked(part: Instances) -> Amounts:
    amounts: dict[Hashable, float] = {
        "gpus": part.gpus_per_instance,
        "cpus": part.cpus_per_instance,
        "memory": part.memory_gib_per_instance,
    }
    amounts.update({(name,): amount for name, amount in part.resources_per_instance.items()})
    return {name: amount for name, amount in amounts.items() if amount}


def _offered(node: Node) -> Amounts:
    amounts: dict[Hashable, float] = {
        "gpus": node.gpus,
        "cpus": NEVER if node.cpus is None else node.cpus,
        "memory": NEVER if node.memory_gib is None else node.memory_gib,
    }
    return amounts | {(name,): amount for name, amount in node.resources.items()}


def _matches(node: Node, types: frozenset[str], selector: Mapping[str, Sequence[str]]) -> bool:
    if types and node.gpu_type.lower() not in types:
        return False
    return all(node.labels.get(key) in values for key, values in selector.items())


def _value_at(node: Node, level: str | None) -> str | None:
    """The node's place at a level of the network. A node with no domain is a domain alone."""
    if level == "domain":
        return node.domain or f"\0{node.id}"
    return node.labels.get(level or "")


def _openings(offered: Amounts, holders: Sequence[_Holder], asked: Amounts, most: int) -> list[_Opening]:
    """When room for up to `most` instances comes free, as the holders leave in their order."""
    free = {name: offered.get(name, 0) - sum(holder.amounts.get(name, 0) for holder in holders) for name in asked}
    openings, room = [], 0
    for leaves_at, amounts in (_Holder(0.0, {}), *holders):
        for name in asked:
            free[name] += amounts.get(name, 0)
        fits = int(min([most, *(free[name] / amount + _SLACK for name, amount in asked.items())]))
        if fits > room:
            openings.append(_Opening(leaves_at, fits - room))
            room = fits
        if room == most:
            break
    return openings


def _all_placed(domains: Sequence[list[_Opening]], part: Instances, segment: int) -> float:
    """When the domains hold enough whole segments between them."""
    most = 1 if part.distinct_domains and segment > 1 else part.instances
    segments = []
    for openings in domains:
        room = whole = 0
        for at, instances in sorted(openings):
            room += instances
            segments.append((at, min(room // segment, most) - whole))
            whole = min(room // segment, most)
    missing = part.fewest // segment
    for at, count in sorted(segments):
        missing -= count
        if missing <= 0:
            return at
    return NEVER
