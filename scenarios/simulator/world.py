"""From settings and files to the nodes, budgets and jobs of a run. Whatever is made up on the way is noted."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches

from gpuplan.models.reading import InputError
from gpuplan.models.schema import Budget, Node, Policy, limits
from gpuplan.scenarios.simulator import lab, replay
from gpuplan.scenarios.simulator.inputs import Inputs
from gpuplan.scenarios.simulator.settings import Settings
from gpuplan.scenarios.simulator.teams import Teams
from gpuplan.scenarios.simulator.workload import DAY, JobSpec, Replay, Workload
from gpuplan.scenarios.traces import Trace

ORIGIN = datetime(2026, 1, 1, tzinfo=UTC)
LARGEST_SEGMENT = 16


@dataclass(frozen=True)
class World:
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


def build_world(settings: Settings, inputs: Inputs) -> World:
    if inputs.cluster and (settings.nodes or settings.gpus_per_node or settings.rack_nodes):
        raise InputError("--cluster gives the nodes; leave out --nodes, --gpus-per-node and --rack-nodes")
    return _from_trace(settings, inputs, inputs.trace) if inputs.trace else _generated(settings, inputs)


def _generated(settings: Settings, inputs: Inputs) -> World:
    count, size, rack = (252, 4, 18) if settings.workload == "racks" else (128, 8, None)
    nodes = _given_nodes(inputs) or _like_nodes(
        settings.nodes or count, settings.gpus_per_node or size, settings.rack_nodes or rack
    )
    habits = lab.Habits(
        seed=settings.seed,
        cluster_gpus=sum(node.gpus for node in nodes),
        node_gpus=max(node.gpus for node in nodes),
        segment=_largest_segment(settings, nodes),
        migratable=settings.migratable,
        non_resumable=settings.non_resumable,
        quiet=settings.quiet,
        sizes_as_on=settings.sizes_as_on,
    )
    begin = (7 if settings.warmup_days is None else settings.warmup_days) * DAY
    end = begin + (settings.days or 30) * DAY
    jobs = lab.poisson_jobs(habits, settings.load, end) if settings.workload == "poisson" else None
    return World(
        nodes=nodes,
        budgets=_with_shares(lab.lab_budgets(), settings.shares),
        policy=_policy(settings, inputs),
        workload=lambda: lab.Lab(habits) if jobs is None else Replay(jobs),
        typical=jobs or lab.typical_jobs(habits),
        jobs=None if jobs is None else len(jobs),
        origin=ORIGIN,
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
    rows = replay.select(trace, settings.day, stop)
    size = settings.gpus_per_node or 8
    count = settings.nodes or replay.nodes_for_demand(rows, size)
    nodes = _given_nodes(inputs) or _like_nodes(count, size, settings.rack_nodes)
    if not (settings.nodes or inputs.cluster):
        notes.append(f"The cluster is made up: {count:,} nodes of {size} GPUs hold the 90th percentile of demand.")
    budgets = inputs.cluster.budgets if inputs.cluster else []
    budgets = _with_shares(budgets or replay.budgets_for(rows, inputs.quotas, settings.shares, notes), settings.shares)
    jobs = replay.job_specs(rows, settings, nodes, Teams(budgets), _largest_segment(settings, nodes), notes)
    last = jobs[-1].submit
    if begin > last:
        raise InputError(f"the last job arrives after {last / DAY:.1f} days, within the warm-up; shorten --warmup-days")
    return World(
        nodes=nodes,
        budgets=budgets,
        policy=_policy(settings, inputs),
        workload=lambda: Replay(jobs),
        typical=jobs,
        jobs=len(jobs),
        origin=datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=rows[0].submit) if trace.dated else ORIGIN,
        begin=begin,
        # After the last arrival the cluster only empties, which says nothing of a policy.
        end=stop if settings.days or settings.day or last - begin < DAY else last,
        horizon=min(stop, last if last >= DAY else max(job.submit + job.duration for job in jobs)),
        stop=stop,
        notes=notes,
    )


def _given_nodes(inputs: Inputs) -> list[Node]:
    """A snapshot's nodes, all up. Traces are replayed by GPUs alone."""
    if inputs.cluster is None:
        return []
    fresh = {"state": "up", "cpus": None, "memory_gib": None}
    if nodes := [node.model_copy(update=fresh) for node in inputs.cluster.nodes if node.gpus]:
        return nodes
    raise InputError("the cluster file has no node with a GPU; list some, or give --nodes instead")


def _like_nodes(count: int, gpus: int, rack_nodes: int | None) -> list[Node]:
    if count * gpus > limits.CLUSTER_GPUS:
        raise InputError(
            f"{count:,} nodes of {gpus} GPUs are too many; give --nodes for {limits.CLUSTER_GPUS:,} at most"
        )
    digits = len(str(count))
    return [
        Node.model_construct(
            id=f"n{index + 1:0{digits}}",
            gpus=gpus,
            domain=f"rack{index // rack_nodes + 1}" if rack_nodes else None,
            labels={},
        )
        for index in range(count)
    ]


def _largest_segment(settings: Settings, nodes: Sequence[Node]) -> int:
    rack = max(Counter(node.domain for node in nodes if node.domain).values(), default=1)
    if settings.segment and settings.segment > rack:
        raise InputError(f"a segment of {settings.segment} nodes needs racks that large; give --rack-nodes")
    return settings.segment or min(rack, LARGEST_SEGMENT)


def _with_shares(budgets: Sequence[Budget], shares: dict[str, float]) -> list[Budget]:
    names = [budget.id for budget in budgets]
    for name in shares:
        if name not in names:
            near = get_close_matches(name, names, n=1) or names[:20]
            raise InputError(f"there is no budget {name!r} to give a share to; did you mean {', '.join(near)}?")
    return [budget.model_copy(update={"share": shares.get(budget.id, budget.share)}) for budget in budgets]


def _policy(settings: Settings, inputs: Inputs) -> Policy:
    policy = inputs.cluster.policy if inputs.cluster else Policy()
    chosen = settings.model_dump(
        include={"lookback", "max_min_runtime", "reclaim", "migrate_protected"}, exclude_none=True
    )
    weights = policy.weights.model_copy(update=settings.weights.model_dump(exclude_unset=True))
    return policy.model_copy(update=chosen | {"weights": weights})
