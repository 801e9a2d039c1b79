"""One HTML page that needs nothing else: no script, and no file or font from anywhere."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from importlib.resources import files
from pathlib import PurePath

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from gpuplan.scenarios.reports import charts, labels, words
from gpuplan.scenarios.reports.changes import MEASURES, changes
from gpuplan.scenarios.reports.charts import Series
from gpuplan.scenarios.reports.comparison import Comparison
from gpuplan.scenarios.simulator.figures.summary import WAIT_KINDS, Figures, Result
from gpuplan.scenarios.simulator.workload.jobs import DAY
from gpuplan.scenarios.simulator.workload.settings import HISTORY

MOST_TEAM_CHARTS = 40
_TEAMS_SHOWN = 8
"""Further teams are folded away, or the page would be too long for a phone."""
_HEADLINES = ("useful_hours", "owed_delivered_daily", "worst_team_delivered_daily", "occupancy")
_MADE_UP = "made up"

_chart = partial(charts.line_chart, x_ticks=charts.elapsed)


def render(comparison: Comparison) -> str:
    """The report. With a history, it opens with what each other policy would have changed."""
    results = comparison.results
    figures = {policy: result.figures for policy, result in results.items()}
    teams = _by_share(next(iter(figures.values())))
    kinds = {kind: _wait_title(kind) for kind in WAIT_KINDS if any(kind in each.waits for each in figures.values())}
    others = [policy for policy in figures if policy != HISTORY]
    colours = {HISTORY: "past"} | {policy: f"p{number}" for number, policy in enumerate(others)}

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(percent=labels.percent, span=labels.span, whole=labels.whole, hours=_hours)
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=PurePath(comparison.settings.workload).name,
        figures=figures,
        colours=colours,
        changes={policy: changes(figures[HISTORY], figures[policy]) for policy in others if HISTORY in figures},
        real_peak=max(results[HISTORY].history.occupancy, default=0) if HISTORY in results else 0,
        measures={name: labels.LABELS[name].title for name in MEASURES},
        generated=comparison.settings.generated,
        made_up=[note for note in comparison.notes if _MADE_UP in note],
        notes=[note for note in comparison.notes if _MADE_UP not in note],
        settings=comparison.settings.model_dump(mode="json", exclude_defaults=True, exclude={"policy", "workload"}),
        headlines={name: labels.LABELS[name].title for name in _HEADLINES},
        occupancy=_chart(
            _over_time(results, colours, "occupancy"),
            label="Occupancy over time",
            height=210,
            write=lambda share: f"{100 * share:.4g}%",
            covering=(0.95, 1.0),
        ),
        queue=_chart(_over_time(results, colours, "queued_gpus"), label="The queue over time", height=210),
        kinds=kinds,
        longest_waits={kind: _longest_wait(figures, kind) for kind in kinds},
        teams=teams,
        teams_shown=_TEAMS_SHOWN,
        team_charts={team: _team_charts(results, team) for team in teams[:MOST_TEAM_CHARTS]},
        table=labels.side_by_side(figures),
        words=words,
        chart_style=Markup(charts.STYLE),
    )


def _hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 10 else f"{hours:.2g}" if hours >= 0.01 else "0"


def _by_share(figures: Figures) -> list[str]:
    return sorted(figures.teams, key=lambda team: -figures.teams[team].fraction)


def _means(days: Sequence[float], values: Sequence[float], most: int) -> list[tuple[float, float]]:
    """`values[i]` is the mean up to `days[i]`. Gives the means of at most `most` steps, drawn out to both ends."""
    edges = DAY * np.array([0.0, *days])
    area = np.concatenate([[0.0], np.cumsum(np.diff(edges) * values)])
    kept = np.unique(np.linspace(0, len(days), most + 1).round().astype(int))
    steps = zip(edges[kept[:-1]], edges[kept[1:]], np.diff(area[kept]), strict=True)
    points = [((start + end) / 2, total / (end - start)) for start, end, total in steps if end > start]
    return [(0.0, points[0][1]), *points, (edges[-1], points[-1][1])] if points else []


def _over_time(results: Mapping[str, Result], colours: Mapping[str, str], name: str) -> list[Series]:
    return [
        Series(_means(result.history.days, getattr(result.history, name), 120), f"line {colours[policy]}")
        for policy, result in results.items()
    ]


def _team_charts(results: Mapping[str, Result], team: str) -> dict[str, Markup]:
    """A chart for each policy, all with the same axes."""
    series = {
        policy: [
            Series(_means(result.history.days, result.history.delivered_gpus[team], 60), area=True),
            Series(_means(result.history.days, result.history.owed_gpus[team], 60), "owed"),
        ]
        for policy, result in results.items()
    }
    points = [point for lines in series.values() for line in lines for point in line.points] or [(0.0, 0.0)]
    until, most = max(at for at, _ in points), max(gpus for _, gpus in points)
    return {
        policy: _chart(lines, label=f"GPUs held by {team} under {policy}", height=90, covering=(0, most), until=until)
        for policy, lines in series.items()
    }


def _wait_title(kind: str) -> str:
    size = kind.removeprefix("spare ")
    return "Debug jobs" if kind == "debug" else f"{size} GPU{'s' * (size != '1')}{', spare' * (size != kind)}"


def _longest_wait(figures: Mapping[str, Figures], kind: str) -> float:
    return max(1.0, *(each.waits[kind].p90_seconds for each in figures.values() if kind in each.waits))
