"""Best fit: of instances on nodes, of segments on racks, and of a job's roles within a level of the network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from gpuplan.models.schema import limits
from gpuplan.scenarios.simulator.workload.hardware import GPUS, NO_VALUE, Counts, Hardware, Mask, Room
from gpuplan.scenarios.simulator.workload.jobs import JobSpec, Part

CLOSED = -1
"""Room that not even an instance that needs nothing fits into."""


def only(room: Room, nodes: Mask) -> Room:
    """The room of these nodes, with the others closed."""
    return np.where(nodes, room, CLOSED)


def free_gpus(room: Room) -> Counts:
    """Those of each node that is not closed."""
    gpus: Counts = np.maximum(room[GPUS], 0)
    return gpus


def best_fit(hardware: Hardware, spec: JobSpec, room: Room, cost: Counts | None = None) -> list[int] | None:
    """The nodes of least `cost`, and among those the fullest, in the fullest racks. None if the job does not fit."""
    if free_gpus(room).sum() < spec.gpus:
        return None
    return fit_parts(hardware, spec.parts, room, spec.within, spec.prefer_within, cost)


def fit_parts(
    hardware: Hardware,
    parts: Sequence[Part],
    room: Room,
    within: str | None = None,
    prefer_within: Sequence[str] = (),
    cost: Counts | None = None,
) -> list[int] | None:
    """Nodes for all the parts of a job, role by role."""
    for region in _regions(hardware, room, within, prefer_within):
        if len(parts) == 1:
            nodes = fit_part(hardware, parts[0], region, cost)
        else:
            nodes = _fit_roles(hardware, parts, region, cost)
        if nodes is not None:
            return nodes
    return None


def fit_part(hardware: Hardware, part: Part, room: Room, cost: Counts | None = None) -> list[int] | None:
    """Nodes for like instances, of the most plentiful GPU type that holds them."""
    if part.instances % part.segment:
        return None
    for region in _regions(hardware, room, part.within, part.prefer_within):
        for places in places_by_type(hardware, part, region):
            if instances_that_fit(hardware, part, places) >= part.instances:
                return _choose(hardware, part, places, free_gpus(region), cost)
    return None


def places_by_type(hardware: Hardware, part: Part, room: Room) -> Iterator[Counts]:
    """For each GPU type that the part may use, how many of its instances each node can take."""
    need = hardware.need(part)
    most = 1 if part.distinct_nodes else max(part.instances, limits.NODE_GPUS)
    fit = np.where(need > 0, room // np.maximum(need, 1), most).min(axis=0)
    places = np.minimum(fit, most) * (hardware.allowed(part) & (room[GPUS] != CLOSED))
    if not part.gpus_per_instance:
        # Nodes with no GPU first, as there it is in nobody's way.
        yield places * (hardware.gpus == 0)
    for name, nodes in hardware.of_type.items():
        if not part.gpu_types or name in part.gpu_types:
            yield places * nodes


def instances_that_fit(hardware: Hardware, part: Part, places: Counts) -> int:
    """In whole segments."""
    if part.segment == 1 and not part.distinct_domains:
        return int(places.sum())
    segments = np.bincount(hardware.domain, weights=places) // part.segment
    return int((segments.clip(max=1) if part.distinct_domains else segments).sum()) * part.segment


def _regions(hardware: Hardware, room: Room, within: str | None, prefer_within: Sequence[str]) -> Iterator[Room]:
    """The parts of the room to try in turn: inside one value of each preferred level, and then of the required one."""
    for key in prefer_within:
        for region in _regions(hardware, room, within, ()):
            yield from _one_value_each(hardware, region, key)
    if within:
        yield from _one_value_each(hardware, room, within)
    else:
        yield room


def _one_value_each(hardware: Hardware, room: Room, key: str) -> Iterator[Room]:
    """The room under each value of a level, the fullest first."""
    level = hardware.level(key)
    usable = (level != NO_VALUE) & (room[GPUS] != CLOSED)
    free = np.bincount(level[usable], weights=room[GPUS][usable])
    for value in sorted(np.unique(level[usable]), key=free.__getitem__):
        yield only(room, level == value)


def _fit_roles(hardware: Hardware, parts: Sequence[Part], room: Room, cost: Counts | None) -> list[int] | None:
    """The choosiest and largest role goes first. One that then finds no room goes first in another try."""
    order = sorted(parts, key=lambda part: (hardware.allowed(part).sum(), -part.gpus_per_instance))
    for _ in parts:
        left, placed = room.copy(), {}
        for part in order:
            if (nodes := fit_part(hardware, part, left, cost)) is None:
                break
            hardware.add(left, part, nodes, -1)
            placed[part] = nodes
        else:
            return [node for part in parts for node in placed[part]]
        if not placed:
            break
        order.insert(0, order.pop(len(placed)))
    return None


def _choose(hardware: Hardware, part: Part, places: Counts, free: Counts, cost: Counts | None) -> list[int]:
    nodes = np.flatnonzero(places)
    rack_free = np.bincount(hardware.domain, weights=free)[hardware.domain[nodes]]
    keys = [hardware.domain[nodes], rack_free, free[nodes]] + ([] if cost is None else [cost[nodes]])
    nodes = nodes[np.lexsort(keys)]
    if part.segment == 1 and not part.distinct_domains:
        nodes = nodes[: part.instances]
        return [int(node) for node in np.repeat(nodes, places[nodes])[: part.instances]]
    return _segments(hardware, part, np.repeat(nodes, places[nodes]), cost)


def _segments(hardware: Hardware, part: Part, places: Counts, cost: Counts | None) -> list[int]:
    """Cut each rack's places into segments, and take the cheapest, from the racks with the least room."""
    domains = hardware.domain[places]
    offers = []
    for domain in np.flatnonzero(np.bincount(domains) >= part.segment):
        own = places[domains == domain]
        segments = own[: len(own) - len(own) % part.segment].reshape(-1, part.segment)
        for segment in segments[:1] if part.distinct_domains else segments:
            offers.append((0 if cost is None else cost[segment].sum(), len(own), domain, segment))
    offers.sort(key=lambda offer: offer[:3])
    return [int(node) for offer in offers[: part.instances // part.segment] for node in offer[3]]
