"""One HTML page that needs nothing else: no script, and no file or font from anywhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import PurePath

from jinja2 import Environment, StrictUndefined

from gpuplan.scenarios.reports import labels
from gpuplan.scenarios.reports.charts import Chart, Series, line_chart
from gpuplan.scenarios.reports.comparison import Comparison
from gpuplan.scenarios.simulator.figures import WAIT_KINDS, Figures, Result

MOST_TEAM_CHARTS = 40
_HEADLINES = ("owed_delivered", "worst_team_delivered", "occupancy", "goodput")


@dataclass(frozen=True)
class _TeamChart:
    name: str
    chart: Chart


def _gpus(value: float) -> str:
    return f"{value:,.10g}"


def _by_share(figures: Figures) -> list[str]:
    return sorted(figures.teams, key=lambda team: -figures.teams[team].fraction)


def _team_charts(result: Result) -> list[_TeamChart]:
    history = result.history

    def chart(team: str) -> Chart:
        delivered = Series("delivered", "area", history.days, history.delivered_gpus[team])
        return line_chart([delivered, Series("owed", "owed", history.days, history.owed_gpus[team])], 270, 130, _gpus)

    return [_TeamChart(team, chart(team)) for team in _by_share(result.figures)[:MOST_TEAM_CHARTS]]


def _over_time(results: Mapping[str, Result], name: str) -> list[Series]:
    return [
        Series(policy, f"line p{index}", result.history.days, getattr(result.history, name))
        for index, (policy, result) in enumerate(results.items())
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
        occupancy=line_chart(_over_time(results, "occupancy"), 570, 240, lambda v: f"{100 * v:.4g}%", from_zero=False),
        queue=line_chart(_over_time(results, "queued_gpus"), 570, 240, _gpus),
        kinds=kinds,
        longest_waits={kind: _longest_wait(figures, kind) for kind in kinds},
        teams=_by_share(next(iter(figures.values()))),
        team_charts={policy: _team_charts(result) for policy, result in results.items()},
        settings=comparison.settings.model_dump(mode="json", exclude_defaults=True, exclude={"policy", "workload"}),
    )
