"""A tidy cluster: like nodes, nearly full, with a queue of 1.6 times its size, and 15 teams in 4 divisions."""

from __future__ import annotations

import math
import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from gpuplan.models.reading import InputError, format_time
from gpuplan.models.schema import limits

NOW = datetime(2026, 10, 9, 8, tzinfo=UTC)
QUEUE = 1.6

_DIVISIONS = {"a": (35, 8, 4, 3), "b": (10, 7, 5, 3), "c": (6, 5, 2, 2), "d": (5, 3, 2)}
_TEAMS = {f"{division}/{i}": share for division, shares in _DIVISIONS.items() for i, share in enumerate(shares)}
_MIN_RUNTIME_HOURS = {0: 15, 1: 17, 2: 17, 4: 17, 8: 34}
_LARGEST_SEGMENT = 16

Record = dict[str, Any]


@dataclass(frozen=True)
class _Hardware:
    """A kind of node, and the jobs that such a cluster sees."""

    gpu_type: str
    gpus: int
    rack: int
    """Nodes in an NVLink domain."""
    busy: float
    careless: float
    """How often a small job opens an empty node although a partial one would do."""
    sizes: dict[int, float]
    """How often jobs ask for each number of GPUs."""


_HARDWARE = {
    "hgx": _Hardware("H100", 8, 1, 0.94, 0.3, {1: 45, 2: 9, 4: 8, 8: 22, 16: 8, 32: 4.2, 64: 2.5, 128: 0.8, 256: 0.5}),
    "nvl": _Hardware(
        "GB200", 4, 18, 0.92, 0.45, {1: 15, 2: 5, 4: 22, 8: 14, 16: 14, 32: 12, 64: 10, 128: 5, 256: 2, 512: 1}
    ),
}


