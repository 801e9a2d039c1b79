"""A gang that holds GPUs: which pods make its run, which may join it, and which it can do without."""

from __future__ import annotations

from typing import NamedTuple

from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.k8s.translate.reading import Reading
from gpuplan.api.adapters.k8s.workloads.parts import expected_like


class Standing(NamedTuple):
    """What the planner is told of a run."""

    held: tuple[Pod, ...]
    joining: tuple[Pod, ...] = ()
    optional: frozenset[Pod] = frozenset()
    leaving: tuple[Pod, ...] = ()
    """Pods that exit while the others run on. Each is a job of its own, which a start can wait for."""
    replace_lost: bool = False
    broken: bool = False
    damaged: bool = False
    """Some of its pods are on nodes that are down."""


def standing_of(gang: Gang, seen: Reading) -> Standing:
    """A gang that is of use while it is short, or may not be stopped, is never shown as broken."""
    keeps_helpers = gang.group.needs.keeps_helpers
    members = (*(pod for pod in gang.pods if pod.holds_room and (pod.accelerated or not keeps_helpers)), *gang.seats)
    staying = tuple(pod for pod in members if pod.running or pod in gang.seats)
    in_transit = seen.mark(gang.id).phase == "stopping" or gang.suspended or seen.half_started(gang) or gang.seats
    if in_transit or not any(pod.accelerated for pod in staying):
        return Standing(members, broken=seen.broken(gang))
    down = tuple(pod for pod in staying if seen.states.get(seen.tenants[pod], "down") == "down")
    runs_on = seen.runs_on(gang)
    if seen.broken(gang):
        return Standing(members, broken=True)
    leaving = tuple(pod for pod in members if not pod.running and pod.accelerated)
    if runs_on and seen.is_spared(gang):
        return Standing(tuple(pod for pod in staying if pod not in down), leaving=leaving)
    waiting = (pod for pod in gang.unplaced if pod.accelerated and not pod.held)
    joining = (*waiting, *gang.stand_ins) if not gang.group.needs.restarts_whole else ()
    optional = gang.optional
    if not seen.is_spared(gang) and runs_on and (lacking := {*joining, *down} - optional):
        anew = [expected_like(pod, pod.name, pod.owner, {}) if pod.owner else pod for pod in lacking]
        # With no free room a replacement could fail, and the planner would stop the rest. So it waits as an extra.
        optional |= set() if seen.room.has_room_for([pod for pod in anew if not pod.node]) else lacking
    if seen.is_spared(gang) or all(seen.disruption.forbid([pod]) for pod in staying if pod.accelerated):
        optional = optional.difference(staying).union(optional.intersection(down))
    return Standing(staying, joining, optional, leaving, gang.replaces_lost or runs_on, damaged=bool(down))
