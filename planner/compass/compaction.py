"""Repair and compaction: move instances until each pool is within its bound on avoidable partial nodes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from gpuplan.models.problem import Gang, Pool
from gpuplan.planner.compass.rebuild import rebuild
from gpuplan.planner.compass.slots import read_slots
from gpuplan.planner.placement import Placement

_HOSTS_TRIED = 40


def compact(state: Placement, allowed: Mapping[Pool, int]) -> bool:
    """Say whether anything changed. Jobs that start or move anyway are shifted before any other is disturbed."""
    mark = state.mark()
    for pool, most in allowed.items():
        if state.excess({pool: most}):
            _Pool(state, pool, most, state.arrivals.__contains__).tidy()
        if state.excess({pool: most}):
            _Pool(state, pool, most, state.shiftable).tidy()
        if state.excess({pool: most}) and rebuild(state, pool):
            _Pool(state, pool, most, state.shiftable).tidy()
    return state.mark() > mark


class _Pool:
    """Every step that is kept leaves at least one partial node fewer."""

    def __init__(self, state: Placement, pool: Pool, most: int, may_shift: Callable[[Gang], bool]) -> None:
        self._state, self._size, self._allowed, self._may_shift = state, pool[1], {pool: most}, may_shift
        self._by_free: defaultdict[int, dict[int, None]] = defaultdict(dict)
        self._givers: defaultdict[int, dict[int, None]] = defaultdict(dict)
        """Partial nodes, sparsest first, under each size of instance that they could give."""
        self._nodes = state.problem.pools[pool]

    def tidy(self) -> None:
        state, progress = self._state, True
        while progress:
            progress = False
            for step, order in ((self._empty, self._emptying_order), (self._complete, self._completing_order)):
                for node in sorted(self._index(), key=order):
                    if not state.excess(self._allowed):
                        return
                    if self._partial(node):
                        progress |= self._attempt(step, node)

    def _partial(self, node: int) -> bool:
        return 0 < self._state.gpus[node] < self._size

    def _index(self) -> list[int]:
        state = self._state
        partial = sorted(filter(self._partial, self._nodes), key=lambda node: -state.gpus[node])
        self._by_free.clear()
        self._givers.clear()
        for node in partial:
            self._by_free[state.gpus[node]][node] = None
            for gang in filter(self._may_shift, state.on[node]):
                self._givers[gang.shape.gpus][node] = None
        return partial

    def _emptying_order(self, node: int) -> tuple[bool, int, int]:
        """COMPASS's passes: filler nodes, then hosts of the widest slots down. In each, the sparsest host first."""
        widest = read_slots(self._state.on[node]).widest
        return widest > 0, -widest, -self._state.gpus[node]

    def _completing_order(self, node: int) -> tuple[bool, int, int]:
        """Repair first: slots with vacancies draw fillers. Then the other hosts, the fullest first."""
        return read_slots(self._state.on[node]).vacancies <= 0, self._state.gpus[node], node

    def _attempt(self, step: Callable[[int], bool], node: int) -> bool:
        state = self._state
        mark, seen = state.mark(), len(state.touched)
        if not (done := step(node)):
            state.undo(mark)
        for changed in dict.fromkeys(state.touched[seen:]):
            if self._partial(changed) and state.hosts[changed].gpus == self._size:
                self._by_free[state.gpus[changed]][changed] = None
        return done

    def _empty(self, node: int) -> bool:
        """Send everything on a node to the fullest hosts that have room."""
        state = self._state
        if not all(map(self._may_shift, state.on[node])):
            return False
        for gang in sorted(Counter(state.on[node]).elements(), key=lambda gang: (-gang.shape.gpus, gang.index)):
            hosts = islice(self._hosts(gang.shape.gpus, node), _HOSTS_TRIED)
            host = next((host for host in hosts if shift(state, gang, node, host)), None)
            if host is None:
                return False
            self._by_free[state.gpus[host]][host] = None
        return True

    def _hosts(self, gpus: int, other_than: int) -> Iterator[int]:
        for free in range(gpus, self._size):
            hosts = self._by_free.get(free, {})
            for host in list(islice(hosts, _HOSTS_TRIED)):
                if self._state.gpus[host] != free:
                    del hosts[host]
                elif host != other_than:
                    yield host

    def _complete(self, node: int) -> bool:
        """Fill a node to the last GPU with instances from other partial nodes, the widest first."""
        state = self._state
        for gpus in sorted(self._givers, reverse=True):
            while gpus <= state.gpus[node] and self._draw(gpus, node):
                pass
        return state.gpus[node] == 0

    def _draw(self, gpus: int, node: int) -> bool:
        state, givers = self._state, self._givers[gpus]
        for giver in list(islice(givers, _HOSTS_TRIED)):
            gangs = [gang for gang in state.on[giver] if gang.shape.gpus == gpus and self._may_shift(gang)]
            if not (gangs and self._partial(giver)):
                del givers[giver]
            elif giver != node and any(shift(state, gang, giver, node) for gang in gangs):
                return True
        return False


def shift(state: Placement, gang: Gang, source: int, target: int) -> bool:
    """Move one instance, if the job may then lie where it does."""
    if not state.room(gang.shape, target) or (gang.shape.segment > 1 and not state.same_domain(source, target)):
        return False
    mark, nodes = state.mark(), list(state.where[gang])
    nodes[nodes.index(source)] = target
    state.lift(gang)
    if state.accepts(gang, nodes):
        state.put(gang, nodes)
        return True
    state.undo(mark)
    return False
