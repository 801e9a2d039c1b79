"""The rules `funded_first`, `priority` and, over budget, `turn`: no job waits that would fit with some work gone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial

from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.precedence import closes_its_nodes, displaces_by_priority, is_of_a_lower_class, turn_takes
from gpuplan.models.problem.resources import instances_in
from gpuplan.models.problem.resources import times as load_of
from gpuplan.models.problem.topology import DOMAIN
from gpuplan.models.programme.classes import JobClass
from gpuplan.models.programme.constraints.obstacles import Obstacles
from gpuplan.models.programme.linear import Sum, times
from gpuplan.models.programme.model import Model


def waiting(model: Model) -> None:
    """Coarser grains do not know whose piece lies where, and have only the rows of `priority`."""
    problem = model.problem
    for each in model.demand.starts if model.demand.rounding.by_owner else ():
        job = each.job
        if job.booked or job.core or job in problem.due or not job.shape.simple or (job.caps and not job.preempts):
            continue
        lower = [other for other in problem.jobs if displaces_by_priority(job, other)]
        if job.tier is Tier.FUNDED and (not lower or job in problem.promised):
            _does_not_fit(model, "funded_first", each, partial(is_of_a_lower_class, job=job))
        elif lower:
            _does_not_fit(model, "priority", each, partial(_goes_after, job))
        if job.tier is not Tier.FUNDED and job.turn is not None:
            _does_not_fit(model, "turn", each, partial(_gives_way_to_turn, job))


def _goes_after(job: PlannedJob, other: PlannedJob) -> bool:
    return displaces_by_priority(job, other) or is_of_a_lower_class(other, job)


def _gives_way_to_turn(job: PlannedJob, other: PlannedJob) -> bool:
    is_earlier = other.turn is not None and other.turn < (job.turn or 0)
    return turn_takes(job, other) and not is_earlier and (job.preempts or not other.running)


def _does_not_fit(model: Model, rule: str, each: JobClass, gives_way: Callable[[PlannedJob], bool]) -> None:
    """Unless all the class starts, or a cap is in the way, no group of nodes has room for enough segments."""
    programme, topology, job = model.programme, model.problem.topology, each.job
    role = job.shape.roles[0]
    obstacles = Obstacles(model, lambda other: not (gives_way(other) and (other.reclaimable or not other.running)))
    if (excuses := obstacles.under_caps(job)) is None:
        return
    slots: defaultdict[Hashable, defaultdict[Hashable, list[Sum]]] = defaultdict(lambda: defaultdict(list))
    for node in (model.demand.access.strict(job).mask & role.nodes.mask).nonzero()[0].tolist():
        if any(closes_its_nodes(other, job) for other in model.at_home[node]):
            continue
        group = tuple(topology.value(node, key) for key in role.levels)
        for count in range(1, 1 + min(role.most_on_a_node, instances_in(role.need, topology.nodes[node].has))):
            if (flags := obstacles.on_node(node, load_of(count, role.need))) is not None:
                slots[group][topology.value(node, DOMAIN) if role.in_segments else None].append(flags)
    for domains in slots.values():
        segments = [(_segments(model, job, places), 1) for places in domains.values()]
        if (excess := programme.most(segments) - role.instances // role.segment + 1) > 0:
            excused = times(-excess, [*excuses, *model.all_start(each)])
            programme.require(f"{rule}[{job.id}]", [*segments, *excused], upper=role.instances // role.segment - 1)


def _segments(model: Model, job: PlannedJob, places: list[Sum]) -> int:
    """A variable that is at least the segments which some places for instances make up, where nothing is in the way."""
    programme, role = model.programme, job.shape.roles[0]
    open_places = Sum()
    for flags in places:
        open_places.append((programme.add(f"room[{job.id}]", 1, int(not programme.hinted(flags))), 1))
        programme.require(f"room[{job.id}]", [open_places[-1], *flags], lower=1)
    most = min(len(places) // role.segment, 1 if role.distinct_domains else len(places))
    segments = programme.add(
        f"segments_of_room[{job.id}]", most, min(most, programme.hinted(open_places) // role.segment)
    )
    size = len(places) if role.distinct_domains else role.segment
    programme.require(f"room[{job.id},segments]", [*open_places, (segments, -size)], upper=role.segment - 1)
    return segments
