"""New dates. The early ones follow from the snapshot and bind every engine; the late ones go round a finished plan.

A date is for a funded job that time would let in: the end of others' protection or, if it stops nobody, their limits.
"""

from __future__ import annotations

from gpuplan.models.problem import Problem
from gpuplan.models.problem.checkpoints import LONGEST_WAIT
from gpuplan.planner.dates.early import Early
from gpuplan.planner.dates.grounds import Dates
from gpuplan.planner.passes.context import Context
from gpuplan.planner.prepare.punctual import keep_room_under_caps
from gpuplan.planner.state.placement import Placement


def give_early_dates(problem: Problem) -> None:
    """To the jobs that no plan could start now, and to those that their own budget's lower priorities could put back.

    They become part of the problem, so whatever starts on their nodes is out of the way in time.
    """
    for job, (date, nodes) in problem.promised.items():
        if job.turn is not None and job.preempts and not job.debug and date <= problem.now + LONGEST_WAIT:
            saving = (other for other in problem.running if other.period and not other.must_leave)
            job.awaits_checkpoint = any(not set(nodes).isdisjoint(other.home) for other in saving)
    early, polite_turns = Early(problem), any(not job.preempts for job in problem.turns)
    if early.shut_out or early.overtaken or early.could_wait or early.by_limits or polite_turns:
        state = Placement(problem)
        Dates(Context(state), early).give_early(early)
        problem.promised = dict(state.reservations.of)
    keep_room_under_caps(problem)


def give_late_dates(context: Context) -> None:
    """To the jobs that the plan leaves waiting. These change no start, no stop and no score."""
    Dates(context, None).give_late()
