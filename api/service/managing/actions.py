"""Every single edit, by the path of its route. Each has a form in the pages too."""

from __future__ import annotations

from typing import NamedTuple

from gpuplan.api.service.managing import budgets, windows
from gpuplan.api.service.managing.proposals import Edit, Present, Proposal
from gpuplan.api.service.managing.undo import Undo
from gpuplan.api.service.managing.whole import Zone, replacing


class SetZone(Edit):
    """Set the time zone in which the pages show times to those who have not chosen their own."""

    zone: Zone
    """Such as `Europe/Berlin`."""

    def propose(self, present: Present) -> Proposal:
        return replacing(present, zone=self.zone)


class Action(NamedTuple):
    """A kind of edit. Only an administrator may make it, unless it is `for_managers`."""

    title: str
    edit: type[Edit]
    for_managers: bool = False


ACTIONS = {
    "budgets/shares": Action("Set shares", budgets.SetShares, for_managers=True),
    "budgets/add": Action("Add a budget", budgets.AddBudget, for_managers=True),
    "budgets/rename": Action("Rename a budget", budgets.RenameBudget, for_managers=True),
    "budgets/move": Action("Move a budget", budgets.MoveBudget, for_managers=True),
    "budgets/merge": Action("Merge budgets", budgets.MergeBudgets, for_managers=True),
    "budgets/remove": Action("Remove a budget", budgets.RemoveBudget, for_managers=True),
    "boosts/add": Action("Add a boost", windows.AddBoost, for_managers=True),
    "boosts/change": Action("Change a boost", windows.ChangeBoost, for_managers=True),
    "boosts/remove": Action("Remove a boost", windows.RemoveBoost, for_managers=True),
    "bookings/add": Action("Add a booking", windows.AddBooking),
    "bookings/change": Action("Change a booking", windows.ChangeBooking),
    "bookings/remove": Action("Remove a booking", windows.RemoveBooking),
    "maintenance/add": Action("Add maintenance", windows.AddMaintenance),
    "maintenance/change": Action("Change maintenance", windows.ChangeMaintenance),
    "maintenance/remove": Action("Remove maintenance", windows.RemoveMaintenance),
    "zone/change": Action("Set the cluster's time zone", SetZone),
    "changes/undo": Action("Take a change back", Undo, for_managers=True),
}
