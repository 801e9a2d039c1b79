"""One HTML page that needs nothing else: no script, and no file or font from anywhere."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import PurePath

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from gpuplan.scenarios.reports import charts, labels
from gpuplan.scenarios.reports.charts import Series
from gpuplan.scenarios.reports.comparison import Comparison
from gpuplan.scenarios.simulator.figures import WAIT_KINDS, Figures, Result

MOST_TEAM_CHARTS = 40
_HEADLINES = ("owed_delivered", "worst_team_delivered", "occupancy", "goodput")


@dataclass(frozen=True)
class _TeamChart:
    name: str
    chart: Markup


def _means(days: Sequence[float], values: Sequence[float], most: int) -> list[tuple[float, float]]:
    """`values[i]` is the mean up to `days[i]`. Gives the means of at most `most` steps, drawn out to both ends."""
    edges = 86_400 * np.array([0.0, *days])
    area = np.concatenate([[0.0], np.cumsum(np.diff(edges) * values)])
    kept = np.unique(np.linspace(0, len(days), most + 1).round().astype(int))
    steps = zip(edges[kept[:-1]], edges[kept[1:]], np.diff(area[kept]), strict=True)
    points = [((start + end) / 2, total / (end - start)) for start, end, total in steps if end > start]
    return [(0.0, points[0][1]), *points, (edges[-1], points[-1][1])] if points else []


def _by_share(figures: Figures) -> list[str]:
    return sorted(figures.teams, key=lambda team: -figures.teams[team].fraction)


def _team_charts(result: Result) -> list[_TeamChart]:
    history = result.history

    def chart(team: str) -> Markup:
        delivered = Series(_means(history.days, history.delivered_gpus[team], 54), area=True)
        owed = Series(_means(history.days, history.owed_gpus[team], 54), "owed")
        return charts.line_chart([delivered, owed], label=f"GPUs held by {team}", height=100, x_ticks=charts.elapsed)

    return [_TeamChart(team, chart(team)) for team in _by_share(result.figures)[:MOST_TEAM_CHARTS]]


def _over_time(results: Mapping[str, Result], name: str) -> list[Series]:
    return [
        Series(_means(result.history.days, getattr(result.history, name), 114), f"line p{index}")
        for index, result in enumerate(results.values())
    ]


def _wait_title(kind: str) -> str:
    size = kind.removeprefix("spare ")
    return "Debug jobs" if kind == "debug" else f"{size} GPU{'s' * (size != '1')}{', spare' * (size != kind)}"


def _longest_wait(figures: Mapping[str, Figures], kind: str) -> float:
    return max(1.0, *(each.waits[kind].p90_seconds for each in figures.values() if kind in each.waits))


def render(comparison: Comparison) -> str:
    results = comparison.results
    figures = {policy: result.figures for policy, result in results.items()}
    kinds = {kind: _wait_title(kind) for kind in WAIT_KINDS if any(kind in each.waits for each in figures.values())}
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(percent=labels.percent, span=labels.span, whole=labels.whole)
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=PurePath(comparison.settings.workload).name,
        notes=comparison.notes,
        figures=figures,
        headlines={name: labels.LABELS[name].title for name in _HEADLINES},
        table=labels.side_by_side(figures),
        occupancy=charts.line_chart(
            _over_time(results, "occupancy"),
            label="Occupancy over time",
            height=210,
            x_ticks=charts.elapsed,
            write=lambda v: f"{100 * v:.4g}%",
            covering=(0.95, 1.0),
        ),
        queue=charts.line_chart(
            _over_time(results, "queued_gpus"), label="The queue over time", height=210, x_ticks=charts.elapsed
        ),
        chart_style=Markup(charts.STYLE),
        kinds=kinds,
        longest_waits={kind: _longest_wait(figures, kind) for kind in kinds},
        teams=_by_share(next(iter(figures.values()))),
        team_charts={policy: _team_charts(result) for policy, result in results.items()},
        settings=comparison.settings.model_dump(mode="json", exclude_defaults=True, exclude={"policy", "workload"}),
    )
