"""From settings and files to the nodes, budgets and jobs of a run. Whatever is made up on the way is noted."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from functools import partial

from gpuplan.models.reading import InputError
from gpuplan.models.schema import Booking, Budget, Limit, Maintenance, Node, Policy, Snapshot
from gpuplan.scenarios.simulator.workload import generators, lab, replay
from gpuplan.scenarios.simulator.workload.inputs import Inputs
from gpuplan.scenarios.simulator.workload.jobs import DAY, JobSpec, Replay, Workload
from gpuplan.scenarios.simulator.workload.nodes import given_nodes, like_nodes, nodes_for_trace, with_maintenance
from gpuplan.scenarios.simulator.workload.settings import POLICY_FIELDS, Settings
from gpuplan.scenarios.simulator.workload.teams import Teams
from gpuplan.scenarios.simulator.workload.traits import with_traits
from gpuplan.scenarios.traces import Trace, TraceJob, same_names

ORIGIN = datetime(2026, 1, 1, tzinfo=UTC)
LARGEST_SEGMENT = 16


@dataclass(frozen=True)
class World:
    """All that is the same for every policy."""

    nodes: list[Node]
    budgets: list[Budget]
    policy: Policy
    workload: Callable[[], Workload]
    typical: Sequence[JobSpec]  # for a baseline that is told what jobs to expect
    jobs: int | None  # None if the jobs depend on the policy
    origin: datetime
    begin: float  # time averages run from here
    end: float  # to here
    horizon: float  # nothing arrives or fails after this
    stop: float  # the run ends here, or when the last job does
    notes: list[str]
    has_history: bool = False  # the trace says when its jobs really ran
    limits: list[Limit] = field(default_factory=list)
    bookings: list[Booking] = field(default_factory=list)


def build_world(settings: Settings, inputs: Inputs) -> World:
    """Raises InputError for settings that do not suit the files."""
    if inputs.cluster and (settings.nodes or settings.gpus_per_node or settings.rack_nodes):
        source = "--cluster" if settings.cluster else "the snapshot"
        raise InputError(f"{source} gives the nodes; leave out --nodes, --gpus-per-node and --rack-nodes")
    world = _from_trace(settings, inputs, inputs.trace) if inputs.trace else _generated(settings, inputs)
    if inputs.cluster:
        world = replace(world, limits=inputs.cluster.limits, bookings=_bookings(inputs.cluster, world))
    return _with_window(world, settings)


def _generated(settings: Settings, inputs: Inputs) -> World:
    generator = generators.BY_NAME[settings.workload]
    if inputs.cluster:
        nodes = given_nodes(inputs.cluster, needs_cpu_nodes=settings.workload == "roles")
    else:
        size, rack = settings.gpus_per_node or generator.gpus_per_node, settings.rack_nodes or generator.rack_nodes
        nodes = generator.equip(like_nodes({"": settings.nodes or generator.nodes}, size, rack))
    habits = lab.Habits(
        seed=settings.seed,
        cluster_gpus=sum(node.gpus for node in nodes),
        node_gpus=max(node.gpus for node in nodes),
        segment=_largest_segment(settings, nodes),
        migratable=settings.migratable,
        non_resumable=settings.non_resumable,
        quiet=settings.quiet,
        sizes_as_on=settings.sizes_as_on,
        finish=partial(with_traits, settings),
    )
    habits = generator.adapt(habits, nodes)
    begin = (7 if settings.warmup_days is None else settings.warmup_days) * DAY
    end = begin + (settings.days or 30) * DAY
    jobs = lab.poisson_jobs(habits, settings.load, end) if settings.workload == "poisson" else None
    boosts = {budget.id: budget.boosts for budget in inputs.cluster.budgets} if inputs.cluster else {}
    budgets = [
        each.model_copy(update={"boosts": boosts.get(each.id, [])}) for each in lab.lab_budgets(habits.programmes)
    ]
    return World(
        nodes=nodes,
        budgets=_with_shares(budgets, settings.shares),
        policy=_policy(settings, inputs, nodes, lambda: generator.prices),
        workload=lambda: lab.Lab(habits) if jobs is None else Replay(jobs),
        typical=jobs or lab.typical_jobs(habits),
        jobs=None if jobs is None else len(jobs),
        origin=_origin(inputs.cluster),
        begin=begin,
        end=end,
        horizon=end,
        stop=end,
        notes=[],
    )


def _from_trace(settings: Settings, inputs: Inputs, trace: Trace) -> World:
    notes: list[str] = []
    begin = (settings.warmup_days or 0) * DAY
    stop = begin + settings.days * DAY if settings.days else math.inf
    budgets = inputs.cluster.budgets if inputs.cluster else []
    known_teams = [budget.id for budget in budgets] or inputs.quotas
    rows = replay.respelled(replay.select(trace, settings.day, stop), known_teams)
    nodes = _nodes_for(rows, settings, inputs, notes)
    if not (budgets or trace.cluster):
        budgets = replay.budgets_for(rows, inputs.quotas, settings.shares, notes)
    budgets = _with_shares(budgets, settings.shares)
    casting = replay.Casting(settings, nodes, Teams(budgets), _largest_segment(settings, nodes))
    first = rows[0].submit
    jobs = [casting.job(row, first) for row in rows]
    notes += casting.notes(rows)
    last = jobs[-1].submit
    if begin > last:
        raise InputError(f"the last job arrives after {last / DAY:.1f} days, within the warm-up; shorten --warmup-days")
    return World(
        nodes=nodes,
        budgets=budgets,
        policy=_policy(settings, inputs, nodes, lambda: replay.billed_prices(rows, nodes, notes)),
        workload=lambda: Replay(jobs),
        typical=jobs,
        jobs=len(jobs),
        origin=datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=first) if trace.dated else _origin(inputs.cluster),
        begin=begin,
        # After the last arrival the cluster only empties, which says nothing of a policy.
        end=stop if settings.days or settings.day or last - begin < DAY else last,
        horizon=min(stop, last if last >= DAY else max(job.submit + job.duration for job in jobs)),
        stop=stop,
        notes=notes,
        has_history=any(row.stretches for row in rows),
    )


def _nodes_for(rows: Sequence[TraceJob], settings: Settings, inputs: Inputs, notes: list[str]) -> list[Node]:
    if inputs.cluster:
        parts = (part for row in rows if row.request for part in row.request.parts)
        return given_nodes(inputs.cluster, needs_cpu_nodes=any(not part.gpus_per_instance for part in parts))
    size = settings.gpus_per_node or 8
    if settings.nodes:
        return like_nodes({"": settings.nodes}, size, settings.rack_nodes)
    # One day of a trace is sized to its own demand, since what ran then was largely submitted before.
    by_starts = settings.day is None and all(row.stretches for row in rows)
    counts = nodes_for_trace(rows, size, by_starts)
    types = "" if "" in counts else f" ({', '.join(f'{count:,} {name}' for name, count in counts.items())})"
    enough = "the most that really ran at once" if by_starts else "the 90th percentile of demand"
    notes.append(f"The cluster is made up: {sum(counts.values()):,} nodes of {size} GPUs{types} hold {enough}.")
    return like_nodes(counts, size, settings.rack_nodes)


def _origin(cluster: Snapshot | None) -> datetime:
    """Jobs that have no dates begin at the `now` of a cluster file that has some."""
    if cluster is None:
        return ORIGIN
    windows = any(node.maintenance for node in cluster.nodes) or any(budget.boosts for budget in cluster.budgets)
    return cluster.now if windows or cluster.bookings else ORIGIN


def _bookings(cluster: Snapshot, world: World) -> list[Booking]:
    """The file's bookings, on those of their nodes that are simulated."""
    nodes, budgets = {node.id for node in world.nodes}, [budget.id for budget in world.budgets]
    kept = []
    for booking in cluster.bookings:
        if booking.budget not in budgets:
            hint = _did_you_mean(booking.budget, budgets)
            raise InputError(f"booking {booking.id} is for {booking.budget!r}, which is no budget of this run; {hint}")
        if simulated := [name for name in booking.nodes if name in nodes]:
            kept.append(booking.model_copy(update={"nodes": simulated}))
    return kept


