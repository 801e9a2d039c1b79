"""From `NAME=A,B` to the settings of every combination."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpuplan.models.reading import InputError
from gpuplan.scenarios.simulator.workload.settings import Settings, settings_from

MAX_RUNS = 100_000
_FIXED = ("workload", "cluster", "quotas", "columns", "dates", "timezone")


@dataclass(frozen=True)
class Point:
    """One run, and what sets it apart from the others."""

    labels: dict[str, Any]
    settings: Settings

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.labels.items())


def parse_axes(texts: Sequence[str]) -> dict[str, list[Any]]:
    """Each setting's values, from the options `--vary`."""
    axes: dict[str, list[Any]] = {}
    for text in texts:
        given, _, values = text.partition("=")
        group, dot, key = given.strip().partition(".")
        name = group.lower().removeprefix("--").replace("-", "_") + dot + key
        if not (choices := [value.strip() for value in values.split(",") if value.strip()]):
            raise InputError(f"--vary {text} has no values; write it as lookback=1d,7d")
        if name in _FIXED:
            raise InputError(f"{name} cannot be varied, as a sweep reads its files once; run a sweep for each")
        axes[name] = list(dict.fromkeys([*axes.get(name, []), *choices]))
    return axes


def grid(base: Mapping[str, Any], axes: Mapping[str, Sequence[Any]]) -> list[Point]:
    """Every point is validated before any is run. `shares.TEAM`, `weights.TERM` and `prices.TYPE` set one entry."""
    if (count := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise InputError(f"the sweep has {count:,} runs; vary less, for at most {MAX_RUNS:,}")
    points = []
    for values in itertools.product(*axes.values()):
        labels, settings = dict(zip(axes, values, strict=True)), dict(base)
        for name, value in labels.items():
            group, _, key = name.partition(".")
            if group in ("shares", "weights", "prices") and key:
                settings[group] = {**settings.get(group, {}), key: value}
            else:
                settings[name] = value
        points.append(Point(labels, settings_from(settings)))
    return points