def generate(kind: str, nodes: int, seed: int = 0, reservations: int = 0, island: int | None = None) -> Record:
    """A snapshot as plain data. `hgx` has 8-GPU nodes; `nvl` has racks of 18 nodes of 4 GPUs.

    With `island`, the nodes form groups of so many, and each running job lies in one.
    """
    hardware = _HARDWARE[kind]
    most = min(limits.NODES, limits.CLUSTER_GPUS // hardware.gpus) // 2
    if not 1 <= nodes <= most:
        raise InputError(f"{nodes:,} nodes cannot be generated; ask for 1 to {most:,}")
    rng = random.Random(f"{kind}-{nodes}-{seed}")
    cluster = _Cluster(hardware, range(nodes), rng)
    budgets = cluster.budgets()
    islands = [range(nodes)[first : first + (island or nodes)] for first in range(0, nodes, island or nodes)]
    running = [job for numbers in islands for job in _Cluster(hardware, numbers, rng).running()]
    pending = cluster.pending()
    cluster.reserve(running, pending, reservations)
    jobs = [{"id": f"j{index}", **job} for index, job in enumerate(running + pending)]
    return {"now": format_time(NOW), "nodes": cluster.nodes(), "budgets": budgets, "jobs": jobs}


class _Cluster:
    """The nodes with these numbers, which begin empty."""

    def __init__(self, hardware: _Hardware, numbers: range, rng: random.Random) -> None:
        nodes = len(numbers)
        self._hardware, self._rng = hardware, rng
        self._gpus = nodes * hardware.gpus
        self._names = [f"n{index:04}" for index in numbers]
        self._racks = [self._names[first : first + hardware.rack] for first in range(0, nodes, hardware.rack)]
        self._sizes = {gpus: odds for gpus, odds in hardware.sizes.items() if gpus <= max(8, self._gpus // 4)}
        self._racks_with: dict[int, list[list[str]]] = defaultdict(list)
        """The empty nodes of each rack, by how many they are."""
        self._nodes_with: dict[int, list[str]] = defaultdict(list)
        """Partial nodes, by their free GPUs."""
        for rack in self._racks:
            self._racks_with[len(rack)].append(list(rack))

    def nodes(self) -> list[Record]:
        hardware = self._hardware
        return [
            {"id": name, "gpus": hardware.gpus, "gpu_type": hardware.gpu_type}
            | ({"domain": f"rack{number}"} if hardware.rack > 1 else {})
            for number, rack in enumerate(self._racks)
            for name in rack
        ]

    def budgets(self) -> list[Record]:
        """Teams have used between half of their week's hours and a fifth more than all of them."""
        hours = self._gpus * 7 * 24
        return [{"id": name, "share": sum(shares)} for name, shares in _DIVISIONS.items()] + [
            {
                "id": team,
                "share": share,
                "parent": team[0],
                "used_gpu_hours": round(hours * share / 100 * self._rng.uniform(0.5, 1.2)),
            }
            for team, share in _TEAMS.items()
        ]

    def running(self) -> list[Record]:
        """Fills the cluster, then lets jobs finish at random, which leaves the holes of a live cluster."""
        jobs, held = [], 0
        while held < 0.995 * self._gpus:
            job = self._job()
            if nodes := self._place(job):
                started = NOW - timedelta(seconds=self._rng.randrange(9 * 3600))
                until = started + timedelta(seconds=job["min_runtime"])
                job["run"] = {"started_at": format_time(started), "nodes": nodes, "protected_until": format_time(until)}
                jobs.append(job)
                held += _gpus(job)
        self._rng.shuffle(jobs)
        staying = []
        for job in jobs:
            if held - _gpus(job) >= self._hardware.busy * self._gpus:
                held -= _gpus(job)
            else:
                staying.append(job)
        return staying

    def pending(self) -> list[Record]:
        """The queue."""
        jobs, asked = [], 0
        while asked < QUEUE * self._gpus:
            jobs.append(self._job())
            asked += _gpus(jobs[-1])
        return jobs

    def reserve(self, running: list[Record], pending: list[Record], count: int) -> None:
        """Promises nodes to the largest gangs, each for the time when the last protection on them ends."""
        free_at = dict.fromkeys(self._names, format_time(NOW + timedelta(minutes=5)))
        for run in (job["run"] for job in running):
            free_at.update({name: max(free_at[name], run["protected_until"]) for name in run["nodes"]})
        gangs = [job for job in pending if job["min_runtime"] and 1 < job["instances"] <= len(self._names) // 16]
        for job in sorted(gangs, key=_gpus, reverse=True)[:count]:
            size = job.get("segment", 1)
            racks = [[name for name in rack if name in free_at] for rack in self._racks]
            segments = [rack[:size] for rack in racks if len(rack) >= size]
            if len(segments) * size >= job["instances"]:
                nodes = [name for segment in self._rng.sample(segments, job["instances"] // size) for name in segment]
                job["reservation"] = {"start_by": max(free_at.pop(name) for name in nodes), "nodes": nodes}

    def _job(self) -> Record:
        rng, node = self._rng, self._hardware.gpus
        gpus = rng.choices(list(self._sizes), list(self._sizes.values()))[0]
        instances = max(1, gpus // node)
        job = {
            "budget": rng.choices(list(_TEAMS), [math.sqrt(share) for share in _TEAMS.values()])[0],
            "instances": instances,
            "gpus_per_instance": min(gpus, node),
            "min_runtime": 3600 * rng.choices(list(_MIN_RUNTIME_HOURS), list(_MIN_RUNTIME_HOURS.values()))[0],
            "submitted_at": format_time(NOW - timedelta(seconds=rng.randrange(12 * 3600, 36 * 3600))),
        }
        if instances > 1 and self._hardware.rack > 1:
            job["segment"] = min(instances, _LARGEST_SEGMENT)
        if gpus <= 4 and rng.random() < 0.5:
            job["migratable"] = True
        return job

    def _place(self, job: Record) -> list[str]:
        if (gpus := job["gpus_per_instance"]) < self._hardware.gpus:
            return self._share_a_node(gpus)
        return self._take_nodes(job["instances"], job.get("segment", 1))

    def _share_a_node(self, gpus: int) -> list[str]:
        fitting = [free for free in range(gpus, self._hardware.gpus) if self._nodes_with[free]]
        opened = self._take_nodes(1, 1) if not fitting or self._rng.random() < self._hardware.careless else []
        if opened:
            name, free = opened[0], self._hardware.gpus
        elif fitting:
            free = self._rng.choices(fitting, [len(self._nodes_with[free]) for free in fitting])[0]
            name = self._pick(self._nodes_with[free])
        else:
            return []
        self._nodes_with[free - gpus].append(name)
        return [name]

    def _take_nodes(self, count: int, segment: int) -> list[str]:
        """Empty nodes, each segment from the fullest rack that holds it."""
        sizes = range(segment, self._hardware.rack + 1)
        if sum(size // segment * len(self._racks_with[size]) for size in sizes) * segment < count:
            return []
        nodes: list[str] = []
        while len(nodes) < count:
            rack = self._pick(next(self._racks_with[size] for size in sizes if self._racks_with[size]))
            nodes += rack[:segment]
            self._racks_with[len(rack) - segment].append(rack[segment:])
        return nodes

    def _pick(self, choices: list[Any]) -> Any:
        index = self._rng.randrange(len(choices))
        choices[index], choices[-1] = choices[-1], choices[index]
        return choices.pop()


def _gpus(job: Record) -> int:
    return int(job["instances"] * job["gpus_per_instance"])
