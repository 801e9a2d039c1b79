"""Room for one role, given how many instances each node would take: how much there is, and which is cheapest.

A *group* is the nodes that agree at all of the role's levels. The role lies in one group, in whole segments.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuplan.models.problem.jobs import PlannedRole
from gpuplan.models.problem.resources import Floats, Ints, Mask, instances_on
from gpuplan.models.problem.topology import DOMAIN, Topology


class Openings(NamedTuple):
    """Nodes in ascending order, and the instances that each would take."""

    nodes: Ints
    counts: Ints


def openings(role: PlannedRole, left: Floats, usable: Mask) -> Openings:
    """Where a role has room among the usable nodes."""
    nodes = (usable & role.nodes.mask & (left[0] >= role.gpus)).nonzero()[0]
    counts = instances_on(role.need, left[:, nodes], role.most_on_a_node)
    return Openings(nodes[counts > 0], counts[counts > 0])


def segments_by(topology: Topology, role: PlannedRole, room: Openings, levels: tuple[str, ...]) -> Ints:
    """How many whole segments there is room for under each number of `topology.level(*levels)`."""
    groups = topology.level(*levels)[room.nodes]
    if not role.in_segments:
        return np.bincount(groups, room.counts).astype(np.int64)
    domains = topology.level(*levels, DOMAIN)[room.nodes]
    segments = np.bincount(domains, room.counts) // role.segment
    if role.distinct_domains:
        segments = np.minimum(segments, 1)
    group_of = np.zeros(len(segments), dtype=np.int64)
    group_of[domains] = groups
    return np.bincount(group_of, segments).astype(np.int64)


def most_instances(topology: Topology, role: PlannedRole, room: Openings) -> int:
    """The most instances, in whole segments, that any one group has room for."""
    return int(segments_by(topology, role, room, role.levels).max(initial=0)) * role.segment


def cheapest(topology: Topology, role: PlannedRole, room: Openings, costs: Floats, wanted: int) -> Ints | None:
    """The cheapest `wanted` segments of any one group: a row of positions in `room` for each, cheapest first.

    `costs` has an entry for each instance that the room would take, node by node.
    """
    places = np.repeat(np.arange(len(room.nodes)), room.counts)
    if len(places) < wanted * role.segment:
        return None
    if role.in_segments:
        domains = topology.level(*role.levels, DOMAIN)[room.nodes][places]
        order = np.lexsort((costs, domains))
        order = order[_in_whole_runs(domains[order], role.segment, only_first=role.distinct_domains or wanted == 1)]
        segments, costs = places[order].reshape(-1, role.segment), costs[order].reshape(-1, role.segment).sum(axis=1)
    else:
        segments = places[:, None]
    if len(segments) < wanted:
        return None
    if wanted == 1 or topology.is_uniform(*role.levels):
        return np.take(segments, costs.argsort(kind="stable")[:wanted], axis=0)
    groups = topology.level(*role.levels)[room.nodes[segments[:, 0]]]
    order = np.lexsort((costs, groups))
    choices = order[_in_whole_runs(groups[order], wanted, only_first=True)].reshape(-1, wanted)
    if not len(choices):
        return None
    chosen: Ints = segments[choices[costs[choices].sum(axis=1).argmin()]]
    return chosen


def _in_whole_runs(keys: Ints, length: int, only_first: bool) -> Mask:
    """Of sorted keys, the entries that make up whole runs of so many equal ones."""
    counts = np.bincount(keys)
    place = np.arange(len(keys)) - (counts.cumsum() - counts)[keys]
    usable = (counts >= length) * length if only_first else counts - counts % length
    whole: Mask = place < usable[keys]
    return whole
