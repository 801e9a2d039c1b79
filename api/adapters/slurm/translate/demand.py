"""What a waiting job asks for, as a gang of like instances on a set of nodes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil

from gpuplan.api.adapters.slurm.jobs.gpus import asks_for_gpus, asks_for_shards, gres_requests, total_gpus, types_asked
from gpuplan.api.adapters.slurm.jobs.unplannable import Unplannable
from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.partitions import JobDefaults
from gpuplan.api.adapters.slurm.read.records import JobRecord
from gpuplan.api.adapters.slurm.read.tres import Gres
from gpuplan.api.adapters.slurm.translate.nodes import Inventory, Machine


@dataclass(frozen=True, eq=False)
class Demand:
    """What a job, or one component of it, asks of one partition."""

    instances: int
    gpus: int
    """These amounts are for each instance."""
    cpus: int
    memory_mib: int
    gres: tuple[Gres, ...]
    """Its other generic resources, and its GPUs by type where it names one."""
    sets: dict[str, frozenset[str]]
    """Named sets of nodes. The job must lie in all of them."""
    usable: frozenset[str]
    """The nodes, whatever their state, that could hold an instance."""
    most: int
    """It takes up to so many instances, as with `-N 2-8`."""

    @property
    def gpu_types(self) -> tuple[str, ...]:
        """As Slurm names them."""
        return tuple(sorted(gres.kind for gres in self.gres if gres.name == "gpu"))

    @property
    def size(self) -> tuple[object, ...]:
        """Equal for demands that differ only in their nodes."""
        return self.instances, self.most, self.gpus, self.cpus, self.memory_mib, self.gres


def demand_of(job: JobRecord, partition: str, excluded: str, inventory: Inventory) -> Demand:
    """`excluded` is the owner's own `--exclude`. Raises `Unplannable`."""
    job = _with_defaults(job, inventory.site.partition(partition).job_defaults, inventory.site.job_defaults)
    if _is_elastic(job):
        job = job._replace(node_count=job.fewest_nodes, tasks=job.fewest_nodes * job.tasks_per_node, cpus=0)
    keeps_out = {job.keeps_out, inventory.site.partition(partition).keeps_out} - {""}
    _refuse_the_inexpressible(job, keeps_out)
    sets = dict(_allowed(partition, job, excluded, inventory))
    wanted = [Gres("gpu", kind, 1) for kind in types_asked(job) or [""] * asks_for_gpus(job)]
    typed = inventory.where(tuple(wanted), lambda node: all(map(node.has, wanted)))
    usable = inventory.common(typed, *sets.values())
    # If a full node's GPUs would need more CPUs or memory than it has, Slurm takes more nodes where the job allows.
    largest = max(inventory.sizes(usable), default=0)
    open_count = total_gpus(job) > 1 and not tres.gpus(job.tres_per_node)
    sized = partial(_sized, job, inventory, sets=sets, usable=usable, exclusive=bool(keeps_out))
    demand = sized(largest)
    if open_count and not demand.usable:
        demand = next((wider for wider in map(sized, range(largest - 1, 0, -1)) if wider.usable), demand)
    _refuse_the_unplaceable(job, demand.instances)
    return demand


def gres_on_a_node(job: JobRecord, instances: int, gpus: int) -> tuple[Gres, ...]:
    """Whichever way the job asks for each generic resource. GPUs are listed only by type."""
    tasks = job.tasks_per_node or ceil(max(job.tasks, 1) / instances)
    scales = 1 / instances, 1, max(job.sockets_per_node, 1), tasks
    most: dict[tuple[str, str], int] = {}
    for text, scale in zip(gres_requests(job), scales, strict=True):
        for name, kind, amount, _ in tres.entries(text):
            if amount and (name != "gpu" or kind):
                most[name, kind] = max(most.get((name, kind), 0), ceil(round(amount * scale, 6)))
    if len(types := types_asked(job)) == 1:
        most["gpu", types[0]] = gpus
    return tuple(Gres(name, kind, amount) for (name, kind), amount in sorted(most.items()))


def spread(job: JobRecord, largest_node: int) -> tuple[int, int]:
    """Nodes and GPUs on each. A job that leaves this open gets the fewest nodes; an odd remainder is rounded up."""
    nodes, total = max(job.node_count, 1), total_gpus(job)
    if not asks_for_gpus(job):
        return nodes, 0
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


def _most_nodes(job: JobRecord) -> int:
    """0 for no limit. Slurm reports a `max_nodes` of 1 for an open count too, so the site's plugin notes a real one."""
    if "one_node" in job.notes:
        return 1
    limits = job.max_nodes if job.max_nodes > 1 else 0, job.tasks if "EXACT_TASK_COUNT_REQUESTED" in job.flags else 0
    return min(filter(None, limits), default=0)


def _refuse_the_inexpressible(job: JobRecord, keeps_out: Collection[str]) -> None:
    for asked, what in (
        (len(types_asked(job)) > 1 and total_gpus(job), "several types of GPU, unless each is asked for by the node"),
        (asks_for_gpus(job) and asks_for_shards(job), "a job that asks for parts of a GPU beside whole ones"),
        (job.resv_name, "a job in a Slurm reservation"),
        (job.contiguous, "--contiguous"),
        (job.required_switches or job.minimum_switches, "--switches"),
        ("TOPO" in keeps_out, "--exclusive=topo"),
        (re.search(r"[\[*!]", job.features), "a --constraint with counts or brackets"),
    ):
        if asked:
            raise Unplannable(f"The planner cannot place {what}. Submit it without, or ask an operator to release it.")


