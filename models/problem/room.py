"""What is left of each node and each cap beside some set of jobs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Sequence

from gpuplan.models.problem.budgets import Cap
from gpuplan.models.problem.jobs import PlannedJob, Shape
from gpuplan.models.problem.resources import Floats, as_array, fits, minus, plus
from gpuplan.models.problem.topology import DOMAIN, Topology


class Room:
    """It begins with the given jobs on the given nodes."""

    def __init__(self, topology: Topology, placed: Iterable[tuple[PlannedJob, Sequence[int]]] = ()) -> None:
        self.topology = topology
        self.left = [node.has for node in topology.nodes]
        self.capped: Counter[Cap] = Counter()
        """How much is held under each cap."""
        for job, nodes in placed:
            self.charge(job, nodes)

    def charge(self, job: PlannedJob, nodes: Sequence[int], sign: int = 1) -> None:
        """Count a job in (1) or out (-1)."""
        left, change = self.left, minus if sign > 0 else plus
        for node, load in job.shape.loads(nodes).items():
            left[node] = change(left[node], load)
        for cap, amount in job.caps:
            self.capped[cap] += sign * amount

    def as_array(self) -> Floats:
        return as_array(self.left, len(self.topology.has))

    def cap_in_the_way(self, job: PlannedJob, among: Container[Cap] | None = None) -> Cap | None:
        """The first cap that a job which holds nothing would break."""
        for cap, amount in job.caps:
            if self.capped[cap] + amount > cap.most and (among is None or cap in among):
                return cap
        return None

    def has_room(self, shape: Shape, nodes: Sequence[int]) -> bool:
        return all(fits(load, self.left[node]) for node, load in shape.loads(nodes).items())


def under_caps(jobs: Iterable[PlannedJob]) -> Counter[Cap]:
    """How much these jobs count against each cap."""
    held: Counter[Cap] = Counter()
    for job in jobs:
        for cap, amount in job.caps:
            held[cap] += amount
    return held


def members_of(cap: Cap, jobs: Iterable[PlannedJob]) -> dict[PlannedJob, int]:
    """Those that count against it, each with how much."""
    return {job: amount for job in jobs for each, amount in job.caps if each is cap}


def keeps_its_shape(topology: Topology, shape: Shape, nodes: Sequence[int]) -> bool:
    """Whether a list of nodes keeps the rules `gang` and `segment`, and each role's types and selector."""
    if len(nodes) != shape.instances or (shape.within and topology.span(nodes, shape.within) > 1):
        return False
    for role, part in shape.by_role(nodes):
        if not role.nodes.holds(part) or any(topology.span(part, key) > 1 for key in role.levels):
            return False
        if role.distinct_nodes and len(set(part)) < len(part):
            return False
        if role.in_segments:
            segments = [part[first : first + role.segment] for first in range(0, len(part), role.segment)]
            if len(part) % role.segment or any(topology.span(segment, DOMAIN) > 1 for segment in segments):
                return False
            if role.distinct_domains and topology.span(part, DOMAIN) < len(segments):
                return False
    return True


def lies_soundly(topology: Topology, shape: Shape, nodes: Sequence[int]) -> bool:
    """Whether a run keeps its shape and overfills no node by itself. One that others have placed may not."""
    return keeps_its_shape(topology, shape, nodes) and all(
        fits(load, topology.nodes[node].has) for node, load in shape.loads(tuple(nodes)).items()
    )
