"""COMPASS's anchors, slots and fillers, read off a node as it stands, and the same one level up for racks."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from gpuplan.models.problem import Gang
from gpuplan.planner.inherent import slot_width


class Fit(IntEnum):
    """How well an instance suits a node, best first."""

    COMPLETES = 0
    IN_STRUCTURE = 1
    """An anchor in a free slot of a slotted node, or a filler in a slot's vacancy."""
    FILLER_NODE = 2
    STRAY = 3
    """It fits only against the structure. Keeping an empty node whole outranks that, as many jobs cannot move."""
    OPENS = 4


class Slots(NamedTuple):
    slotted_gpus: int
    """The width of all the anchors' slots."""
    vacancies: int
    """GPUs of those slots that no anchor or filler holds. Negative if there are more fillers than they can take."""
    widest: int


def read_slots(instances: Mapping[Gang, int]) -> Slots:
    slotted = used = widest = 0
    for gang, count in instances.items():
        gpus = gang.shape.gpus
        used += gpus * count
        if gpus > 1:
            slotted += slot_width(gpus) * count
            widest = max(widest, slot_width(gpus))
    return Slots(slotted, slotted - used, widest)


def fit(gpus: int, free: int, size: int, instances: Mapping[Gang, int]) -> Fit:
    if free == gpus:
        return Fit.COMPLETES
    if free == size:
        return Fit.OPENS
    slots = read_slots(instances)
    if gpus > 1:
        return Fit.IN_STRUCTURE if 0 < slots.slotted_gpus <= size - slot_width(gpus) else Fit.STRAY
    if slots.vacancies > 0:
        return Fit.IN_STRUCTURE
    return Fit.STRAY if slots.slotted_gpus else Fit.FILLER_NODE


def rack_fit(segment: int, open_nodes: int, nodes: int) -> tuple[bool, bool, int]:
    """Lower is better. Whole racks are opened last, and a segment anchors in the rack with the least room.

    A one-node job is a filler: it takes a vacancy, a node that the widest slot left in the rack can spare.
    """
    if nodes == 1:
        return False, False, 0
    narrows_a_slot = segment == 1 and open_nodes > 1 and open_nodes == slot_width(open_nodes)
    return open_nodes == nodes, narrows_a_slot, open_nodes
