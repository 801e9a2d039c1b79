"""New dates. The early ones follow from the snapshot and bind every engine; the late ones go round a finished plan.

A date is for a funded job that time would let in: the end of others' protection or, if it stops nobody, their limits.
"""

from __future__ import annotations

from gpuplan.models.problem import Problem
from gpuplan.planner.dates.early import Early
from gpuplan.planner.dates.grounds import Dates
from gpuplan.planner.passes.context import Context
from gpuplan.planner.state.placement import Placement


def give_early_dates(problem: Problem) -> None:
    """To the jobs that no plan could start now, and to those that their own budget's lower priorities could put back.

    They become part of the problem, so whatever starts on their nodes is out of the way in time.
    """
    early = Early(problem)
    if early.shut_out or early.overtaken:
        state = Placement(problem)
        Dates(Context(state), early).give()
        problem.promised = dict(state.reservations.of)


def give_late_dates(context: Context) -> None:
    """To the jobs that the plan leaves waiting. These change no start, no stop and no score."""
    Dates(context, None).give()
