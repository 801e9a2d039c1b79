"""Choices that the objective is blind to: which of like jobs starts, and which of a budget's jobs is the victim."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpuplan.models.problem import Account, Gang
from gpuplan.planner.compass import terms as on
from gpuplan.planner.compass.placer import Placer
from gpuplan.planner.placement import Placement

_SUBSTITUTES_TRIED = 6


def oldest_first(state: Placement) -> None:
    """Among like jobs, hand the room of the youngest start to the oldest that waits."""

    def likeness(gang: Gang) -> Hashable:
        return gang.account, gang.shape, gang.instances, gang.priority, gang.tier, gang.debug

    started: defaultdict[Hashable, list[Gang]] = defaultdict(list)
    for gang in sorted(state.arrivals, key=lambda gang: -gang.index):
        if not gang.running and not state.bound_to_start(gang):
            started[likeness(gang)].append(gang)
    for gang in state.problem.startable() if started else ():
        if gang in state.where or gang in state.promises:
            continue
        younger = started.get(likeness(gang), [])
        for other in younger:
            if other.index < gang.index:
                break
            nodes = state.where[other]
            if not any(state.fenced(gang, node) for node in nodes):
                state.lift(other)
                state.put(gang, nodes)
                younger.remove(other)
                break


def keep_higher_priorities(placer: Placer) -> None:
    """No job is stopped for the start of one that ranks below it in its own budget."""
    state = placer.state
    for victim in sorted(state.victims, key=lambda gang: (-gang.priority, gang.index)):
        if victim.account and victim.account.ranked and victim in state.victims:

            def rate(other: Gang, victim: Gang = victim) -> float | None:
                return other.gpus if not other.running and on.outranked(state, victim, other) else None

            placer.go_home(victim, rate)


def kinder_victims(placer: Placer) -> None:
    """Where it costs no more, a budget loses a job of lower priority, or a resumable one, in a victim's stead."""
    state = placer.state
    victims = [gang for gang in state.victims if not gang.job.resumable or (gang.account and gang.account.ranked)]
    staying: defaultdict[Account | None, list[Gang]] = defaultdict(list)
    for gang in state.where if victims else ():
        if gang.reclaimable:
            staying[gang.account].append(gang)
    for victim in sorted(victims, key=lambda gang: (_dearness(gang), gang.index), reverse=True):
        kinder = [
            gang
            for gang in staying[victim.account]
            if gang in state.where and gang.tier <= victim.tier and _dearness(gang) < _dearness(victim)
        ]
        kinder.sort(key=lambda gang: (gang.gpus != victim.gpus, _dearness(gang), gang.index))
        groups = [[gang] for gang in kinder[:_SUBSTITUTES_TRIED] if gang.gpus >= victim.gpus]
        for group in (*groups, kinder) if kinder else ():
            if _substitute(placer, victim, group):
                break


def _dearness(gang: Gang) -> tuple[int, bool]:
    return gang.priority, not gang.job.resumable


def _substitute(placer: Placer, victim: Gang, others: list[Gang]) -> bool:
    state, members = placer.state, set(others)
    mark, worth = state.mark(), state.worth
    terms = on.Terms(lambda gang: 1.0 if gang in members else None, lambda: others)
    if (
        placer.go_home(victim, lambda gang: gang.gpus if gang in state.arrivals else None)
        and all(placer.place(gang, terms) for gang in placer.displaced(mark))
        and state.worth >= worth
    ):
        return True
    state.undo(mark)
    return False
