"""The map: each node as a strip of GPUs, coloured by the teams that hold them, grouped into racks."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from gpuplan.api.service.pages.latest import Latest
from gpuplan.models.schema import Job, Node

_LARGEST_GROUP = 256


@dataclass
class Tile:
    node: Node
    holders: list[tuple[Job, int]] = field(default_factory=list)
    promised: tuple[str, datetime] | None = None
    matches: bool = True
    bands: list[tuple[float, float, str]] = field(default_factory=list)

    @property
    def busy(self) -> int:
        return sum(gpus for _, gpus in self.holders)

    @property
    def caption(self) -> str:
        state = "" if self.node.state == "up" else f", {self.node.state}"
        lines = [f"{self.node.id}: {self.busy} of {self.node.gpus} GPUs in use{state}"]
        lines += [f"{job.id} ({job.budget or 'no budget'}): {gpus}" for job, gpus in self.holders[:8]]
        return "\n".join(lines + ([f"promised to {self.promised[0]}"] if self.promised else []))


@dataclass(frozen=True)
class Rack:
    """A domain, or a batch of like nodes that are in none."""

    name: str
    tiles: list[Tile]

    @property
    def columns(self) -> int:
        return min(len(self.tiles), 3 if len(self.tiles) <= 18 else min(16, math.ceil(math.sqrt(len(self.tiles)))))

    @property
    def rows(self) -> int:
        return math.ceil(len(self.tiles) / self.columns)

    @property
    def load(self) -> str:
        return f"{sum(tile.busy for tile in self.tiles):,}/{sum(tile.node.gpus for tile in self.tiles):,}"


def tiles(latest: Latest, search: str, team: str | None) -> dict[str, Tile]:
    made = {node.id: Tile(node) for node in sorted(latest.snapshot.nodes, key=lambda node: _natural(node.id))}
    for job in sorted(latest.running, key=lambda job: (job.budget or "", job.id)):
        for name, instances in Counter(job.run.nodes if job.run else ()).items():
            if name in made:
                made[name].holders.append((job, instances * job.gpus_per_instance))
    for wait in latest.plan.wait:
        if wait.reservation is not None:
            for name in made.keys() & wait.reservation.nodes:
                made[name].promised = wait.job, wait.reservation.start_by
    for tile in made.values():
        tile.bands = _bands(tile, latest)
        tile.matches = _matches(tile, search.strip().casefold(), team)
    return made


def racks(all_tiles: dict[str, Tile]) -> list[Rack]:
    sizes = Counter(tile.node.domain for tile in all_tiles.values())
    groups = defaultdict(list)
    for tile in all_tiles.values():
        node = tile.node
        in_rack = node.domain is not None and sizes[node.domain] > 1
        groups[str(node.domain) if in_rack else f"{node.gpu_type} nodes of {node.gpus} GPUs".strip()].append(tile)
    return [
        Rack(name, groups[name][first : first + _LARGEST_GROUP])
        for name in sorted(groups, key=_natural)
        for first in range(0, len(groups[name]), _LARGEST_GROUP)
    ]


def legend(latest: Latest) -> list[tuple[str | None, int]]:
    """The GPUs that each team holds, the most first. None stands for jobs with no budget."""
    held: Counter[str | None] = Counter()
    for job in latest.running:
        held[job.budget if job.budget in latest.teams else None] += (
            len(job.run.nodes if job.run else ()) * job.gpus_per_instance
        )
    return held.most_common()


def _bands(tile: Tile, latest: Latest) -> list[tuple[float, float, str]]:
    """Each team's part of the node, as its left edge and width out of 1, and its colour."""
    held: Counter[str] = Counter()
    for job, gpus in tile.holders:
        held[latest.colour(job.budget)] += gpus
    whole, edge, bands = max(1, tile.node.gpus, tile.busy), 0.0, []
    for colour, gpus in held.items():
        bands.append((edge, gpus / whole, colour))
        edge += gpus / whole
    return bands


def _matches(tile: Tile, search: str, team: str | None) -> bool:
    if team is not None and not any(job.budget == team for job, _ in tile.holders):
        return False
    node = tile.node
    texts = [node.id, node.domain, node.gpu_type, node.state, tile.promised and tile.promised[0]]
    texts += [text for job, _ in tile.holders for text in (job.id, job.budget)]
    return any(search in text.casefold() for text in texts if text)


def _natural(name: str) -> list[str | int]:
    """So that rack2 comes before rack10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]
