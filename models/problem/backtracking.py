"""A search, instance by instance, for a job whose roles fit the room only in just the right way."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedRole, Shape
from gpuplan.models.problem.resources import Floats, Mask, Vector, fits, minus
from gpuplan.models.problem.segments import openings
from gpuplan.models.problem.topology import DOMAIN, Nodes, Topology


class Backtracking:
    """The usable nodes must already agree at the job's own `within`."""

    def __init__(self, topology: Topology, shape: Shape, left: Floats, usable: Mask) -> None:
        self._topology, self._shape = topology, shape
        self._candidates = [openings(role, left, usable).nodes.tolist() for role in shape.roles]
        self._left: dict[int, Vector] = {
            node: tuple(map(int, left[:, node])) for nodes in self._candidates for node in nodes
        }
        self._order = sorted(range(len(shape.roles)), key=lambda position: -shape.roles[position].gpus)
        self._chosen: list[list[int]] = [[] for _ in shape.roles]
        self._levels = sorted({key for role in shape.roles for key in _levels_of(role)})
        self._looks = 0
        self.gave_up = False
        """Whether the search ended at its limit, so that the job may fit after all."""

    def run(self) -> Nodes | None:
        for resource in range(len(self._topology.has)):
            needed = sum(role.instances * role.need[resource] for role in self._shape.roles)
            if sum(left[resource] for left in self._left.values()) < needed:
                return None
        self.gave_up = self._shape.instances > tuning.SEARCHED_INSTANCES
        if self.gave_up or not self._extend(0):
            return None
        return tuple(node for nodes in self._chosen for node in nodes)

    def _extend(self, turn: int) -> bool:
        """Place one more instance of the role whose turn it is, and then all the rest."""
        if turn == len(self._order):
            return True
        position = self._order[turn]
        role, chosen = self._shape.roles[position], self._chosen[position]
        for node in self._next_nodes(role, chosen, self._candidates[position]):
            before = self._left[node]
            self._left[node] = minus(before, role.need)
            chosen.append(node)
            if self._extend(turn + (len(chosen) == role.instances)):
                return True
            chosen.pop()
            self._left[node] = before
        return False

    def _next_nodes(self, role: PlannedRole, chosen: list[int], candidates: list[int]) -> Iterator[int]:
        """Instances go in the order of the nodes, and of nodes that are alike only the first is tried."""
        in_segment = len(chosen) % role.segment
        least = chosen[-1] if in_segment else chosen[-role.segment] if chosen else 0
        seen: set[Hashable] = set()
        for node in candidates:
            self._looks += 1
            if self._looks > tuning.SEARCH_LOOKS:
                self.gave_up = True
                return
            if node >= least and fits(role.need, self._left[node]) and self._joins(role, chosen, node):
                likeness = self._likeness(node), node in chosen
                if likeness not in seen:
                    seen.add(likeness)
                    yield node

    def _joins(self, role: PlannedRole, chosen: list[int], node: int) -> bool:
        if not chosen:
            return True
        value = self._topology.value
        if (role.distinct_nodes and node in chosen) or any(
            value(node, key) != value(chosen[0], key) for key in role.levels
        ):
            return False
        if len(chosen) % role.segment:
            return value(node, DOMAIN) == value(chosen[-1], DOMAIN)
        return not role.distinct_domains or all(value(node, DOMAIN) != value(other, DOMAIN) for other in chosen)

    def _likeness(self, node: int) -> Hashable:
        values = [self._topology.value(node, key) for key in self._levels]
        return self._left[node], *values, *[role.nodes.flags[node] for role in self._shape.roles]


def _levels_of(role: PlannedRole) -> tuple[str, ...]:
    return (*role.levels, DOMAIN) if role.in_segments else role.levels
