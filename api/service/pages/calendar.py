"""What lies ahead of a cluster: bookings, boosts and maintenance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from gpuplan.api.service.clusters import settings
from gpuplan.api.service.pages.rendering import amount
from gpuplan.api.service.pages.visit import Visit
from gpuplan.api.store.holdings import hosts_text
from gpuplan.models.schema import Booking, Budget, Maintenance, Node
from gpuplan.models.words import counted
from gpuplan.planner.carry.merging import Merger


class Item(NamedTuple):
    """One window of the calendar."""

    start: datetime
    end: datetime
    kind: str
    budget: str | None
    text: str


def items(visit: Visit, budget: str | None = None) -> list[Item]:
    """The windows that are not over, by their start. For a budget, others' boosts are left out."""
    snapshot = visit.latest.snapshot
    nodes, bookings, budgets = snapshot.nodes, snapshot.bookings, snapshot.budgets
    if visit.cluster.change_pending:
        # Whoever has just booked should see the booking, so this is what the next epoch will be given.
        planned_with = settings.version(visit.connection, visit.cluster, visit.cluster.recall().settings_version)
        merger = Merger(visit.settings, settings.as_reported(snapshot, planned_with))
        nodes, bookings, budgets = merger.nodes(), merger.bookings(), visit.settings.budgets
    if budget is not None:
        related = visit.settings.family(budget) | set(visit.latest.ancestors(budget))
        budgets = [one for one in budgets if one.id in related]
    found = (*_bookings(bookings), *_boosts(budgets), *_maintenance(nodes))
    return sorted((item for item in found if item.end > snapshot.now), key=lambda item: (item.start, item.end))


def _bookings(bookings: Iterable[Booking]) -> Iterator[Item]:
    for booking in bookings:
        text = f"{booking.id}: its jobs are funded on {_nodes(booking.nodes)}, and others' give way there."
        yield Item(booking.start, booking.end, "booking", booking.budget, text)


def _boosts(budgets: Iterable[Budget]) -> Iterator[Item]:
    for budget in budgets:
        for boost in budget.boosts:
            text = f"Its share among its siblings is {boost.share:,g} in place of {budget.share:,g}."
            yield Item(boost.start, boost.end, "boost", budget.id, text)


def _maintenance(nodes: Iterable[Node]) -> Iterator[Item]:
    affected: dict[Maintenance, list[Node]] = defaultdict(list)
    for node in nodes:
        for window in node.maintenance:
            affected[window].append(node)
    for window, down in affected.items():
        text = (
            f"{amount(sum(node.gpus for node in down))} GPUs are out of use, on {_nodes([node.id for node in down])}."
        )
        if window.by_limit:
            text += " Before it, they take only jobs whose time limit ends in time."
        yield Item(window.start, window.end, "maintenance", None, text)


def _nodes(names: list[str]) -> str:
    hosts, count = hosts_text(names), counted(len(set(names)), "node")
    return hosts if hosts == count else f"{hosts} ({count})"
