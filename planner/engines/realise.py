"""From a solver's counts to a placement: which of like jobs start, and on which nodes."""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Iterator
from itertools import islice

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedJob, Shape
from gpuplan.models.problem.topology import Nodes
from gpuplan.models.programme.classes import JobClass
from gpuplan.models.programme.decode import Decoded
from gpuplan.models.programme.grain import Rounding
from gpuplan.planner.passes.admit import admit
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.grow import grow
from gpuplan.planner.passes.priority import serve_priorities
from gpuplan.planner.passes.queue import Queue
from gpuplan.planner.search.placer import widest_first
from gpuplan.planner.state.placement import Placement


def realise(greedy: Context, decoded: Decoded, rounding: Rounding) -> Context | None:
    """A job whose nodes cannot hold it looks for free room, or is left out. None if that would break a hard rule."""
    state = Placement(greedy.problem)
    context = Context(state, greedy.lines)
    for job in decoded.leaving:
        state.lift(job)
    for each, _ in decoded.arriving:
        if each.job in state.reservations.of:
            state.reservations.drop(each.job)
    before, unsure, loose = greedy.state.where, list[tuple[PlannedJob, JobClass]](), list[tuple[PlannedJob, JobClass]]()
    for job, nodes, each in _chosen(context, decoded, before):
        if not ((rounding.exact or _fills_its_nodes(state, job, nodes, rounding)) and _put(state, job, nodes)):
            unsure.append((job, each))
    for each, layouts in decoded.growing:
        _share_out(state, each, layouts, rounding)
    for job, each in sorted(unsure, key=lambda pair: -pair[0].gpus):
        if job.running or rounding.rounds_nodes or not _put(state, job, before.get(job, ())):
            loose.append((job, each))
    left_out: set[Shape] = set()
    for job, each in sorted(loose, key=lambda pair: _hardest_first(state, pair[0])):
        if job not in state.where and not context.placer.place(job) and not _stand_in(context, job, each):
            pinned = job.running and not (job.must_leave or job.reclaimable)
            if pinned or job in state.problem.due or job in state.problem.promised:
                return None
            left_out.add(job.shape)
    if decoded.growing:
        grow(context)
    if rounding.exact:
        _repack(context)
    if left_out:
        admit(context, lambda job: job.shape in left_out)
    serve_priorities(context, by_custom=True)
    return context


def _put(state: Placement, job: PlannedJob, nodes: Nodes) -> bool:
    if accepted := bool(nodes) and state.accepts(job, nodes):
        state.put(job, nodes)
    return accepted


def _share_out(state: Placement, each: JobClass, layouts: list[Nodes], rounding: Rounding) -> None:
    """Each segment goes to the smallest of the class's jobs that it agrees with."""
    short = {growth: growth.unplaced(state.where) for growth in each.growth if growth.sample.core in state.where}
    segments = deque((next(unplaced), unplaced) for unplaced in short.values())
    for nodes in layouts:
        if rounding.exact or _fills_its_nodes(state, each.job, nodes, rounding):
            taker = next((pair for pair in segments if _put(state, pair[0], nodes)), None)
            if taker:
                segments.remove(taker)
                segments += [(segment, taker[1]) for segment in islice(taker[1], 1)]


def _chosen(
    context: Context, decoded: Decoded, before: Container[PlannedJob]
) -> Iterator[tuple[PlannedJob, Nodes, JobClass]]:
    """A class's jobs are alike to the programme. Those start that did `before`, and then the first in the queue."""
    places: dict[PlannedJob, tuple[JobClass, list[Nodes]]] = {}
    for each, layouts in decoded.arriving:
        known = each.jobs if len(layouts) == len(each.jobs) else [job for job in each.jobs if job in before]
        if len(known) > len(layouts):
            places.update(dict.fromkeys(known, (each, layouts)))
            continue
        yield from ((job, layouts.pop(), each) for job in known)
        places.update({job: (each, layouts) for job in each.jobs if layouts and job not in before})
    lines = [chosen for line in context.lines if (chosen := [job for job in line if job in places])]
    for job in Queue(context.state, lines).in_order(lambda job: bool(places[job][1])):
        each, layouts = places[job]
        yield job, layouts.pop(), each


def _fills_its_nodes(state: Placement, job: PlannedJob, nodes: Nodes, rounding: Rounding) -> bool:
    """Whether CPUs and memory cannot have been overlooked, or domains make the answer's nodes worth keeping."""
    roles = job.shape.roles
    return bool(nodes) and (
        any(role.in_segments or role.within for role in roles)
        or not job.shape.simple
        or (roles[0].gpus == state.topology.nodes[nodes[0]].gpus and not rounding.rounds_nodes)
    )


def _hardest_first(state: Placement, job: PlannedJob) -> tuple[object, ...]:
    """The widest instances, then those with the fewest nodes open to them, then those that need most beside GPUs."""
    role = job.shape.roles[0]
    open_nodes = state.problem.calendar.open_to(job).count
    return (
        -role.gpus,
        open_nodes,
        -job.right,
        -job.until,
        role.nodes.count,
        [-amount for amount in role.need],
        job.index,
    )


def _stand_in(context: Context, job: PlannedJob, each: JobClass) -> bool:
    """Another job of its class, which needs less beside its GPUs, is worth as much."""
    refused = {job.shape}
    for other in islice(
        (other for other in reversed(each.jobs) if other not in context.state.where), tuning.QUICK_TRIES
    ):
        if other.shape not in refused and context.placer.place(other):
            return True
        refused.add(other.shape)
    return False


def _takes_like_nodes(state: Placement, job: PlannedJob) -> bool:
    """Whether it fills whole nodes where no rack, window or price sets one before another."""
    topology, problem = state.topology, state.problem
    are_alike = len(topology.pools) == 1 and not (topology.has_racks or problem.calendar.claims or problem.promised)
    return are_alike and job.shape.simple and job.shape.roles[0].gpus == topology.nodes[state.where[job][0]].gpus


def _repack(context: Context) -> None:
    """The objective is blind to where jobs lie, so lay the arrivals out by COMPASS: all afresh, or else one by one."""
    state, placer = context.state, context.placer
    if not state.pools.free_gpus and len(state.arrivals) > tuning.FEW_ARRIVALS:
        return  # A full cluster has no fragments to gather, and no room to spare a victim.
    arrivals = widest_first(job for job in state.arrivals if state.shiftable(job) and not _takes_like_nodes(state, job))
    for together in (arrivals, *([job] for job in arrivals[-tuning.FEW_ARRIVALS :])):
        mark, excess = state.mark(), state.pools.excess()
        for job in together:
            state.lift(job)
        if not all(map(placer.place, together)) or state.pools.excess() > excess:
            state.undo(mark)
        elif together is arrivals:
            break
    for victim in sorted(state.victims, key=lambda job: (-state.tally.gain(job), job.index)):
        placer.reprieve(victim)
