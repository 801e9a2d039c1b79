"""Room that a job would surely have if another were gone."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable
from functools import cache

from gpuplan.models.collector import remembered
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole
from gpuplan.models.problem.precedence import closes_its_nodes
from gpuplan.models.problem.resources import GPUS, Vector, instances_in, minus
from gpuplan.models.problem.topology import DOMAIN, GPU_TYPE, NodeSet, PlannedNode
from gpuplan.models.programme.model import Model


class Seats:
    """How many of a job's segments fit the room of another, whatever else the plan puts beside that."""

    def __init__(self, model: Model) -> None:
        self._model, self._topology = model, model.problem.topology
        self._roles = list({role for shape in {job.shape for job in model.problem.jobs} for role in shape.roles})
        self._makes = {node.make: node for node in self._topology.nodes}
        self._greediest, self._usable = remembered(self._greediest_on), remembered(self._usable_by)
        self._in_any_room, self._makes_in = remembered(self._in_any_room_of), remembered(self._makes_among)
        self._claimed = remembered(self._claimed_by)
        self._lies_in = cache(lambda one, other: not (one.mask & ~other.mask).any())

    def can_be_counted(self, job: PlannedJob) -> bool:
        """Whether it fits wherever there is room for enough of its segments, and may take that room."""
        role, problem = job.shape.roles[0], self._model.problem
        plain = job.shape.simple and role.gpus > 0 and not (role.within or role.distinct_domains or role.distinct_nodes)
        has_a_claim = job.preempts or not job.caps
        return plain and has_a_claim and job not in problem.promised and job not in problem.due

    def of(self, job: PlannedJob, other: PlannedJob) -> int:
        """At most all of them. Seats add up only among nodes of one GPU type, and not under caps."""
        role, theirs = job.shape.roles[0], other.shape.roles[0]
        if not other.shape.simple or theirs.gpus * theirs.instances < role.gpus or not self._frees_caps(job, other):
            return 0
        usable, needed = self._claimed(job), role.instances // role.segment
        if other.running:
            count = self._at_home(role, usable, other)
        else:
            count = self._in_any_room(role, usable, theirs, self._model.demand.access.loose(other))
        if count >= needed:
            return needed
        one_type = len({make.gpu_type for make in self._makes_in(usable)}) == 1
        return count if one_type and not job.caps else 0

    def _frees_caps(self, job: PlannedJob, other: PlannedJob) -> bool:
        theirs = dict(other.caps)
        return all(amount <= theirs.get(cap, 0) and cap not in self._model.exceeded for cap, amount in job.caps)

    def _claimed_by(self, job: PlannedJob) -> NodeSet:
        """The nodes to which it has a claim in every plan."""
        usable = self._usable(job.shape.roles[0].nodes, self._model.demand.access.strict(job))
        if job.preempts and job.turn is None:
            return usable
        closed = (node for other in self._model.problem.running if closes_its_nodes(other, job) for node in other.home)
        return self._topology.subset(usable.mask & ~self._topology.mask_of(closed))

    def _usable_by(self, nodes: NodeSet, open_nodes: NodeSet) -> NodeSet:
        return self._topology.subset(nodes.mask & open_nodes.mask)

    def _at_home(self, role: PlannedRole, usable: NodeSet, other: PlannedJob) -> int:
        occupancy, topology = self._model.occupancy, self._topology
        instances: Counter[tuple[Hashable, Hashable]] = Counter()
        for node, load in other.shape.loads(other.home).items():
            if usable.flags[node] and min(occupancy.left[node]) >= 0:
                most = occupancy.most[node] if other in self._model.leaves else load
                count = instances_in(role.need, self._sure_room(topology.nodes[node].make, most, load))
                instances[topology.value(node, GPU_TYPE), topology.value(node, DOMAIN)] += count
        by_type: Counter[Hashable] = Counter()
        for (gpu_type, _), count in instances.items():
            by_type[gpu_type] += count // role.segment
        return max(by_type.values(), default=0)

    def _in_any_room_of(self, role: PlannedRole, usable: NodeSet, theirs: PlannedRole, open_nodes: NodeSet) -> int:
        nodes = self._usable(theirs.nodes, open_nodes)
        if not self._lies_in(nodes, usable):
            return 0
        rooms = (self._sure_room(make.make, make.has, theirs.need) for make in self._makes_in(nodes))
        each = min((instances_in(role.need, room) for room in rooms), default=0)
        return each * theirs.segment // role.segment * (theirs.instances // theirs.segment) if each else 0

    def _makes_among(self, nodes: NodeSet) -> list[PlannedNode]:
        everyone = self._topology.nodes
        return [self._makes[make] for make in {everyone[node].make for node in nodes.mask.nonzero()[0].tolist()}]

    def _sure_room(self, make: int, most: Vector, load: Vector) -> Vector:
        """A load, with what is left of `most` even if the greediest instances take all its other GPUs."""
        others = most[GPUS] - load[GPUS]
        taken = [
            math.ceil(others * each) if each < math.inf else has
            for each, has in zip(self._greediest(make), most, strict=True)
        ]
        return tuple(map(max, load, minus(most, tuple(taken))))

    def _greediest_on(self, make: int) -> list[float]:
        """The most of each resource that an instance asks for each of its GPUs."""
        resources = range(len(self._makes[make].has))
        return [
            max(
                (role.need[each] / role.gpus if role.gpus else math.inf for role in self._roles if role.need[each]),
                default=0,
            )
            for each in resources
        ]
