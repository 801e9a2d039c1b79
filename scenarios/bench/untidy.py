"""Clusters as untidy as real ones, where few jobs or nodes are alike.

Each is about 92% full, but for `outage`, and running and waiting jobs together ask for twice its GPUs.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple, TypeVar

from gpuplan.models.reading import InputError, format_time
from gpuplan.scenarios.bench.tidy import NOW, Record

T = TypeVar("T")

_DEMAND = 2.0
_MOST_GPUS = 100_000
_WEEK_HOURS = 7 * 24
_MIN_RUNTIME_MINUTES = {0: 16, 10: 14, 60: 10, 180: 15, 360: 15, 480: 30}
_NODES_TRIED = 40
"""For each instance of a running job. The fullest that fits is taken, so the packing is fair but far from perfect."""


class _Machine(NamedTuple):
    """A kind of node."""

    gpu_type: str
    gpus: int
    cpus: int | None = None
    memory_gib: int | None = None
    partition: str | None = None


# Each table gives a choice and how often it is made.
_MIXED_FLEET = {
    _Machine("A100", 8, 96, 400): 30,
    _Machine("A100", 8, 128, 800): 4,
    _Machine("H100", 8, 112, 1000): 3,
    _Machine("V100", 8, 80, 500): 4,
    _Machine("V100", 8, 64, 250): 2,
    _Machine("V100", 4, 36, 180): 4,
    _Machine("L40S", 4, 64, 370): 5,
    _Machine("L4", 4, 96, 380): 3,
    _Machine("L4", 2, 96, 500): 28,
    _Machine("A10", 2, 60, 240): 9,
    _Machine("A10", 2, 20, 120): 3,
    _Machine("A10", 1, 12, 60): 3,
    _Machine("T4", 1, 8, 30): 2,
}
_PARTITIONS = {
    _Machine("H200", 8, 224, 1900, "train"): 38,
    _Machine("A100", 8, 120, 950, "batch"): 32,
    _Machine("A40", 4, 56, 480, "render"): 20,
    _Machine("RTX6000", 4, 44, 360, "teach"): 10,
}
_POD_GPUS = {1: 970, 2: 9, 4: 7, 8: 14}
_POD_CPUS = {2: 4, 3.5: 14, 4: 8, 6: 8, 7.5: 10, 8: 12, 9.4: 6, 11.5: 22, 12: 6, 15: 5, 18.5: 4, 30: 1}
_POD_GIB_A_CPU = {1.5: 8, 2: 14, 3: 12, 4: 48, 5.5: 12, 8: 6}
_CPUS_A_GPU = (1, 2, 3, 4, 6, 8, 11, 14, 16, 24)
_GIB_A_GPU = (2, 6, 10, 16, 25, 30, 32, 45, 50, 64, 70, 80, 90, 110, 120, 150, 192)


def _draw(rng: random.Random, odds: Mapping[T, int]) -> T:
    return rng.choices(list(odds), list(odds.values()))[0]


def _pod(rng: random.Random) -> Record:
    """Nearly always one GPU, with the CPUs and memory of one of some eighty templates."""
    gpus = _draw(rng, _POD_GPUS)
    cpus = _draw(rng, _POD_CPUS) if gpus == 1 else gpus * rng.choice([8, 11])
    memory = cpus * (_draw(rng, _POD_GIB_A_CPU) if gpus == 1 else 4)
    return {"instances": 1, "gpus_per_instance": gpus, "cpus_per_instance": cpus, "memory_gib_per_instance": memory}


def _batch_job(rng: random.Random) -> Record:
    """A job for one partition, with CPUs and memory as its owner guessed them."""
    machine = _draw(rng, _PARTITIONS)
    gpus = min(machine.gpus, _draw(rng, {1: 42, 2: 19, 4: 19, 8: 20}))
    return {
        "instances": _draw(rng, {1: 38, 2: 25, 4: 14, 8: 12, 16: 11}) if gpus == machine.gpus else 1,
        "gpus_per_instance": gpus,
        "cpus_per_instance": min(gpus * rng.choice(_CPUS_A_GPU), machine.cpus or 0),
        "memory_gib_per_instance": min(gpus * rng.choice(_GIB_A_GPU), machine.memory_gib or 0),
        "node_selector": {"partition": machine.partition},
        "priority": _draw(rng, {0: 60, 10: 25, 100: 15}),
    }


def _personal_job(rng: random.Random) -> Record:
    gpus = _draw(rng, {1: 44, 2: 14, 4: 14, 8: 28})
    instances = _draw(rng, {1: 60, 2: 22, 4: 18}) if gpus == 8 else 1
    return {"instances": instances, "gpus_per_instance": gpus, "priority": rng.randint(-1, 2)}


@dataclass(frozen=True)
class _Kind:
    """A kind of cluster: its nodes, a source of jobs, and the share of its GPUs that is busy."""

    machines: Mapping[_Machine, int]
    job: Callable[[random.Random], Record]
    teams: Callable[[int], int]
    """How many budgets a cluster of so many GPUs has."""
    busy: float = 0.92
    serviced: bool = False
    """Whether its nodes take turns at a weekly window, and its jobs have time limits."""


KINDS = {
    "pods": _Kind(_MIXED_FLEET, _pod, lambda gpus: 16),
    "partitions": _Kind(_PARTITIONS, _batch_job, lambda gpus: 2 + gpus // 100),
    "outage": _Kind(_PARTITIONS, _batch_job, lambda gpus: 2 + gpus // 100, busy=0.0),
    "users": _Kind({_Machine("H100", 8): 1}, _personal_job, lambda gpus: 1 + gpus // 8),
    "windows": _Kind(_PARTITIONS, _batch_job, lambda gpus: 2 + gpus // 100, serviced=True),
}


def generate(name: str, gpus: int, rng: random.Random) -> Record:
    """A snapshot of one of `KINDS`, as plain data. Its last node lacks as many GPUs as makes the total exact."""
    if not 1 <= gpus <= _MOST_GPUS:
        raise InputError(f"{gpus:,} GPUs cannot be generated; ask for 1 to {_MOST_GPUS:,}")
    kind = KINDS[name]
    nodes = _nodes(kind, gpus, rng)
    budgets = _budgets(kind.teams(gpus), gpus, rng)
    room = _Room(nodes, rng)

    jobs: list[Record] = []
    held = asked = 0
    while asked < _DEMAND * gpus:
        job: Record = kind.job(rng) | {
            "id": f"j{len(jobs)}",
            "budget": rng.choice(budgets)["id"],
            "min_runtime": 60 * _draw(rng, _MIN_RUNTIME_MINUTES),
            "submitted_at": _hours_ago(rng.uniform(9, 21)),
        }
        size = job["instances"] * job["gpus_per_instance"]
        if held < kind.busy * gpus and (taken := room.take(job)):
            job["run"] = {"started_at": _hours_ago(rng.uniform(0.02, 9)), "nodes": taken}
            held += size
        jobs.append(job)
        asked += size
    if kind.serviced:
        _add_windows(nodes, jobs, rng)
    return {"now": format_time(NOW), "nodes": nodes, "budgets": budgets, "jobs": jobs}


def _add_windows(nodes: list[Record], jobs: list[Record], rng: random.Random) -> None:
    """Each node is serviced for two hours a week, at a time of its own. Half the jobs must have ended by then."""
    for node in nodes:
        first = rng.uniform(0.1, _WEEK_HOURS)
        starts = [first + week * _WEEK_HOURS for week in range(8)]
        node["maintenance"] = [{"start": _hours_ago(-start), "end": _hours_ago(-start - 2)} for start in starts]
    for job in jobs:
        job |= {"time_limit": 60 * rng.randint(10 * 60, 80 * 60), "resumable": rng.random() < 0.5}


def _hours_ago(hours: float) -> str:
    return format_time(NOW - timedelta(seconds=round(3600 * hours)))


def _nodes(kind: _Kind, gpus: int, rng: random.Random) -> list[Record]:
    nodes: list[Record] = []
    while gpus:
        machine = _draw(rng, kind.machines)
        node = {"id": f"n{len(nodes):05}", "gpus": min(gpus, machine.gpus), "gpu_type": machine.gpu_type}
        if machine.cpus:
            node |= {"cpus": machine.cpus, "memory_gib": machine.memory_gib}
        if machine.partition:
            node["labels"] = {"partition": machine.partition}
        nodes.append(node)
        gpus -= min(gpus, machine.gpus)
    return nodes


def _budgets(count: int, gpus: int, rng: random.Random) -> list[Record]:
    """A flat list. Each has used from 35% to 115% of its week's hours."""
    shares = [_draw(rng, {10: 40, 20: 25, 30: 20, 50: 15}) for _ in range(count)]
    hours_a_share = gpus * _WEEK_HOURS / sum(shares)
    return [
        {
            "id": f"team{number}",
            "share": share,
            "used_gpu_hours": round(share * hours_a_share * rng.uniform(0.35, 1.15)),
        }
        for number, share in enumerate(shares)
    ]


