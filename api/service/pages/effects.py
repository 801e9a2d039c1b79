"""Which budgets a preview's page shows."""

from __future__ import annotations

from typing import NamedTuple

from gpuplan.api.service.managing.preview import BudgetEffect, Preview, Standing

_MOST = 100
_ABSENT = Standing(entitled_gpu_hours=0, used_gpu_hours=0, funded=False, starts=[], stops=[])


class Shown(NamedTuple):
    """Those that the edit touches most, and how many more it touches."""

    touched: list[BudgetEffect]
    more: int
    untouched: list[BudgetEffect]


def shown(preview: Preview) -> Shown:
    """A budget whose jobs stop comes first, and then one whose jobs start."""

    def weight(effect: BudgetEffect) -> tuple[bool, bool, bool, float]:
        old, new = effect.before or _ABSENT, effect.after or _ABSENT
        hours = abs(new.entitled_gpu_hours - old.entitled_gpu_hours)
        return new.stops != old.stops, new.starts != old.starts, new.funded != old.funded, round(hours, 3)

    touched = sorted((effect for effect in preview.budgets if effect.before != effect.after), key=weight, reverse=True)
    untouched = [effect for effect in preview.budgets if effect.before == effect.after]
    return Shown(touched[:_MOST], len(touched[_MOST:]), untouched)
