"""The variables that take each form's segments to kinds of node or, where they span nodes, to domains."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.programme.classes import Form
from gpuplan.models.programme.demand import Demand
from gpuplan.models.programme.linear import Hinted, Sum, times
from gpuplan.models.programme.places import Cell, Footprint, NodeKind


class Site(NamedTuple):
    """The segments that some cells of one domain make up, and the instances that each cell gives to them."""

    variable: int
    cells: tuple[Cell, ...]
    given: tuple[Sum, ...]


@dataclass(eq=False)
class Stock:
    """Segments of one size and footprint that are made of the same kinds of node, in whichever domain."""

    name: str
    segment: int
    footprint: Footprint
    sites: dict[str | None, Site] = field(default_factory=dict)
    used: Sum = field(default_factory=list)


class Routes:
    def __init__(self, demand: Demand, kinds: Sequence[NodeKind], programme: Hinted) -> None:
        self._programme = programme
        self.of: dict[Form, dict[NodeKind | Stock, int]] = {form: {} for form in demand.forms}
        """The variable that counts a form's segments from each source."""
        self.pieces: defaultdict[NodeKind | Cell, defaultdict[Footprint, Sum]] = defaultdict(lambda: defaultdict(list))
        """The pieces that each kind must hold somewhere, and each cell in its domain."""
        self.instances: defaultdict[Hashable, defaultdict[int, Sum]] = defaultdict(lambda: defaultdict(list))
        """The instances of each size that come to each pool."""
        self.outlasting: defaultdict[tuple[PlannedJob, bool], Sum] = defaultdict(list)
        """What arrives on each job's reserved nodes and outlasts its date: GPUs, and apart, instances with none."""
        self.stocks: dict[Hashable, Stock] = {}
        self.cell_of = {
            node: cell for kind in kinds for cell in kind.cells.values() for node in (*cell.plain, *cell.shared)
        }
        self.hinted_on: defaultdict[int, Counter[Footprint]] = defaultdict(Counter)
        """The pieces that each node gets in the hinted plan."""
        self._hints: Counter[Hashable] = Counter()
        self._in_domain: defaultdict[str | None, list[NodeKind]] = defaultdict(list)
        for kind in kinds:
            for domain in () if kind.alone else kind.cells:
                self._in_domain[domain].append(kind)
        self._read_hints(demand)
        alike: defaultdict[tuple[NodeKind, ...], list[str | None]] = defaultdict(list)
        for domain, here in self._in_domain.items():
            alike[tuple(here)].append(domain)
        for kind in kinds:
            self._route_to(kind)
        for form in demand.forms:
            for present, domains in alike.items() if form.segment > 1 or form.distinct_domains else ():
                self._route_through(form, tuple(kind for kind in present if form in kind.footprints), domains)

    def _read_hints(self, demand: Demand) -> None:
        for form, nodes in demand.hinted_segments:
            cell = self.cell_of[nodes[0]]
            footprint = cell.kind.footprints[form]
            if not cell.kind.gathers(form):
                self._hints[form, cell.kind] += 1
                self.hinted_on[nodes[0]][footprint] += 1
                continue
            stock = _stock_key(form, tuple(kind for kind in self._in_domain[cell.domain] if form in kind.footprints))
            self._hints[form, stock] += 1
            self._hints[stock, cell.domain] += 1
            for node in nodes:
                self._hints[stock, self.cell_of[node]] += 1
                self.hinted_on[node][footprint] += 1

    def _route_to(self, kind: NodeKind) -> None:
        for form, footprint in kind.footprints.items():
            if not kind.gathers(form):
                variable = self.of[form][kind] = self._programme.add(
                    f"routed[{form.name},{kind.name}]", form.most, self._hints[form, kind]
                )
                self.pieces[kind][footprint].append((variable, 1))
                self._arrive(form, kind, [(variable, form.segment)])

    def _route_through(self, form: Form, kinds: tuple[NodeKind, ...], domains: list[str | None]) -> None:
        if not kinds:
            return
        key = _stock_key(form, kinds)
        if key not in self.stocks:
            self.stocks[key] = Stock(
                f"{form.name},{'+'.join(kind.name for kind in kinds)}", form.segment, kinds[0].footprints[form]
            )
        stock = self.stocks[key]
        for domain in domains:
            if domain not in stock.sites:
                self._add_site(stock, key, form, tuple(kind.cells[domain] for kind in kinds))
        if stock.sites and stock not in self.of[form]:
            self.of[form][stock] = self._programme.add(
                f"routed[{form.name},{stock.name}]", form.most, self._hints[form, key]
            )
            stock.used.append((self.of[form][stock], 1))

    def _add_site(self, stock: Stock, key: Hashable, form: Form, cells: tuple[Cell, ...]) -> None:
        """A site of one cell needs no variables for what its cells give."""
        rooms = [cell.room_for(stock.footprint) for cell in cells]
        most = min(sum(rooms) // stock.segment, 1 if form.distinct_domains else sum(rooms))
        if not most:
            return
        domain, add = cells[0].domain, self._programme.add
        variable = add(f"segments[{stock.name},{domain}]", most, self._hints[key, domain])
        given: list[Sum] = [[(variable, stock.segment)]]
        if len(cells) > 1:
            given = [
                [(add(f"given[{stock.name},{domain},{cell.kind.name}]", room, self._hints[key, cell]), 1)]
                for cell, room in zip(cells, rooms, strict=True)
            ]
        stock.sites[domain] = Site(variable, cells, tuple(given))
        for cell, terms in zip(cells, given, strict=True):
            self.pieces[cell][stock.footprint] += terms
            self._arrive(form, cell.kind, terms)

    def _arrive(self, form: Form, kind: NodeKind, instances: Sum) -> None:
        self.instances[kind.pool][form.gpus] += instances
        if kind.holder and kind.holder in form.outlasted:
            self.outlasting[kind.holder, form.gpus > 0] += times(form.gpus or 1, instances)


def _stock_key(form: Form, kinds: tuple[NodeKind, ...]) -> Hashable:
    outlasted = tuple([kind.holder in form.outlasted for kind in kinds])
    sole = form if form.distinct_nodes or form.distinct_domains else None
    return form.need, form.segment, sole, form.owner, kinds, outlasted
