"""Whether a whole job fits some room, and where, with no regard to who would have to go.

For one role the answer is exact. Several roles compete for nodes, which is bin packing: they are tried in a few
orders, and then by a search with a limit.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, permutations

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem.backtracking import Backtracking
from gpuplan.models.problem.jobs import PlannedRole, Shape
from gpuplan.models.problem.resources import GPUS, Floats, Mask, fits_on
from gpuplan.models.problem.segments import cheapest, most_instances, openings, segments_by
from gpuplan.models.problem.topology import Nodes, Topology


def role_fits(topology: Topology, role: PlannedRole, left: Floats, usable: Mask) -> bool:
    """Whether one role would fit if it were the whole job."""
    if role.instances == 1:
        return bool((usable & role.nodes.mask & fits_on(role.need, left)).any())
    room = openings(role, left, usable)
    return not role.instances % role.segment and most_instances(topology, role, room) >= role.instances


def might_fit(topology: Topology, shape: Shape, left: Floats, usable: Mask) -> bool:
    """False only if the job surely does not fit."""
    if shape.simple:
        return role_fits(topology, shape.roles[0], left, usable)
    for scope in scopes(topology, shape, left, usable):
        if _in_some_order(topology, shape, left, scope, None):
            return True
        search = Backtracking(topology, shape, left, scope)
        if search.run() or search.gave_up:
            return True
    return False


def find(topology: Topology, shape: Shape, left: Floats, usable: Mask, costs: Floats | None = None) -> Nodes | None:
    """Nodes that hold the job. `costs` says, for each node, how gladly it is left alone."""
    for scope in scopes(topology, shape, left, usable):
        nodes = _in_some_order(topology, shape, left, scope, costs)
        if nodes is None and len(shape.roles) > 1:
            nodes = Backtracking(topology, shape, left, scope).run()
        if nodes:
            return nodes
    return None


def fits_plainly(topology: Topology, shape: Shape, left: Floats, usable: Mask) -> bool:
    """Whether the job fits with no search."""
    return any(_in_some_order(topology, shape, left, scope, None) for scope in scopes(topology, shape, left, usable))


def scopes(topology: Topology, shape: Shape, left: Floats, usable: Mask) -> Iterator[Mask]:
    """The usable nodes under each value of the job's `within` where every role fits alone, tightest first."""
    levels = (shape.within,) if shape.within else ()
    values = topology.level(*levels)
    count = int(values.max(initial=0)) + 1
    gpus = np.bincount(values, np.maximum(left[GPUS], 0) * usable, count)
    enough = gpus >= shape.gpus
    for role in shape.roles:
        if role.instances % role.segment or not enough.any():
            return
        room, finer = openings(role, left, usable), (*levels, *role.levels)
        segments = segments_by(topology, role, room, finer)
        roomy = room.nodes[segments[topology.level(*finer)[room.nodes]] * role.segment >= role.instances]
        enough &= np.bincount(values[roomy], minlength=count) > 0
    for value in sorted(enough.nonzero()[0].tolist(), key=gpus.__getitem__):
        yield usable & (values == value)


def choosiest_first(roles: Sequence[PlannedRole]) -> list[int]:
    """The roles' positions, those with the least choice first: on few nodes, in segments, or with large instances."""

    def choice(position: int) -> tuple[bool, int, bool, int, int]:
        role = roles[position]
        return not role.gpus, role.nodes.count, not role.prefer_within, -role.gpus * role.segment, -role.instances

    return sorted(range(len(roles)), key=choice)


def _in_some_order(topology: Topology, shape: Shape, left: Floats, usable: Mask, costs: Floats | None) -> Nodes | None:
    for order in islice(permutations(choosiest_first(shape.roles)), tuning.ROLE_ORDERS):
        rest, found = left.copy(), {}
        for turn, position in enumerate(order):
            role = shape.roles[position]
            room = openings(role, rest, usable)
            # The fullest nodes first, but last those that the roles still to come could use.
            wanted_later = sum(shape.roles[later].nodes.mask[room.nodes].astype(int) for later in order[turn + 1 :])
            dislike = wanted_later + rest[GPUS][room.nodes] / 2048 + (0 if costs is None else costs[room.nodes])
            places = cheapest(topology, role, room, np.repeat(dislike, room.counts), role.instances // role.segment)
            if places is None:
                break
            found[position] = room.nodes[places].ravel()
            rest -= np.outer(np.array(role.need, float), np.bincount(found[position], minlength=len(usable)))
        else:
            return tuple(node for position in sorted(found) for node in found[position].tolist())
    return None
