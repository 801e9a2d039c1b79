"""How messages speak of what a job asks for, of nodes and of a budget's standing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpuplan.models import schema
from gpuplan.models.problem.budgets import Cap, PlannedBudget
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole
from gpuplan.models.problem.topology import Topology
from gpuplan.models.schema.hosts import compress_hosts
from gpuplan.models.words import counted, listed

_MOST_NAMED = 36
_LONGEST_HOST_LIST = 60


class Cause(NamedTuple):
    """Why a job waits."""

    reason: str
    text: str
    turn_helps: bool = False
    """Whether its turn could end the wait, so that the message should name it."""


def need(job: PlannedJob) -> str:
    """What a whole job asks for."""
    spec = job.spec
    if not spec.roles:
        return role_need(job, spec, job.shape.roles[0])
    roles = [
        f"{part.name} ({role_need(job, part, role)})" for part, role in zip(spec.roles, job.shape.roles, strict=True)
    ]
    return f"room for {listed(roles)}" + (f" within one {spec.within}" if spec.within else "")


def role_need(job: PlannedJob, part: schema.Instances, role: PlannedRole) -> str:
    """Such as `16 instances of 4 GPUs in one domain`."""
    each = instance_need(job, part)
    selector = part.node_selector or job.spec.node_selector
    labelled = f" with {listed(labels(selector))}" if selector else ""
    if role.instances == 1 and not role.fewest:
        return f"{each} on one node{labelled}"
    text = f"{'at least ' * bool(role.fewest)}{counted(role.instances, 'instance')} of {each}"
    if role.distinct_nodes or labelled:
        text += f" on {'distinct ' * role.distinct_nodes}nodes{labelled}"
    if role.segment == role.instances and not role.fewest:
        text += " in one domain"
    elif role.in_segments:
        text += f", {role.segment} to a domain" + (" and no more" if role.distinct_domains else "")
    return text + (f" within one {role.within}" if role.within else "")


def instance_need(job: PlannedJob, part: schema.Instances) -> str:
    """Such as `8 H100 GPUs with 96 CPUs and 2 nic`."""
    gpus, cpus, memory_gib = part.gpus_per_instance, part.cpus_per_instance, part.memory_gib_per_instance
    beside = []
    if cpus:
        beside.append("1 CPU" if cpus == 1 else f"{cpus:g} CPUs")
    if memory_gib:
        beside.append(f"{round(memory_gib, 1):,g} GiB" if memory_gib >= 0.5 else f"{memory_gib * 1024:.3g} MiB")
    if named := part.resources_per_instance:
        beside += [f"{amount:,} {name}" for name, amount in named.items() if amount]
    if not gpus:
        return listed(beside) or "a place with no GPU"
    types = part.gpu_types or job.spec.gpu_types
    text = counted(gpus, f"{'/'.join(types)} GPU" if types else "GPU")
    return f"{text} with {listed(beside)}" if beside else text


def labels(selector: Mapping[str, Sequence[str]]) -> list[str]:
    """Such as `zone=north|south`, for each label."""
    return [f"{key}={'|'.join(values)}" for key, values in selector.items()]


def cap_owner(cap: Cap) -> str:
    """Such as `budget vision`."""
    return f"{'limit' if cap.of_limit else 'budget'} {cap.id}"


def cap_field(cap: Cap) -> str:
    """The snapshot's name for it."""
    return "max_jobs" if cap.counts_jobs else "max_gpus"


def where(topology: Topology, nodes: Sequence[int]) -> str:
    """Their names or, if those are too long, their number and domains."""
    distinct = [topology.nodes[node] for node in set(nodes)]
    if len(distinct) == 1:
        return distinct[0].id
    if len(distinct) <= _MOST_NAMED:
        # Of two names that differ only in a number, the shorter has the lower.
        names = compress_hosts(sorted(sorted([node.id for node in distinct]), key=len))
        if len(names) <= _LONGEST_HOST_LIST:
            return names
    domains = sorted({node.domain for node in distinct if node.domain})
    return counted(len(distinct), "node") + (f" in {listed(domains)}" if domains else "")


def standing(leaf: PlannedBudget, held_gpus: int) -> str:
    """A sentence on where a leaf stands."""
    return (
        f"Budget {leaf.id} holds {counted(held_gpus, 'GPU')} against a target of {leaf.target_gpus:,}, "
        f"and has used {leaf.used_gpu_hours:,.0f} of {leaf.entitled_gpu_hours:,.0f} GPU hours."
    )
