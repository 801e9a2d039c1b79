"""COMPASS's anchors, slots and fillers, read off a node as it stands, and the same one level up for racks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gpuplan.models.inherent import slot_width
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import GPUS, Floats
from gpuplan.planner.state.placement import Placement


class Fit(IntEnum):
    """How well an instance suits a node, best first."""

    COMPLETES = 0
    IN_STRUCTURE = 1
    """An anchor in a free slot of a slotted node, or a filler in a slot's vacancy."""
    FILLER_NODE = 2
    STRAY = 3
    """It fits only against the structure. Keeping an empty node whole outranks that, as many jobs cannot move."""
    OPENS = 4


class Instance(NamedTuple):
    """One instance on a node."""

    job: PlannedJob
    gpus: int
    first: int
    """Where its role's entries begin in the job's list of nodes."""


class Slots(NamedTuple):
    slotted_gpus: int
    """The width of all the anchors' slots."""
    vacancies: int
    """GPUs of those slots that no anchor or filler holds. Negative if there are more fillers than they can take."""
    widest: int


def instances_on(state: Placement, node: int) -> Iterator[Instance]:
    """The instances that hold GPUs on a node."""
    for job, load in state.on[node].items():
        roles = job.shape.roles
        if len(roles) == 1:
            yield from [Instance(job, roles[0].gpus, 0)] * (load[GPUS] and load[GPUS] // roles[0].gpus)
            continue
        first = 0
        for role, part in job.shape.by_role(state.where[job]):
            yield from [Instance(job, role.gpus, first)] * (role.gpus and part.count(node))
            first += role.instances


def read_slots(instances: Iterable[Instance]) -> Slots:
    slotted = used = widest = 0
    for _, gpus, _ in instances:
        used += gpus
        if gpus > 1:
            slotted += slot_width(gpus)
            widest = max(widest, slot_width(gpus))
    return Slots(slotted, slotted - used, widest)


def fit(state: Placement, node: int, gpus: int) -> Fit:
    """For an instance that the node's free GPUs would hold."""
    free, size = state.left[node][GPUS], state.topology.nodes[node].gpus
    if free == gpus:
        return Fit.COMPLETES
    if free == size:
        return Fit.OPENS
    slots = read_slots(instances_on(state, node))
    if gpus > 1:
        return Fit.IN_STRUCTURE if 0 < slots.slotted_gpus <= size - slot_width(gpus) else Fit.STRAY
    if slots.vacancies > 0:
        return Fit.IN_STRUCTURE
    return Fit.STRAY if slots.slotted_gpus else Fit.FILLER_NODE


def rack_fit(segment: int, open_nodes: Floats, nodes: Floats) -> Floats:
    """For each rack, from 0 to 4; lower is better. Whole racks are opened last, and a segment takes the least room.

    A one-node job is a filler: it takes a vacancy, a node that the widest slot left in the rack can spare.
    """
    ranks: Floats = 2.0 * (open_nodes == nodes) + open_nodes / (open_nodes + 32)
    if segment == 1:
        ranks += (open_nodes > 1) & (np.frexp(open_nodes)[0] == 0.5)
    ranks[nodes == 1] = 0
    return ranks
