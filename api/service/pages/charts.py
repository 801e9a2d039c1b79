"""The geometry of a budget's chart: hours entitled, used and left over time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from gpuplan.api.service.pages.rendering import amount, when
from gpuplan.api.store.balances import Balance
from gpuplan.api.store.tables import HOUR, moment

_TICK_HOURS = (0.25, 0.5, 1, 2, 3, 6, 12, 24, 48, 96, 168, 336, 720, 2160)
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 8, 8, 20


class Chart:
    """With no axes it is a sparkline."""

    def __init__(self, balances: Sequence[Balance], width: int, height: int, axes: bool = True) -> None:
        # A lone sample is drawn as a level line.
        self._balances = balances if len(balances) > 1 else [balances[0]._replace(at=balances[0].at - HOUR), *balances]
        self.width, self.height = width, height
        self.left, self.right = (_LEFT, width - _RIGHT) if axes else (0, width)
        self.top, self.bottom = (_TOP, height - _BOTTOM) if axes else (2, height - 1)
        self._start, self._end = self._balances[0].at, self._balances[-1].at
        self._high = 1.05 * max(1.0, *(max(one.entitled_gpu_hours, one.used_gpu_hours) for one in balances))
        self._low = min(0.0, *(_left(one) for one in balances)) if axes else 0.0
        self._step = _round_step((self._high - self._low) / max(4, height // 40))

    def _x(self, at: float) -> float:
        return round(self.left + (self.right - self.left) * (at - self._start) / (self._end - self._start), 1)

    def _y(self, hours: float) -> float:
        return round(self.bottom - (self.bottom - self.top) * (hours - self._low) / (self._high - self._low), 1)

    def _line(self, hours: Sequence[float]) -> str:
        return " ".join(f"{self._x(one.at)},{self._y(value)}" for one, value in zip(self._balances, hours, strict=True))

    @property
    def entitled(self) -> str:
        return self._line([one.entitled_gpu_hours for one in self._balances])

    @property
    def used(self) -> str:
        return self._line([one.used_gpu_hours for one in self._balances])

    @property
    def used_area(self) -> str:
        return f"{self.left},{self._y(0)} {self.used} {self.right},{self._y(0)}"

    @property
    def remaining(self) -> str:
        return self._line([_left(one) for one in self._balances])

    @property
    def levels(self) -> list[tuple[float, str]]:
        steps = range(math.ceil(self._low / self._step), math.floor(self._high / self._step) + 1)
        return [(self._y(step * self._step), _short(step * self._step)) for step in steps]

    @property
    def dates(self) -> list[tuple[float, str]]:
        least = (self._end - self._start) / HOUR / (self.width // 70)
        step = round(next((hours for hours in _TICK_HOURS if hours >= least), least) * HOUR)
        ticks = [(self._x(at), moment(at)) for at in range(-(-self._start // step) * step, self._end + 1, step)]
        labelled = [(x, f"{at:%H:%M}" if at.hour or at.minute else f"{at.day} {at:%b}") for x, at in ticks]
        return [(x, label) for x, label in labelled if x < self.width - 18]

    @property
    def readings(self) -> list[tuple[float, float, str]]:
        """For each sample, a strip's left edge and width, and what to say when the pointer is over it."""
        xs = [self._x(one.at) for one in self._balances]
        edges = [self.left, *((a + b) / 2 for a, b in pairwise(xs)), self.right]
        return [
            (round(edges[index], 1), round(edges[index + 1] - edges[index], 1), _reading(one))
            for index, one in enumerate(self._balances)
        ]


def _left(balance: Balance) -> float:
    return balance.entitled_gpu_hours - balance.used_gpu_hours


def _reading(one: Balance) -> str:
    hours = f"{amount(one.entitled_gpu_hours)} entitled, {amount(one.used_gpu_hours)} used, {amount(_left(one))} left"
    return f"{when(moment(one.at))} UTC: {hours}"


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= least)


def _short(hours: float) -> str:
    size, suffix = next(((size, suffix) for size, suffix in ((1e6, "M"), (1e3, "k")) if abs(hours) >= size), (1, ""))
    return f"{hours / size:.3g}{suffix}".replace("-", "\N{MINUS SIGN}")
