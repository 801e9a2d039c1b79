"""The rule `capacity`: every piece has a place, no node holds too much, and no whole node is given twice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpuplan.models.problem.resources import GPUS, UNLIMITED, Vector
from gpuplan.models.programme.constraints.whole_nodes import whole_nodes
from gpuplan.models.programme.linear import Sum, times
from gpuplan.models.programme.model import Model, Opening, SharedNode
from gpuplan.models.programme.patterns import binding_resources
from gpuplan.models.programme.places import Cell, Footprint, NodeKind

_PARTS = 10**6
"""Sums over many nodes are in this many parts of a node, rounded down, so that rows stay valid and numbers small."""


def capacity(model: Model) -> None:
    _pieces_have_places(model)
    for number, shared in enumerate(model.shared):
        if not number % 64:
            model.check_clock()
        _shared_node(model, shared)
    for opening in model.openings:
        _opening(model, opening)
    for kind in model.kinds:
        _without_gpus(model, kind)
    whole_nodes(model)


def _pieces_have_places(model: Model) -> None:
    """A kind has exactly as many places as pieces, and a cell at least those for the segments in its domain."""
    places: defaultdict[tuple[NodeKind | Cell, Footprint], Sum] = defaultdict(list)
    for kind, cell, placed in (
        *((each.cell.kind, each.cell, each.placed) for each in model.shared),
        *((each.kind, each.cell, each.placed) for each in model.openings),
    ):
        for footprint, variable in placed.items():
            places[kind, footprint].append((variable, 1))
            if cell in model.routes.pieces:
                places[cell or kind, footprint].append((variable, 1))
    for kind in model.kinds:
        for number, (footprint, pieces) in enumerate(_pieces_of(model, kind).items()):
            if not kind.is_whole(footprint) and (footprint.need[GPUS] or kind.by_node):
                name = f"capacity[{kind.name},size{number}"
                model.programme.require(f"{name}]", [*places[kind, footprint], *times(-1, pieces)], 0, 0)
                for cell in kind.cells.values():
                    if cell in model.routes.pieces and (tied := model.routes.pieces[cell].get(footprint)):
                        model.programme.require(
                            f"{name},{cell.domain}]", [*places[cell, footprint], *times(-1, tied)], lower=0
                        )


def _pieces_of(model: Model, kind: NodeKind) -> dict[Footprint, Sum]:
    pieces: dict[Footprint, Sum] = {footprint: [] for footprint in kind.footprints.values()}
    places: list[NodeKind | Cell] = [kind, *kind.cells.values()]
    for place in places:
        for footprint, terms in model.routes.pieces[place].items() if place in model.routes.pieces else ():
            pieces[footprint] += terms
    return pieces


def _shared_node(model: Model, shared: SharedNode) -> None:
    programme, node = model.programme, model.problem.topology.nodes[shared.node]
    leavers, left = model.occupancy.leavers[shared.node], model.occupancy.left[shared.node]
    cleared = [] if shared.cleared is None else [(shared.cleared, 1)]
    for job, load in leavers.items() if cleared else ():
        if load[GPUS]:
            programme.require(f"capacity[{node.id},cleared]", [*cleared, (model.leaves[job], -1)], upper=0)
    if not shared.placed:
        return
    receives = None
    if min(left) < 0:
        # An overbooked node may stay so, as long as it receives nothing.
        arriving = [(variable, 1) for variable in shared.placed.values()]
        most = sum(programme.upper[variable] for variable, _ in arriving)
        receives = programme.add(f"receives[{node.id}]", 1, int(programme.hinted(arriving) > 0))
        programme.require(f"capacity[{node.id},receives]", [*arriving, (receives, -most)], upper=0)
    for resource, free in enumerate(left):
        if resource and free >= 0 and _follows_from_gpus(shared, resource, left, list(leavers.values())):
            continue
        terms = [(variable, footprint.need[resource]) for footprint, variable in shared.placed.items()]
        terms += [(model.leaves[job], -load[resource]) for job, load in leavers.items()]
        terms += times(node.gpus, cleared) if resource == GPUS else ()
        if receives is not None and free < 0:
            terms.append((receives, -free))
        programme.at_most(f"capacity[{node.id},{model.problem.resources.names[resource]}]", terms, max(0, free))


def _follows_from_gpus(shared: SharedNode, resource: int, left: Vector, leavers: list[Vector]) -> bool:
    """Whether, whoever leaves, every free GPU has as much of a resource beside it as the greediest piece asks."""
    if left[resource] > UNLIMITED // 2:
        return True
    if any(each.need[resource] and not each.need[GPUS] for each in shared.placed):
        return False
    greediest = max((each.need[resource] / each.need[GPUS] for each in shared.placed if each.need[GPUS]), default=0)
    shortfall = sum([min(0, load[resource] - greediest * load[GPUS]) for load in leavers])
    return left[resource] + shortfall >= greediest * left[GPUS]


def _opening(model: Model, opening: Opening) -> None:
    programme, packing, size = model.programme, opening.packing, opening.kind.node.gpus
    name = f"capacity[{opening.name}"
    if packing.patterns is None:
        gpus = [(variable, footprint.need[GPUS]) for footprint, variable in opening.placed.items()]
        programme.require(f"{name},gpus]", [*gpus, *times(-size, opening.nodes())], upper=0)
        programme.require(f"{name},full]", [*gpus, (opening.full[0], -size)], lower=0)
    else:
        rows: defaultdict[Hashable, Sum] = defaultdict(list)
        for footprint, variable in opening.placed.items():
            rows[packing.counted_as[footprint]].append((variable, -1))
        for pattern, variable in zip(packing.patterns, opening.patterns, strict=True):
            for each, count in pattern:
                rows[each].append((variable, count))
        for number, terms in enumerate(rows.values()):
            programme.require(f"{name},pattern{number}]", terms, 0, 0)
    if not packing.exact:
        _sums_over_opened_nodes(model, opening)


def _sums_over_opened_nodes(model: Model, opening: Opening) -> None:
    """What can still be said of the other resources and of `distinct_nodes` when patterns would be too many."""
    programme, has, nodes = model.programme, opening.kind.node.has, opening.nodes()
    for resource in binding_resources(has, [footprint.need for footprint in opening.placed]):
        name = f"capacity[{opening.name},{model.problem.resources.names[resource]}"
        terms = [
            (variable, footprint.need[resource] * _PARTS // has[resource])
            for footprint, variable in opening.placed.items()
        ]
        programme.at_most(f"{name}]", [*terms, *times(-_PARTS, nodes)], 0)
        for at_most in (1, 2):
            large = [
                (variable, 1)
                for footprint, variable in opening.placed.items()
                if footprint.need[resource] * (at_most + 1) > has[resource]
            ]
            programme.at_most(f"{name},{at_most}]", [*large, *times(-at_most, nodes)], 0)
    for footprint, variable in opening.placed.items():
        if footprint.sole:
            programme.at_most(f"eligibility[{opening.name},distinct]", [(variable, 1), *times(-1, nodes)], 0)


def _without_gpus(model: Model, kind: NodeKind) -> None:
    """At a coarse grain, pieces with no GPU are held only to what their kind has left in all."""
    pieces = {footprint: terms for footprint, terms in _pieces_of(model, kind).items() if not footprint.need[GPUS]}
    if kind.by_node or not pieces:
        return
    nodes, occupancy = [node for cell in kind.cells.values() for node in (*cell.plain, *cell.shared)], model.occupancy
    for resource, has in enumerate(kind.node.has):
        if has < UNLIMITED and any(footprint.need[resource] for footprint in pieces):
            unit = max(1, has // _PARTS)
            terms = [
                term for footprint, counts in pieces.items() for term in times(footprint.need[resource] // unit, counts)
            ]
            terms += [
                (model.leaves[job], -load[resource] // unit)
                for node in nodes
                for job, load in occupancy.leavers[node].items()
            ]
            free = sum(-(-max(0, occupancy.left[node][resource]) // unit) for node in nodes)
            model.programme.at_most(f"capacity[{kind.name},{model.problem.resources.names[resource]}]", terms, free)
