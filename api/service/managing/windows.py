"""Edits of one boost, booking or maintenance window. Each class's docstring describes its route and its form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, TypeVar

from pydantic import Field

from gpuplan.api.service.managing import cautions
from gpuplan.api.service.managing.budgets import Tree, Weight, fault
from gpuplan.api.service.managing.proposals import Edit, Present, Proposal
from gpuplan.api.service.managing.whole import replacing
from gpuplan.api.service.zones import stamp
from gpuplan.models.reading import InputError, InputFault, format_time
from gpuplan.models.schema import Booking, Boost, checks, fields
from gpuplan.models.schema.windows import Window
from gpuplan.planner.carry.merging import PlannedMaintenance

AnyWindow = TypeVar("AnyWindow", bound=Window)
_Nodes = Annotated[fields.NodeList, Field(min_length=1)]


class AddBoost(Window, Edit):
    """Give a budget another share for a time, such as before a deadline."""

    budget: fields.Id
    """The budget."""
    share: Weight
    """Its weight among its siblings during that time."""

    def propose(self, present: Present) -> Proposal:
        budgets = Tree(present)
        budgets.need(self.budget, "budget")
        others = self._others(budgets[self.budget].boosts)
        for other in others:
            if other.start < self.end and self.start < other.end:
                period = f"from {stamp(other.start)} until {stamp(other.end)}"
                raise fault(("budget",), self.budget, f"has a boost {period}; end one before the next begins")
        budgets.change(self.budget, boosts=[*others, Boost(start=self.start, end=self.end, share=self.share)])
        return _if_possible(present, budgets.proposal())

    def _others(self, boosts: list[Boost]) -> list[Boost]:
        return boosts


class ChangeBoost(AddBoost):
    """Give a boost other times, or another share."""

    was_start: fields.Time
    """The start that it has had so far."""

    def _others(self, boosts: list[Boost]) -> list[Boost]:
        return _without_boost(boosts, self.was_start, "was_start")


class RemoveBoost(Edit):
    """Remove a boost, as if it had never been given. To end it early, change its end."""

    budget: fields.Id
    """The budget."""
    start: fields.Time
    """The boost's start."""

    def propose(self, present: Present) -> Proposal:
        budgets = Tree(present)
        budgets.need(self.budget, "budget")
        budgets.change(self.budget, boosts=_without_boost(budgets[self.budget].boosts, self.start, "start"))
        return budgets.proposal()


class AddBooking(Booking, Edit):
    """Set nodes aside for a budget. Its jobs are funded there, and others' give way."""

    nodes: _Nodes
    """Host ranges may be used."""

    def propose(self, present: Present) -> Proposal:
        Tree(present).need(self.budget, "budget")
        bookings = [*self._others(present), Booking(**{field: getattr(self, field) for field in Booking.model_fields})]
        for clash in checks.double_bookings(bookings):
            raise fault(("nodes",), clash["input"], f"would be booked twice: it {clash['ctx']['error']}")
        return _if_possible(present, replacing(present, bookings=bookings))

    def _others(self, present: Present) -> list[Booking]:
        """One that is over gives up its id."""
        bookings, now = present.settings.bookings, present.last_epoch_at
        if any(booking.id == self.id and (now is None or booking.end > now) for booking in bookings):
            raise fault(("id",), self.id, "is a booking already; choose another id")
        return [booking for booking in bookings if booking.id != self.id]


class ChangeBooking(AddBooking):
    """Give a booking another budget, other nodes or other times."""

    def _others(self, present: Present) -> list[Booking]:
        return _without_booking(present, self.id)


class RemoveBooking(Edit):
    """Remove a booking. The jobs that run in it keep the protection that they were given."""

    id: fields.Id
    """The booking."""

    def propose(self, present: Present) -> Proposal:
        return replacing(present, bookings=_without_booking(present, self.id))


class AddMaintenance(PlannedMaintenance, Edit):
    """Take nodes out of use for a time. They are emptied for it."""

    nodes: _Nodes
    """Host ranges may be used."""

    def propose(self, present: Present) -> Proposal:
        window = PlannedMaintenance(**{field: getattr(self, field) for field in PlannedMaintenance.model_fields})
        others = [other for other in self._others(present) if other != window]
        return _if_possible(present, replacing(present, maintenance=[*others, window]))

    def _others(self, present: Present) -> list[PlannedMaintenance]:
        return present.settings.maintenance


class ChangeMaintenance(AddMaintenance):
    """Give a maintenance window other nodes or other times."""

    was_nodes: _Nodes
    """The nodes that it has had so far."""
    was_start: fields.Time
    """The start that it has had so far."""

    def _others(self, present: Present) -> list[PlannedMaintenance]:
        return _without_maintenance(present, self.was_nodes, self.was_start, "was_start")


class RemoveMaintenance(Edit):
    """Remove a maintenance window."""

    nodes: _Nodes
    """All of its nodes."""
    start: fields.Time
    """Its start."""

    def propose(self, present: Present) -> Proposal:
        return replacing(present, maintenance=_without_maintenance(present, self.nodes, self.start, "start"))


def _if_possible(present: Present, proposal: Proposal) -> Proposal:
    if faults := [InputFault(one.message) for one in cautions.about(present, proposal) if one.fatal]:
        raise InputError(faults)
    return proposal


def _without_boost(boosts: Sequence[Boost], start: datetime, field: str) -> list[Boost]:
    missing = fault((field,), format_time(start), "is not the start of one of this budget's boosts")
    return _without(boosts, lambda boost: boost.start == start, missing)


def _without_booking(present: Present, name: str) -> list[Booking]:
    missing = fault(("id",), name, "is not a booking of the settings; one that the cluster made is changed there")
    return _without(present.settings.bookings, lambda booking: booking.id == name, missing)


def _without_maintenance(present: Present, nodes: list[str], start: datetime, field: str) -> list[PlannedMaintenance]:
    missing = fault((field,), format_time(start), "is not the start of a window of the settings with just these nodes")
    return _without(present.settings.maintenance, lambda one: (one.start, {*one.nodes}) == (start, {*nodes}), missing)


def _without(windows: Sequence[AnyWindow], is_it: Callable[[AnyWindow], bool], missing: InputError) -> list[AnyWindow]:
    for index, window in enumerate(windows):
        if is_it(window):
            return [*windows[:index], *windows[index + 1 :]]
    raise missing