def _with_window(world: World, settings: Settings) -> World:
    """The world with the maintenance that the settings ask for."""
    if "maintenance" not in settings.model_fields_set and (settings.maintenance_at is not None or settings.by_limit):
        raise InputError("--maintenance-at and --by-limit need nodes to apply to; give --maintenance, such as 0.25")
    if not settings.maintenance:
        return world
    if settings.maintenance_at is None:
        raise InputError("--maintenance needs a time; give --maintenance-at, such as 9d for 9 days after the start")
    if settings.maintenance_at >= world.stop:
        raise InputError(f"the run ends after {world.stop / DAY:g} days, before --maintenance-at; give an earlier time")
    start = world.origin + timedelta(seconds=settings.maintenance_at)
    end = start + timedelta(seconds=settings.maintenance_for)
    window = Maintenance.model_construct(start=start, end=end, by_limit=settings.by_limit)
    return replace(world, nodes=with_maintenance(world.nodes, settings.maintenance, window))


def _largest_segment(settings: Settings, nodes: Sequence[Node]) -> int:
    rack = max(Counter(node.domain for node in nodes if node.domain).values(), default=1)
    if settings.segment and settings.segment > rack:
        raise InputError(f"a segment of {settings.segment} nodes needs racks that large; give --rack-nodes")
    return settings.segment or min(rack, LARGEST_SEGMENT)


def _did_you_mean(name: str, known: Iterable[str]) -> str:
    names = list(known)
    near = get_close_matches(name, names, n=1) or names[:20]
    return f"did you mean {', '.join(near)}?" if near else "there is none"


def _with_shares(budgets: Sequence[Budget], given: Mapping[str, float]) -> list[Budget]:
    """The budgets with the shares given for them, and with nothing used yet."""
    names = [budget.id for budget in budgets]
    shares = {known: given[name] for name, known in same_names(given, names).items()}
    for name in shares:
        if name not in names:
            raise InputError(f"there is no budget {name!r} to give a share to; {_did_you_mean(name, names)}")
    unused = {"used_gpu_hours": 0.0, "used_by_user": {}}
    return [budget.model_copy(update=unused | {"share": shares.get(budget.id, budget.share)}) for budget in budgets]


def _policy(
    settings: Settings, inputs: Inputs, nodes: Sequence[Node], own_prices: Callable[[], Mapping[str, float]]
) -> Policy:
    """The settings overrule the cluster file, and that the workload's own prices."""
    policy = inputs.cluster.policy if inputs.cluster else Policy()
    priced = {name.lower() for node in nodes for name in (node.gpu_type, *node.resources) if name}
    for name in settings.prices:
        if name.lower() not in priced:
            hint = _did_you_mean(name.lower(), sorted(priced))
            raise InputError(f"the nodes have no GPU type or resource {name!r} to give a price to; {hint}")
    overruled = {name.lower() for name in settings.prices}
    prices = {name: price for name, price in (policy.prices or own_prices()).items() if name.lower() not in overruled}
    weights = policy.weights.model_copy(update=settings.weights.model_dump(exclude_unset=True))
    chosen = settings.model_dump(include=set(POLICY_FIELDS), exclude_none=True)
    return policy.model_copy(update=chosen | {"weights": weights, "prices": prices | settings.prices})
