"""Check a plan against every rule and recompute its figures.

The verifier reads the snapshot for itself. It shares the schema and a little arithmetic with the engines, and no more,
so a fault in their preparation cannot hide here.

`cluster` holds that reading, made of `nodes`, `asks`, `budgets`, `jobs`, `pieces`, `windows`, `shares` and `turns`.
`outcome` is the cluster after the plan's `decisions`, and each module of `rules` checks one rule against it. Where it
cannot be sure that something better was possible, as for some jobs with several roles, it finds no fault.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpuplan.models.reading import as_snapshot
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner.verify.cluster import Facts
from gpuplan.planner.verify.decisions import read_decisions
from gpuplan.planner.verify.names import Fault, misnamed
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.rules import RULES
from gpuplan.planner.verify.rules.objective import worth
from gpuplan.planner.verify.rules.rights import rights_served

__all__ = ["Facts", "Fault", "check", "score", "verify"]


def verify(snapshot: Snapshot | Mapping[str, Any], plan: Plan) -> list[Fault]:
    """Every fault of the plan. A legal plan has none."""
    return check(Facts(as_snapshot(snapshot), {resize.job for resize in plan.resize}), plan)


def check(cluster: Facts, plan: Plan) -> list[Fault]:
    """The same, for checking several plans of one snapshot that replace the same jobs' lost instances."""
    decisions = read_decisions(cluster, plan)
    faults = list(misnamed(cluster, plan, decisions))
    if faults or decisions is None:
        return faults
    outcome = Outcome(cluster, plan, decisions)
    return [Fault(rule.__name__, message) for rule in RULES for message in rule(outcome)]


def score(cluster: Facts, plan: Plan) -> tuple[tuple[Any, ...], int]:
    """The rights that a plan serves, strongest first, and its worth. The higher score is the better plan."""
    decisions = read_decisions(cluster, plan)
    if decisions is None:
        raise ValueError("the plan belongs to another snapshot")
    outcome = Outcome(cluster, plan, decisions)
    return rights_served(outcome).rank, worth(outcome)
