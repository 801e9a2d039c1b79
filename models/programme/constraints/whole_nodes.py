"""The part of the rule `capacity` that counts whole nodes, cell by cell and kind by kind."""

from __future__ import annotations

from collections import Counter, defaultdict

from gpuplan.models.problem.resources import GPUS
from gpuplan.models.programme.linear import Hinted, Sum, times
from gpuplan.models.programme.model import Model
from gpuplan.models.programme.places import Cell, NodeKind


def whole_nodes(model: Model) -> None:
    """Those taken and opened are at most those that are empty, or freed by the jobs that leave."""
    programme, leavers = model.programme, model.occupancy.leavers
    taken: defaultdict[NodeKind | Cell, Sum] = defaultdict(list)
    for place, pieces in model.routes.pieces.items():
        kind = place if isinstance(place, NodeKind) else place.kind
        taken[place] += (term for footprint, terms in pieces.items() if kind.is_whole(footprint) for term in terms)
    for opening in model.openings:
        taken[opening.cell or opening.kind] += opening.nodes()
    freed: defaultdict[Cell, Counter[int]] = defaultdict(Counter)
    empty: dict[Cell, int] = {}
    for shared in model.shared:
        if shared.cleared is not None:
            freed[shared.cell][shared.cleared] += 1
    for kind in model.kinds:
        everywhere = list(taken[kind])
        for cell in kind.cells.values():
            held = [model.leaves[job] for node in cell.plain for job, load in leavers[node].items() if load[GPUS]]
            freed[cell].update(held)
            empty[cell] = len(cell.plain) - len(held)
            terms = [*taken[cell], *times(-1, freed[cell].items())]
            if taken[cell]:
                programme.require(f"capacity[{kind.name},{cell.domain}]", terms, upper=empty[cell])
            everywhere += terms
        programme.at_most(f"capacity[{kind.name}]", everywhere, sum(empty[cell] for cell in kind.cells.values()))
    # A job that has a form for each size can use a rack's scraps, so rounding by those sizes gains nothing.
    sizes = {role.segment for family in model.demand.families if not family.by_size for role in family.shape.roles}
    for cells, segments in _segments_of_whole_nodes(model).items():
        gains = sum((freed[cell] for cell in cells[1:]), freed[cells[0]])
        _round_down(
            programme,
            f"capacity[{cells[0].kind.name},{cells[0].domain}",
            segments,
            sizes,
            gains,
            sum(map(empty.__getitem__, cells)),
        )


def _segments_of_whole_nodes(model: Model) -> dict[tuple[Cell, ...], Sum]:
    """For some cells of one domain, the segments that lie wholly in them, each with its number of nodes."""
    by_domain: defaultdict[str | None, defaultdict[tuple[Cell, ...], Sum]] = defaultdict(lambda: defaultdict(list))
    for stock in model.routes.stocks.values():
        for domain, site in stock.sites.items():
            if all(cell.kind.is_whole(stock.footprint) for cell in site.cells):
                by_domain[domain][site.cells].append((site.variable, stock.segment))
    return {
        cells: [term for inner, terms in groups.items() if set(inner) <= set(cells) for term in terms]
        for groups in by_domain.values()
        for cells in groups
    }


def _round_down(programme: Hinted, name: str, taken: Sum, sizes: set[int], freed: Counter[int], empty: int) -> None:
    """Rows that every integer answer keeps anyway: a rack's scraps add up to no segment.

    They are the mixed-integer roundings of its row by each size of segment, counted from nobody leaving and from
    everybody leaving. Without them the linear relaxation builds large segments from the cheap nodes of many racks.
    """
    most = empty + freed.total()
    for size in sorted({nodes for _, nodes in taken if nodes > 1} & sizes):
        if empty % size == 0 and all(nodes % size == 0 for nodes in freed.values()):
            continue
        segments = [(variable, nodes // size) for variable, nodes in taken if nodes >= size]
        short, spare = size - empty % size, most % size
        gains = [(variable, -(nodes // size * short + min(short, nodes % size))) for variable, nodes in freed.items()]
        programme.at_most(f"{name},by{size}]", [*times(short, segments), *gains], empty // size * short)
        losses = [
            (variable, -(nodes // size * (size - spare) + max(0, nodes % size - spare)))
            for variable, nodes in freed.items()
        ]
        upper = most // size * (size - spare) + sum(factor for _, factor in losses)
        programme.at_most(f"{name},by{size},all]", [*times(size - spare, segments), *losses], upper)
