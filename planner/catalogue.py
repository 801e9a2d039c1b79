"""The cluster's makes of node and the shapes of its jobs, so that like nodes and like jobs are examined once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from gpuplan.models.problem import UNIT, UNLIMITED, Host, Shape
from gpuplan.models.schema import Job, Snapshot

_AUTO_SEGMENTS = (16, 8, 4, 2)
_ROUNDING = 50
"""Parts added to a node's CPUs and memory, so that three jobs of two thirds each fit in two."""


class _Make(NamedTuple):
    gpu_type: str
    gpus: int
    cpus: int
    memory: int
    labels: tuple[tuple[str, str], ...]


class Catalogue:
    def __init__(self, snapshot: Snapshot) -> None:
        self._cpus, self._memory = _binding(snapshot)
        selected = sorted({key for job in snapshot.jobs for key in job.node_selector})
        self._makes: dict[_Make, int] = {}
        self.hosts: list[Host] = []
        for node in sorted(snapshot.nodes, key=lambda node: node.id):
            make = _Make(
                node.gpu_type.lower(),
                node.gpus,
                round(node.cpus * UNIT) + _ROUNDING if self._cpus and node.cpus is not None else UNLIMITED,
                round(node.memory_gib * UNIT) + _ROUNDING
                if self._memory and node.memory_gib is not None
                else UNLIMITED,
                tuple((key, node.labels[key]) for key in selected if key in node.labels) if selected else (),
            )
            self._add(node.id, make, node.domain or None, node.state)
        self._domains = self._count_domains()
        self.index = {host.id: number for number, host in enumerate(self.hosts)}
        self.unlisted = sorted({name for job in snapshot.jobs if job.run for name in job.run.nodes} - self.index.keys())
        for name in self.unlisted:
            self.index[name] = len(self.hosts)
            self._add(name, _Make("", 0, UNLIMITED, UNLIMITED, ()), None, "cordoned")
        self._suited: dict[Hashable, frozenset[int]] = {}
        self._shapes: dict[Hashable, Shape] = {}
        self._largest: dict[Shape, int] = {}

    def _add(self, name: str, make: _Make, domain: str | None, state: str) -> None:
        number = self._makes.setdefault(make, len(self._makes))
        self.hosts.append(Host(name, make.gpus, make.cpus, make.memory, make.gpu_type, domain, state, number))

    def _count_domains(self) -> Counter[tuple[str, tuple[tuple[int, int], ...]]]:
        """How many domains have each GPU type and mix of makes."""
        named: defaultdict[tuple[str, str], Counter[int]] = defaultdict(Counter)
        counts = Counter((host.gpu_type, ((host.make, 1),)) for host in self.hosts if host.domain is None)
        for host in self.hosts:
            if host.domain is not None:
                named[host.gpu_type, host.domain][host.make] += 1
        return Counter((gpu_type, tuple(sorted(makes.items()))) for (gpu_type, _), makes in named.items()) + counts

    def shape(self, job: Job) -> Shape:
        if job.segment != "auto":
            return self._shape(job, min(job.segment or 1, job.instances))
        sizes = (size for size in (job.instances, *_AUTO_SEGMENTS) if job.instances % size == 0)
        return self._shape(job, next((size for size in sizes if self.largest(self._shape(job, size))), 1))

    def _shape(self, job: Job, segment: int) -> Shape:
        key = (
            job.gpus_per_instance,
            round(job.cpus_per_instance * UNIT) if self._cpus else 0,
            round(job.memory_gib_per_instance * UNIT) if self._memory else 0,
            segment,
            job.distinct_nodes and job.instances > 1,
            self._makes_for(job),
        )
        if key not in self._shapes:
            self._shapes[key] = Shape(*key)
        return self._shapes[key]

    def _makes_for(self, job: Job) -> frozenset[int]:
        key: Hashable = None
        if job.gpu_types or job.node_selector:
            key = tuple(job.gpu_types), tuple((label, *values) for label, values in job.node_selector.items())
        if key not in self._suited:
            types = {name.lower() for name in job.gpu_types}
            wanted = [(label, set(values)) for label, values in job.node_selector.items()]
            self._suited[key] = frozenset(
                number
                for make, number in self._makes.items()
                if (not types or make.gpu_type in types)
                and all(dict(make.labels).get(label) in values for label, values in wanted)
            )
        return self._suited[key]

    def largest(self, shape: Shape) -> int:
        """The most instances of this shape that one job could have, with every node up and empty."""
        if shape not in self._largest:
            room = [
                shape.room(make.gpus, make.cpus, make.memory) * (number in shape.makes)
                for make, number in self._makes.items()
            ]
            segments: Counter[str] = Counter()
            for (gpu_type, makes), domains in self._domains.items():
                segments[gpu_type] += domains * (sum(room[make] * nodes for make, nodes in makes) // shape.segment)
            self._largest[shape] = max(segments.values(), default=0) * shape.segment
        return self._largest[shape]


def _binding(snapshot: Snapshot) -> tuple[bool, bool]:
    """Whether CPUs, and memory, could run out on some node before its GPUs do. If not, they are left out."""
    cpus = [node.cpus / node.gpus for node in snapshot.nodes if node.cpus is not None and node.gpus]
    memory = [node.memory_gib / node.gpus for node in snapshot.nodes if node.memory_gib is not None and node.gpus]
    jobs = snapshot.jobs
    return (
        bool(cpus)
        and max((job.cpus_per_instance / max(1, job.gpus_per_instance) for job in jobs), default=0) > min(cpus),
        bool(memory)
        and max((job.memory_gib_per_instance / max(1, job.gpus_per_instance) for job in jobs), default=0) > min(memory),
    )