@dataclass(slots=True)
class _Free:
    """What a node has left."""

    node: str
    gpus: int
    cpus: float
    memory_gib: float


class _Room:
    """The nodes that still have a free GPU, by partition."""

    def __init__(self, nodes: list[Record], rng: random.Random) -> None:
        self._rng = rng
        self._open: dict[str | None, list[_Free]] = defaultdict(list)
        for node in nodes:
            free = _Free(node["id"], node["gpus"], node.get("cpus", 0), node.get("memory_gib", 0))
            self._open[node.get("labels", {}).get("partition")].append(free)

    def take(self, job: Record) -> list[str]:
        """A node for each instance, or none if too few of those that are tried have room."""
        gpus, count = job["gpus_per_instance"], job["instances"]
        cpus, memory = job.get("cpus_per_instance", 0), job.get("memory_gib_per_instance", 0)
        nodes = self._open[job.get("node_selector", {}).get("partition")]
        tried = self._rng.sample(range(len(nodes)), min(len(nodes), _NODES_TRIED * count))
        fitting = [
            at for at in tried if nodes[at].gpus >= gpus and nodes[at].cpus >= cpus and nodes[at].memory_gib >= memory
        ]
        if len(fitting) < count:
            return []
        fullest = sorted(fitting, key=lambda at: nodes[at].gpus)[:count]
        taken = []
        # From the back, so that closing a node does not move those still to come.
        for at in sorted(fullest, reverse=True):
            free = nodes[at]
            free.gpus -= gpus
            free.cpus -= cpus
            free.memory_gib -= memory
            taken.append(free.node)
            if not free.gpus:
                del nodes[at]
        return taken
