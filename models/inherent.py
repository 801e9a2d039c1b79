"""The inherent count: the fewest partial nodes in any packing of some instances, by GPUs alone."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from gpuplan.models import tuning

Counts = tuple[int, ...]
"""How many instances there are of each size below the node's. The index is the size, so entry 0 is 0."""


@lru_cache(maxsize=1 << 14)
def inherent_partial_nodes(counts: Counts, nodes: int) -> int:
    """For `nodes` nodes of `len(counts)` GPUs. It is bin packing, so past 8 GPUs a node the search has limits, and
    where it meets them the count is that of the best packing found."""
    size = len(counts)
    total = sum(gpus * count for gpus, count in enumerate(counts))
    if _fillers_suffice(counts):
        return int(total % size != 0)
    paired, rest = _pair_off(counts)
    if size <= tuning.BULK_UP_TO_GPUS:
        partial, opened, rest = _pack_bulk(rest)
        partial, opened = map(sum, zip((partial, opened), _search(rest), strict=True))
        exact = True
    elif sum(rest) <= tuning.SEARCHED_INSTANCES and math.prod(count + 1 for count in rest) <= tuning.SEARCH_STATES:
        (partial, opened), exact = _search(rest), True
    else:
        partial, opened = _fill_each_node(rest)
        exact = partial == int(total % size != 0)
    if (exact and paired + opened <= nodes) or size > tuning.EXACT_UP_TO_GPUS:
        return partial
    solved = by_patterns(counts, nodes)
    return partial if solved is None else min(solved, partial if paired + opened <= nodes else solved)


