"""Slurm's GPU nodes, and the labels that say which of them a job may use."""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from gpuplan.api.adapters.slurm.jobs.unplannable import Unplannable
from gpuplan.api.adapters.slurm.read import sinfo, tres
from gpuplan.api.adapters.slurm.read.records import NodeRecord
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.translate.gres import Resources
from gpuplan.api.adapters.slurm.translate.prices import Prices
from gpuplan.models.reading import compress_hosts
from gpuplan.models.schema import limits

EMPTY_REASON = "gpuplan-empty"
_DOWN = {"DOWN", "FUTURE", "UNKNOWN", "ERROR"}
_CLOSED = {
    *("DRAIN", "FAIL", "NOT_RESPONDING", "INVALID", "INVALID_REG", "MAINTENANCE", "RESERVED", "BLOCKED", "PERFCTRS"),
    *("POWERING_DOWN", "POWER_DOWN", "POWER_DRAIN", "REBOOT_REQUESTED", "REBOOT_ISSUED"),
}
# Slurm powers a node up when a job is given it.
_OPEN = {"IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED", "POWERED_DOWN", "POWERING_UP"}
_HARMLESS = {"CLOUD", "DYNAMIC", "DYNAMIC_NORM", "DYNAMIC_FUTURE", "EXTERNAL", "POWER_UP", "REBOOT_CANCELED", "RESUME"}

NodeState = Literal["up", "cordoned", "draining", "down"]


class Size(NamedTuple):
    """What a node has. An amount that Slurm does not report is 0, and no limit."""

    gpus: int
    cpus: int
    memory_mib: int

    def holds(self, gpus: int, cpus: int, memory_mib: int) -> bool:
        """Whether an instance of this size fits when the node is empty."""
        return gpus <= self.gpus and cpus <= (self.cpus or cpus) and memory_mib <= (self.memory_mib or memory_mib)


@dataclass(frozen=True)
class Machine:
    """A node that is in the snapshot."""

    record: NodeRecord
    size: Size
    gpu_type: str
    state: NodeState

    @property
    def in_epilog(self) -> bool:
        """Slurm starts nothing on a node while a job is leaving it."""
        return "COMPLETING" in _flags(self.record)

    def has(self, wanted: tres.Gres) -> bool:
        """Whether it has that much of a generic resource, of that type if one is named."""
        own = (gres for gres in tres.entries(self.record.gres) if gres.name == wanted.name)
        return sum(gres.amount for gres in own if wanted.kind in ("", gres.kind)) >= wanted.amount


class Smallest(NamedTuple):
    """What every node of a set has."""

    cpus: int
    memory_mib: int
    threads: int
    """The most on one core."""


