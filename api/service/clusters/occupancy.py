"""Who holds the GPUs of a snapshot. Every page counts by this, so that their counts agree."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gpuplan.api.store.holdings import instances_on
from gpuplan.models.schema import Job, Role, Snapshot


class Holding(NamedTuple):
    """What one job has on one node."""

    node: str
    job: Job
    gpus: int
    """Those that the node really has for it: none if it is down, and fewer than asked if it is overbooked."""
    roles: list[str]


def working_gpus(snapshot: Snapshot) -> int:
    """The GPUs of the nodes that are not down."""
    return sum(node.gpus for node in snapshot.nodes if node.state != "down")


def busy_gpus(snapshot: Snapshot) -> int:
    """Those of them that running jobs hold: the sum of all `holdings`."""
    asked: defaultdict[str, int] = defaultdict(int)
    for job in snapshot.jobs:
        if job.roles and job.run is not None:
            for node, part in instances_on(job):
                asked[node] += part.gpus_per_instance
        elif job.run is not None:
            for node in job.run.nodes:
                asked[node] += job.gpus_per_instance
    return sum([min(node.gpus, asked[node.id]) for node in snapshot.nodes if node.state != "down"])


def holdings(snapshot: Snapshot) -> Iterator[Holding]:
    """Every running job's part of every listed node, by budget and job."""
    free = {node.id: 0 if node.state == "down" else node.gpus for node in snapshot.nodes}
    running = [job for job in snapshot.jobs if job.run is not None]
    for job in sorted(running, key=lambda job: (job.budget or "", job.id)):
        asked: Counter[str] = Counter()
        roles: dict[str, dict[str, None]] = {}
        for node, part in instances_on(job):
            asked[node] += part.gpus_per_instance
            if isinstance(part, Role):
                roles.setdefault(node, {})[part.name] = None
        for node, gpus in asked.items():
            if node in free:
                held = min(gpus, free[node])
                free[node] -= held
                yield Holding(node, job, held, list(roles.get(node, ())))