def _fill_each_node(counts: Counts) -> tuple[int, int]:
    """A good packing, quickly: beside the largest instance left, the fullest company, of the largest instances."""
    size, rest, partial, opened = len(counts), list(counts), 0, 0
    while largest := next((gpus for gpus in range(size - 1, 0, -1) if rest[gpus]), 0):
        pattern, room = Counter([largest]), size - largest
        others = [gpus for gpus in range(1, room + 1) for _ in range(min(rest[gpus] - pattern[gpus], room // gpus))]
        reachable = [1]
        for gpus in others:
            reachable.append((reachable[-1] | reachable[-1] << gpus) & ((2 << room) - 1))
        load = filled = reachable[-1].bit_length() - 1
        for gpus, sums in zip(reversed(others), reversed(reachable[:-1]), strict=True):
            if gpus <= load and sums >> (load - gpus) & 1:
                pattern[gpus] += 1
                load -= gpus
        times = min(rest[gpus] // count for gpus, count in pattern.items())
        for gpus, count in pattern.items():
            rest[gpus] -= times * count
        partial, opened = partial + times * (filled < room), opened + times
    return partial, opened


def slot_width(gpus: int) -> int:
    return 1 << (gpus - 1).bit_length()


def _fillers_suffice(counts: Counts) -> bool:
    """WCC: slots divide the node, and there are 1-GPU instances enough to fill what their anchors leave."""
    present = [(gpus, count) for gpus, count in enumerate(counts) if count]
    if any(len(counts) % slot_width(gpus) for gpus, _ in present):
        return False
    return not present or counts[1] >= sum((slot_width(gpus) - gpus) * count for gpus, count in present)


def _pair_off(counts: Counts) -> tuple[int, Counts]:
    """Two instances that fill a node can always share one: swap the smaller with the larger one's companions."""
    size, rest, nodes = len(counts), list(counts), 0
    for small in range(1, size // 2 + 1):
        pairs = rest[small] // 2 if 2 * small == size else min(rest[small], rest[size - small])
        rest[small] -= pairs
        rest[size - small] -= pairs
        nodes += pairs
    return nodes, tuple(rest)


def _patterns(limits: Counts, room: int, largest: int) -> Iterator[tuple[int, ...]]:
    """Each way to put instances of `largest` GPUs or fewer into some room, as their sizes. The empty way comes last."""
    for gpus in range(min(largest, room), 0, -1):
        for count in range(min(limits[gpus], room // gpus), 0, -1):
            for smaller in _patterns(limits, room - count * gpus, gpus - 1):
                yield (gpus,) * count + smaller
    yield ()


@lru_cache(maxsize=tuning.BULK_UP_TO_GPUS)
def _bulk_order(size: int) -> list[tuple[int, ...]]:
    """Awkward sizes first: full nodes at the least cost in fillers, then partial ones. Sizes that divide come last."""

    def rank(pattern: tuple[int, ...]) -> tuple[bool, bool, int]:
        full = sum(pattern) == size
        return size % pattern[0] == 0, not full, pattern.count(1) if full else 0

    return sorted(filter(None, _patterns((size,) * size, size, size - 1)), key=rank)


def _pack_bulk(counts: Counts) -> tuple[int, int, Counts]:
    """Pack all but the last few nodes of each pattern, which leaves the search a handful of instances.

    The order is optimal on nodes of up to 8 GPUs; the tests hold it against the pattern programme.
    """
    size, rest, partial, opened = len(counts), list(counts), 0, 0
    scarce: set[int] = set()
    for pattern in _bulk_order(size):
        if scarce.isdisjoint(pattern):
            supply, limiting = min((rest[gpus] // pattern.count(gpus), gpus) for gpus in pattern)
            # Spare enough nodes that whatever is left of the scarce sizes could be put to use on them.
            spared = tuning.SPARED_NODES + min(tuning.MOST_SPARED_NODES, sum(rest[gpus] for gpus in scarce))
            scarce.add(limiting)
            times = max(0, supply - spared)
            for gpus in pattern:
                rest[gpus] -= times
            opened += times
            partial += times * (sum(pattern) < size)
    return partial, opened, tuple(rest)


@lru_cache(maxsize=1 << 16)
def _search(counts: Counts) -> tuple[int, int]:
    """The fewest partial nodes, and then the fewest nodes, trying each company for the largest instance."""
    size = len(counts)
    largest = next((gpus for gpus in range(size - 1, 0, -1) if counts[gpus]), 0)
    if not largest:
        return 0, 0
    total = sum(gpus * count for gpus, count in enumerate(counts))
    floor = int(total % size != 0), -(-total // size)
    others = _without(counts, (largest,))
    best = (total + 1, 0)
    for company in _patterns(others, size - largest, largest):
        rest = _without(others, company)
        gap = size - largest - sum(company)
        partial, opened = _search(rest)
        best = min(best, (partial + (gap > 0), opened + 1))
        if best == floor:
            break
    return best


def _without(counts: Counts, sizes: tuple[int, ...]) -> Counts:
    rest = list(counts)
    for gpus in sizes:
        rest[gpus] -= 1
    return tuple(rest)


def by_patterns(counts: Counts, nodes: int) -> int | None:
    """The same count from an integer programme, for many awkward instances on large nodes. None if they do not fit.

    A node is a path from load 0 along arcs that each add one instance.
    """
    from ortools.sat.python import cp_model

    size, model = len(counts), cp_model.CpModel()
    arcs = {
        (load, gpus): model.new_int_var(0, count, "")
        for gpus, count in enumerate(counts)
        if count
        for load in range(size - gpus + 1)
    }
    for gpus, count in enumerate(counts):
        if count:
            model.add(sum(arcs[load, gpus] for load in range(size - gpus + 1)) == count)

    def leaving(load: int) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.sum([arcs[load, gpus] for gpus in range(size) if (load, gpus) in arcs])

    def reaching(load: int) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.sum([arcs[load - gpus, gpus] for gpus in range(size) if (load - gpus, gpus) in arcs])

    for load in range(1, size):
        model.add(reaching(load) >= leaving(load))
    model.add(leaving(0) <= nodes)
    model.minimize(leaving(0) - reaching(size))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2
    solver.parameters.max_deterministic_time = tuning.PATTERN_WORK
    solver.parameters.catch_sigint_signal = False
    return round(solver.objective_value) if solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE) else None
