"""From counts to names: which jobs are placed, and on which nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import GPUS, minus, times
from gpuplan.models.problem.topology import Nodes
from gpuplan.models.programme.classes import Family, Form, JobClass
from gpuplan.models.programme.linear import total
from gpuplan.models.programme.model import Model, Opening
from gpuplan.models.programme.places import Cell, Footprint, NodeKind
from gpuplan.models.programme.routes import Stock

_Placed = tuple[JobClass, list[Nodes]]


class Decoded(NamedTuple):
    leaving: list[PlannedJob]
    """The running jobs that leave their nodes, to move or to stop."""
    arriving: list[_Placed]
    """Each class with the nodes of as many of its jobs as arrive. At a coarse grain these may not hold them."""
    growing: list[_Placed]
    """The same for the segments that elastic jobs gain."""


def decode(model: Model, values: Sequence[int]) -> Decoded:
    segments, arriving, growing = _segments(model, values), list[_Placed](), list[_Placed]()
    beyond: dict[Family | None, list[Nodes]] = {}
    for family in model.demand.families:
        layouts = _layouts(family, values, segments)
        if family.by_size:
            minimums, beyond[family] = _cut(family.classes[0].job, list(layouts))
            layouts = iter(minimums)
        elif not family.scopes:
            layouts = iter(beyond[family.classes[0].minimum])
        for each in family.classes:
            if count := values[each.variable]:
                (growing if each.growth else arriving).append((each, [next(layouts, ()) for _ in range(count)]))
    return Decoded([job for job, leaves in model.leaves.items() if values[leaves]], arriving, growing)


def _cut(job: PlannedJob, layouts: list[Nodes]) -> tuple[list[Nodes], list[Nodes]]:
    """The nodes of some elastic jobs like this one, as their minimums and their further segments."""
    least, step = job.shape.instances, job.shape.roles[0].segment
    extras = [nodes[first : first + step] for nodes in layouts for first in range(least, len(nodes), step)]
    return [nodes[:least] for nodes in layouts], extras


def _layouts(family: Family, values: Sequence[int], segments: dict[Form, Iterator[list[int]]]) -> Iterator[Nodes]:
    """The nodes of each of a family's jobs that is placed."""
    for scope in family.scopes:
        forms = [[form for form, jobs in choices for _ in range(total(jobs, values))] for choices in scope.choices]
        for chosen in zip(*forms, strict=False):
            parts = (
                islice(segments[form], role.instances // role.segment)
                for role, form in zip(family.shape.roles, chosen, strict=True)
            )
            yield tuple(node for part in parts for segment in part for node in segment)


def _segments(model: Model, values: Sequence[int]) -> dict[Form, Iterator[list[int]]]:
    """Domains give their pieces to the segments that are tied to them before any other form gets one."""
    naming = _Naming(model, values)
    stocked: dict[Stock, Iterator[list[int]]] = {}
    for stock in model.routes.stocks.values():
        made = []
        for site in stock.sites.values():
            if values[site.variable]:
                nodes = [
                    node
                    for cell, given in zip(site.cells, site.given, strict=True)
                    for node in naming.take(cell, stock.footprint, total(given, values))
                ]
                made += [nodes[first : first + stock.segment] for first in range(0, len(nodes), stock.segment)]
        stocked[stock] = iter(made)
    naming.open_anywhere()
    found: dict[Form, list[list[int]]] = {}
    for form, sources in model.routes.of.items():
        found[form] = []
        for source, variable in sources.items():
            if isinstance(source, Stock):
                found[form] += islice(stocked[source], values[variable])
            elif values[variable]:
                found[form] += (
                    [node] * form.segment for node in naming.take(source, source.footprints[form], values[variable])
                )
    return {form: iter(segments) for form, segments in found.items()}


class _Naming:
    """Gives out whole nodes, and the places for smaller pieces."""

    def __init__(self, model: Model, values: Sequence[int]) -> None:
        self._model, self._values = model, values
        leavers, leaves = model.occupancy.leavers, model.leaves
        self._whole: dict[Cell, list[int]] = {
            cell: [
                node
                for node in reversed(cell.plain)
                if all(values[leaves[job]] for job, load in leavers[node].items() if load[GPUS])
            ]
            for kind in model.kinds
            for cell in kind.cells.values()
        }
        self._places: defaultdict[tuple[Cell, Footprint], list[int]] = defaultdict(list)
        for shared in model.shared:
            if shared.cleared is not None and values[shared.cleared]:
                self._whole[shared.cell].append(shared.node)
            for footprint, variable in shared.placed.items():
                if values[variable]:
                    self._places[shared.cell, footprint] += [shared.node] * values[variable]
        for opening in model.openings:
            if opening.cell:
                self._open(opening, opening.cell)

    def open_anywhere(self) -> None:
        for opening in self._model.openings:
            if not opening.cell:
                self._open(opening, opening.kind)

    def take(self, place: NodeKind | Cell, footprint: Footprint | None, count: int) -> list[int]:
        """Nodes for so many pieces, or so many whole nodes. A kind gives from the cells that have the fewest."""
        kind, cells = (place, list(place.cells.values())) if isinstance(place, NodeKind) else (place.kind, [place])
        whole = footprint is None or kind.is_whole(footprint)
        nodes: list[int] = []
        for free in sorted(
            (self._whole[cell] if whole or not footprint else self._places[cell, footprint] for cell in cells), key=len
        ):
            while free and len(nodes) < count:
                nodes.append(free.pop())
        return nodes

    def _open(self, opening: Opening, place: NodeKind | Cell) -> None:
        values, packing, cell_of = self._values, opening.packing, self._model.routes.cell_of
        nodes = self.take(place, None, total(opening.nodes(), values))
        if packing.patterns is None or not packing.exact:
            self._first_fit(opening, nodes)
            return
        pieces: defaultdict[Footprint, list[Footprint]] = defaultdict(list)
        for footprint, variable in opening.placed.items():
            pieces[packing.counted_as[footprint]] += [footprint] * values[variable]
        for pattern, variable in zip(packing.patterns, opening.patterns, strict=True):
            for _ in range(values[variable]):
                node = nodes.pop()
                for footprint in (pieces[each].pop() for each, count in pattern for _ in range(count)):
                    self._places[cell_of[node], footprint].append(node)

    def _first_fit(self, opening: Opening, nodes: list[int]) -> None:
        """Largest first, which wastes nothing when the sizes divide each other."""
        left, cell_of = dict.fromkeys(nodes, opening.kind.node.has), self._model.routes.cell_of
        for footprint in sorted(opening.placed, key=lambda footprint: footprint.need, reverse=True):
            pieces = self._values[opening.placed[footprint]]
            for node in list(left) if pieces else ():
                count = min(pieces, footprint.most_in(left[node]))
                left[node] = minus(left[node], times(count, footprint.need))
                self._places[cell_of[node], footprint] += [node] * count
                pieces -= count
                if not left[node][GPUS]:
                    del left[node]
                if not pieces:
                    break
