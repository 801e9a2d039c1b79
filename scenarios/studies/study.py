"""A study: a grid of runs, and a table with a row for each policy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from gpuplan.models.reading import InputError
from gpuplan.scenarios.reports.labels import LABELS, Label
from gpuplan.scenarios.reports.progress import Bars
from gpuplan.scenarios.simulator.figures.summary import Figures, Result
from gpuplan.scenarios.simulator.workload.inputs import read_inputs
from gpuplan.scenarios.simulator.workload.replay import days_of
from gpuplan.scenarios.simulator.workload.settings import Settings, settings_from
from gpuplan.scenarios.sweep.grid import Point, grid
from gpuplan.scenarios.sweep.runner import Harvest, Where, run_all

Runs = Sequence[tuple[Point, Figures]]
_CONTROL = "control"


@dataclass(frozen=True)
class Column:
    """`value` is given the runs of one row, and then all the study's runs, controls included."""

    name: str
    label: Label
    value: Callable[[Runs, Runs], Any]


def over_runs(name: str, combine: Callable[[list[Any]], Any] = fmean, label: Label | None = None) -> Column:
    """A column with one of the figures, by default its mean."""

    def value(runs: Runs, _: Runs) -> Any:
        return combined((getattr(figures, name) for _, figures in runs), combine)

    return Column(name, label or LABELS[name], value)


def above_control(name: str, label: Label, measure: Callable[[Figures], float]) -> Column:
    """A column with the mean of how much more of something a run has than the control of its policy and seed."""

    def value(runs: Runs, everyone: Runs) -> Any:
        controls = {(p.settings.policy, p.settings.seed): figures for p, figures in everyone if is_control(p)}
        pairs = [(figures, controls.get((point.settings.policy, point.settings.seed))) for point, figures in runs]
        return combined(measure(figures) - measure(control) for figures, control in pairs if control)

    return Column(name, label, value)


def combined(values: Iterable[Any], combine: Callable[[list[Any]], Any] = fmean) -> Any:
    """What the values that are known come to, or None if none is."""
    known = [value for value in values if value is not None]
    return combine(known) if known else None


def is_control(point: Point) -> bool:
    """Whether a run has no row, and is made only to be compared with."""
    return point.labels.get("variant") == _CONTROL


@dataclass(frozen=True)
class Variant:
    """Other settings for each policy, or only for `policies`. It has a row under its name, unless it is a control."""

    name: str
    changes: Mapping[str, Any]
    policies: Sequence[str] | None = None
    control: bool = False

    def of(self, point: Point) -> Point:
        """The run with these changes."""
        settings = settings_from(point.settings.model_dump(exclude_unset=True) | dict(self.changes))
        name = _CONTROL if self.control else self.name
        return Point(point.labels | ({"variant": name} if name else {}), settings)


@dataclass(frozen=True)
class Study:
    """With no `workload` among its settings, a study replays a trace day by day."""

    settings: Mapping[str, Any]
    policies: Sequence[str]
    columns: Sequence[Column]
    seeds: int = 1
    variants: Sequence[Variant] = (Variant("", {}),)
    derived: Callable[[Settings], Mapping[str, Any]] = lambda _: {}
    """Settings that follow from the others, such as the run's length."""

    def run(
        self,
        trace: str | None,
        changes: Mapping[str, Any],
        policies: Sequence[str],
        seeds: int | None,
        where: Where,
        bars: Bars,
    ) -> Harvest:
        """Make the runs that are not kept yet. `changes`, `policies` and `seeds` overrule the study's own."""
        if ("workload" in self.settings) == (trace is not None):
            needs = "generates its jobs; leave out --trace" if trace else "replays a trace; give it with --trace"
            raise InputError(f"this study {needs}")
        base = {"workload": trace, **self.settings, **changes}
        settings = settings_from(base)
        base |= self.derived(settings)
        inputs = read_inputs(settings)
        axes: dict[str, Sequence[Any]] = {"policy": policies or self.policies}
        if inputs.trace is None:
            axes["seed"] = range(1, (seeds or self.seeds) + 1)
        else:
            axes["day"] = [day for day in days_of(inputs.trace) if day - 1 < (settings.days or day)]
            base |= {"days": None, "warmup_days": None}
        points = [
            variant.of(point)
            for point in grid(base, axes)
            for variant in self.variants
            if variant.policies is None or point.settings.policy in variant.policies
        ]
        return run_all(points, inputs, where, bars)

    def rows(self, done: Sequence[tuple[Point, Result]]) -> list[dict[str, Any]]:
        """A row for each policy and variant, with each column's value."""
        everyone = [(point, result.figures) for point, result in done]
        by_row = defaultdict(list)
        for point, figures in everyone:
            if not is_control(point):
                name = ", ".join(filter(None, [point.settings.policy, point.labels.get("variant")]))
                by_row[name].append((point, figures))
        return [
            {"policy": name, "runs": len(runs)} | {column.name: column.value(runs, everyone) for column in self.columns}
            for name, runs in by_row.items()
        ]

    def cells(self, rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
        """The rows as text, under a header."""
        header = ["Policy", "Runs", *(column.label.title for column in self.columns)]
        return [header] + [
            [row["policy"], str(row["runs"]), *(column.label.show(row[column.name]) for column in self.columns)]
            for row in rows
        ]
