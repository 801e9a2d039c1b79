"""Put the counted programme together."""

from __future__ import annotations

from collections.abc import Mapping

from gpuplan.models.problem import Problem
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.topology import Nodes
from gpuplan.models.programme.constraints import RULES
from gpuplan.models.programme.grain import Grain
from gpuplan.models.programme.model import Model
from gpuplan.models.programme.rights import Goal, goals
from gpuplan.models.programme.worth import worth


def build(
    problem: Problem, hint: Mapping[PlannedJob, Nodes], grain: Grain = Grain.EXACT, deadline: float | None = None
) -> tuple[Model, list[Goal]]:
    """The programme, whose objective is the worth, and the goals that come before that.

    `hint` is a legal plan, and gives each variable its starting value and nothing else. Raises TimeoutError once the
    deadline has passed.
    """
    model = Model(problem, hint, grain, deadline)
    for add in (*RULES, worth):
        model.check_clock()
        add(model)
    return model, goals(model)
