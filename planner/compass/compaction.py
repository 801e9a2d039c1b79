"""Repair and compaction: move instances until each pool is within its bound on avoidable partial nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import GPUS, fits
from gpuplan.models.problem.topology import Pool
from gpuplan.planner.compass.rebuild import rebuild
from gpuplan.planner.compass.slots import Instance, Slots, instances_on, read_slots
from gpuplan.planner.state.placement import Placement


def compact(state: Placement) -> bool:
    """Say whether anything changed. Jobs that start or move anyway are shifted before any other is disturbed."""
    mark = state.mark()
    for pool in state.topology.pools:
        if state.pools.excess(pool):
            _Pool(state, pool, lambda job: job in state.arrivals and state.shiftable(job)).tidy()
        if state.pools.excess(pool):
            _Pool(state, pool, state.shiftable).tidy()
        if state.pools.excess(pool) and rebuild(state, pool):
            _Pool(state, pool, state.shiftable).tidy()
    return state.mark() > mark


class _Pool:
    """Every step that is kept leaves at least one partial node fewer."""

    def __init__(self, state: Placement, pool: Pool, may_shift: Callable[[PlannedJob], bool]) -> None:
        self._state, self._size, self._pool, self._may_shift = state, pool.size, pool, may_shift
        self._by_free: defaultdict[int, dict[int, None]] = defaultdict(dict)
        self._givers: defaultdict[int, dict[int, None]] = defaultdict(dict)
        """Partial nodes, sparsest first, under each size of instance that they could give."""
        self._nodes = state.topology.pools[pool]

    def tidy(self) -> None:
        state, progress = self._state, True
        while progress:
            progress = False
            for step, order in ((self._empty, self._emptying_order), (self._complete, self._completing_order)):
                for node in sorted(self._index(), key=order):
                    if not state.pools.excess(self._pool):
                        return
                    if self._partial(node):
                        progress |= self._attempt(step, node)

    def _free(self, node: int) -> int:
        return self._state.left[node][GPUS]

    def _slots(self, node: int) -> Slots:
        return read_slots(instances_on(self._state, node))

    def _shiftable_on(self, node: int) -> list[Instance]:
        return [instance for instance in instances_on(self._state, node) if self._may_shift(instance.job)]

    def _partial(self, node: int) -> bool:
        return 0 < self._free(node) < self._size

    def _index(self) -> list[int]:
        partial = sorted(filter(self._partial, self._nodes), key=lambda node: -self._free(node))
        self._by_free.clear()
        self._givers.clear()
        for node in partial:
            self._by_free[self._free(node)][node] = None
            for instance in self._shiftable_on(node):
                self._givers[instance.gpus][node] = None
        return partial

    def _emptying_order(self, node: int) -> tuple[bool, int, int]:
        """COMPASS's passes: filler nodes, then those with the widest slots down. In each, the sparsest first."""
        widest = self._slots(node).widest
        return widest > 0, -widest, -self._free(node)

    def _completing_order(self, node: int) -> tuple[bool, int, int]:
        """Repair first: slots with vacancies draw fillers. Then the other nodes, the fullest first."""
        return self._slots(node).vacancies <= 0, self._free(node), node

    def _attempt(self, step: Callable[[int], bool], node: int) -> bool:
        state = self._state
        mark, seen = state.mark(), len(state.touched)
        if not (done := step(node)):
            state.undo(mark)
        for changed in dict.fromkeys(state.touched[seen:]):
            if self._partial(changed) and state.topology.nodes[changed].gpus == self._size:
                self._by_free[self._free(changed)][changed] = None
        return done

    def _empty(self, node: int) -> bool:
        """Send everything on a node to the fullest others that have room."""
        instances = self._shiftable_on(node)
        if sum(instance.gpus for instance in instances) < self._size - self._free(node):
            return False
        for instance in sorted(instances, key=lambda instance: (-instance.gpus, instance.job.index)):
            targets = islice(self._targets(instance.gpus, node), tuning.QUICK_TRIES)
            target = next((target for target in targets if _shift(self._state, instance, node, target)), None)
            if target is None:
                return False
            self._by_free[self._free(target)][target] = None
        return True

    def _targets(self, gpus: int, other_than: int) -> Iterator[int]:
        for free in range(gpus, self._size):
            nodes = self._by_free.get(free, {})
            for node in list(islice(nodes, tuning.QUICK_TRIES)):
                if self._free(node) != free:
                    del nodes[node]
                elif node != other_than:
                    yield node

    def _complete(self, node: int) -> bool:
        """Fill a node to the last GPU with instances from other partial nodes, the widest first."""
        for gpus in sorted(self._givers, reverse=True):
            while gpus <= self._free(node) and self._draw(gpus, node):
                pass
        return self._free(node) == 0

    def _draw(self, gpus: int, node: int) -> bool:
        givers = self._givers[gpus]
        for giver in list(islice(givers, tuning.QUICK_TRIES)):
            instances = [instance for instance in self._shiftable_on(giver) if instance.gpus == gpus]
            if not (instances and self._partial(giver)):
                del givers[giver]
            elif giver != node and any(_shift(self._state, instance, giver, node) for instance in instances):
                return True
        return False


def _shift(state: Placement, instance: Instance, source: int, target: int) -> bool:
    """Move one instance, if the job may then lie where it does and is no more spread out than it prefers."""
    job, topology = instance.job, state.topology
    role = job.shape.role_at(instance.first)
    if not (role.nodes.flags[target] and fits(role.need, state.left[target])):
        return False
    if any(
        topology.value(source, key) != topology.value(target, key)
        for key in role.prefer_within + job.shape.prefer_within
    ):
        return False
    nodes = list(state.where[job])
    nodes[nodes.index(source, instance.first)] = target
    mark = state.mark()
    state.lift(job)
    if state.accepts(job, nodes):
        state.put(job, nodes)
        return True
    state.undo(mark)
    return False
