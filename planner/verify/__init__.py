"""Check a plan against every rule and recompute its figures, with no part of any engine."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpuplan.models.problem import Problem
from gpuplan.models.reading import as_snapshot
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner.prepare import prepare
from gpuplan.planner.verify import figures, maximality, rules
from gpuplan.planner.verify.outcome import Fault, Outcome, misnamed

__all__ = ["Fault", "check", "verify"]

_CHECKS = (
    rules.gang,
    rules.capacity,
    rules.eligibility,
    rules.segment,
    rules.protection,
    rules.drain,
    rules.reservation,
    rules.sif,
    maximality.no_needless_victim,
    maximality.no_idle_room,
    maximality.funded_first,
    figures.waits,
    figures.charged,
    figures.budgets,
    figures.objective,
)


def verify(snapshot: Snapshot | Mapping[str, Any], plan: Plan) -> list[Fault]:
    """Every fault of the plan. A legal plan has none."""
    return check(prepare(as_snapshot(snapshot)), plan)


def check(problem: Problem, plan: Plan) -> list[Fault]:
    if faults := list(misnamed(problem, plan)):
        return faults
    outcome = Outcome(problem, plan)
    return [Fault(rule.__name__, message) for rule in _CHECKS for message in rule(outcome)]
