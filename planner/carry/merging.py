"""Joining what a cluster reports with an epoch to its stored settings. A clash gets a warning, never a refusal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol, TypeVar

from pydantic import BaseModel

from gpuplan.models.schema import Booking, Budget, Limit, Maintenance, Node, Policy, fields, limits
from gpuplan.models.schema.hosts import compress_hosts

Owned = TypeVar("Owned", bound=BaseModel)


class PlannedMaintenance(Maintenance):
    """A time in which some nodes are `draining`."""

    nodes: fields.NodeList
    """Host ranges may be used."""


class Stored(Protocol):
    """What an operator has set."""

    budgets: list[Budget]
    policy: Policy
    limits: list[Limit]
    bookings: list[Booking]
    maintenance: list[PlannedMaintenance]


class Reported(Protocol):
    """What the cluster says of itself."""

    @property
    def now(self) -> datetime: ...
    @property
    def nodes(self) -> Sequence[Node]: ...
    @property
    def limits(self) -> Sequence[Limit]: ...
    @property
    def bookings(self) -> Sequence[Booking]: ...
    @property
    def prices(self) -> Mapping[str, float]: ...


@dataclass
class Merger:
    """Each method gives one part of the epoch's snapshot."""

    settings: Stored
    state: Reported
    warnings: list[str] = field(default_factory=list)

    def policy(self) -> Policy:
        """A stored price stands, however the cluster spells its name."""
        stored = self.settings.policy.prices
        names = {name.lower() for name in stored}
        reported = {name: price for name, price in self.state.prices.items() if name.lower() not in names}
        prices = dict([*stored.items(), *reported.items()][: limits.ENTRIES])
        return self.settings.policy.model_copy(update={"prices": prices})

    def limits(self) -> list[Limit]:
        """Both hold, so under one id the tighter cap does."""
        merged = {limit.id: limit for limit in self.state.limits}
        for stored in self.settings.limits:
            reported = merged.get(stored.id, stored)
            max_gpus = _tighter(stored.max_gpus, reported.max_gpus)
            max_jobs = _tighter(stored.max_jobs, reported.max_jobs)
            merged[stored.id] = stored.model_copy(update={"max_gpus": max_gpus, "max_jobs": max_jobs})
        return list(merged.values())

    def bookings(self) -> list[Booking]:
        """Those that are not over. The stored ones come first, and stand."""
        budgets = {budget.id for budget in self.settings.budgets}
        kept: dict[str, Booking] = {}
        by_node: dict[str, list[Booking]] = defaultdict(list)
        for booking in (*self.settings.bookings, *self.state.bookings):
            if booking.end <= self.state.now or booking.id in kept:
                continue
            rivals = (other for node in booking.nodes for other in by_node[node] if _clash(booking, other))
            if booking.budget not in budgets:
                self.warnings.append(f"Booking {booking.id} is left out, as {booking.budget} is not a budget's id.")
            elif rival := next(rivals, None):
                self.warnings.append(f"Booking {booking.id} is left out, as {rival.id} has its nodes at that time.")
            else:
                kept[booking.id] = booking
                for node in booking.nodes:
                    by_node[node].append(booking)
        return list(kept.values())

    def nodes(self) -> list[Node]:
        """Each with the stored maintenance windows that are not over, beside its own."""
        windows = windows_by_node(window for window in self.settings.maintenance if window.end > self.state.now)
        if unlisted := windows.keys() - {node.id for node in self.state.nodes}:
            names = compress_hosts(sorted(unlisted))
            self.warnings.append(f"The settings' maintenance names nodes that are not listed: {names}.")
        return [_with_windows(node, windows[node.id]) if node.id in windows else node for node in self.state.nodes]


def with_new_names(records: Iterable[Owned], aliases: Mapping[str, str]) -> list[Owned]:
    """The records, with the new id in place of a renamed budget's old one."""
    return [
        record.model_copy(update={"budget": new}) if (new := aliases.get(vars(record)["budget"] or "")) else record
        for record in records
    ]


def _tighter(*caps: int | None) -> int | None:
    return min((cap for cap in caps if cap is not None), default=None)


def _clash(one: Booking, other: Booking) -> bool:
    return one.budget != other.budget and one.start < other.end and other.start < one.end


def windows_by_node(planned: Iterable[PlannedMaintenance]) -> dict[str, list[Maintenance]]:
    windows = defaultdict(list)
    for one in planned:
        window = Maintenance.model_construct(start=one.start, end=one.end, by_limit=one.by_limit)
        for node in one.nodes:
            windows[node].append(window)
    return dict(windows)


def _with_windows(node: Node, windows: Sequence[Maintenance]) -> Node:
    """The nearest, should there be more than a node may have."""
    every = sorted(dict.fromkeys([*node.maintenance, *windows]), key=lambda window: window.start)
    return node.model_copy(update={"maintenance": every[: limits.WINDOWS]})
