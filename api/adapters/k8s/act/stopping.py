"""Warn a gang, and stop it whole or not at all. No disruption budget is overridden."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.k8s.act.actions import for_each
from gpuplan.api.adapters.k8s.act.writer import Writer
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.marks import Mark


def rehearse(writer: Writer, gang: Gang, mark: Mark) -> None:
    """Raises if the gang may not be stopped."""
    if mark.reason == "broken_gang" and writer.seen.runs_on(gang):
        raise ClusterError("it runs on with the pods that it has")
    rehearse_evictions(writer, _victims(gang))


def rehearse_evictions(writer: Writer, pods: Sequence[Pod]) -> None:
    """Raises if these pods may not go beside those that have passed before."""
    if new := [pod for pod in pods if pod not in writer.evictable]:
        use = writer.disruptions + writer.seen.disruption.use(new)
        if why := writer.seen.disruption.objection(use):
            raise ClusterError(why)
        for_each(new, lambda pod: writer.actions.evict(pod, dry_run=True))
        writer.evictable.update(new)
        writer.disruptions = use


def warn(writer: Writer, gang: Gang, stop_at: datetime, message: str) -> None:
    """Tell each of the gang's pods when it will be stopped."""
    for_each(_victims(gang), lambda pod: writer.notices.warn(pod, stop_at, message))


def stop(writer: Writer, gang: Gang, message: str) -> None:
    """By suspending its workload where that can be done, and else by evicting its pods."""
    victims = _victims(gang)
    rehearse_evictions(writer, victims)
    if gang.filler or not writer.suspensions.suspend(gang, writer.seen.objects):
        # Helpers go first: the gang counts as stopped once its GPU pods are leaving.
        for pod in sorted(victims, key=lambda pod: pod.accelerated):
            writer.actions.evict(pod)
    for_each(victims, lambda pod: writer.notices.event(pod, "Preempted", message))


def _victims(gang: Gang) -> list[Pod]:
    return [pod for pod in gang.running if pod.accelerated or not gang.group.needs.keeps_helpers]
