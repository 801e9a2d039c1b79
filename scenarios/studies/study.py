"""A study: a grid of runs, and a table with a row for each policy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from gpuplan.models.reading import InputError
from gpuplan.scenarios.reports.labels import LABELS, Label
from gpuplan.scenarios.reports.progress import Bars
from gpuplan.scenarios.simulator.figures import Figures, Result
from gpuplan.scenarios.simulator.inputs import read_inputs
from gpuplan.scenarios.simulator.replay import days_of
from gpuplan.scenarios.simulator.settings import settings_from
from gpuplan.scenarios.sweep.grid import Point, grid
from gpuplan.scenarios.sweep.runner import Harvest, Where, run_all

Runs = Sequence[tuple[Point, Figures]]


@dataclass(frozen=True)
class Column:
    """`value` is given one policy's runs, and then those of all policies."""

    name: str
    label: Label
    value: Callable[[Runs, Runs], Any]


def over_runs(name: str, combine: Callable[[list[Any]], Any] = fmean, label: Label | None = None) -> Column:
    def value(runs: Runs, _: Runs) -> Any:
        return combined((getattr(figures, name) for point, figures in runs if not is_control(point)), combine)

    return Column(name, label or LABELS[name], value)


def combined(values: Iterable[Any], combine: Callable[[list[Any]], Any] = fmean) -> Any:
    known = [value for value in values if value is not None]
    return combine(known) if known else None


def is_control(point: Point) -> bool:
    """A run with no topology, made only to be compared with."""
    return point.labels.get("segment") == 1


@dataclass(frozen=True)
class Study:
    """With no `workload` among its settings, a study replays a trace day by day."""

    settings: Mapping[str, Any]
    policies: Sequence[str]
    columns: Sequence[Column]
    seeds: int = 1
    axes: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def run(
        self,
        trace: str | None,
        changes: Mapping[str, Any],
        policies: Sequence[str],
        seeds: int | None,
        where: Where,
        bars: Bars,
    ) -> Harvest:
        if ("workload" in self.settings) == (trace is not None):
            needs = "generates its jobs; leave out --trace" if trace else "replays a trace; give it with --trace"
            raise InputError(f"this study {needs}")
        base = {"workload": trace, **self.settings, **changes}
        settings = settings_from(base)
        inputs = read_inputs(settings)
        axes: dict[str, Sequence[Any]] = {"policy": policies or self.policies, **self.axes}
        if inputs.trace is None:
            axes["seed"] = range(1, (seeds or self.seeds) + 1)
        else:
            axes["day"] = [day for day in days_of(inputs.trace) if day - 1 < (settings.days or day)]
            base |= {"days": None, "warmup_days": None}
        return run_all(grid(base, axes), inputs, where, bars)

    def rows(self, done: Sequence[tuple[Point, Result]]) -> list[dict[str, Any]]:
        everyone = [(point, result.figures) for point, result in done]
        by_policy = defaultdict(list)
        for run in everyone:
            by_policy[run[0].settings.policy].append(run)
        return [
            {"policy": policy, "runs": sum(not is_control(point) for point, _ in runs)}
            | {column.name: column.value(runs, everyone) for column in self.columns}
            for policy, runs in by_policy.items()
        ]

    def cells(self, rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
        header = ["Policy", "Runs", *(column.label.title for column in self.columns)]
        return [header] + [
            [row["policy"], str(row["runs"]), *(column.label.show(row[column.name]) for column in self.columns)]
            for row in rows
        ]
