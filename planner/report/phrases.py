"""How messages speak of what a job asks for, of nodes and of a budget's standing."""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.models import schema
from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job, Role
from gpuplan.models.problem.topology import Topology
from gpuplan.models.schema.hosts import compress_hosts
from gpuplan.models.words import counted, listed

_LONGEST_HOST_LIST = 60


def need(job: Job) -> str:
    """What a whole job asks for."""
    if not job.spec.roles:
        return role_need(job, job.spec, job.shape.roles[0])
    roles = [
        f"{part.name} ({role_need(job, part, role)})"
        for part, role in zip(job.spec.roles, job.shape.roles, strict=True)
    ]
    return f"room for {listed(roles)}" + (f" within one {job.spec.within}" if job.spec.within else "")


def role_need(job: Job, part: schema.Instances, role: Role) -> str:
    each = instance_need(job, part)
    if role.instances == 1:
        return f"{each} on one node"
    text = f"{role.instances:,} instances of {each}" + (" on distinct nodes" if role.distinct_nodes else "")
    if role.segment == role.instances:
        text += " in one domain"
    elif role.in_segments:
        text += f", {role.segment} to a domain" + (" and no more" if role.distinct_domains else "")
    return text + (f" within one {role.within}" if role.within else "")


def instance_need(job: Job, part: schema.Instances) -> str:
    beside = beside_gpus(part)
    if not part.gpus_per_instance:
        return beside or "no GPU"
    gpus = counted(part.gpus_per_instance, f"{'/'.join(part.gpu_types or job.spec.gpu_types)} GPU".lstrip())
    return f"{gpus} with {beside}" if beside else gpus


def beside_gpus(part: schema.Instances) -> str:
    amounts = (part.cpus_per_instance, "CPUs"), (part.memory_gib_per_instance, "GiB")
    named = [f"{amount:,} {name}" for name, amount in part.resources_per_instance.items() if amount]
    return listed([*(f"{amount:g} {unit}" for amount, unit in amounts if amount), *named])


def where(topology: Topology, nodes: Sequence[int]) -> str:
    """Their names or, if those are too long, their number and domains."""
    if len(nodes) == 1:
        return topology.nodes[nodes[0]].id
    distinct = [topology.nodes[node] for node in dict.fromkeys(nodes)]
    names = compress_hosts(sorted(node.id for node in distinct))
    if len(names) <= _LONGEST_HOST_LIST:
        return names
    domains = sorted({node.domain for node in distinct if node.domain})
    return counted(len(distinct), "node") + (f" in {listed(domains)}" if domains else "")


def standing(leaf: Budget, held_gpus: int) -> str:
    return (
        f"Budget {leaf.id} holds {counted(held_gpus, 'GPU')} against a target of {leaf.target_gpus:,}, "
        f"and has used {leaf.used_gpu_hours:,.0f} of {leaf.entitled_gpu_hours:,.0f} GPU hours."
    )
