"""The studies of the generated labs: who gets what, and how much of the cluster is put to work."""

from __future__ import annotations

from dataclasses import replace

from gpuplan.scenarios.reports.labels import LABELS, Label, percent
from gpuplan.scenarios.studies.study import Column, Runs, Study, Variant, above_control, combined, over_runs

_MONTH = {"days": 30, "warmup_days": 7}
_FORTNIGHT = {"days": 14, "warmup_days": 7}


def _worst_team(runs: Runs, _: Runs) -> str | None:
    return min((figures for _, figures in runs), key=lambda figures: figures.worst_team_delivered or 0).worst_team


def _half_started_share(runs: Runs, _: Runs) -> float | None:
    share: float | None = combined(f.half_started_gpu_hours / f.capacity_gpu_hours for _, f in runs)
    return share


_FAIRNESS = [
    over_runs("useful_hours"),
    over_runs("owed_delivered"),
    over_runs("worst_team_delivered", min),
    Column("worst_team", LABELS["worst_team"], _worst_team),
    over_runs("owed_delivered_daily"),
    over_runs("first_in_line_max_seconds", max),
    over_runs("turn_clock_max_seconds", max),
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
_TOPOLOGY_COST = above_control("topology_cost", Label("Occupancy lost to racks", percent), lambda f: 1 - f.occupancy)

BUDGETS = Study(
    settings={"workload": "lab", **_MONTH},
    policies=["cpsat", "greedy", "priority", "fairtree", "quota", "fifo"],
    columns=[*_FAIRNESS, over_runs("debug_wait_p90_seconds"), *_SERVICE],
    seeds=3,
)
RACKS = Study(
    settings={"workload": "racks", **_MONTH},
    policies=["cpsat", "greedy", "priority", "fairtree", "fifo"],
    columns=[*_FAIRNESS, _TOPOLOGY_COST, *_SERVICE],
    seeds=3,
    variants=[Variant("", {"segment": 16}), Variant("", {"segment": 1}, control=True)],
)
RACKS_278 = replace(
    RACKS, settings={"workload": "racks", "nodes": 278 * 18, "days": 0.5, "warmup_days": 0.375}, seeds=1
)
RACKS_278_MANY = replace(RACKS_278, settings={**RACKS_278.settings, "sizes_as_on": 14 * 72})
COME_AND_GO = Study(
    settings={"workload": "lab", "quiet": 0.5, **_FORTNIGHT},
    policies=["cpsat", "greedy", "priority", "fairtree", "quota", "fifo"],
    columns=[*_FAIRNESS, over_runs("worst_team_delivered_daily", min), *_SERVICE],
    seeds=3,
)
MIXED_FLEET = replace(COME_AND_GO, settings={"workload": "fleet", **_FORTNIGHT})
SMALL_TEAMS = replace(COME_AND_GO, settings={"workload": "crowd", "quiet": 0.3, **_FORTNIGHT})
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
