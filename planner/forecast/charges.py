"""The window of use with which a forecast begins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from gpuplan.models.schema import Snapshot
from gpuplan.models.schema.forecast import Charge
from gpuplan.planner.carry.window import SlidingWindow
from gpuplan.planner.forecast.clock import HOUR, Clock


def window_of(snapshot: Snapshot, charges: Iterable[Charge]) -> SlidingWindow:
    """The snapshot says how much was used, and the charges say when. The rest lies evenly over the window."""
    lookback, clock = snapshot.policy.lookback, Clock(snapshot.now)
    rates: defaultdict[str, defaultdict[tuple[float, float], float]] = defaultdict(lambda: defaultdict(float))
    for charge in charges:
        start, end = clock.seconds(charge.start), clock.seconds(charge.end)
        first, last = max(start, -lookback), min(end, 0.0)
        if first < last:
            rates[charge.budget][first, last] += charge.gpu_hours * HOUR / (end - start)
    window = SlidingWindow(snapshot.budgets, lookback)
    for budget in snapshot.budgets:
        dated = sum(rate * (last - first) / HOUR for (first, last), rate in rates[budget.id].items())
        scale = budget.used_gpu_hours / dated if dated > budget.used_gpu_hours else 1.0
        for (first, last), rate in rates[budget.id].items():
            window.charge(budget.id, scale * rate, first, last)
        by_user = budget.used_by_user if snapshot.policy.fair_between_users else {}
        undated = {"used_gpu_hours": budget.used_gpu_hours - scale * dated, "used_by_user": by_user}
        window.spread(budget.model_copy(update=undated), until=0.0)
    return window
