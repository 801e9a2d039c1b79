"""The studies of the generated lab: budgets, racks and gangs."""

from __future__ import annotations

from dataclasses import replace

from gpuplan.scenarios.reports.labels import LABELS, Label, percent
from gpuplan.scenarios.studies.study import Column, Runs, Study, combined, is_control, over_runs

_MONTH = {"days": 30, "warmup_days": 7}


def _worst_team(runs: Runs, _: Runs) -> str | None:
    measured = [figures for point, figures in runs if not is_control(point)]
    return min(measured, key=lambda f: f.worst_team_delivered or 0).worst_team if measured else None


def _topology_cost(runs: Runs, _: Runs) -> float | None:
    """Occupancy without segments less occupancy with them, seed by seed."""
    free = {point.settings.seed: figures.occupancy for point, figures in runs if is_control(point)}
    bound = {point.settings.seed: figures.occupancy for point, figures in runs if not is_control(point)}
    cost: float | None = combined(free[seed] - bound[seed] for seed in free.keys() & bound.keys())
    return cost


def _half_started_share(runs: Runs, _: Runs) -> float | None:
    share: float | None = combined(f.half_started_gpu_hours / f.capacity_gpu_hours for _, f in runs)
    return share


_FAIRNESS = [
    over_runs("owed_delivered"),
    over_runs("worst_team_delivered", min),
    Column("worst_team", LABELS["worst_team"], _worst_team),
    over_runs("occupancy"),
    over_runs("goodput"),
]
_SERVICE = [
    over_runs("debug_first_epoch"),
    over_runs("preemptions"),
    over_runs("promises_kept", sum),
    over_runs("promises_broken", sum),
    over_runs("cpu_seconds"),
]

BUDGETS = Study(
    settings={"workload": "lab", **_MONTH},
    policies=["cpsat", "greedy", "priority", "fairtree", "quota", "fifo"],
    columns=[*_FAIRNESS, over_runs("debug_wait_p90_seconds"), *_SERVICE],
    seeds=3,
)
RACKS = Study(
    settings={"workload": "racks", **_MONTH},
    policies=["cpsat", "greedy", "priority", "fairtree", "fifo"],
    columns=[*_FAIRNESS, Column("topology_cost", Label("Occupancy lost to racks", percent), _topology_cost), *_SERVICE],
    seeds=3,
    axes={"segment": [16, 1]},
)
RACKS_278 = replace(
    RACKS, settings={"workload": "racks", "nodes": 278 * 18, "days": 0.5, "warmup_days": 0.375}, seeds=1
)
RACKS_278_MANY = replace(RACKS_278, settings={**RACKS_278.settings, "sizes_as_on": 14 * 72})
GANGS = Study(
    settings=BUDGETS.settings,
    policies=["cpsat", "greedy", "fifo", "pods"],
    columns=[
        over_runs("half_started_gpu_hours"),
        Column("half_started_share", Label("Share of the cluster", percent), _half_started_share),
        over_runs("occupancy"),
        over_runs("goodput"),
    ],
    seeds=3,
)
