"""The counted programme's variables. Each is created with the value that it has in the hinted plan."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from gpuplan.models.problem import Gang, Problem
from gpuplan.models.programme.classes import Conditions, Form, job_classes
from gpuplan.models.programme.linear import Hinted
from gpuplan.models.programme.patterns import Packing, choose_packing
from gpuplan.models.programme.places import Cell, Kind, Lot, may_leave, node_kinds, occupants

_MOST_NODE_VARIABLES = 30_000
_MOST_PATTERNS = 1_500
_LEAST_PATTERNS = 70
"""Enough for every packing of an 8-GPU node by GPUs alone."""
_MOST_UNCOUNTED = 3_000
"""Plain nodes get variables of their own where patterns cannot be exact, if that takes no more than this."""


@dataclass(eq=False)
class SharedNode:
    node: int
    cell: Cell
    lots: list[Lot]
    cleared: int | None
    """The variable that hands the whole node to its cell's count. None if some job on it must stay."""


@dataclass(eq=False)
class Opening:
    """Whole nodes that are opened for smaller instances."""

    name: str
    kind: Kind
    cell: Cell | None
    packing: Packing
    lots: list[Lot]
    full: list[int] = field(default_factory=list)
    """Variables that count nodes left full, and `partial` those left partial."""
    partial: list[int] = field(default_factory=list)
    patterns: list[int] = field(default_factory=list)

    def nodes(self) -> list[tuple[int, int]]:
        return [(variable, 1) for variable in (*self.full, *self.partial)]


