"""The map: each node as a strip of GPUs, coloured by the teams that hold them, grouped into racks."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple

from gpuplan.api.service.clusters.occupancy import Holding
from gpuplan.api.service.pages.latest import Latest
from gpuplan.api.service.pages.queue import budgets_named, hosts_in
from gpuplan.api.service.pages.visit import Visit
from gpuplan.api.store.holdings import instances_on
from gpuplan.models.schema import Booking, Maintenance, Node

_LARGEST_GROUP = 256
_STATES = {"up", "cordoned", "draining", "down", "free", "promised", "booked", "maintenance"}


class Band(NamedTuple):
    """One team's part of a node. Its left edge and its width are out of 1."""

    edge: float
    width: float
    colour: str


class Promised(NamedTuple):
    """The waiting job that a node is reserved for."""

    job: str
    start_by: datetime


@dataclass
class Tile:
    """One node of the map."""

    node: Node
    state: str
    """The node's own, or `draining` during its maintenance."""
    maintenance: list[Maintenance]
    """The windows that are not over."""
    holders: list[Holding] = field(default_factory=list)
    bookings: list[Booking] = field(default_factory=list)
    promised: Promised | None = None
    matches: bool = True
    bands: list[Band] = field(default_factory=list)

    @property
    def busy(self) -> int:
        """Its GPUs in use."""
        return sum(holding.gpus for holding in self.holders)

    @property
    def states(self) -> list[str]:
        """Every word of the legend that holds for it."""
        marks = {"promised": self.promised, "booked": self.bookings, "maintenance": self.maintenance}
        return [self.state, *(word for word, holds in marks.items() if holds)]

    @property
    def resources(self) -> list[tuple[str, int, int]]:
        """Each named resource, with the amount in use and the amount that the node has."""
        used: Counter[str] = Counter()
        for holding in self.holders:
            for node, role in instances_on(holding.job):
                used.update(role.resources_per_instance if node == self.node.id else {})
        return [(name, used[name], has) for name, has in sorted(self.node.resources.items())]

    @property
    def caption(self) -> str:
        """A glimpse for the pointer. Choosing the node shows all of it."""
        return f"{self.node.id}: {self.busy} of {self.node.gpus} GPUs in use, {', '.join(self.states)}"


@dataclass(frozen=True)
class Rack:
    """A domain, or a batch of like nodes that are in none."""

    name: str
    tiles: list[Tile]

    @property
    def columns(self) -> int:
        """Three for an NVL72 rack, and otherwise about a square."""
        return min(len(self.tiles), 3 if len(self.tiles) <= 18 else min(16, math.ceil(math.sqrt(len(self.tiles)))))

    @property
    def rows(self) -> int:
        """As many as its nodes need."""
        return math.ceil(len(self.tiles) / self.columns)

    @property
    def load(self) -> str:
        """Its GPUs in use, of those that are not down."""
        working = sum(tile.node.gpus for tile in self.tiles if tile.state != "down")
        return f"{sum(tile.busy for tile in self.tiles):,}/{working:,}"


def tiles(visit: Visit, search: str, team: str | None, among: Collection[str] | None) -> dict[str, Tile]:
    """Every node by id, in natural order. It matches if it does so for the search, a job under `team`, and `among`."""
    latest = visit.latest
    nodes = sorted(visit.ahead.nodes(), key=lambda node: _natural(node.id))
    made = {node.id: _tile(node, latest.snapshot.now) for node in nodes}
    for holding in latest.holdings:
        made[holding.node].holders.append(holding)
    for wait in latest.plan.wait:
        if wait.reservation is not None:
            for name in made.keys() & wait.reservation.nodes:
                made[name].promised = Promised(wait.job, wait.reservation.start_by)
    for booking in visit.ahead.bookings():
        for name in made.keys() & booking.nodes:
            made[name].bookings.append(booking)
    tests = _tests(search, latest, made.values())
    if team is not None:
        tests.append(partial(_holds_under, latest.subtree(team)))
    if among is not None:
        tests.append(partial(_is_among, {name.casefold() for name in among}))
    for tile in made.values():
        tile.bands = _bands(tile, latest)
        tile.matches = all(test(tile) for test in tests)
    return made


def racks(all_tiles: dict[str, Tile]) -> list[Rack]:
    """The nodes by domain. Those that are in none are grouped by type and size."""
    sizes = Counter(tile.node.domain for tile in all_tiles.values())
    groups = defaultdict(list)
    for tile in all_tiles.values():
        node = tile.node
        in_rack = node.domain is not None and sizes[node.domain] > 1
        groups[str(node.domain) if in_rack else _kind(node)].append(tile)
    return [
        Rack(name, groups[name][first : first + _LARGEST_GROUP])
        for name in sorted(groups, key=_natural)
        for first in range(0, len(groups[name]), _LARGEST_GROUP)
    ]


def _kind(node: Node) -> str:
    return f"{node.gpu_type} nodes of {node.gpus} GPUs".strip() if node.gpus else "nodes with no GPU"


def _tile(node: Node, now: datetime) -> Tile:
    windows = [window for window in node.maintenance if window.end > now]
    in_window = node.state != "down" and any(window.covers(now) for window in windows)
    return Tile(node, "draining" if in_window else node.state, windows)


def _bands(tile: Tile, latest: Latest) -> list[Band]:
    held: Counter[str] = Counter()
    for holding in tile.holders:
        held[latest.colour(holding.job.budget)] += holding.gpus
    edge, bands = 0.0, []
    for colour, gpus in (+held).items():
        bands.append(Band(edge, gpus / tile.node.gpus, colour))
        edge += gpus / tile.node.gpus
    return bands


def _tests(search: str, latest: Latest, every: Iterable[Tile]) -> list[Callable[[Tile], bool]]:
    """One for each word. A state is never looked for inside names, nor is a whole name looked for inside others."""
    phrase = search.strip().casefold()
    if not phrase:
        return []
    names = {name for tile in every for name in _names(tile)} | {name.casefold() for name in latest.budgets}
    tests: list[Callable[[Tile], bool]] = []
    for word in [phrase] if phrase in names else phrase.split():
        if word in _STATES:
            tests.append(partial(_is_in_state, word))
        elif word in names:
            tests.append(partial(_has_name, word, budgets_named(word, latest)))
        elif hosts := hosts_in(word):
            tests.append(partial(_is_among, hosts))
        else:
            tests.append(partial(_has_in_a_name, word))
    return tests


def _is_in_state(state: str, tile: Tile) -> bool:
    return tile.state == "up" and tile.busy < tile.node.gpus if state == "free" else state in tile.states


def _is_among(names: Container[str], tile: Tile) -> bool:
    return tile.node.id.casefold() in names


def _holds_under(budgets: Container[str | None], tile: Tile) -> bool:
    return any(holding.job.budget in budgets for holding in tile.holders)


def _has_name(word: str, budgets: Container[str | None], tile: Tile) -> bool:
    return word in _names(tile) or _holds_under(budgets, tile)


def _has_in_a_name(word: str, tile: Tile) -> bool:
    return any(word in name for name in _names(tile))


def _names(tile: Tile) -> list[str]:
    node = tile.node
    names = [node.id, node.domain, node.gpu_type, *node.labels.values(), *node.resources]
    names += [tile.promised.job if tile.promised else None, *(booking.id for booking in tile.bookings)]
    names += [name for holding in tile.holders for name in (holding.job.id, holding.job.budget, holding.job.user)]
    return [name.casefold() for name in names if name]


def _natural(name: str) -> list[str | int]:
    """So that rack2 comes before rack10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]
