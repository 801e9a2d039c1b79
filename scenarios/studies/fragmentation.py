"""The COMPASS-ABS paper's experiment: each day of a trace alone, on a cluster sized to it, event by event."""

from __future__ import annotations

from collections.abc import Callable

from gpuplan.scenarios.reports.labels import Label, percent, whole
from gpuplan.scenarios.simulator.figures.summary import Figures
from gpuplan.scenarios.studies.study import Column, Runs, Study, combined, over_runs

_RIVALS = ("fifo", "fgd")


def _avoidable_nodes(runs: Runs, _: Runs) -> float | None:
    nodes: float | None = combined(f.sif_while_queued * f.nodes for _, f in runs if f.sif_while_queued is not None)
    return nodes


def _days_ahead(score: Callable[[Figures], float | None]) -> Callable[[Runs, Runs], int | None]:
    def count(runs: Runs, everyone: Runs) -> int | None:
        best: dict[int | None, float] = {}
        for point, figures in everyone:
            if point.settings.policy in _RIVALS and (value := score(figures)) is not None:
                best[point.settings.day] = max(value, best.get(point.settings.day, value))
        if not best or runs[0][0].settings.policy in _RIVALS:
            return None
        scores = ((score(figures), best.get(point.settings.day)) for point, figures in runs)
        return sum(own is not None and rival is not None and own > rival for own, rival in scores)

    return count


FRAGMENTATION = Study(
    # The paper has no teams, and moves any job.
    settings={
        "epoch": "events",
        "reclaim": False,
        "min_runtime": 0,
        "migratable": 1,
        "migrate_protected": True,
        "move_cost": 8,
    },
    policies=["cpsat", "greedy", "compass", "fifo", "fgd"],
    columns=[
        over_runs("occupancy_while_queued", label=Label("Utilisation", percent)),
        over_runs("completion_mean_seconds", label=Label("Mean completion time", "{:,.0f} s".format)),
        Column(
            "days_sooner",
            Label("Days sooner than both", whole),
            _days_ahead(lambda f: -(f.completion_mean_seconds or 0)),
        ),
        Column("avoidable_nodes", Label("SIF x N", "{:.2f}".format), _avoidable_nodes),
        over_runs("sif_breaches", sum),
        over_runs("wcc_coverage"),
        over_runs("moves", label=Label("Moves a day", whole)),
        over_runs("cpu_seconds", sum),
    ],
)
