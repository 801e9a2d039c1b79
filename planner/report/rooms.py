"""The rooms that a wait is explained by: what is free, what could be had, and what there is at all."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuplan.models.problem import fitting
from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.resources import Floats, as_array, plus
from gpuplan.models.problem.segments import most_instances, openings
from gpuplan.models.problem.topology import DOMAIN, NodeSet
from gpuplan.planner.state.placement import Placement

_MOST_KEPT = 64


class Room(NamedTuple):
    """What each node has left on some supposition."""

    name: Hashable
    left: Floats


class Rooms:
    """Each is made when it is first asked for, and each answer is kept."""

    def __init__(self, state: Placement) -> None:
        self._state, self._topology = state, state.topology
        self._rooms: dict[Hashable, Room] = {}
        self._fits: dict[Hashable, bool] = {}
        self._holds: dict[Hashable, str] = {}
        self.free = Room("free", state.as_array())
        self.empty = Room("empty", state.topology.has)
        self.everywhere = state.topology.everywhere

    @property
    def unprotected(self) -> Room:
        now = self._state.problem.now
        return self._without("unprotected", lambda job: job.until <= now)

    @property
    def unfunded(self) -> Room:
        return self._without("unfunded", lambda job: job.tier is not Tier.FUNDED and self._state.yields(job))

    @property
    def outside_shares(self) -> Room:
        return self._without("outside shares", self._outside_shares)

    def of_others(self, leaf: Budget) -> Room:
        """`outside_shares`, with the leaf's own work staying."""
        own = [job for job in self._state.of_leaf[leaf] if job.tier and self._outside_shares(job)]
        if not own:
            return self.outside_shares
        if leaf not in self._rooms:
            left = self.outside_shares.left.copy()
            loads = [pair for job in own for pair in job.shape.loads(self._state.where[job]).items()]
            np.subtract.at(left.T, [node for node, _ in loads], np.array([load for _, load in loads], dtype=float))
            if len(self._rooms) >= _MOST_KEPT:
                return Room(leaf, left)
            self._rooms[leaf] = Room(leaf, left)
        return self._rooms[leaf]

    def _outside_shares(self, job: Job) -> bool:
        return job.until <= self._state.problem.now and not job.within_share

    def _without(self, name: str, gone: Callable[[Job], bool]) -> Room:
        if name not in self._rooms:
            left = list(self._state.left)
            for job, nodes in self._state.where.items():
                for node, load in job.shape.loads(nodes).items() if gone(job) else ():
                    left[node] = plus(left[node], load)
            self._rooms[name] = Room(name, as_array(left, len(self._topology.has)))
        return self._rooms[name]

    def fits(self, job: Job, room: Room, nodes: NodeSet) -> bool:
        key = job.shape, room.name, nodes
        if key not in self._fits:
            self._fits[key] = fitting.might_fit(self._topology, job.shape, room.left, nodes.mask)
        return self._fits[key]

    def holds(self, job: Job, room: Room, nodes: NodeSet) -> str:
        """How much of a job that does not fit a room would: the end of a sentence whose subject is the room."""
        if job.shape.instances == 1 and not job.spec.roles:
            return "has no place for it"
        key = job.shape, room.name, nodes, *[role.name for role in job.spec.roles]
        if key not in self._holds:
            self._holds[key] = self._shortage(job, room, nodes)
        return self._holds[key]

    def _shortage(self, job: Job, room: Room, nodes: NodeSet) -> str:
        topology = self._topology
        for position, role in enumerate(job.shape.roles):
            found = openings(role, room.left, nodes.mask)
            whose = f" of role {job.spec.roles[position].name}" if job.spec.roles else ""
            most = most_instances(topology, role, found)
            if most < role.instances:
                in_domains = np.bincount(topology.level(*role.levels, DOMAIN)[found.nodes], found.counts)
                if 0 < in_domains.max(initial=0) < role.segment:
                    best = found.nodes[topology.level(*role.levels, DOMAIN)[found.nodes] == in_domains.argmax()][0]
                    name = topology.nodes[best].domain or topology.nodes[best].id
                    return f"holds {int(in_domains.max()):,}{whose} in the best domain, {name}"
                level = f" under the best {role.within}" if role.within and most else ""
                return f"holds {most:,}{whose or ' of them'}{level}" if most else f"holds none{whose}"
            alone = replace(job.shape, roles=(role,), gpus=role.gpus * role.instances)
            if job.shape.within and next(fitting.scopes(topology, alone, room.left, nodes.mask), None) is None:
                return f"has no {job.shape.within} that holds all{whose}"
        return "holds each role, but not all together" + (f" within one {job.shape.within}" if job.shape.within else "")
