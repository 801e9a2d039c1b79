"""Keeping Slurm's own jobs with no GPU from taking, again and again, the CPUs that a GPU job waits for.

Slurm keeps room only for a job that is not held. So such a GPU job waits released, on the nodes that it is to get.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.marks import Mark, fits
from gpuplan.api.adapters.slurm.jobs.submissions import Submission
from gpuplan.api.adapters.slurm.read.records import NodeRecord
from gpuplan.models.schema import Job, Node

_WANT_OF_ROOM = {"spare", "over_budget", "no_room", "protected", "fair_share"}


def contested_nodes(seen: Observation, queue: Sequence[Submission], nodes: Sequence[NodeRecord]) -> set[str]:
    """Those on which Slurm's own jobs run without GPUs, or for which they wait."""
    rivals = (job for job in queue if not job.managed and job.released and not job.dependent)
    partitions = {name for job in rivals for part in job.parts for name in part.partition.split(",")}
    wanted = {node.name for node in nodes if not partitions.isdisjoint(node.partitions)} if partitions else set()
    return wanted | {node for job in seen.foreign if job.run and not job.gpus for node in job.run.nodes}


def rooms_to_keep(
    seen: Observation, marks: Mapping[str, Mark], contested: set[str], kept: Iterable[str]
) -> dict[str, tuple[str, ...]]:
    """The nodes for each job that is to wait released. A node is kept for one job: the first that is promised it.

    `kept` are the nodes that are kept already.
    """
    if not contested:
        return {}
    marked = ((job, marks[job.id]) for job in seen.jobs if job.run is None and job.id in marks)
    waiting = [(job, mark) for job, mark in marked if not job.not_before]
    promised = [(job, mark) for job, mark in waiting if fits(job, mark.nodes)]
    rooms, taken = {}, set[str]()
    for job, mark in sorted(promised, key=lambda pair: (pair[1].start_by or seen.now, pair[0].id)):
        waits = mark.phase == "waiting" or (mark.phase == "starting" and mark.after)
        if waits and job.id not in seen.launching and taken.isdisjoint(mark.nodes) and contested & set(mark.nodes):
            rooms[job.id] = mark.nodes
        taken.update(mark.nodes)
    dateless = (job for job, mark in waiting if mark.reason in _WANT_OF_ROOM and not (mark.nodes or job.roles))
    oldest_first = sorted(dateless, key=lambda job: (job.submitted_at or seen.now, job.id))
    return rooms | dict(_behind_cpu_jobs(seen, oldest_first, taken, contested.intersection(kept)))


def _behind_cpu_jobs(
    seen: Observation, jobs: Sequence[Job], taken: set[str], kept: set[str]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The jobs that idle GPUs would hold, but for the jobs with none."""
    busy = kept | {node for job in seen.foreign if job.run and not job.gpus for node in job.run.nodes}
    idle = [node for node in _less_gpu_jobs(seen) if node.gpus > 0 and node.state == "up" and node.id not in taken]
    for job in jobs:
        if not any(node.id in busy for node in idle):
            return
        groups = defaultdict(list)
        for node in sorted((node for node in idle if _holds(node, job)), key=lambda node: node.id in busy):
            level = "domain" if job.segment else job.within
            groups[node.domain or node.id if level == "domain" else node.labels.get(level or "")].append(node.id)
        chosen = next((names[: job.fewest] for names in groups.values() if len(names) >= job.fewest), [])
        if busy.intersection(chosen):
            yield job.id, tuple(chosen)
            idle = [node for node in idle if node.id not in chosen]


def _less_gpu_jobs(seen: Observation) -> Iterator[Node]:
    """Each node, with what its GPU jobs leave of it."""
    tenants = defaultdict(list)
    for job in (*seen.jobs, *seen.foreign):
        if job.run and job.gpus and not job.run.stopping:
            roles = (part for part, size in zip(job.parts, job.sizes(job.run), strict=True) for _ in range(size))
            for name, role in zip(job.run.nodes, roles, strict=False):
                tenants[name].append(role)
    for node in seen.nodes:
        held = tenants[node.id]
        left = {
            "gpus": node.gpus - sum(each.gpus_per_instance for each in held),
            "cpus": node.cpus and node.cpus - sum(each.cpus_per_instance for each in held),
            "memory_gib": node.memory_gib and node.memory_gib - sum(each.memory_gib_per_instance for each in held),
        }
        yield node.model_copy(update=left) if held else node


def _holds(node: Node, job: Job) -> bool:
    amounts = (job.cpus_per_instance, node.cpus), (job.memory_gib_per_instance, node.memory_gib)
    return (
        0 < job.gpus_per_instance <= node.gpus
        and all(left is None or asked <= left for asked, left in amounts)
        and (not job.gpu_types or node.gpu_type in job.gpu_types)
        and job.node_selector.keys() <= node.labels.keys()
    )
