"""The geometry of a line chart. The page's template draws it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 48, 12, 8, 22


@dataclass(frozen=True)
class Series:
    """`values[i]` is the mean from `days[i - 1]`, or 0, to `days[i]`."""

    name: str
    style: str
    days: Sequence[float]
    values: Sequence[float]


@dataclass(frozen=True)
class Line:
    name: str
    style: str
    points: str


@dataclass(frozen=True)
class Chart:
    width: int
    height: int
    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    left: int = LEFT

    @property
    def right(self) -> int:
        return self.width - RIGHT

    @property
    def floor(self) -> int:
        return self.height - BOTTOM


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Round values that span `low` to `high`."""
    span = high - low or 1.0
    power = 10.0 ** math.floor(math.log10(span / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= most)
    first = math.floor(low / step + 1e-9)
    return [step * index for index in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]


def _thinned(series: Series, most: int) -> list[tuple[float, float]]:
    """Means over at most `most` steps, each at its middle, drawn out to both ends."""
    edges = np.array([0.0, *series.days])
    area = np.concatenate([[0.0], np.cumsum(np.diff(edges) * series.values)])
    kept = np.unique(np.linspace(0, len(series.days), most + 1).round().astype(int))
    steps = zip(edges[kept[:-1]], edges[kept[1:]], np.diff(area[kept]), strict=True)
    points = [((start + end) / 2, total / (end - start)) for start, end, total in steps if end > start]
    return [(0.0, points[0][1]), *points, (edges[-1], points[-1][1])] if points else []


def line_chart(
    series: Sequence[Series], width: int, height: int, write: Callable[[float], str], from_zero: bool = True
) -> Chart:
    drawn = [(one, _thinned(one, width // 5)) for one in series]
    values = [value for _, points in drawn for _, value in points] or [0.0]
    last = max((points[-1][0] for _, points in drawn if points), default=1.0)
    low = 0.0 if from_zero else max(0.0, min(*values, max(values) - 0.05))
    ys = _ticks(low, max(values), max(2, height // 45))
    unit, scale = ("d", 1) if last >= 2 else ("h", 24) if last >= 1 / 12 else ("min", 1440)

    def x(day: float) -> float:
        return round(LEFT + (width - LEFT - RIGHT) * day / last, 1)

    def y(value: float) -> float:
        return round(height - BOTTOM - (height - BOTTOM - TOP) * (value - ys[0]) / (ys[-1] - ys[0]), 1)

    xs = [tick for tick in _ticks(0, last * scale, max(3, width // 90)) if tick <= last * scale * 1.001]
    return Chart(
        width,
        height,
        [Line(one.name, one.style, " ".join(f"{x(day)},{y(value)}" for day, value in points)) for one, points in drawn],
        [(x(tick / scale), f"{tick:g} {unit}") for tick in xs],
        [(y(tick), write(tick)) for tick in ys],
    )
