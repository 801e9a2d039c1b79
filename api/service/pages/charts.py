"""A budget's chart: hours entitled, used and left over time."""

from __future__ import annotations

from collections.abc import Sequence

from markupsafe import Markup

from gpuplan.api.service.pages.rendering import amount, when
from gpuplan.api.store.balances import Balance
from gpuplan.api.store.tables import HOUR, moment
from gpuplan.scenarios.reports.charts import Series, line_chart


def budget_chart(balances: Sequence[Balance], colour: str, height: int, axes: bool = True) -> Markup:
    """With no axes it is a sparkline."""
    times = [3600 * balance.at / HOUR for balance in balances]

    def series(name: str, hours: list[float], colour: str | None = None) -> Series:
        return Series(list(zip(times, hours, strict=True)), style=name, colour=colour, area=colour is not None)

    lines = [
        series("used", [balance.used_gpu_hours for balance in balances], colour),
        series("entitled", [balance.entitled_gpu_hours for balance in balances]),
    ]
    label = f"GPU hours of {balances[-1].budget} over time"
    if not axes:
        return line_chart(lines, label=label, height=height, axes=False)
    lines.append(series("remaining", [_left(balance) for balance in balances]))
    readings = list(zip(times, map(_reading, balances), strict=True))
    return line_chart(lines, label=label, height=height, readings=readings)


def _left(balance: Balance) -> float:
    return balance.entitled_gpu_hours - balance.used_gpu_hours


def _reading(one: Balance) -> str:
    hours = f"{amount(one.entitled_gpu_hours)} entitled, {amount(one.used_gpu_hours)} used, {amount(_left(one))} left"
    return f"{when(moment(one.at))} UTC: {hours}"