def _sized(
    job: JobRecord,
    inventory: Inventory,
    largest_node: int,
    *,
    sets: dict[str, frozenset[str]],
    usable: frozenset[str],
    exclusive: bool,
) -> Demand:
    """Spread the job, add all that an instance needs, and keep the nodes that could hold it."""
    instances, gpus = spread(job, largest_node)
    gres = gres_on_a_node(job, instances, gpus)
    sets = sets | dict(_having(gres, inventory))
    sizes = inventory.sizes(usable)
    fitting = (size for size in sorted(sizes) if size >= gpus and sizes[size] >= instances)
    whole = next(fitting, None) if exclusive else None
    if whole is not None:
        name = f"gpus:{whole}"
        sets[name] = inventory.where(name, lambda node: node.size.gpus == whole)
    usable = inventory.common(usable, *sets.values())
    least = inventory.smallest(usable)
    cpus, memory = _cpus_and_memory(job, instances, gpus, least.threads)
    if whole is not None:
        cpus = max(cpus, least.cpus)
    if not memory and inventory.site.counts_memory:
        memory = least.memory_mib
    usable = inventory.common(usable, inventory.holding(gpus, cpus, memory))
    return Demand(
        instances, whole or gpus, cpus, memory, gres, sets, usable, max(job.max_nodes * _is_elastic(job), instances)
    )


def _is_elastic(job: JobRecord) -> bool:
    """More nodes give a job more only if it asks for everything by the node."""
    by_the_node = tres.gpus(job.tres_per_node) and not total_gpus(job) and "EXACT_TASK_COUNT_REQUESTED" not in job.flags
    return bool(by_the_node) and job.max_nodes > job.fewest_nodes and not (job.het_job_id or job.required_nodes)


def _with_defaults(job: JobRecord, partition: JobDefaults, cluster: JobDefaults) -> JobRecord:
    """Slurm applies `DefCpuPerGPU` and `DefMemPerGPU` only as it starts a job."""
    cpus, memory = partition.cpus or cluster.cpus, partition.memory_mib or cluster.memory_mib
    # Once it has, a job shows them as `gpu:N`, whether they were used or not. An owner's own is `gres/gpu:N`.
    if not job.cpus_per_tres.startswith("gres"):
        own = "EXACT_CPU_COUNT_REQUESTED" in job.flags or job.cpus_per_task > 1
        job = job._replace(cpus_per_tres="" if own else f"gpu:{cpus}" if cpus else job.cpus_per_tres)
    if not job.memory_per_tres.startswith("gres"):
        own = "EXACT_MEMORY_REQUESTED" in job.flags
        job = job._replace(memory_per_tres="" if own else f"gpu:{memory}" if memory else job.memory_per_tres)
    return job


def _having(wanted: Collection[Gres], inventory: Inventory) -> Iterator[tuple[str, frozenset[str]]]:
    """The nodes with each resource. Amounts are left to the planner, unless a job uses none of the resource up."""
    for gres in wanted:
        if gres.name != "gpu":
            least = gres._replace(amount=1) if inventory.resources.taken([gres]) else gres
            name = ":".join(filter(None, ("gres", least.name, least.kind, str(least.amount) * (least.amount > 1))))
            yield name, inventory.where(name, partial(Machine.has, wanted=least))


def _refuse_the_unplaceable(job: JobRecord, instances: int) -> None:
    if 0 < len(set(plain.hosts(job.required_nodes))) < instances:
        raise Unplannable("The planner cannot place a job whose --nodelist names only some of its nodes.")
    # Such a job would fail to launch after its victims had been stopped. Releases from 25.05 are given the chance.
    several_segments = 0 < job.segment < instances and not job.segment_size
    if several_segments and (tres.gpus(job.tres_per_task) or total_gpus(job) % instances):
        raise Unplannable("Slurm cannot spread these GPUs over several segments. Ask for them with --gpus-per-node.")


def _allowed(
    partition: str, job: JobRecord, excluded: str, inventory: Inventory
) -> Iterator[tuple[str, frozenset[str]]]:
    if partition:
        name = f"partition:{partition}"
        yield name, inventory.where(name, lambda node: partition in node.record.partitions)
    if job.features:
        name = f"constraint:{job.features}"
        yield name, inventory.where(name, lambda node: satisfies(job.features, node.record.features))
    if required := set(plain.hosts(job.required_nodes)):
        name = f"nodelist:{job.required_nodes}"
        yield name, inventory.where(name, lambda node: node.record.name in required)
    if barred := set(plain.hosts(excluded)):
        name = f"outside:{excluded}"
        yield name, inventory.where(name, lambda node: node.record.name not in barred)


def satisfies(expression: str, features: Collection[str]) -> bool:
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
    cores = ceil(max(cpus, tasks, job.minimum_cpus_per_node) / used)
    if job.tasks_per_core:
        cores = max(cores, ceil(tasks / job.tasks_per_core) * ceil(max(job.cpus_per_task, 1) / used))
    memory = tres.gpus(job.memory_per_tres) * gpus or job.memory_per_cpu * cores * used or job.memory_per_node
    return cores * threads, memory
