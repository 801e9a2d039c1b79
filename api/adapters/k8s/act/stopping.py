"""Warn a gang, and evict it whole or not at all."""

from __future__ import annotations

import logging
from collections import Counter
from datetime import datetime
from http import HTTPStatus

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.k8s.act.actions import for_each
from gpuplan.api.adapters.k8s.act.writer import Writer
from gpuplan.api.adapters.k8s.client.server import ApiBusy, ApiError
from gpuplan.api.adapters.k8s.objects import kinds, matching
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.marks import Mark

log = logging.getLogger(__name__)


def rehearse(writer: Writer, gang: Gang, mark: Mark) -> None:
    """Raises if the gang's eviction would be refused. What is left of a broken gang does no work, and is not spared."""
    if mark.reason == "broken_gang" or writer.seen.broken(gang):
        writer.torn.add(gang.id)
    elif gang.id not in writer.evictable:
        for_each(gang.running, lambda pod: writer.actions.evict(pod, dry_run=True))
        _use_disruption_budgets(writer, gang)
        writer.evictable.add(gang.id)


def warn(writer: Writer, gang: Gang, stop_at: datetime, message: str) -> None:
    """Tell each of the gang's pods when it will be stopped."""
    for_each(gang.running, lambda pod: writer.notices.warn(pod, stop_at, message))


def stop(writer: Writer, gang: Gang, message: str) -> None:
    """A disruption budget may allow a gang's first eviction and refuse its second. By then the gang is lost."""
    rehearse(writer, gang, writer.seen.mark(gang.id))
    # Helpers go first: the gang counts as stopped once its GPU pods are leaving.
    for pod in sorted(gang.running, key=lambda pod: pod.accelerated):
        try:
            if writer.actions.evict(pod):
                writer.torn.add(gang.id)
        except ApiError as error:
            if gang.id not in writer.torn or isinstance(error, ApiBusy):
                raise
            log.info("deleting %s, as its gang has already lost a pod: %s", pod.id, error)
            writer.actions.delete(pod, message)
    for_each(gang.running, lambda pod: writer.notices.event(pod, "Preempted", message))


def _use_disruption_budgets(writer: Writer, gang: Gang) -> None:
    """A dry run uses up nothing, so it would pass each of two victims that one budget has room for only one of."""
    if writer.disruption_budgets is None:
        writer.disruption_budgets = _disruption_budgets(writer)
    used: Counter[str] = Counter()
    for budget in writer.disruption_budgets:
        name = f"{budget['metadata']['namespace']}/{budget['metadata']['name']}"
        used[name] = sum(_guards(budget, pod) for pod in gang.running)
        allowed = int((budget.get("status") or {}).get("disruptionsAllowed") or 0)
        if used[name] and writer.disruptions[name] >= max(allowed, 1):
            raise ClusterError(f"the disruption budget {name} allows {allowed}, and other victims need as many")
    writer.disruptions += used


def _disruption_budgets(writer: Writer) -> list[Json]:
    try:
        return list(writer.actions.server.items(kinds.DISRUPTION_BUDGET.path("v1")))
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        log.warning("disruption budgets are checked for one victim at a time; apply the manifests again: %s", error)
        return []


def _guards(budget: Json, pod: Pod) -> bool:
    """A budget has no say over a pod that has not begun to run."""
    selector = budget["spec"].get("selector")
    in_reach = budget["metadata"]["namespace"] == pod.namespace and pod.phase == "Running"
    return in_reach and selector is not None and matching.selects(selector, pod.labels)
