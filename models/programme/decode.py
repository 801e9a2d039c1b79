"""From counts to names: which jobs are placed, and on which nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from gpuplan.models.problem import Gang, Nodes
from gpuplan.models.programme.classes import Form
from gpuplan.models.programme.model import Model, Opening
from gpuplan.models.programme.patterns import Footprint, footprint
from gpuplan.models.programme.places import Cell, Kind, Lot


def decode(model: Model, values: Sequence[int]) -> dict[Gang, Nodes]:
    """Where every job lies. If the packing was not exact, a job may get too few nodes, or some that are too full."""
    placed = {
        gang: gang.home
        for gang in model.problem.gangs
        if gang.running and not gang.must_leave and not (gang in model.leaves and values[model.leaves[gang]])
    }
    segments = _segments(model, values, _Naming(model, values).instances)
    for each in sorted(model.classes, key=lambda each: -each.level):
        gangs = iter(each.gangs)
        for form, variable in each.counts.items():
            for gang in islice(gangs, values[variable]):
                taken = islice(segments[form], gang.instances // form.shape.segment)
                placed[gang] = tuple(node for segment in taken for node in segment)
    return placed


def _segments(model: Model, values: Sequence[int], instances: dict[Lot, list[int]]) -> dict[Form, Iterator[list[int]]]:
    """Each form's segments, those that serve the highest level first."""
    found: dict[Form, list[tuple[int, list[int]]]] = {form: [] for form in model.forms}
    loose: defaultdict[tuple[Form, str | None], list[int]] = defaultdict(list)
    for lot, nodes in sorted(instances.items(), key=lambda pair: -pair[0].level):
        size = lot.form.shape.segment
        if lot.unit == size:
            found[lot.form] += [(lot.level, nodes[first : first + size]) for first in range(0, len(nodes), size)]
        else:
            loose[lot.form, lot.domain] += nodes
    for (form, domain), gathered in model.gathered.items():
        left = iter(loose[form, domain])
        for level, variable in gathered:
            found[form] += [(level, list(islice(left, form.shape.segment))) for _ in range(values[variable])]
    return {form: (nodes for _, nodes in sorted(each, key=lambda pair: -pair[0])) for form, each in found.items()}


class _Naming:
    """Gives out whole nodes: first to the counts that are tied to a domain, then to those that are not."""

    def __init__(self, model: Model, values: Sequence[int]) -> None:
        self._values = values
        self.instances: dict[Lot, list[int]] = defaultdict(list)
        self._free: dict[Cell, list[int]] = {
            cell: [node for node in reversed(cell.plain) if all(values[model.leaves[gang]] for gang in model.on[node])]
            for kind in model.kinds
            for cell in kind.cells.values()
        }
        for shared in model.shared:
            if shared.cleared is not None and values[shared.cleared]:
                self._free[shared.cell].append(shared.node)
            for lot in shared.lots:
                self.instances[lot] += [shared.node] * (values[lot.variable] * lot.unit)
        for pooled in (False, True):
            for lot in model.whole:
                if (lot.domain is None) == pooled and values[lot.variable]:
                    each = lot.kind.host.gpus // lot.form.shape.gpus
                    cell = None if pooled else lot.kind.cells[lot.domain]
                    nodes = self._take(lot.kind, cell, values[lot.variable] * lot.unit // each)
                    self.instances[lot] = [node for node in nodes for _ in range(each)]
            for opening in model.openings:
                if (opening.cell is None) == pooled:
                    self._open(opening)

    def _take(self, kind: Kind, cell: Cell | None, count: int) -> list[int]:
        nodes: list[int] = []
        for each in [cell] if cell else sorted(kind.cells.values(), key=lambda each: len(self._free[each])):
            free = self._free[each]
            while free and len(nodes) < count:
                nodes.append(free.pop())
        return nodes

    def _open(self, opening: Opening) -> None:
        values, packing = self._values, opening.packing
        nodes = self._take(opening.kind, opening.cell, sum(values[variable] for variable, _ in opening.nodes()))
        if packing.patterns is None or not packing.exact:
            self._first_fit(opening, nodes)
            return
        units: defaultdict[Footprint, list[Lot]] = defaultdict(list)
        for lot in opening.lots:
            units[packing.footprints[lot.form]] += [lot] * values[lot.variable]
        for pattern, variable in zip(packing.patterns, opening.patterns, strict=True):
            for _ in range(values[variable]):
                node = nodes.pop()
                for lot in (units[each].pop() for each, count in pattern for _ in range(count)):
                    self.instances[lot] += [node] * lot.unit

    def _first_fit(self, opening: Opening, nodes: list[int]) -> None:
        """Largest first, which wastes nothing when the sizes divide each other."""
        host = opening.kind.host
        left = dict.fromkeys(nodes, (host.gpus, host.cpus, host.memory))
        for lot in sorted(opening.lots, key=lambda lot: footprint(lot.form, host)[:3], reverse=True):
            need, shape, units = footprint(lot.form, host), lot.form.shape, self._values[lot.variable]
            for node in list(left) if units else ():
                gpus, cpus, memory = left[node]
                count = min(units, shape.room(gpus, cpus, memory) // lot.unit)
                left[node] = gpus - count * need.gpus, cpus - count * need.cpus, memory - count * need.memory
                self.instances[lot] += [node] * (count * lot.unit)
                units -= count
                if not left[node][0]:
                    del left[node]
                if not units:
                    break
