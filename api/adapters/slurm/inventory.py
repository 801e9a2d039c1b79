"""Slurm's GPU nodes, and the labels that say which of them a job may use."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from gpuplan.api.adapters.slurm import tres
from gpuplan.api.adapters.slurm.records import NodeRecord
from gpuplan.api.adapters.slurm.state import State
from gpuplan.api.adapters.slurm.wishes import Unplannable
from gpuplan.models.schema import Node, limits

EMPTY_REASON = "gpuplan-empty"
_DOWN = {"DOWN", "FUTURE", "FUTR", "UNKNOWN", "UNK", "ERROR"}
_CLOSED = {
    *("DRAIN", "FAIL", "FAILING", "NOT_RESPONDING", "INVALID", "INVALID_REG", "INVAL", "POWERING_DOWN", "POWER_DOWN"),
    *("MAINTENANCE", "MAINT", "RESERVED", "RESV", "REBOOT_REQUESTED", "REBOOT_ISSUED", "REBOOT", "BLOCKED"),
}


@dataclass(frozen=True)
class Machine:
    record: NodeRecord
    gpus: int
    gpu_type: str
    """A node with several types has them all in one name, so that only untyped requests match it."""
    state: Literal["up", "cordoned", "draining", "down"]

    @property
    def cpus(self) -> int:
        return self.record.effective_cpus or self.record.cpus

    @property
    def memory_mib(self) -> int:
        return max(self.record.real_memory - self.record.specialized_memory, 0)

    def holds(self, gpus: int, cpus: int, memory_mib: int) -> bool:
        """An amount that Slurm does not report is no limit."""
        return gpus <= self.gpus and cpus <= (self.cpus or cpus) and memory_mib <= (self.memory_mib or memory_mib)


class Smallest(NamedTuple):
    """What every node of a set has."""

    cpus: int
    memory_mib: int
    threads: int
    """The most on one core."""


class Inventory:
    def __init__(self, state: State) -> None:
        self.site = state.site
        self.topology = state.site.topology.with_dynamic(state.nodes)
        machines = (_machine(record) for record in sorted(state.nodes, key=lambda record: _natural(record.name)))
        self.machines = {machine.record.name: machine for machine in machines if machine}
        self.total_gpus = sum(machine.gpus for machine in self.machines.values())
        self._matches: dict[str, frozenset[str]] = {}
        self._labels: dict[str, frozenset[str]] = {}
        # A long queue asks about the same few sets of nodes again and again.
        self.common = cache(frozenset[str].intersection)
        self.sizes = cache(self._sizes)
        self.smallest = cache(self._smallest)

    def where(self, name: str, test: Callable[[Machine], bool]) -> frozenset[str]:
        """The nodes that pass a test, worked out once for each `name`."""
        if name not in self._matches:
            self._matches[name] = frozenset(node for node, machine in self.machines.items() if test(machine))
        return self._matches[name]

    def selector(self, sets: Mapping[str, frozenset[str]]) -> dict[str, list[str]]:
        """Give each named set of nodes a label, and select it."""
        needed = {_short(name): nodes for name, nodes in sets.items() if len(nodes) < len(self.machines)}
        if len(self._labels) + len(needed.keys() - self._labels.keys()) > limits.ENTRIES:
            raise Unplannable("Too many waiting jobs each name their own nodes. It is planned once some have started.")
        self._labels |= needed
        return {label: ["yes"] for label in needed}

    def nodes(self, cpus_taken: Mapping[str, float], memory_taken_mib: Mapping[str, float]) -> list[Node]:
        labels: dict[str, dict[str, str]] = {name: {} for name in self.machines}
        for label, names in sorted(self._labels.items()):
            for name in names:
                labels[name][label] = "yes"
        return [
            Node(
                id=name,
                gpus=machine.gpus,
                gpu_type=machine.gpu_type,
                domain=self.topology.domain(name),
                state=machine.state,
                cpus=max(machine.cpus - cpus_taken.get(name, 0), 0) if machine.cpus else None,
                memory_gib=max(machine.memory_mib - memory_taken_mib.get(name, 0), 0) / 1024
                if machine.memory_mib and self.site.counts_memory is not False
                else None,
                labels=labels[name],
            )
            for name, machine in self.machines.items()
        ]

    def unmatched(self) -> list[str]:
        """The selected labels that no node has."""
        return sorted(label for label, names in self._labels.items() if not names)

    def _sizes(self, names: frozenset[str]) -> Counter[int]:
        return Counter(self.machines[name].gpus for name in names)

    def _smallest(self, names: frozenset[str]) -> Smallest:
        machines = [self.machines[name] for name in names]
        return Smallest(
            cpus=min((machine.cpus for machine in machines), default=0),
            memory_mib=min((machine.memory_mib for machine in machines), default=0),
            threads=max((machine.record.threads for machine in machines), default=0) or 1,
        )

    def in_order(self, names: Iterable[str]) -> list[str]:
        """Rack by rack, and by number within a rack."""
        return sorted(names, key=lambda name: (_natural(self.topology.domain(name) or ""), _natural(name)))


def _machine(record: NodeRecord) -> Machine | None:
    types: Counter[str] = tres.gpus_by_type(record.gres)
    if not types:
        return None
    flags = {*record.state, *record.state_flags}
    state: Literal["up", "cordoned", "draining", "down"] = "up"
    if flags & _DOWN:
        state = "down"
    elif "DRAIN" in flags and EMPTY_REASON in record.reason.lower():
        state = "draining"
    elif flags & _CLOSED:
        state = "cordoned"
    return Machine(record, max(types.total() - tres.gpus(record.gres_drained), 0), "+".join(sorted(types)), state)


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _short(name: str) -> str:
    return name if len(name) <= 80 else f"{name[:64]}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"
