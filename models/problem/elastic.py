"""Gangs that bend, in pieces: the minimum is the job itself, and each segment beyond it is a small job of its own.

Such an *extra* has no protection and no rights, and holds room only while its job does. So every rule that knows of
rigid jobs holds for elastic ones.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gpuplan.models.problem.jobs import PlannedJob, Shape
from gpuplan.models.problem.resources import Mask
from gpuplan.models.problem.topology import DOMAIN, Nodes, Topology

LOST = -1
"""In a segment, an instance that is on a down node or missing."""
Slot = tuple[int, int]
"""The position of a role, and the number of one of its segments."""


class Segment(NamedTuple):
    """One of a run's, and the piece that it is in. One that is lost whole and not replaced is in none."""

    nodes: Nodes
    holder: PlannedJob | None


@dataclass(slots=True, eq=False)
class Pieces:
    """A run that may be resized."""

    segments: list[list[Segment]]
    """Role by role, in the run's order."""
    down: Nodes
    """The down nodes that the run names."""
    extras: list[PlannedJob] = field(default_factory=list)
    """Those that may stay."""
    leaving: list[PlannedJob] = field(default_factory=list)
    """Those on draining nodes, and what is left of segments that have lost an instance."""
    replacement: PlannedJob | None = None
    slots: list[Slot] = field(default_factory=list)
    """For each of the replacement's instances, the role and the segment that it goes into."""
    grow_cost: int = 0
    shrink_cost: int = 0

    @property
    def must_change(self) -> bool:
        return bool(self.down or self.leaving or self.replacement)


@dataclass(slots=True, eq=False)
class Growth:
    """The segments that one role could gain. A job may ask for thousands, so each is made when it is first placed."""

    most: int
    made: list[PlannedJob]

    @property
    def sample(self) -> PlannedJob:
        return self.made[0]

    def unplaced(self, placed: Container[PlannedJob]) -> Iterator[PlannedJob]:
        for number in range(self.most):
            if number == len(self.made):
                self.made.append(replace(self.sample, index=self.sample.index + number))
            if self.made[number] not in placed:
                yield self.made[number]


class FirstClaim(NamedTuple):
    """What a protected gang that is broken keeps from others, and when it can start again on which of these nodes."""

    nodes: Nodes
    start_by: float | None = None
    start_on: Nodes = ()


def filled(segments: Sequence[Sequence[Nodes]], slots: Sequence[Slot], nodes: Nodes) -> list[list[list[int]]]:
    """A run's segments, role by role, with each of a replacement's nodes in the place of a lost instance."""
    whole = [list(map(list, own)) for own in segments]
    for (position, number), node in zip(slots, nodes, strict=True):
        whole[position][number][whole[position][number].index(LOST)] = node
    return whole


def agreeing(topology: Topology, whole: Shape, position: int, held: Sequence[Sequence[int]]) -> Mask:
    """Where one more instance of a role may lie, domains aside. `held` has the job's nodes, role by role."""
    role, own = whole.roles[position], held[position]
    mask = role.nodes.mask.copy()
    for keys, nodes in ((role.levels, own), ((whole.within,) if whole.within else (), next(filter(None, held)))):
        if keys and nodes:
            values = topology.level(*keys)
            mask &= values == values[nodes[0]]
    if role.distinct_nodes:
        mask[list(own)] = False
    return mask


def open_to_a_segment(topology: Topology, whole: Shape, position: int, held: Sequence[Sequence[int]]) -> Mask:
    """The same for one more segment."""
    mask = agreeing(topology, whole, position, held)
    if whole.roles[position].distinct_domains:
        domains = topology.level(DOMAIN)
        mask &= ~np.isin(domains, domains[list(held[position])])
    return mask
