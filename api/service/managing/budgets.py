"""Edits of the budget tree. Each class's docstring describes its route and its form."""

from __future__ import annotations

from typing import Annotated

from pydantic import BeforeValidator, Field

from gpuplan.api.service.clusters.versions import lineage
from gpuplan.api.service.managing import tree
from gpuplan.api.service.managing.proposals import Edit, Present, Proposal, unknown_budget
from gpuplan.api.service.managing.whole import replacing
from gpuplan.models.reading import InputError, InputFault
from gpuplan.models.reading.errors import Location, show
from gpuplan.models.schema import Budget, fields, limits, scalars


def _weight(value: object) -> float:
    if scalars.is_percentage(value):
        raise ValueError("would not be that part of the whole; write a number, to be weighed against its siblings'")
    return scalars.read_number(value)


Weight = Annotated[float, Field(ge=0, le=limits.AMOUNT), BeforeValidator(_weight)]


class Tree(dict[str, Budget]):
    """The present budgets by id, to be edited and proposed."""

    def __init__(self, present: Present) -> None:
        super().__init__((budget.id, budget) for budget in present.settings.budgets)
        self._present = present

    def need(self, name: str | None, *location: str | int) -> None:
        """Refuses an id that is not in the tree."""
        if name is not None and name not in self:
            raise InputError([unknown_budget(location, name, self)])

    def need_unused(self, name: str, field: str) -> None:
        """Refuses an id that is in the tree."""
        if name in self:
            raise fault((field,), name, "is a budget already; choose another id")

    def change(self, name: str, **changes: object) -> None:
        """Give one budget other values."""
        self[name] = self[name].model_copy(update=changes)

    def proposal(self, **parts: object) -> Proposal:
        """The tree as it now is."""
        return replacing(self._present, budgets=list(self.values()), **parts)


def fault(location: Location, value: object, message: str) -> InputError:
    """The refusal of one field."""
    return InputError([InputFault(message, location, show(value))])


class SetShares(Edit):
    """Give some budgets new shares. A share is a weight: beside a sibling with 1, one with 3 gets 75%."""

    shares: dict[fields.Id, Weight]
    """By budget. The others keep theirs."""

    def propose(self, present: Present) -> Proposal:
        budgets = Tree(present)
        for name, share in self.shares.items():
            budgets.need(name, "shares", name)
            budgets.change(name, share=share)
        return budgets.proposal()


class AddBudget(Edit):
    """Add a team or a division. An id that was removed earlier gets its hours back."""

    id: fields.Id
    """What jobs will name it by."""
    share: Weight
    """Its weight among its siblings."""
    parent: fields.OptionalId = None
    """The budget above it."""

    def propose(self, present: Present) -> Proposal:
        budgets = Tree(present)
        budgets.need_unused(self.id, "id")
        budgets.need(self.parent, "parent")
        budgets[self.id] = Budget(id=self.id, share=self.share, parent=self.parent)
        return budgets.proposal()


class RenameBudget(Edit):
    """Give a budget a new id. Its hours, dates and bookings follow it, and so do the jobs that name the old id."""

    id: fields.Id
    """The budget."""
    to: fields.Id
    """Its new id."""

    def propose(self, present: Present) -> Proposal:
        budgets = Tree(present)
        budgets.need(self.id, "id")
        budgets.need_unused(self.to, "to")
        before = present.settings
        stands_for = before.aliases.get(self.to, self.id)
        if self.to in before.retired or self.to in before.former_balances or stands_for != self.id:
            raise fault(("to",), self.to, "was another budget's id, and would bring its past along; choose another")
        renamed = {self.id: self.to}
        return replacing(present, budgets=tree.with_new_ids(budgets.values(), renamed), renamed=renamed)


class MoveBudget(Edit):
    """Put a budget, with all under it, into another division. The hours that it has used then count there."""

    id: fields.Id
    """The budget."""
    parent: fields.OptionalId = None
    """The budget to put it under. With none, it goes to the top."""
    share: Weight | None = None
    """Its weight among its new siblings. By default the one that it has."""

    def propose(self, present: Present) -> Proposal:
        budgets = Tree(present)
        budgets.need(self.id, "id")
        budgets.need(self.parent, "parent")
        if self.id in lineage(self.parent, present.settings.parents):
            raise fault(("parent",), self.parent, f"would put {self.id} under itself; choose a budget outside it")
        budgets.change(self.id, parent=self.parent, share=budgets[self.id].share if self.share is None else self.share)
        return budgets.proposal()


class MergeBudgets(Edit):
    """Make budgets part of another, which takes over their hours, jobs and bookings. Siblings' shares are added up."""

    budgets: Annotated[list[fields.Id], Field(min_length=1, max_length=limits.BUDGETS)]
    """Those that go. Their boosts end, and what is under them moves along."""
    into: fields.Id
    """The one that stays."""

    def propose(self, present: Present) -> Proposal:
        budgets, merged = Tree(present), dict.fromkeys(self.budgets, self.into)
        budgets.need(self.into, "into")
        for index, name in enumerate(self.budgets):
            budgets.need(name, "budgets", index)
        if not merged.keys().isdisjoint(lineage(self.into, present.settings.parents)):
            raise fault(("into",), self.into, "is among the budgets that go, or under one; choose another")
        heir, gone = budgets[self.into], [budgets.pop(name) for name in merged]
        budgets.change(self.into, share=heir.share + sum(one.share for one in gone if one.parent == heir.parent))
        proposal = replacing(present, budgets=tree.with_new_ids(budgets.values(), merged), renamed=merged)
        if self.into not in proposal.settings.leaves and present.settings.leaves & {self.into, *merged}:
            remedy = "merge a team with a team, a division with a division, or all of a division's teams into it"
            raise fault(
                ("into",),
                self.into,
                f"would have budgets under it, so a team's jobs would lose their funding; {remedy}",
            )
        return proposal


class RemoveBudget(Edit):
    """Remove a budget, with all under it. The hours that it has used count against the budget above it."""

    id: fields.Id
    """The budget."""

    def propose(self, present: Present) -> Proposal:
        budgets = Tree(present)
        budgets.need(self.id, "id")
        family, now = present.settings.family(self.id), present.last_epoch_at
        for booking in present.settings.bookings:
            if booking.budget in family and (now is None or booking.end > now):
                raise fault(("id",), self.id, f"has the booking {booking.id}; remove that first")
        return replacing(present, budgets=[budget for name, budget in budgets.items() if name not in family])