class Model:
    def __init__(self, problem: Problem, conditions: Conditions, deadline: float | None) -> None:
        self.problem, self.conditions, self._deadline = problem, conditions, deadline
        self.check_clock()
        self.programme = Hinted()
        self.on = occupants(problem)
        self._classify()
        self.leaves = {
            gang: self.programme.add(f"leaves[{gang.id}]", 1, int(conditions.placed.get(gang) is not gang.home))
            for gang in problem.gangs
            if gang.running and may_leave(gang)
        }
        self.hinted_forms: dict[Gang, Form] = {}
        self._arriving: defaultdict[int, Counter[Form]] = defaultdict(Counter)
        self.instances: Counter[Form] = Counter()
        self._count_jobs()
        self.shared: list[SharedNode] = []
        self.openings: list[Opening] = []
        self.whole: list[Lot] = []
        self._cells_in: Counter[tuple[Form, str | None]] = Counter()
        self._count_nodes()
        self.segments: dict[Form, list[tuple[int, int]]] = {form: [] for form in self.forms}
        """The variables that count each form's segments, with the highest level that each serves."""
        self.gathered: dict[tuple[Form, str], list[tuple[int, int]]] = {}
        """The same for each domain in which segments are gathered from several lots."""

    def check_clock(self) -> None:
        if self._deadline is not None and time.monotonic() > self._deadline:
            raise TimeoutError

    def lots(self) -> list[Lot]:
        shared = [lot for node in self.shared for lot in node.lots]
        return [*self.whole, *shared, *(lot for opening in self.openings for lot in opening.lots)]

    def _classify(self) -> None:
        for gpus_only in (False, True):
            self.classes = job_classes(self.problem, self.conditions, gpus_only)
            self.forms = list({form: None for each in self.classes for form in each.forms})
            self.check_clock()
            self.kinds = node_kinds(self.problem, self.conditions, self.forms, self.on)
            size = sum(len(kind.parts) * len(cell.shared) for kind in self.kinds for cell in kind.cells.values())
            if size <= _MOST_NODE_VARIABLES:
                break

    def _count_jobs(self) -> None:
        placed, hosts = self.conditions.placed, self.problem.hosts
        for each in self.classes:
            first = each.gang
            arrivals = [gang for gang in each.gangs if placed.get(gang, gang.home) is not gang.home]
            for form in each.forms:
                hinted = [gang for gang in arrivals if hosts[placed[gang][0]].gpu_type == form.gpu_type]
                name = f"{'moves' if first.running else 'starts'}[{first.id},{form.name}]"
                each.counts[form] = self.programme.add(name, len(each.gangs), len(hinted))
                self.instances[form] += len(each.gangs) * first.instances
                for gang in hinted:
                    self.hinted_forms[gang] = form
                    for node in placed[gang]:
                        self._arriving[node][form] += 1

    def _count_nodes(self) -> None:
        for kind in self.kinds:
            self._cells_in.update(
                (form, domain) for domain in kind.cells for form in kind.whole if form.shape.segment > 1
            )
            self._cells_in.update(
                {(form, domain): 2 for domain in kind.cells for form in kind.parts if form.shape.segment > 1}
            )
        for kind in self.kinds:
            self._open(kind)
            for cell in kind.cells.values():
                for node in cell.shared:
                    self._share(cell, node)
            self._take_whole(kind)

    def _lot(
        self, form: Form, kind: Kind, cell: Cell | None, place: str, unit: int, room: int, nodes: list[int]
    ) -> Lot:
        hint = sum(self._arriving[node][form] for node in nodes if node in self._arriving) // unit
        variable = self.programme.add(f"placed[{form.name},{place}]", min(room, self.instances[form]) // unit, hint)
        level = kind.whole[form] if form in kind.whole else kind.parts[form]
        return Lot(form, kind, cell.domain if cell else None, level, unit, variable)

    def _open(self, kind: Kind) -> None:
        host, cells = kind.host, list(kind.cells.values())
        plain = sum(len(cell.plain) for cell in cells)
        if not (kind.parts and plain):
            return
        by_domain = host.domain is not None and any(form.shape.segment > 1 for form in kind.parts)
        groups = len(self.kinds) * (len(cells) if by_domain else 1)
        units = {form: self.instances[form] // form.unit(host) for form in kind.parts}
        packing = choose_packing(host, units, max(_LEAST_PATTERNS, _MOST_PATTERNS // groups))
        uncounted = plain * len(kind.parts)
        if uncounted < len(packing.patterns or ()) or (not packing.exact and uncounted <= _MOST_UNCOUNTED):
            for cell in cells:
                cell.shared, cell.plain = cell.shared + cell.plain, []
        elif by_domain:
            for cell in cells:
                if cell.plain:
                    self._opening(f"{kind.name},{cell.domain}", kind, cell, packing, cell.plain)
        else:
            self._opening(kind.name, kind, None, packing, [node for cell in cells for node in cell.plain])

    def _opening(self, name: str, kind: Kind, cell: Cell | None, packing: Packing, nodes: list[int]) -> None:
        self.check_clock()
        host, add = kind.host, self.programme.add
        hinted = [
            node for node in nodes if node in self._arriving and not kind.parts.keys().isdisjoint(self._arriving[node])
        ]
        lots = [
            self._lot(form, kind, cell, name, form.unit(host), len(nodes) * (host.gpus // form.shape.gpus), hinted)
            for form in kind.parts
        ]
        opening = Opening(name, kind, cell, packing, lots)
        self.openings.append(opening)
        loads = [sum(form.shape.gpus * count for form, count in self._arriving[node].items()) for node in hinted]
        if packing.patterns is None:
            full = sum(loads) // host.gpus if packing.exact else loads.count(host.gpus)
            partial = int(sum(loads) % host.gpus > 0) if packing.exact else len(loads) - full
            opening.full.append(add(f"opened_full[{name}]", len(nodes), full))
            opening.partial.append(add(f"opened_partial[{name}]", 1 if packing.exact else len(nodes), partial))
            return
        seen = Counter(self._pattern_on(node, kind, packing) for node in hinted)
        for pattern in packing.patterns:
            sizes = "+".join(f"{count}x{each.gpus}" for each, count in pattern)
            variable = add(f"opened[{name},{sizes}]", len(nodes), seen[frozenset(pattern)])
            opening.patterns.append(variable)
            full_node = sum(each.gpus * count for each, count in pattern) == host.gpus
            (opening.full if full_node else opening.partial).append(variable)

    def _pattern_on(self, node: int, kind: Kind, packing: Packing) -> frozenset[object]:
        units: Counter[object] = Counter()
        for form, count in self._arriving[node].items():
            units[packing.footprints[form]] += count // form.unit(kind.host)
        return frozenset(units.items())

    def _share(self, cell: Cell, node: int) -> None:
        self.check_clock()
        kind, host = cell.kind, self.problem.hosts[node]
        gpus, cpus, memory = self.left_beside(node, staying_only=True)
        lots = [
            self._lot(form, kind, cell, host.id, form.unit(host), room, [node])
            for form in kind.parts
            if (room := form.shape.room(gpus, cpus, memory)) >= form.unit(host)
        ]
        cleared = None
        if gpus == host.gpus:
            emptied = all(self.programme.hint[self.leaves[gang]] for gang in self.on[node])
            hint = emptied and not any(self.programme.hint[lot.variable] for lot in lots)
            cleared = self.programme.add(f"cleared[{host.id}]", 1, int(hint))
        self.shared.append(SharedNode(node, cell, lots, cleared))

    def left_beside(self, node: int, staying_only: bool) -> tuple[int, int, int]:
        """The GPUs, CPUs and memory left beside a node's jobs, or beside those that must stay."""
        host = self.problem.hosts[node]
        gpus, cpus, memory = host.gpus, host.cpus, host.memory
        for gang, count in self.on[node].items():
            if not (staying_only and gang in self.leaves):
                shape = gang.shape
                gpus, cpus, memory = gpus - count * shape.gpus, cpus - count * shape.cpus, memory - count * shape.memory
        return gpus, cpus, memory

    def _take_whole(self, kind: Kind) -> None:
        """Whole nodes are counted for each domain only for the forms whose segments span nodes."""
        host = kind.host
        nodes = {
            cell: [*cell.plain, *(node for node in cell.shared if self.leaves.keys() >= self.on[node].keys())]
            for cell in kind.cells.values()
        }
        everywhere = [node for each in nodes.values() for node in each]
        for form in kind.whole:
            self.check_clock()
            segment, unit = form.shape.segment, form.unit(host)
            if segment == unit:
                self.whole.append(self._lot(form, kind, None, kind.name, unit, len(everywhere) * unit, everywhere))
                continue
            for cell, here in nodes.items():
                unit = segment if self._cells_in[form, cell.domain] == 1 else 1
                if len(here) >= unit:
                    self.whole.append(self._lot(form, kind, cell, f"{kind.name},{cell.domain}", unit, len(here), here))
