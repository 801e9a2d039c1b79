"""Put the counted programme together."""

from __future__ import annotations

from gpuplan.models.problem import Problem
from gpuplan.models.programme import constraints
from gpuplan.models.programme.classes import Conditions
from gpuplan.models.programme.model import Model
from gpuplan.models.programme.sif import sif
from gpuplan.models.programme.worth import worth

# `segment` is first, as it counts the segments that `gang` and `reservation` share out.
# `drain` needs no row: a job that must leave has no variable for staying.
RULES = (
    constraints.segment,
    constraints.gang,
    constraints.capacity,
    constraints.eligibility,
    constraints.protection,
    constraints.reservation,
    sif,
)


def build(problem: Problem, conditions: Conditions, deadline: float | None = None) -> Model:
    """Raises TimeoutError once the deadline has passed."""
    model = Model(problem, conditions, deadline)
    for add in (*RULES, worth):
        model.check_clock()
        add(model)
    return model
