"""Put the counted programme together."""

from __future__ import annotations

from gpuplan.models.problem import Problem
from gpuplan.models.programme.conditions import Conditions
from gpuplan.models.programme.constraints import RULES
from gpuplan.models.programme.grain import EXACT
from gpuplan.models.programme.model import Model
from gpuplan.models.programme.worth import worth


def build(problem: Problem, conditions: Conditions, grain: int = EXACT, deadline: float | None = None) -> Model:
    """Raises TimeoutError once the deadline has passed."""
    model = Model(problem, conditions, grain, deadline)
    for add in (*RULES, worth):
        model.check_clock()
        add(model)
    return model
