"""A budget's chart: hours entitled, used and left over time."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import tzinfo
from functools import partial

from markupsafe import Markup

from gpuplan.api.service.pages.rendering import amount
from gpuplan.api.service.zones import when
from gpuplan.api.store.balances import Balance
from gpuplan.api.store.tables import SECOND, moment
from gpuplan.scenarios.reports.charts import Series, dates, line_chart


def balance_chart(history: Sequence[Balance], colour: str, zone: tzinfo, height: int, axes: bool = True) -> Markup:
    """With no axes it is a sparkline, and leaves out the hours left."""
    series = [
        Series([(one.at / SECOND, one.used_gpu_hours) for one in history], colour=colour, area=True),
        Series([(one.at / SECOND, one.entitled_gpu_hours) for one in history], style="entitled"),
    ]
    label = f"Hours of {history[-1].budget} over time"
    if not axes:
        return line_chart(series, label=label, height=height, axes=False)
    series.append(Series([(one.at / SECOND, one.left) for one in history], style="remaining"))
    readings = [(one.at / SECOND, _reading(one, zone)) for one in history]
    return line_chart(series, label=label, height=height, x_ticks=partial(dates, zone=zone), readings=readings)


def _reading(one: Balance, zone: tzinfo) -> str:
    hours = f"{amount(one.entitled_gpu_hours)} entitled, {amount(one.used_gpu_hours)} used, {amount(one.left)} left"
    return f"{when(moment(one.at), zone)}: {hours}"
