"""What a waiting job asks for, as a gang of like instances on a set of nodes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil

from gpuplan.api.adapters.slurm import text as plain
from gpuplan.api.adapters.slurm import tres
from gpuplan.api.adapters.slurm.inventory import Inventory
from gpuplan.api.adapters.slurm.records import JobRecord
from gpuplan.api.adapters.slurm.state import Partition
from gpuplan.api.adapters.slurm.wishes import Unplannable


@dataclass(frozen=True)
class Demand:
    instances: int
    gpus: int
    """These amounts are for each instance."""
    cpus: int
    memory_mib: int
    gpu_type: str
    sets: dict[str, frozenset[str]]
    """Named sets of nodes. The job must lie in all of them."""
    usable: frozenset[str]
    """The nodes, whatever their state, that could hold an instance."""


def asks_for_gpus(job: JobRecord) -> bool:
    return bool(job.tasks_per_tres or any(map(tres.gpus, (*_requests(job), job.tres_req_str, *job.gres_detail))))


def demand_of(job: JobRecord, excluded: str, inventory: Inventory) -> Demand:
    """Slurm runs a job in one partition, so a gang that names several is planned in the first that can hold it."""
    _refuse_the_inexpressible(job)
    named = job.partition.split(",")
    partitions = [name for name in named if inventory.site.partitions.get(name, Partition()).runs_jobs]
    if not partitions:
        raise Unplannable(f"Its partition {job.partition} is down.")
    choices = [_demand_in([name], job, excluded, inventory) for name in partitions]
    if len(choices) > 1 and {(choice.instances, choice.gpus) for choice in choices} == {(1, choices[0].gpus)}:
        return _demand_in(partitions, job, excluded, inventory)
    return next((choice for choice in choices if len(choice.usable) >= choice.instances), choices[0])


def spread(job: JobRecord, largest_node: int) -> tuple[int, int]:
    """Nodes and GPUs on each. A job that leaves this open gets the fewest nodes; an odd remainder is rounded up."""
    nodes, total = max(job.node_count, 1), total_gpus(job)
    per_task = tres.gpus(job.tres_per_task)
    fixed = (
        tres.gpus(job.tres_per_node)
        or tres.gpus(job.tres_per_socket) * max(job.sockets_per_node, 1)
        or per_task * job.tasks_per_node
    )
    if fixed:
        return max(nodes, ceil(total / fixed), ceil(job.tasks / job.tasks_per_node) if job.tasks_per_node else 1), fixed
    unit = per_task or 1
    units = ceil((total or tres.gpus(job.tres_req_str) or 1) / unit)
    if largest_node:
        nodes = max(nodes, min(ceil(units / max(largest_node // unit, 1)), _most_nodes(job) or units))
    return nodes, ceil(units / nodes) * unit


def total_gpus(job: JobRecord) -> int:
    """0 unless the job asks for its GPUs as a whole, or by the task."""
    by_tasks = ceil(job.tasks / job.tasks_per_tres) if job.tasks_per_tres else 0
    return tres.gpus(job.tres_per_job) or tres.gpus(job.tres_per_task) * max(job.tasks, 1) or by_tasks


def _most_nodes(job: JobRecord) -> int:
    """0 for no limit. Slurm reports a `max_nodes` of 1 for an open count too, so the site's plugin notes a real one."""
    if "one_node" in job.extra.split():
        return 1
    limits = job.max_nodes if job.max_nodes > 1 else 0, job.tasks if "EXACT_TASK_COUNT_REQUESTED" in job.flags else 0
    return min(filter(None, limits), default=0)


def _requests(job: JobRecord) -> tuple[str, ...]:
    return job.tres_per_job, job.tres_per_node, job.tres_per_socket, job.tres_per_task


def _types(job: JobRecord) -> list[str]:
    return sorted({kind for text in _requests(job) for kind in tres.gpus_by_type(text) if kind})


def _refuse_the_inexpressible(job: JobRecord) -> None:
    others = sorted({name for text in _requests(job) for name in tres.other_resources(text)})
    for asked, what in (
        (job.het_job_id, "a heterogeneous job"),
        (len(_types(job)) > 1, "several types of GPU in one job"),
        (others, f"the resource {', '.join(others)}"),
        (job.licenses, "licences"),
        (job.resv_name, "a job in a Slurm reservation"),
        (job.contiguous, "--contiguous"),
        (job.required_switches or job.minimum_switches, "--switches"),
        ("topo" in job.shared, "--exclusive=topo"),
        (re.search(r"[\[*!]", job.features), "a --constraint with counts or brackets"),
    ):
        if asked:
            raise Unplannable(f"The planner cannot place {what}. Submit it without, or ask an operator to release it.")


