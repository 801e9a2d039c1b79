"""The rooms that a wait is explained by: what is free, what would be without some kind of work, and all there is."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuplan.models.problem import fitting
from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole, Shape, Tier
from gpuplan.models.problem.loads import Loads
from gpuplan.models.problem.resources import GPUS, Floats, Vector, as_array, fits, plus
from gpuplan.models.problem.segments import most_instances, openings
from gpuplan.models.problem.topology import NodeSet
from gpuplan.planner.state.placement import Placement


@dataclass(slots=True, eq=False)
class SupposedRoom:
    """What each node has left on some supposition."""

    left: Floats


class Outline(NamedTuple):
    """Enough of a room to settle most questions without a look at every node."""

    gpus: int
    best_node: Vector
    """What is left of a node with the most GPUs."""


class Rooms:
    """Each is made when it is first asked for, and each answer is kept."""

    def __init__(self, state: Placement) -> None:
        self._state, self._topology, self._now = state, state.topology, state.problem.now
        self._jobs = list(state.where)
        self._fits: dict[Hashable, bool] = {}
        self._outlines: dict[Hashable, Outline] = {}
        self._spare: dict[Hashable, int] = {}
        self._own: dict[tuple[PlannedBudget, SupposedRoom], dict[int, Vector]] = {}
        self.empty = SupposedRoom(state.topology.has)

    @cached_property
    def free(self) -> SupposedRoom:
        """As the plan leaves it."""
        return SupposedRoom(self._topology.has - self._loads.total())

    @cached_property
    def unfunded(self) -> SupposedRoom:
        """Without the work that gives way to any funded job, unless both budgets are at the line."""
        funded, yields = Tier.FUNDED, self._state.yields
        return self._without([job.tier is not funded and yields(job) for job in self._jobs])

    @cached_property
    def outside_shares(self) -> SupposedRoom:
        """Without the unprotected work that is not within its share."""
        return self._without([job.until <= self._now and not job.within_share for job in self._jobs])

    @cached_property
    def unprotected(self) -> SupposedRoom:
        """Without any unprotected work."""
        return self._without([job.until <= self._now for job in self._jobs])

    @cached_property
    def before_starts(self) -> SupposedRoom:
        """Without the jobs that the plan starts."""
        return self._without([not job.running for job in self._jobs])

    @cached_property
    def in_time(self) -> SupposedRoom:
        """Without the work whose protection ends soon enough for a date."""
        latest = self._now + self._state.problem.policy.max_min_runtime + 1
        return self._without([job.until <= latest or job.ends <= latest for job in self._jobs])

    @cached_property
    def limited(self) -> SupposedRoom:
        """Without the work that has a time limit."""
        return self._without([job.ends < math.inf for job in self._jobs])

    @cached_property
    def _loads(self) -> Loads:
        return Loads(self._topology, self._jobs, list(self._state.where.values()))

    def _without(self, gone: list[bool]) -> SupposedRoom:
        return SupposedRoom(self.free.left + self._loads.total(gone))

    def fits(self, shape: Shape, room: SupposedRoom, nodes: NodeSet) -> bool:
        """Whether these nodes of a room would hold a job."""
        key = shape, room, nodes
        if (answer := self._fits.get(key)) is None:
            answer = self._fits[key] = self._judge(shape, room, nodes)
        return answer

    def _judge(self, shape: Shape, room: SupposedRoom, nodes: NodeSet) -> bool:
        for role in shape.roles:
            gpus, best_node = self.outline(room, nodes, role.nodes)
            if role.gpus > best_node[GPUS] or role.gpus * role.instances > gpus:
                return False
            if shape.instances == 1 and fits(role.need, best_node):
                return True
        return fitting.might_fit(self._topology, shape, room.left, nodes.mask)

    def outline(self, room: SupposedRoom, nodes: NodeSet, usable: NodeSet) -> Outline:
        """Of the nodes that lie in both sets. With none, the best has -1 GPUs."""
        key = room, nodes, usable
        if key not in self._outlines:
            left = room.left.compress(nodes.mask & usable.mask, axis=1)
            self._outlines[key] = _outline(left) if left.size else Outline(0, (-1,))
        return self._outlines[key]

    def fits_beside_its_own(self, job: PlannedJob, room: SupposedRoom, nodes: NodeSet) -> bool:
        """Whether `unprotected` or `outside_shares`, which holds a job, would do so if its own leaf's work stayed."""
        if job.budget is None or not (own := self._own_load(job.budget, room)):
            return True
        if job.shape.simple and len(own) <= self._nodes_to_spare(job.shape.roles[0], room, nodes):
            return True
        left = room.left.copy()
        left[:, list(own)] -= as_array(list(own.values()), len(left))
        return fitting.might_fit(self._topology, job.shape, left, nodes.mask)

    def _nodes_to_spare(self, role: PlannedRole, room: SupposedRoom, nodes: NodeSet) -> int:
        """How many nodes, whichever they are, a room could lose and still hold a role."""
        key = role, room, nodes
        if key not in self._spare:
            found = openings(role, room.left, nodes.mask)
            surplus = most_instances(self._topology, role, found) - role.instances
            segments_a_node = math.ceil(int(found.counts.max(initial=1)) / role.segment)
            self._spare[key] = surplus // (segments_a_node * role.segment)
        return self._spare[key]

    def _own_load(self, leaf: PlannedBudget, room: SupposedRoom) -> dict[int, Vector]:
        """What a leaf's jobs take of each node, of those that the room is without. Spare work gives way to any job."""
        if (leaf, room) not in self._own:
            own = self._own[leaf, room] = {}
            shares_stay = room is self.outside_shares
            for job in self._state.of_leaf[leaf]:
                if job.until <= self._now and job.tier and not (shares_stay and job.within_share):
                    for node, load in job.shape.loads(self._state.where[job]).items():
                        own[node] = plus(own[node], load) if node in own else load
        return self._own[leaf, room]


def _outline(left: Floats) -> Outline:
    gpus = np.maximum(left[GPUS], 0)
    if len(left) == 1:
        return Outline(int(gpus.sum()), (int(left.max()),))
    emptiest = left.compress(gpus == gpus.max(), axis=1)
    best_node = emptiest[:, emptiest[-1].argmax()]
    return Outline(int(gpus.sum()), tuple(map(int, best_node.tolist())))
