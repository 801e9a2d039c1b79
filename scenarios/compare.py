"""The engines side by side on the same snapshots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner import epoch
from gpuplan.scenarios.outcome import busy_gpus, decisions, shortfall_gpus

_WHOLE = ("objective", "bound", "gpus_busy", "shortfall_gpus", "starts", "preemptions", "moves", "resizes")


def compare(
    snapshots: Mapping[str, Snapshot],
    engines: Sequence[str] = ("greedy", "cpsat", "milp"),
    time_limit: float | None = 2.0,
    work_limit: float | None = None,
) -> pd.DataFrame:
    """A row for each snapshot and engine. `differing` holds its decision on each job that the engines disagree on."""
    for engine in engines:
        epoch.preload(engine)
    rows = []
    for name, snapshot in snapshots.items():
        plans = {engine: epoch.plan(snapshot, engine, time_limit, work_limit) for engine in engines}
        rows += [{"snapshot": name, **row} for row in _rows(snapshot, plans)]
    # Built from objects, since a column with a gap in it would turn whole numbers into rounded floats.
    return pd.DataFrame(rows, dtype=object).astype(dict.fromkeys(_WHOLE, "Int64")).infer_objects()


def _rows(snapshot: Snapshot, plans: dict[str, Plan]) -> list[dict[str, Any]]:
    decided = {engine: decisions(snapshot, plan) for engine, plan in plans.items()}
    disputed = sorted(job.id for job in snapshot.jobs if len({choice[job.id] for choice in decided.values()}) > 1)
    best = max(
        (plan.solver for plan in plans.values()), key=lambda each: (each.rights and each.rights.rank, each.objective)
    )
    return [
        {
            "engine": engine,
            "status": plan.solver.status,
            "rights": plan.solver.rights and plan.solver.rights.model_dump(),
            "best_rights": plan.solver.rights == best.rights,
            "objective": plan.solver.objective,
            "bound": plan.solver.bound,
            "gap": plan.solver.gap,
            "behind_best": (best.objective - plan.solver.objective) / max(1, abs(best.objective)),
            "gpus_busy": busy_gpus(snapshot, plan),
            "shortfall_gpus": shortfall_gpus(snapshot, plan),
            "starts": len(plan.start),
            "preemptions": len(plan.preempt),
            "moves": len(plan.migrate),
            "resizes": len(plan.resize),
            "sif": plan.fragmentation.sif,
            "seconds": plan.solver.seconds,
            "differing": {job: decided[engine][job] for job in disputed},
        }
        for engine, plan in plans.items()
    ]
