"""Slurm's rules for `topology/block`, as segments and selectors, so that no plan asks for what Slurm would refuse.

A job of N nodes with no segment must lie in one aggregate, the smallest that holds N, and within it in at most
ceil(N / L) groups of the next size down, L. One block always satisfies that, and so does any subset of such a choice.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from math import ceil
from typing import Literal

from gpuplan.api.adapters.slurm.jobs.unplannable import Unplannable
from gpuplan.api.adapters.slurm.read.records import JobRecord
from gpuplan.api.adapters.slurm.read.topology import Layout
from gpuplan.api.adapters.slurm.translate.nodes import Inventory

Segment = int | Literal["auto"] | None

IDLE = 0.0
"""A node's obstacle says how hard it is to get: `IDLE`, `SPARE`, `UNPROTECTED`, or when its protection ends."""
SPARE = 1.0
UNPROTECTED = 2.0


@dataclass(frozen=True)
class Confinement:
    """What the topology adds to a job's request."""

    segment: Segment = None
    sets: dict[str, frozenset[str]] = field(default_factory=dict)
    distinct_domains: bool = False
    within: str | None = None


class Blocks:
    """`obstacles` says for each busy node how hard it is to get."""

    def __init__(self, inventory: Inventory, obstacles: Mapping[str, float]) -> None:
        self._inventory = inventory
        self._obstacles = obstacles
        self._confine = cache(self._work_out)

    def confine(
        self, job: JobRecord, size: int, usable: frozenset[str], in_comment: Segment, promised: Sequence[str]
    ) -> Confinement:
        """`in_comment` is the segment in the job's comment, and `promised` are nodes that a plan has named."""
        segment = job.segment if job.segment <= size else 0
        # The releases that report a job's segment are those that let it exceed the block size.
        confined = self._confine(size, usable, segment, bool(job.segment_size), in_comment, tuple(promised))
        if not 0 < segment < size:
            return confined
        spread = "SPREAD_SEGMENTS" in job.flags
        within = (
            self._aggregates(usable, size, size // segment * spread) if "CONSOLIDATE_SEGMENTS" in job.flags else None
        )
        return replace(confined, distinct_domains=spread, within=within)

    def _aggregates(self, usable: frozenset[str], size: int, least_blocks: int) -> str | None:
        """The label of the smallest aggregates that hold a job. None if that is the whole cluster."""
        topology = self._inventory.topology
        layout = next(filter(None, map(topology.blocks_of, sorted(usable))), None)
        if layout is None:
            return None
        blocks = max(ceil(size / layout.base), least_blocks)
        width = next((width for width in _widths(layout) if width >= blocks), None)
        if width is None:
            return None
        aggregates = {
            names[0]: [node for name in names for node in layout.racks[name]]
            for names in _chunks(list(layout.racks), width)
        }
        return self._inventory.level(
            f"aggregate:{layout.name}{':' * bool(layout.name)}{width * layout.base}", aggregates
        )

    def _work_out(
        self,
        size: int,
        usable: frozenset[str],
        segment: int,
        wide_segments: bool,
        in_comment: Segment,
        promised: Sequence[str],
    ) -> Confinement:
        topology = self._inventory.topology
        if size == 1:
            return Confinement()
        for layout in topology.layouts:
            inside = frozenset(node for node in usable if topology.blocks_of(node) is layout)
            if len(inside) < size:
                continue
            sets = {} if inside == usable else {f"in-blocks:{layout.name}": self._all_of(layout)}
            largest = max(Counter(map(topology.domain, inside)).values())
            if segment > layout.base and not wide_segments:
                raise Unplannable(f"Slurm refuses a --segment larger than its block size, {layout.base}.")
            if largest < segment < size:
                raise Unplannable(f"The planner cannot place a --segment larger than a block of {largest} nodes.")
            if size <= largest or 0 < segment < size:
                return Confinement(segment or size, sets)
            if isinstance(in_comment, int) and in_comment < size:
                raise Unplannable("Slurm's block rules do not see a segment in the comment. Submit it with --segment.")
            return self._span(layout, inside, size, promised)
        outside = self._inventory.where("no-block", lambda node: not topology.blocks_of(node.record.name))
        return Confinement(segment or in_comment, {} if usable <= outside else {"no-block": outside})

    def _all_of(self, layout: Layout) -> frozenset[str]:
        return frozenset(
            node for node in self._inventory.machines if self._inventory.topology.blocks_of(node) is layout
        )

    def _span(self, layout: Layout, usable: frozenset[str], size: int, promised: Sequence[str]) -> Confinement:
        """Name blocks for a job that is larger than any one, and leave the planner to choose where that is safe."""
        shape = _Span(layout, size)
        up = {node for node in usable if self._inventory.machines[node].state == "up"}
        levels = sorted({self._obstacles.get(node, IDLE) for node in up})

        def within(level: float) -> list[str] | None:
            return shape.choose({node for node in up if self._obstacles.get(node, IDLE) <= level})

        if promised and up.issuperset(promised) and (kept := shape.choose(set(promised))):
            return self._in(layout, kept)
        easiest = bisect_left(levels, True, key=lambda level: within(level) is not None)
        chosen = within(levels[easiest]) if easiest < len(levels) else None
        if chosen is None:
            if (closed := shape.choose(set(usable))) is None:
                raise Unplannable(f"Slurm's block rules allow no {size} nodes that it may use. Try --segment.")
            return self._in(layout, closed)
        aggregate = shape.aggregate_of(chosen[0])
        if levels[easiest] > SPARE and (segment := shape.safe_segment(aggregate, up)):
            return Confinement(segment, self._in(layout, aggregate).sets)
        return self._in(layout, chosen)

    def _in(self, layout: Layout, blocks: Sequence[str]) -> Confinement:
        nodes = self._all_of(layout).intersection(node for block in blocks for node in layout.racks[block])
        return Confinement(None, {f"blocks:{layout.name}{':' * bool(layout.name)}{','.join(blocks)}": nodes})


class _Span:
    """The aggregates and groups that bind an unsegmented job of `size` nodes."""

    def __init__(self, layout: Layout, size: int) -> None:
        self._racks, self._size = layout.racks, size
        blocks = list(layout.racks)
        base = layout.base
        widths = _widths(layout)
        inner = max((width for width in widths if width * base < size), default=1)
        outer = next((width for width in widths if width * base >= size), None)
        if outer is None:
            # Above the largest size the whole cluster is the aggregate, but Slurm leaves out an incomplete last group.
            outer, blocks = len(blocks), blocks[: len(blocks) - len(blocks) % inner]
        self._most_groups = ceil(size / (inner * base))
        self._aggregates = [_chunks(aggregate, inner) for aggregate in _chunks(blocks, outer)]

    def choose(self, nodes: set[str]) -> list[str] | None:
        """Blocks within which any placement is accepted, and which hold the job on `nodes`."""
        for groups in self._aggregates:
            counts = [sum(node in nodes for block in group for node in self._racks[block]) for group in groups]
            best = sorted(range(len(groups)), key=lambda group: -counts[group])[: self._most_groups]
            if sum(counts[group] for group in best) >= self._size:
                return [block for group in sorted(best) for block in groups[group]]
        return None

    def aggregate_of(self, block: str) -> list[str]:
        aggregates = ([block for group in groups for block in group] for groups in self._aggregates)
        return next(aggregate for aggregate in aggregates if block in aggregate)

    def safe_segment(self, aggregate: Sequence[str], nodes: set[str]) -> int | None:
        """A segment that fits `nodes`, and cuts the job in so few pieces that they may go anywhere in the aggregate."""
        counts = [sum(node in nodes for node in self._racks[block]) for block in aggregate]
        for pieces in range(self._most_groups, 1, -1):
            segment, rest = divmod(self._size, pieces)
            if not rest and sum(count // segment for count in counts) >= pieces:
                return segment
        return None


def _widths(layout: Layout) -> list[int]:
    """How many blocks each size of aggregate has. With no `BlockSizes`, every power of two is one."""
    powers = [2**power for power in range(len(layout.racks).bit_length() + 1)]
    return [size // layout.base for size in layout.sizes] or powers


def _chunks(items: Sequence[str], width: int) -> list[Sequence[str]]:
    return [items[first : first + width] for first in range(0, len(items), width)]
