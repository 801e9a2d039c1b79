"""Planning inside the adapter while the service is away, from what the service last said."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.settings import Settings, StoredSettings
from gpuplan.models.schema import Budget, Plan, Policy, Snapshot
from gpuplan.planner.carry.merging import Merger, with_new_names
from gpuplan.planner.carry.window import SlidingWindow

Planner = Callable[[Snapshot, str, float], Plan]
"""Takes a snapshot, an engine and a time limit, as `gpuplan.plan` does."""


class Standalone:
    """Carries each budget's use on from the last plan. Protection and dates need no service: they are on the jobs."""

    def __init__(self, planner: Planner, settings: Settings) -> None:
        self._planner = planner
        self._settings = settings
        self._last: tuple[Plan, Observation] | None = None
        self._charged_until = 0.0
        self._window: SlidingWindow | None = None
        self._budgets: list[str] = []

    def follow(self, plan: Plan, seen: Observation) -> None:
        """Note the service's last plan, from which use goes on."""
        self._last, self._window = (plan, seen), None

    def plan(self, seen: Observation, stored: StoredSettings | None) -> Plan:
        """`stored` is None if the service has not answered since the adapter started."""
        known = stored or self._assumed(seen)
        merger = Merger(known, replace(seen, bookings=with_new_names(seen.bookings, known.aliases)))
        snapshot = Snapshot(
            now=seen.now,
            nodes=merger.nodes(),
            budgets=self._with_use(known, seen),
            jobs=with_new_names(seen.planner_jobs(), known.aliases),
            limits=merger.limits(),
            bookings=merger.bookings(),
            policy=merger.policy(),
            capacity_gpu_hours=known.capacity_gpu_hours,
        )
        plan = self._planner(snapshot, self._settings.engine, self._settings.time_limit)
        self._last = plan, seen
        return plan

    def _assumed(self, seen: Observation) -> StoredSettings:
        """The site's policy may be never to preempt, so while it is unknown nobody is preempted."""
        settings = self._settings
        budgets = seen.budgets if settings.budgets is None else settings.budgets
        named = sorted({job.budget for job in seen.jobs if job.budget})
        return StoredSettings(
            budgets=list(budgets) or [Budget(id=name, share=1) for name in named],
            policy=settings.policy or Policy(reclaim=False),
        )

    def _with_use(self, known: StoredSettings, seen: Observation) -> list[Budget]:
        """The last plan's jobs are charged until now."""
        if self._last is None:
            return known.budgets
        plan, then = self._last
        if self._window is None or self._budgets != [budget.id for budget in known.budgets]:
            self._window, self._budgets = _window_of(plan, known), [budget.id for budget in known.budgets]
        # The cluster's clock may step back, which the window's cannot.
        since = max(self._charged_until, plan.now.timestamp())
        self._charged_until = until = max(since, seen.now.timestamp())
        for job in with_new_names(then.jobs, known.aliases):
            if job.id in plan.costs and job.budget and job.budget in self._budgets:
                self._window.charge(job.budget, plan.costs[job.id], since, until, job.user)
        return self._window.budgets_at(known.budgets, until)


def _window_of(plan: Plan, known: StoredSettings) -> SlidingWindow:
    """A plan gives only the sums, so they are taken as evenly spread over the lookback."""
    used = {report.id: report.used_gpu_hours for report in plan.budgets}
    by_user = {report.id: report.used_by_user for report in plan.budgets}
    own, window = dict(used), SlidingWindow(known.budgets, known.policy.lookback)
    for budget in known.budgets:
        if budget.parent in own:
            own[budget.parent] -= used.get(budget.id, 0)
    for budget in known.budgets:
        hours = {"used_gpu_hours": max(0.0, own.get(budget.id, 0)), "used_by_user": by_user.get(budget.id, {})}
        window.spread(budget.model_copy(update=hours), plan.now.timestamp())
    return window
