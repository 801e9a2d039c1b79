"""Lay the partial nodes of a pool out afresh, in slots. Under WCC, with nothing pinned, at most one stays partial."""

from __future__ import annotations

from collections import Counter, defaultdict

from gpuplan.models.inherent import slot_width
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import GPUS
from gpuplan.models.problem.topology import Pool
from gpuplan.planner.compass.slots import Instance, instances_on, read_slots
from gpuplan.planner.state.placement import Placement

_Loose = dict[int, list[Instance]]
"""The instances on each node that could lie on any other."""


def rebuild(state: Placement, pool: Pool) -> bool:
    """Keep the new layout if it has fewer partial nodes."""
    nodes = _nodes_to_rebuild(state, pool)
    loose = {node: [each for each in instances_on(state, node) if _is_loose(state, each.job)] for node in nodes}
    layout = _lay_out(state, pool.size, loose)
    if layout is None:
        return False
    mark, partial = state.mark(), state.pools.count(pool).partial
    if _carry_out(state, loose, layout) and state.pools.count(pool).partial < partial:
        return True
    state.undo(mark)
    return False


def _is_loose(state: Placement, job: PlannedJob) -> bool:
    role = job.shape.roles[0]
    return state.shiftable(job) and job.shape.simple and not (role.in_segments or role.within or role.prefer_within)


def _nodes_to_rebuild(state: Placement, pool: Pool) -> list[int]:
    """The partial nodes, and as many full ones with fillers to spare as the vacancies among them need."""
    members = state.topology.pools[pool]
    nodes = [node for node in members if 0 < state.left[node][GPUS] < pool.size]
    vacancies = sum(read_slots(instances_on(state, node)).vacancies for node in nodes)
    if vacancies > 0:
        full = (
            node
            for node in members
            if not state.left[node][GPUS] and all(_is_loose(state, job) for job in state.on[node])
        )
        for surplus, node in sorted((read_slots(instances_on(state, node)).vacancies, node) for node in full):
            if vacancies > 0 > surplus:
                nodes.append(node)
                vacancies += surplus
    return nodes


def _lay_out(state: Placement, size: int, loose: _Loose) -> dict[int, Counter[int]] | None:
    """How many instances of each size each node gets: anchors by first fit on slots, then fillers in what is left."""
    free, slots, standing = {}, {}, {}
    for node, instances in loose.items():
        everything = list(instances_on(state, node))
        pinned = read_slots(each for each in everything if not _is_loose(state, each.job))
        free[node] = state.left[node][GPUS] + sum(each.gpus for each in instances)
        slots[node] = min(free[node], size - pinned.slotted_gpus)
        standing[node] = free[node] == size, -read_slots(everything).widest, state.left[node][GPUS]
    order = sorted(loose, key=standing.__getitem__)
    layout: dict[int, Counter[int]] = {node: Counter() for node in order}
    sizes = Counter(each.gpus for instances in loose.values() for each in instances)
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


def _carry_out(state: Placement, loose: _Loose, layout: dict[int, Counter[int]]) -> bool:
    """Move only the instances that the layout has no place for where they are."""
    leaving: list[tuple[Instance, int]] = []
    for node, instances in loose.items():
        for each in sorted(instances, key=lambda each: (each.job in state.arrivals, -each.job.gpus, each.job.index)):
            if layout[node][each.gpus]:
                layout[node][each.gpus] -= 1
            else:
                leaving.append((each, node))
    openings: defaultdict[int, list[int]] = defaultdict(list)
    for node, sizes in layout.items():
        for gpus in sizes.elements():
            openings[gpus].append(node)
    moved: dict[PlannedJob, list[int]] = {}
    for each, node in leaving:
        nodes = moved.setdefault(each.job, list(state.where[each.job]))
        nodes[nodes.index(node)] = openings[each.gpus].pop()
    for job in moved:
        state.lift(job)
    for job, nodes in moved.items():
        if not state.accepts(job, nodes):
            return False
        state.put(job, nodes)
    return True