class Inventory:
    """A long queue asks about the same few sets of nodes again and again, so each answer is kept."""

    def __init__(self, state: State, cpu_partitions: Collection[str] = ()) -> None:
        """The nodes of `cpu_partitions` are listed even if they have no GPU: a heterogeneous job needs them."""
        self.site = state.site
        self.topology = state.site.topology.with_dynamic(state.nodes)
        self.prices = Prices(state)
        self.machines = {
            record.name: _machine(record, self.prices.gpu_type(record))
            for record in sorted(state.nodes, key=lambda record: _natural(record.name))
            if tres.gpus(record.gres) or any(name in cpu_partitions for name in record.partitions)
        }
        self.resources = Resources(machine.record.gres for machine in self.machines.values())
        self.total_gpus = sum(machine.size.gpus for machine in self.machines.values())
        self._all_sizes = list(dict.fromkeys(machine.size for machine in self.machines.values()))
        self._matches: dict[object, frozenset[str]] = {}
        self._labels: dict[str, Mapping[str, str]] = {}
        self.common = cache(frozenset[str].intersection)
        self.sizes = cache(self._sizes)
        self.smallest = cache(self._smallest)
        self.gpu_types = cache(self._gpu_types)

    def where(self, name: object, test: Callable[[Machine], bool]) -> frozenset[str]:
        """The nodes that pass a test, worked out once for each `name`."""
        if name not in self._matches:
            self._matches[name] = frozenset(node for node, machine in self.machines.items() if test(machine))
        return self._matches[name]

    def holding(self, gpus: int, cpus: int, memory_mib: int) -> frozenset[str]:
        """The nodes that an instance of this size fits when they are empty."""
        large_enough = frozenset(size for size in self._all_sizes if size.holds(gpus, cpus, memory_mib))
        return self.where(large_enough, lambda node: node.size in large_enough)

    def selector(self, sets: Mapping[str, frozenset[str]]) -> dict[str, list[str]]:
        """Give each named set of nodes a label, and select it."""
        needed = {name: nodes for name, nodes in sets.items() if len(nodes) < len(self.machines)}
        return {self.level(name, {"yes": nodes}): ["yes"] for name, nodes in needed.items()}

    def level(self, name: str, groups: Mapping[str, Iterable[str]]) -> str:
        """Label each node with the name of its group, and return the label's key."""
        key = name if len(name) <= 80 else f"{name[:64]}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        if key not in self._labels:
            if len(self._labels) >= limits.ENTRIES:
                raise Unplannable(
                    "Too many waiting jobs each name their own nodes. It is planned once some have started."
                )
            self._labels[key] = {node: value for value, nodes in groups.items() for node in nodes}
        return key

    def fabric(self, usable: frozenset[str], topology: str, within: str | None) -> str | None:
        """The label that keeps a gang on one fabric, and `within` another label too. `topology` is its partition's."""
        fabrics = {node: self.topology.fabric(node, topology) for node in self.machines}
        if len({fabrics[node] for node in usable}) < 2:
            return within
        outer = self._labels[within] if within else dict.fromkeys(fabrics, "")
        groups = defaultdict(list)
        for node, value in outer.items():
            groups[f"{value}/{fabrics[node] or 'none'}".removeprefix("/")].append(node)
        return self.level(":".join(filter(None, ("fabric", topology, within))), groups)

    def labels(self) -> Mapping[str, dict[str, str]]:
        """By node, the labels that jobs have asked for."""
        labels: dict[str, dict[str, str]] = defaultdict(dict)
        for key, values in sorted(self._labels.items()):
            for node, value in values.items():
                labels[node][key] = value
        return labels

    def in_order(self, names: Iterable[str]) -> list[str]:
        """Rack by rack, and by number within a rack."""
        return sorted(names, key=lambda name: (_natural(self.topology.domain(name) or ""), _natural(name)))

    def warnings(self) -> Iterator[str]:
        """What is odd about the nodes, or about what jobs ask of them."""
        machines, topology = self.machines, self.topology
        yield from (*topology.warnings(), *self.prices.warnings())
        if not any(machine.size.gpus for machine in machines.values()):
            yield "No node has GPUs among its Gres."
        elif topology.given and not any(topology.domain(name) or topology.unmodelled_at(name) for name in machines):
            yield "The topology names none of the GPU nodes, so each is a domain alone."
        for label in sorted(key for key, values in self._labels.items() if not values):
            yield f"A job asks for {label}, which no GPU node matches."
        if uneven := [name for name, machine in machines.items() if machine.record.uneven]:
            yield (
                f"sinfo gives one range of CPUs and memory for nodes that differ, so each of {compress_hosts(uneven)} "
                "is taken to have the least. `scontrol --all show nodes --json` gives each node's."
            )
        flags = {flag for machine in machines.values() for flag in _flags(machine.record)}
        for flag in sorted(flags - _DOWN - _CLOSED - _OPEN - _HARMLESS):
            yield f"The node state {flag} is not known. A node that has no other state takes no new job."

    def _sizes(self, names: frozenset[str]) -> Counter[int]:
        return Counter(self.machines[name].size.gpus for name in names)

    def _smallest(self, names: frozenset[str]) -> Smallest:
        machines = [self.machines[name] for name in names]
        return Smallest(
            cpus=min((machine.size.cpus for machine in machines), default=0),
            memory_mib=min((machine.size.memory_mib for machine in machines), default=0),
            threads=max((machine.record.threads for machine in machines), default=0) or 1,
        )

    def _gpu_types(self, asked: tuple[str, ...]) -> list[str]:
        """The snapshot's types for a job that names these of Slurm's: those of the nodes that have them all."""
        having = {node.gpu_type for node in self.machines.values() if set(asked) <= set(node.gpu_type.split("+"))}
        return sorted(having) or ["+".join(asked)] if asked else []


def _machine(record: NodeRecord, gpu_type: str) -> Machine:
    size = Size(
        gpus=max(tres.gpus(record.gres) - tres.gpus(record.gres_drained), 0),
        cpus=record.effective_cpus or record.cpus,
        memory_mib=max(record.real_memory - record.specialized_memory, 0),
    )
    return Machine(record, size, gpu_type, _state(record))


def _flags(record: NodeRecord) -> frozenset[str]:
    return _spelled_out((*record.state, *record.state_flags))


@cache
def _spelled_out(state: tuple[str, ...]) -> frozenset[str]:
    return frozenset(sinfo.state_flags("+".join(state)))


def _state(record: NodeRecord) -> NodeState:
    flags = _flags(record)
    if flags & _DOWN:
        return "down"
    if "DRAIN" in flags and EMPTY_REASON in record.reason.lower():
        return "draining"
    return "cordoned" if flags & _CLOSED or not flags & _OPEN else "up"


@cache
def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
