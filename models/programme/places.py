"""Nodes, counted: kinds of like nodes, their cells in each domain, and those that need variables of their own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpuplan.models.problem import Problem
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import GPUS, Vector, fits, instances_in, minus, times
from gpuplan.models.problem.topology import PlannedNode, Pool
from gpuplan.models.programme.classes import Form
from gpuplan.models.programme.demand import Demand


class Footprint(NamedTuple):
    """What a piece of a form takes of one node. A piece is an instance or, on a node with no domain, a segment."""

    need: Vector
    sole: Form | None = None
    """Set if a node may have only one piece of this form."""
    owner: PlannedJob | None = None

    def most_in(self, room: Vector) -> int:
        count = instances_in(self.need, room)
        return min(count, 1) if self.sole else count


@dataclass(eq=False)
class NodeKind:
    """`up` nodes of one make that are open to the same forms."""

    name: str
    node: PlannedNode
    alone: bool
    """Whether each of its nodes is a domain alone."""
    footprints: dict[Form, Footprint] = field(default_factory=dict)
    """The forms that may come here."""
    by_node: bool = False
    """Whether even its empty nodes have variables of their own."""
    cells: dict[str | None, Cell] = field(default_factory=dict)
    holder: PlannedJob | None = None
    """The job that its nodes are reserved for, if that may start before its date."""

    @property
    def pool(self) -> Pool:
        return Pool(self.node.gpu_type, self.node.gpus)

    def is_whole(self, footprint: Footprint) -> bool:
        """Whether such pieces are counted as whole nodes."""
        return footprint.need[GPUS] == self.node.gpus > 0 and not self.by_node

    def gathers(self, form: Form) -> bool:
        """Whether a form's segments must be counted domain by domain here."""
        return not self.alone and (form.segment > 1 or form.distinct_domains)


@dataclass(eq=False)
class Cell:
    """The nodes of one kind in one domain, or in all if domains matter to no form."""

    kind: NodeKind
    domain: str | None
    plain: list[int] = field(default_factory=list)
    """Empty, or wholly one job's that may leave. They are only counted."""
    shared: list[int] = field(default_factory=list)
    rooms: Counter[Vector] = field(default_factory=Counter)
    """How many of its nodes have each room beside the jobs that must stay."""

    def room_for(self, footprint: Footprint) -> int:
        """The most pieces that it could take."""
        return sum(footprint.most_in(room) * nodes for room, nodes in self.rooms.items())


class Occupancy:
    """The jobs that are on each node unless they leave, and what they leave of it."""

    def __init__(self, problem: Problem, may_leave: Container[PlannedJob]) -> None:
        nodes = problem.topology.nodes
        self.settled = {job: job.home for job in problem.running if not job.must_leave}
        self.leavers: list[dict[PlannedJob, Vector]] = [{} for _ in nodes]
        """What each job that may leave takes of each node."""
        self.left = [node.has for node in nodes]
        self.most = list(self.left)
        """What is left of each node beside all its jobs, and beside those that must stay."""
        for job, where in self.settled.items():
            for node, load in job.shape.loads(where).items():
                self.left[node] = minus(self.left[node], load)
                if job in may_leave:
                    self.leavers[node][job] = load
                else:
                    self.most[node] = minus(self.most[node], load)


def node_kinds(problem: Problem, demand: Demand, occupancy: Occupancy) -> list[NodeKind]:
    """A form has no variable where it may not go, which is the rules `eligibility` and `reservation` for nodes."""
    topology, kinds = problem.topology, dict[Hashable, NodeKind]()
    forms, exact, holder_of = demand.forms, demand.rounding.exact, demand.access.holder_of
    sets = list({form.nodes: None for form in forms})
    memberships = np.packbits([nodes.mask for nodes in sets] or [topology.up.mask], axis=0).T.copy()
    in_racks = any(form.segment > 1 or form.distinct_domains for form in forms)
    gpuless = any(not form.gpus for form in forms) or any(
        not role.gpus for shape in {job.shape for job in occupancy.settled} for role in shape.roles
    )
    by_node = demand.rounding.by_owner or (exact and gpuless)
    for number in topology.up.mask.nonzero()[0].tolist():
        node, leavers = topology.nodes[number], occupancy.leavers[number]
        if occupancy.most[number][GPUS] <= 0 and not gpuless:
            continue
        domain = node.domain if in_racks else None
        key = node.make, domain is None, memberships[number].tobytes(), holder_of.get(number)
        if key not in kinds:
            kinds[key] = _kind(f"kind{len(kinds)}", number, node, domain is None, forms, by_node)
            kinds[key].holder = holder_of.get(number)
        kind = kinds[key]
        if domain not in kind.cells:
            kind.cells[domain] = Cell(kind, domain)
        kind.cells[domain].rooms[occupancy.most[number]] += 1
        holders = sum(1 for load in leavers.values() if load[GPUS])
        clearable = occupancy.most[number][GPUS] == node.gpus and (
            not holders or (holders == 1 and not occupancy.left[number][GPUS])
        )
        (kind.cells[domain].plain if clearable and not kind.by_node else kind.cells[domain].shared).append(number)
    return list(kinds.values())


def _kind(name: str, number: int, node: PlannedNode, alone: bool, forms: Sequence[Form], by_node: bool) -> NodeKind:
    kind = NodeKind(name, node, alone, by_node=by_node)
    for form in forms:
        if form.nodes.flags[number]:
            instances = form.segment if alone else 1
            sole = form.distinct_nodes or (alone and form.distinct_domains)
            need = times(instances, form.need)
            if fits(need, node.has) and not (form.distinct_nodes and instances > 1):
                kind.footprints[form] = Footprint(need, form if sole else None, form.owner)
    return kind
