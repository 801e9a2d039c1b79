"""The one line chart, for the simulator's report and the service's pages.

It is SVG with no script and no inline style. Positions are per cents of its box, so it fills any width, and its text
keeps its size on a phone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup

STYLE = """\
.chart { display: block; box-sizing: border-box; width: 100%; overflow: visible; }
.chart.axes { box-sizing: content-box; width: calc(100% - 64px); padding: 8px 18px 22px 46px; }
.chart text { fill: currentColor; opacity: .7; font-size: 11px; }
.chart .grid { stroke: currentColor; opacity: .14; }
.chart polyline { fill: none; stroke-width: 1.8; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
.chart .reading { fill: currentColor; opacity: 0; }
.chart .reading:hover { opacity: .12; }
"""
"""The rules that a page with charts needs. The page gives the series their colours."""

_HOUR, _DAY = 3600, 86_400
_MOST_X_STEPS = 5
_DATE_STEPS = [hours * _HOUR for hours in (0.25, 0.5, 1, 2, 3, 6, 12, 24, 48, 96, 168, 336, 720, 2160)]


class Tick(NamedTuple):
    """A labelled value on an axis."""

    value: float
    text: str


@dataclass(frozen=True)
class Series:
    """A line through points in the order of x."""

    points: Sequence[tuple[float, float]]
    style: str = ""
    """Its CSS classes."""
    colour: str | None = None
    area: bool = False
    """The room between it and 0 is filled too, by a polygon of the class `area`."""


@dataclass(frozen=True)
class _Scale:
    """The values at 0% and at 100% of an axis."""

    low: float
    high: float

    def percent(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def short(value: float) -> str:
    """`1.5k`, `20M`."""
    size, suffix = next(((size, suffix) for size, suffix in ((1e6, "M"), (1e3, "k")) if abs(value) >= size), (1, ""))
    return f"{value / size:z.4g}{suffix}".replace("-", "\N{MINUS SIGN}")


def elapsed(first: float, last: float) -> list[Tick]:
    """Ticks for an axis of seconds since a beginning."""
    unit, seconds = ("d", _DAY) if last >= 2 * _DAY else ("h", _HOUR) if last >= 2 * _HOUR else ("min", 60)
    counts = _round_values(first / seconds, last / seconds, _MOST_X_STEPS)
    return [Tick(count * seconds, f"{count:g} {unit}") for count in counts if first <= count * seconds <= last * 1.001]


def dates(first: float, last: float, zone: tzinfo = UTC) -> list[Tick]:
    """Ticks for an axis of Unix seconds, at round times of the zone."""
    first, last = (datetime.fromtimestamp(end, zone).replace(tzinfo=UTC).timestamp() for end in (first, last))
    least = (last - first) / _MOST_X_STEPS
    step = next((step for step in _DATE_STEPS if step >= least), math.ceil(least / _DAY) * _DAY)
    steps = range(math.ceil(first / step), math.floor(last / step) + 1)
    moments = [datetime.fromtimestamp(count * step, UTC).replace(tzinfo=zone) for count in steps]
    return [Tick(at.timestamp(), f"{at:%H:%M}" if at.hour or at.minute else f"{at.day} {at:%b}") for at in moments]


def line_chart(
    series: Sequence[Series],
    *,
    label: str,
    height: int,
    x_ticks: Callable[[float, float], list[Tick]] = dates,
    write: Callable[[float], str] = short,
    covering: Sequence[float] = (0.0,),
    until: float | None = None,
    axes: bool = True,
    readings: Sequence[tuple[float, str]] = (),
) -> Markup:
    """The chart as an `<svg>` element. All text in it is escaped.

    Its vertical axis takes in the values `covering` as well, and its other axis the x `until`, which gives several
    charts one scale. With no `axes` it is a sparkline. Each of `readings` is an x, and what to say when the
    pointer is near it.
    """
    xs = [x for one in series for x, _ in one.points] or [0.0]
    xs.append(xs[-1] if until is None else until)
    ys = [*covering, *(y for one in series for _, y in one.points)] or [0.0]
    levels = _round_values(min(ys), max(ys), max(4, height // 36))
    across = _Scale(min(xs) if min(xs) < max(xs) else max(xs) - _HOUR, max(xs))
    down = _Scale(levels[-1], levels[0])

    parts = [
        Markup('<svg class="chart{}" height="{}" role="img" aria-label="{}">').format(" axes" * axes, height, label)
    ]
    if axes:
        parts += _axes(x_ticks(across.low, across.high), [Tick(level, write(level)) for level in levels], across, down)
    parts.append(Markup('<svg viewBox="0 0 100 100" preserveAspectRatio="none" overflow="visible" aria-hidden="true">'))
    for one in series:
        parts += _shapes(one, across, down)
    parts += [Markup("</svg>"), *_strips(readings, across), Markup("</svg>")]
    return Markup("").join(parts)


def _round_values(low: float, high: float, most_steps: int) -> list[float]:
    """At least two evenly spaced round values, which take in `low` and `high`."""
    least = (high - low or 1.0) / most_steps
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    first = math.floor(low / step + 1e-9)
    last = max(first + 1, math.ceil(high / step - 1e-9))
    return [step * count for count in range(first, last + 1)]


def _axes(x_ticks: list[Tick], y_ticks: list[Tick], across: _Scale, down: _Scale) -> Iterator[Markup]:
    for value, text in y_ticks:
        yield Markup('<line class="grid" x2="100%" y1="{0}%" y2="{0}%"/>').format(down.percent(value))
        yield Markup('<text x="-6" y="{}%" dy="4" text-anchor="end">{}</text>').format(down.percent(value), text)
    for value, text in x_ticks:
        yield Markup('<text x="{}%" y="100%" dy="17" text-anchor="middle">{}</text>').format(
            across.percent(value), text
        )


def _shapes(series: Series, across: _Scale, down: _Scale) -> Iterator[Markup]:
    places = [(across.percent(x), down.percent(y)) for x, y in series.points]
    if not places:
        return
    if len(places) == 1:
        # A lone sample is drawn as a level line.
        places.insert(0, (0.0, places[0][1]))
    line = " ".join(f"{x},{y}" for x, y in places)
    if series.area:
        floor = min(100.0, down.percent(0))
        outline = f"{places[0][0]},{floor} {line} {places[-1][0]},{floor}"
        yield Markup('<polygon class="area" points="{}"{}/>').format(outline, _paint("fill", series.colour))
    yield Markup('<polyline class="{}" points="{}"{}/>').format(series.style, line, _paint("stroke", series.colour))


def _paint(part: str, colour: str | None) -> Markup:
    return Markup(' {}="{}"').format(part, colour) if colour else Markup()


def _strips(readings: Sequence[tuple[float, str]], across: _Scale) -> Iterator[Markup]:
    """Each reading gets the part of the chart that is nearer to it than to any other."""
    middles = [(across.percent(left) + across.percent(right)) / 2 for (left, _), (right, _) in pairwise(readings)]
    strip = Markup('<rect class="reading" x="{:.2f}%" width="{:.2f}%" height="100%"><title>{}</title></rect>')
    for (left, right), (_, text) in zip(pairwise([0.0, *middles, 100.0]), readings, strict=False):
        yield strip.format(left, right - left, text)
