"""What lies ahead of a cluster: bookings, boosts and maintenance."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from gpuplan.api.service.clusters.versions import lineage
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.pages.rendering import amount
from gpuplan.api.service.pages.visit import Visit
from gpuplan.api.store.holdings import hosts_text
from gpuplan.models.schema import Budget, Maintenance, Node
from gpuplan.models.schema.windows import Window
from gpuplan.models.words import counted
from gpuplan.planner.carry.merging import PlannedMaintenance


class Item(NamedTuple):
    """One window of the calendar."""

    window: Window
    kind: str
    budget: str | None
    text: str
    nodes: Sequence[str] = ()
    stored: bool = True
    """It is in the settings. Otherwise the cluster reports it."""

    @property
    def start(self) -> datetime:
        """Its first moment."""
        return self.window.start

    @property
    def key(self) -> str:
        """Names it in a link, which its nodes could be too many for."""
        return hashlib.sha256(f"{self.budget} {self.window.model_dump_json()}".encode()).hexdigest()[:16]


def items(visit: Visit) -> list[Item]:
    """The windows that are not over, by their start."""
    reported, now = visit.ahead.state.nodes, visit.latest.snapshot.now
    gpus = {node.id: node.gpus for node in reported}
    found = [*_bookings(visit), *_boosts(visit.settings.budgets)]
    found += [_maintenance(window, gpus, stored=True) for window in visit.settings.maintenance if window.end > now]
    found += [_maintenance(window, gpus, stored=False) for window in _own_windows(reported)]
    return sorted((item for item in found if item.window.end > now), key=lambda item: (item.start, item.window.end))


def of_budget(visit: Visit, budget: str, most: int) -> tuple[list[Item], int]:
    """Those that concern it, and how many others the calendar has. Its own get the first places."""
    family = visit.settings.family(budget)
    related = family | {*lineage(visit.settings.aliases.get(budget, budget), visit.settings.parents)}
    every = items(visit)
    ranked = sorted(every, key=lambda item: (item.budget not in related, item.kind != "booking"))
    shown = [item for item in ranked if item.kind != "boost" or item.budget in related][:most]
    return sorted(shown, key=lambda item: (item.start, item.window.end)), len(every) - len(shown)


def find(visit: Visit, key: str) -> Item:
    """Refuses a link to a window that is no longer as it was."""
    for item in items(visit):
        if item.key == key:
            return item
    raise Refusal(404, "That window has been changed or removed, or is over. The calendar has the present ones.")


def _bookings(visit: Visit) -> Iterator[Item]:
    stored = {booking.id for booking in visit.settings.bookings}
    for booking in visit.ahead.bookings():
        text = f"{booking.id}: its jobs are funded and charged on {_nodes(booking.nodes)}, and others' give way there."
        yield Item(booking, "booking", booking.budget, text, booking.nodes, booking.id in stored)


def _boosts(budgets: Iterable[Budget]) -> Iterator[Item]:
    for budget in budgets:
        for boost in budget.boosts:
            text = f"Its share among its siblings is {boost.share:,g} in place of {budget.share:,g}."
            yield Item(boost, "boost", budget.id, text)


def _own_windows(nodes: Iterable[Node]) -> Iterator[PlannedMaintenance]:
    affected: dict[Maintenance, list[str]] = defaultdict(list)
    for node in nodes:
        for window in node.maintenance:
            affected[window].append(node.id)
    return (PlannedMaintenance.model_construct(**dict(window), nodes=names) for window, names in affected.items())


def _maintenance(window: PlannedMaintenance, gpus: dict[str, int], stored: bool) -> Item:
    lost = sum(gpus.get(node, 0) for node in set(window.nodes))
    text = f"{amount(lost)} GPUs are out of use, on {_nodes(window.nodes)}."
    if window.by_limit:
        text += " Before it, they take only jobs whose time limit ends in time."
    return Item(window, "maintenance", None, text, window.nodes, stored)


def _nodes(names: list[str]) -> str:
    hosts, count = hosts_text(names), counted(len(set(names)), "node")
    return hosts if hosts == count else f"{hosts} ({count})"
