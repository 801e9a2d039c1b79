"""Why a job can never run on this cluster."""

from __future__ import annotations

from gpuplan.models import schema
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole
from gpuplan.models.problem.topology import DOMAIN, Topology
from gpuplan.models.words import counted, listed
from gpuplan.planner.report import phrases
from gpuplan.planner.report.obstacles import Obstacles


def why_never(snapshot: schema.Snapshot, topology: Topology, job: PlannedJob, obstacles: Obstacles) -> str:
    """A cap that it alone exceeds, what no node offers one of its roles, or how the empty cluster falls short."""
    for cap, amount in job.caps:
        if amount > cap.most and not cap.counts_jobs:
            return f"it needs {counted(job.gpus, 'GPU')}, and {phrases.cap_owner(cap)} has a max_gpus of {cap.most:,}"
    for part, role in zip(job.spec.parts, job.shape.roles, strict=True):
        if flaw := _flaw(snapshot, job, part, role):
            return f"in role {part.name}, {flaw}" if isinstance(part, schema.Role) else flaw
    holds = obstacles.shortages.of(job, obstacles.rooms.empty, topology.everywhere)
    return f"it needs {phrases.need(job)}, and the cluster, with every node up and empty, {holds}"


def _flaw(snapshot: schema.Snapshot, job: PlannedJob, part: schema.Instances, role: PlannedRole) -> str | None:
    """What no node offers a role."""
    if role.instances % role.segment:
        return f"its {role.instances} instances do not divide into segments of {role.segment}"
    if role.nodes.count:
        return None
    types, selector = part.gpu_types or job.spec.gpu_types, part.node_selector or job.spec.node_selector
    wanted = {name.lower() for name in types}
    nodes = [
        node
        for node in snapshot.nodes
        if (node.gpus or not role.gpus)
        and (not wanted or node.gpu_type.lower() in wanted)
        and all(node.labels.get(key) in values for key, values in selector.items())
    ]
    if not nodes:
        asked = [*types, *phrases.labels(selector)]
        if not asked:
            return "the cluster has no GPU" if role.gpus else "the cluster has no node"
        return f"no node{' with GPUs' * bool(role.gpus)} matches {listed(asked)}"
    for level in (job.spec.within, part.within):
        if level and level != DOMAIN and not (nodes := [node for node in nodes if level in node.labels]):
            return f"it must lie within one {level}, and no node for it has the label {level}"
    if role.gpus > (largest := max(node.gpus for node in nodes)):
        return f"an instance needs {counted(role.gpus, 'GPU')}, and the largest node for it has {largest}"
    for name, amount in part.resources_per_instance.items():
        if amount > (most := max(node.resources.get(name, 0) for node in nodes)):
            has = f"more than {most:,}" if most else "any"
            return f"an instance needs {amount:,} {name}, and no node for it has {has}"
    return f"an instance needs {phrases.instance_need(job, part)}, and no node for it has so much"
