"""The counted programme's variables: jobs and forms, their routes, and the nodes that hold the pieces."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from gpuplan.models import tuning
from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Cap
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import GPUS
from gpuplan.models.problem.topology import Nodes
from gpuplan.models.programme.classes import JobClass
from gpuplan.models.programme.demand import Demand
from gpuplan.models.programme.grain import Grain
from gpuplan.models.programme.linear import Hinted, Sum, times
from gpuplan.models.programme.patterns import Packing, choose_packing
from gpuplan.models.programme.places import Cell, Footprint, NodeKind, Occupancy, node_kinds
from gpuplan.models.programme.routes import Routes


@dataclass(eq=False)
class SharedNode:
    node: int
    cell: Cell
    placed: dict[Footprint, int]
    """The variable that counts the pieces of each footprint on it."""
    cleared: int | None
    """The variable that hands the whole node to its cell's count. None if some job on it must stay."""


@dataclass(eq=False)
class Opening:
    """Whole nodes that are opened for smaller pieces: of a cell, or of a kind in any domain."""

    name: str
    kind: NodeKind
    cell: Cell | None
    packing: Packing
    placed: dict[Footprint, int]
    full: list[int] = field(default_factory=list)
    """Variables that count nodes left full, and `partial` those left partial."""
    partial: list[int] = field(default_factory=list)
    patterns: list[int] = field(default_factory=list)

    def nodes(self) -> Sum:
        return [(variable, 1) for variable in (*self.full, *self.partial)]


