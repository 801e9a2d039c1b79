"""Planning inside the adapter while the service is away, from what the service last said."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.service import StoredMaintenance, StoredSettings
from gpuplan.api.adapters.settings import Settings
from gpuplan.models.schema import Booking, Budget, Limit, Maintenance, Node, Plan, Policy, Snapshot

Planner = Callable[[Snapshot, str, float], Plan]
"""Takes a snapshot, an engine and a time limit, as `gpuplan.plan` does."""


class Standalone:
    """Carries each budget's use on from the last plan. Protection and dates need no service: they are on the jobs."""

    def __init__(self, planner: Planner, settings: Settings) -> None:
        self._planner = planner
        self._settings = settings
        self._used: dict[str, float] = {}
        self._costs: dict[str, float] = defaultdict(float)
        self._as_of: datetime | None = None

    def follow(self, plan: Plan, seen: Observation, stored: StoredSettings | None) -> None:
        """Note what each budget has used, and what its jobs cost from here on. Every plan is followed."""
        self._used = {report.id: report.used_gpu_hours for report in plan.budgets}
        self._costs = defaultdict(float)
        aliases = stored.aliases if stored else {}
        for job_id in plan.charged:
            if (job := seen.by_id.get(job_id)) and job.budget:
                self._costs[aliases.get(job.budget, job.budget)] += plan.costs.get(job_id, job.gpus)
        self._as_of = plan.now

    def plan(self, seen: Observation, stored: StoredSettings | None) -> Plan:
        """`stored` is None if the service has not answered since the adapter started."""
        known = stored or self._assumed(seen)
        jobs = [
            job.model_copy(update={"budget": known.aliases[job.budget]}) if job.budget in known.aliases else job
            for job in seen.jobs
        ]
        seen = replace(
            seen,
            jobs=jobs,
            nodes=_with_maintenance(seen.nodes, known.maintenance),
            limits=_tightest([*seen.limits, *known.limits]),
            bookings=[
                *known.bookings,
                *(own for own in seen.bookings if not any(_clash(own, one) for one in known.bookings)),
            ],
        )
        snapshot = seen.snapshot(self._with_use(known.budgets, known.policy, seen.now), known.policy)
        snapshot = snapshot.model_copy(update={"capacity_gpu_hours": known.capacity_gpu_hours})
        return self._planner(snapshot, self._settings.engine, self._settings.time_limit)

    def _assumed(self, seen: Observation) -> StoredSettings:
        """The site's policy may be never to preempt, so while it is unknown nobody is preempted."""
        settings = self._settings
        budgets = seen.budgets if settings.budgets is None else settings.budgets
        named = sorted({job.budget for job in seen.jobs if job.budget})
        return StoredSettings(
            budgets=list(budgets) or [Budget(id=name, share=1) for name in named],
            policy=settings.policy or Policy(reclaim=False),
        )

    def _with_use(self, budgets: Sequence[Budget], policy: Policy, now: datetime) -> list[Budget]:
        """The hours that leave the lookback window are not known, so use is taken as evenly spread over it."""
        if self._as_of is None:
            return list(budgets)
        seconds = min(max((now - self._as_of).total_seconds(), 0), policy.lookback)
        kept = 1 - seconds / policy.lookback
        own = dict(self._used)
        for budget in budgets:
            if budget.parent in own:
                own[budget.parent] -= self._used.get(budget.id, 0)
        hours = {one.id: max(own.get(one.id, 0), 0) * kept + self._costs[one.id] * seconds / 3600 for one in budgets}
        return [one.model_copy(update={"used_gpu_hours": hours[one.id], "used_by_user": {}}) for one in budgets]


def _with_maintenance(nodes: Sequence[Node], planned: Sequence[StoredMaintenance]) -> list[Node]:
    windows = defaultdict(list)
    for window in planned:
        for name in window.nodes:
            windows[name].append(Maintenance(start=window.start, end=window.end, by_limit=window.by_limit))
    return [node.model_copy(update={"maintenance": [*node.maintenance, *windows[node.id]]}) for node in nodes]


def _tightest(limits: Sequence[Limit]) -> list[Limit]:
    """Where the cluster and the service state the same limit, as the service would take them."""
    merged: dict[str, Limit] = {}
    for limit in limits:
        both = limit, merged.get(limit.id, limit)
        merged[limit.id] = Limit(
            id=limit.id,
            max_gpus=min((one.max_gpus for one in both if one.max_gpus is not None), default=None),
            max_jobs=min((one.max_jobs for one in both if one.max_jobs is not None), default=None),
        )
    return list(merged.values())


def _clash(one: Booking, other: Booking) -> bool:
    overlap = one.start < other.end and other.start < one.end and not set(one.nodes).isdisjoint(other.nodes)
    return overlap or one.id == other.id
