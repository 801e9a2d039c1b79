"""Lay the partial nodes of a pool out afresh, in slots. Under WCC, with nothing pinned, at most one stays partial."""

from __future__ import annotations

from collections import Counter, defaultdict

from gpuplan.models.problem import Gang, Pool
from gpuplan.planner.compass.slots import read_slots
from gpuplan.planner.inherent import slot_width
from gpuplan.planner.placement import Placement


def rebuild(state: Placement, pool: Pool) -> bool:
    """Keep the new layout if it has fewer partial nodes."""
    nodes = _nodes_to_rebuild(state, pool)
    loose = {node: [gang for gang in Counter(state.on[node]).elements() if _loose(state, gang)] for node in nodes}
    layout = _lay_out(state, pool[1], loose)
    if layout is None:
        return False
    mark, partial = state.mark(), state.count(pool).partial
    if _carry_out(state, loose, layout) and state.count(pool).partial < partial:
        return True
    state.undo(mark)
    return False


def _loose(state: Placement, gang: Gang) -> bool:
    return state.shiftable(gang) and gang.shape.segment == 1


def _nodes_to_rebuild(state: Placement, pool: Pool) -> list[int]:
    """The partial nodes, and as many full ones with fillers to spare as the vacancies among them need."""
    nodes = [node for node in state.problem.pools[pool] if 0 < state.gpus[node] < pool[1]]
    vacancies = sum(read_slots(state.on[node]).vacancies for node in nodes)
    if vacancies > 0:
        full = (node for node in state.problem.pools[pool] if not state.gpus[node])
        spare = [(read_slots(state.on[node]).vacancies, node) for node in full]
        for surplus, node in sorted(spare):
            if vacancies > 0 > surplus and all(_loose(state, gang) for gang in state.on[node]):
                nodes.append(node)
                vacancies += surplus
    return nodes


def _lay_out(state: Placement, size: int, loose: dict[int, list[Gang]]) -> dict[int, Counter[int]] | None:
    """How many instances of each size each node gets: anchors by first fit on slots, then fillers in what is left."""
    free, slots, standing = {}, {}, {}
    for node, gangs in loose.items():
        pinned = read_slots({gang: count for gang, count in state.on[node].items() if not _loose(state, gang)})
        free[node] = state.gpus[node] + sum(gang.shape.gpus for gang in gangs)
        slots[node] = min(free[node], size - pinned.slotted_gpus)
        standing[node] = free[node] == size, -read_slots(state.on[node]).widest, state.gpus[node]
    order = sorted(loose, key=standing.__getitem__)
    layout: dict[int, Counter[int]] = {node: Counter() for node in order}
    sizes = Counter(gang.shape.gpus for gangs in loose.values() for gang in gangs)
    for gpus, count in sorted(sizes.items(), reverse=True):
        # Admitting an instance outranks the slots: what finds no slot takes any room.
        for width, room in ((slot_width(gpus), slots), (gpus, free)) if gpus > 1 else ((1, free),):
            for node in order:
                taken = min(count, max(0, room[node]) // width, free[node] // gpus)
                layout[node][gpus] += taken
                free[node] -= taken * gpus
                slots[node] -= taken * slot_width(gpus)
                count -= taken
        if count:
            return None
    return layout


def _carry_out(state: Placement, loose: dict[int, list[Gang]], layout: dict[int, Counter[int]]) -> bool:
    """Move only the instances that the layout has no place for where they are."""
    leaving: list[tuple[Gang, int]] = []
    for node, gangs in loose.items():
        for gang in sorted(gangs, key=lambda gang: (gang in state.arrivals, -gang.gpus, gang.index)):
            if layout[node][gang.shape.gpus]:
                layout[node][gang.shape.gpus] -= 1
            else:
                leaving.append((gang, node))
    openings: defaultdict[int, list[int]] = defaultdict(list)
    for node, sizes in layout.items():
        for gpus in sizes.elements():
            openings[gpus].append(node)
    moved: dict[Gang, list[int]] = {}
    for gang, node in leaving:
        nodes = moved.setdefault(gang, list(state.where[gang]))
        nodes[nodes.index(node)] = openings[gang.shape.gpus].pop()
    for gang in moved:
        state.lift(gang)
    for gang, nodes in moved.items():
        if not state.accepts(gang, nodes):
            return False
        state.put(gang, nodes)
    return True