class Model:
    """Raises TimeoutError once the deadline has passed."""

    def __init__(
        self, problem: Problem, hint: Mapping[PlannedJob, Nodes], grain: Grain, deadline: float | None
    ) -> None:
        self.problem, self._deadline = problem, deadline
        self.check_clock()
        self.programme = Hinted()
        self.demand = Demand(problem, hint, grain, self.programme)
        self.leaves = self.demand.leaves
        self.check_clock()
        self.occupancy = Occupancy(problem, self.leaves)
        self.kinds = node_kinds(problem, self.demand, self.occupancy)
        self.check_clock()
        self.routes = Routes(self.demand, self.kinds, self.programme)
        self.shared: list[SharedNode] = []
        self.openings: list[Opening] = []
        for kind in self.kinds:
            self._place_pieces(kind)

    def check_clock(self) -> None:
        if self._deadline is not None and time.monotonic() > self._deadline:
            raise TimeoutError

    def stopped(self, job: PlannedJob) -> Sum:
        """Whether a job that may leave its nodes does, and does not move."""
        return [(self.leaves[job], 1), *times(-1, self.demand.started[job.index])]

    def all_start(self, each: JobClass) -> Sum:
        """It can be 1 only if all the jobs of a class start."""
        programme, started, count = self.programme, self.demand.started[each.job.index], len(each.jobs)
        if count == 1:
            return started
        gate = programme.add(f"all_start[{each.job.id}]", 1, int(programme.hinted(started) == count))
        programme.require(f"all_start[{each.job.id}]", [*started, (gate, -count)], lower=0)
        return [(gate, 1)]

    @cached_property
    def at_home(self) -> defaultdict[int, list[PlannedJob]]:
        """The running jobs on each node."""
        jobs: defaultdict[int, list[PlannedJob]] = defaultdict(list)
        for job in self.problem.running:
            for node in job.home:
                jobs[node].append(job)
        return jobs

    @cached_property
    def exceeded(self) -> set[Cap]:
        """The caps that the running jobs are already past."""
        held: Counter[Cap] = Counter()
        for job in self.problem.running:
            held.update(dict(job.caps))
        return {cap for cap, amount in held.items() if amount > cap.most}

    def _place_pieces(self, kind: NodeKind) -> None:
        """Whole nodes are only counted. So are pieces with no GPU, unless the grain is exact."""
        parts: Counter[Footprint] = Counter()
        for form, footprint in kind.footprints.items():
            if not kind.is_whole(footprint) and (form.gpus or kind.by_node):
                parts[footprint] += form.most * (form.segment if kind.gathers(form) else 1)
        self._open(kind, parts)
        for cell in kind.cells.values():
            self.check_clock()
            for node in cell.shared:
                self._share(cell, node, parts)

    def _open(self, kind: NodeKind, parts: Counter[Footprint]) -> None:
        cells = list(kind.cells.values())
        plain = sum(len(cell.plain) for cell in cells)
        if not (parts and plain):
            return
        by_domain = any(kind.gathers(form) and footprint in parts for form, footprint in kind.footprints.items())
        groups = len(self.kinds) * (len(cells) if by_domain else 1)
        packing = choose_packing(kind.node.has, parts, max(tuning.LEAST_PATTERNS, tuning.MOST_PATTERNS // groups))
        uncounted = plain * len(parts)
        if uncounted < len(packing.patterns or ()) or (
            not packing.exact and self.demand.rounding.exact and uncounted <= tuning.MOST_UNCOUNTED
        ):
            for cell in cells:
                cell.shared, cell.plain = cell.shared + cell.plain, []
        elif by_domain:
            for cell in cells:
                if cell.plain:
                    self._opening(f"{kind.name},{cell.domain}", kind, cell, packing, parts, cell.plain)
        else:
            self._opening(kind.name, kind, None, packing, parts, [node for cell in cells for node in cell.plain])

    def _opening(
        self,
        name: str,
        kind: NodeKind,
        cell: Cell | None,
        packing: Packing,
        parts: Counter[Footprint],
        nodes: list[int],
    ) -> None:
        self.check_clock()
        size, add, hinted_on = kind.node.gpus, self.programme.add, self.routes.hinted_on
        hinted: list[dict[Footprint, int]] = [
            here
            for node in nodes
            if node in hinted_on and (here := {each: count for each, count in hinted_on[node].items() if each in parts})
        ]
        totals: Counter[Footprint] = Counter()
        for here in hinted:
            totals.update(here)
        placed = {
            each: add(
                f"placed[{each.need[GPUS]}gpu,{name}]",
                min(most, len(nodes) * each.most_in(kind.node.has)),
                totals[each],
            )
            for each, most in parts.items()
        }
        opening = Opening(name, kind, cell, packing, placed)
        self.openings.append(opening)
        if packing.patterns is None:
            loads = [sum(each.need[GPUS] * count for each, count in here.items()) for here in hinted]
            full = sum(loads) // size if packing.exact else loads.count(size)
            partial = int(sum(loads) % size > 0) if packing.exact else len(loads) - full
            opening.full.append(add(f"opened_full[{name}]", len(nodes), full))
            opening.partial.append(add(f"opened_partial[{name}]", 1 if packing.exact else len(nodes), partial))
            return
        seen = Counter(_pattern_of(here, packing) for here in hinted)
        for pattern in packing.patterns:
            sizes = "+".join(f"{count}x{each.need[GPUS]}" for each, count in pattern)
            opening.patterns.append(add(f"opened[{name},{sizes}]", len(nodes), seen[frozenset(pattern)]))
            full_node = sum(each.need[GPUS] * count for each, count in pattern) == size
            (opening.full if full_node else opening.partial).append(opening.patterns[-1])

    def _share(self, cell: Cell, node: int, parts: Counter[Footprint]) -> None:
        programme, name = self.programme, self.problem.topology.nodes[node].id
        room, hinted = self.occupancy.most[node], self.routes.hinted_on.get(node, Counter[Footprint]())
        placed = {
            each: programme.add(f"placed[{each.need[GPUS]}gpu,{name}]", min(most, count), hinted[each])
            for each, most in parts.items()
            if (count := each.most_in(room))
        }
        cleared = None
        if room[GPUS] == cell.kind.node.gpus > 0:
            emptied = all(
                programme.hint[self.leaves[job]] for job, load in self.occupancy.leavers[node].items() if load[GPUS]
            )
            taken = any(programme.hint[variable] for each, variable in placed.items() if each.need[GPUS])
            cleared = programme.add(f"cleared[{name}]", 1, int(emptied and not taken))
        self.shared.append(SharedNode(node, cell, placed, cleared))


def _pattern_of(pieces: dict[Footprint, int], packing: Packing) -> frozenset[tuple[Footprint, int]]:
    counted: Counter[Footprint] = Counter()
    for each, count in pieces.items():
        counted[packing.counted_as[each]] += count
    return frozenset(counted.items())
