"""The studies of planning with time: what a maintenance window costs, and what knowing of checkpoints saves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpuplan.scenarios.reports.labels import Label, percent, whole
from gpuplan.scenarios.simulator.figures.summary import Figures
from gpuplan.scenarios.simulator.workload.jobs import DAY, MINUTE
from gpuplan.scenarios.simulator.workload.settings import ENGINES, Settings
from gpuplan.scenarios.studies.study import Column, Runs, Study, Variant, above_control, combined, over_runs

_INTO_THE_WINDOW = 10 * MINUTE
"""The run goes on so long after the window has begun, to count the work that is stopped for it."""


def _window_at_the_end(settings: Settings) -> Mapping[str, Any]:
    days = (settings.warmup_days or 0) + (settings.days or 0)
    return {"maintenance_at": max(0.0, days * DAY - _INTO_THE_WINDOW)}


def _wasted_gpu_hours(figures: Figures) -> float:
    return figures.capacity_gpu_hours * (1 - figures.goodput)


def _lost_share(runs: Runs, _: Runs) -> float | None:
    share: float | None = combined(figures.lost_gpu_hours / figures.capacity_gpu_hours for _, figures in runs)
    return share


MAINTENANCE = Study(
    settings={"workload": "lab", "days": 4, "warmup_days": 1, "time_limits": True, "maintenance": 0.25},
    derived=_window_at_the_end,
    policies=["cpsat", "greedy", "fairtree-limits"],
    variants=[
        Variant("", {}),
        Variant("by limit", {"by_limit": True}, ENGINES),
        Variant("", {"maintenance": 0}, control=True),
    ],
    columns=[
        above_control("lost_to_window_gpu_hours", Label("GPU hours lost to the window", whole), _wasted_gpu_hours),
        over_runs("occupancy"),
        over_runs("goodput"),
        over_runs("preemptions"),
        over_runs("drain_max_seconds", max),
    ],
    seeds=3,
)
CHECKPOINTS = Study(
    settings={"workload": "lab", "days": 7, "warmup_days": 1},
    policies=["cpsat", "greedy"],
    variants=[Variant("", {}), Variant("not told", {"hide_checkpoints": True}, ENGINES)],
    columns=[
        over_runs("useful_hours"),
        over_runs("lost_gpu_hours"),
        Column("lost_share", Label("Share of the cluster", percent), _lost_share),
        over_runs("preemptions"),
        over_runs("goodput"),
        over_runs("owed_delivered"),
    ],
    seeds=3,
)
