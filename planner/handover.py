"""Who must exit before each start or move can take its place."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable

from gpuplan.models.problem import Gang
from gpuplan.planner.placement import Placement


def waits_for(state: Placement) -> dict[Gang, set[Gang]]:
    """On each node the arrivals take the free room in turn, and then wait for the leavers one by one."""
    leaving: defaultdict[int, dict[Gang, int]] = defaultdict(dict)
    for gang in state.problem.gangs:
        if gang.running and state.where.get(gang) is not gang.home:
            for node, count in (Counter(gang.home) - Counter(state.where.get(gang, ()))).items():
                leaving[node][gang] = count
    after: dict[Gang, set[Gang]] = {gang: set() for gang in state.arrivals}
    seen: set[Hashable] = set()
    for node, leavers in leaving.items():
        # Large gangs hand over many nodes in the same way.
        case = state.hosts[node].make, *state.on[node].items(), None, *leavers.items()
        if case in seen and not any(gang.running and gang in after for gang in state.on[node]):
            continue
        seen.add(case)
        gained = {gang: count - gang.home.count(node) for gang, count in state.on[node].items() if gang in after}
        coming = sorted((gang for gang in gained if gained[gang] > 0), key=lambda gang: (-gang.tier, gang.index))
        left = [state.gpus[node], state.cpus[node], state.memory[node]]
        for gang in coming:
            _release(left, gang, gained[gang])
        for gang, count in leavers.items():
            _release(left, gang, -count)
        going, gone = sorted(leavers, key=lambda gang: (gang.stopping, gang.shape.gpus, gang.index)), []
        for gang in coming:
            _release(left, gang, -gained[gang])
            while min(left) < 0 and going:
                gone.append(going.pop())
                _release(left, gone[-1], leavers[gone[-1]])
            after[gang].update(gone)
    return after


def _release(left: list[int], gang: Gang, instances: int) -> None:
    for index, amount in enumerate((gang.shape.gpus, gang.shape.cpus, gang.shape.memory)):
        left[index] += instances * amount