def _demand_in(partitions: list[str], job: JobRecord, excluded: str, inventory: Inventory) -> Demand:
    gpu_type = next(iter(_types(job)), "")
    sets = dict(_allowed(partitions, job, excluded, inventory))
    typed = inventory.where(f"type:{gpu_type}", lambda node: gpu_type in ("", node.gpu_type))
    usable = inventory.common(typed, *sets.values())
    exclusive = bool({"none", "user", "mcs"} & set(job.shared)) or any(
        inventory.site.partitions.get(name, Partition()).exclusive for name in partitions
    )
    # If a full node's GPUs would need more CPUs or memory than it has, Slurm takes more nodes where the job allows.
    largest = max(inventory.sizes(usable), default=0)
    open_count = total_gpus(job) > 1 and not job.tres_per_node
    sized = partial(_sized, job, inventory, gpu_type=gpu_type, sets=sets, usable=usable, exclusive=exclusive)
    demand = sized(largest)
    if open_count and not demand.usable:
        demand = next((wider for wider in map(sized, range(largest - 1, 0, -1)) if wider.usable), demand)
    _refuse_the_unplaceable(job, demand.instances)
    return demand


def _sized(
    job: JobRecord,
    inventory: Inventory,
    largest_node: int,
    *,
    gpu_type: str,
    sets: dict[str, frozenset[str]],
    usable: frozenset[str],
    exclusive: bool,
) -> Demand:
    """Spread the job, add the CPUs and memory of an instance, and keep the nodes that could hold it."""
    instances, gpus = spread(job, largest_node)
    sizes = inventory.sizes(usable)
    whole = next((size for size in sorted(sizes) if size >= gpus and sizes[size] >= instances), 0) if exclusive else 0
    if whole:
        name = f"gpus:{whole}"
        sets = sets | {name: inventory.where(name, lambda node: node.gpus == whole)}
        usable = inventory.common(usable, sets[name])
    least = inventory.smallest(usable)
    cpus, memory = _cpus_and_memory(job, instances, gpus, least.threads)
    if whole:
        cpus = max(cpus, least.cpus)
    if not memory and inventory.site.counts_memory:
        memory = least.memory_mib
    name = f"holds:{gpus}:{cpus}:{memory}"
    usable = inventory.common(usable, inventory.where(name, lambda node: node.holds(gpus, cpus, memory)))
    return Demand(instances, whole or gpus, cpus, memory, gpu_type, sets, usable)


def _refuse_the_unplaceable(job: JobRecord, instances: int) -> None:
    if 0 < len(set(plain.hosts(job.required_nodes))) < instances:
        raise Unplannable("The planner cannot place a job whose --nodelist names only some of its nodes.")
    # Such a job would fail to launch after its victims had been stopped. Releases from 25.05 are given the chance.
    several_segments = 0 < job.segment < instances and not job.segment_size
    if several_segments and (tres.gpus(job.tres_per_task) or total_gpus(job) % instances):
        raise Unplannable("Slurm cannot spread these GPUs over several segments. Ask for them with --gpus-per-node.")


def _allowed(
    partitions: list[str], job: JobRecord, excluded: str, inventory: Inventory
) -> Iterator[tuple[str, frozenset[str]]]:
    if any(partitions):
        name = f"partition:{','.join(partitions)}"
        yield name, inventory.where(name, lambda node: not set(partitions).isdisjoint(node.record.partitions))
    if job.features:
        name = f"constraint:{job.features}"
        yield name, inventory.where(name, lambda node: _satisfies(job.features, node.record.features))
    if required := set(plain.hosts(job.required_nodes)):
        name = f"nodelist:{job.required_nodes}"
        yield name, inventory.where(name, lambda node: node.record.name in required)
    if barred := set(plain.hosts(excluded)):
        name = f"outside:{excluded}"
        yield name, inventory.where(name, lambda node: node.record.name not in barred)


def _satisfies(expression: str, features: Collection[str]) -> bool:
    """Slurm reads `&` and `|` from left to right, with no precedence but parentheses."""
    value, either, outer = True, False, []
    for token in re.findall(r"[()&|,]|[^()&|,\s]+", expression):
        if token in ("&", "|", ","):
            either = token == "|"
        elif token == "(":
            outer.append((value, either))
            value, either = True, False
        else:
            term = value if token == ")" else token in features
            if token == ")" and outer:
                value, either = outer.pop()
            value = (value or term) if either else (value and term)
    return value


def _cpus_and_memory(job: JobRecord, instances: int, gpus: int, threads: int) -> tuple[int, int]:
    tasks = job.tasks_per_node or ceil(max(job.tasks, 1) / instances)
    cpus = tres.gpus(job.cpus_per_tres) * gpus or max(tasks * max(job.cpus_per_task, 1), ceil(job.cpus / instances))
    # Slurm gives out whole cores, but memory only for the threads of them that the job may use.
    used = min(job.threads_per_core or threads, threads)
    cores = ceil(max(cpus, job.minimum_cpus_per_node) / used)
    if job.tasks_per_core:
        cores = max(cores, ceil(tasks / job.tasks_per_core) * ceil(max(job.cpus_per_task, 1) / used))
    memory = tres.gpus(job.memory_per_tres) * gpus or job.memory_per_cpu * cores * used or job.memory_per_node
    return cores * threads, memory
