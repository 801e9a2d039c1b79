"""Shards and MPS: parts of a GPU. A GPU is given out whole or in shards, and a snapshot cannot say so.

So a GPU that carries shards is held by a stand-in, and jobs are offered only the shards that no plan could also give
away as a whole GPU. A job that finds none asks for a whole GPU, and once it runs there, others fill that GPU.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.translate.demand import Demand
from gpuplan.api.adapters.slurm.translate.holdings import Usage
from gpuplan.api.adapters.slurm.translate.nodes import Inventory, Machine


def gpus_in_parts(machine: Machine, held: Usage) -> int:
    """The GPUs that are in use as shards or by MPS."""
    return sum(len(_busy(machine, name, held)) for name in tres.SHARED)


class Shards:
    """The free parts of one kind, in one reading."""

    def __init__(self, inventory: Inventory, held: Usage, kind: str, *, whole_gpus_wanted: bool) -> None:
        """`held` counts the GPUs in parts too. `whole_gpus_wanted` says whether any job waits for one."""
        self._machines = {name: node for name, node in inventory.machines.items() if _per_gpu(node, kind)}
        self._held, self.kind = held, kind
        self.total = sum(tres.amount_of(kind, node.record.gres) for node in self._machines.values())
        self._offered: dict[str, int] = {}
        for name, machine in self._machines.items():
            free = [shares.total - shares.used for shares in _busy(machine, kind, held)]
            idle = 0 if whole_gpus_wanted else max(machine.size.gpus - held.gpus[name], 0)
            if kind == "mps":
                # Only one GPU of a node serves MPS at a time.
                idle = 0 if free else min(idle, 1)
            # Slurm gives a job its shards on one GPU.
            self._offered[name] = sum(free) + idle * _per_gpu(machine, kind) if idle else max(free, default=0)

    def withheld(self) -> Iterator[tuple[str, int]]:
        """For each node, the shards that no job holds and that are not offered."""
        for name, machine in self._machines.items():
            unused = tres.amount_of(self.kind, machine.record.gres) - self._held.resources[name][self.kind]
            yield name, max(unused - self._offered[name], 0)

    def as_whole_gpus(self, demand: Demand) -> Demand | None:
        """What a job asks for in place of shards of which too few are offered. None if it needs no such thing."""
        shards = sum(gres.amount for gres in demand.gres if gres.name == self.kind)
        if demand.gpus or not shards:
            return None
        usable = frozenset(
            name
            for name, node in self._machines.items()
            if name in demand.usable and _per_gpu(node, self.kind) >= shards
        )
        ready = sum(self._offered[name] >= shards and self._machines[name].state == "up" for name in usable)
        if self.kind == "mps":
            usable = frozenset(name for name in usable if not _busy(self._machines[name], self.kind, self._held))
        if not usable or ready >= demand.instances:
            return None
        others = tuple(gres for gres in demand.gres if gres.name != self.kind)
        sets = demand.sets | {f"{self.kind}s:{shards}:{','.join(sorted(demand.sets))}": usable}
        return replace(demand, gpus=1, gres=others, sets=sets, usable=usable)


def _per_gpu(machine: Machine, name: str) -> int:
    return tres.amount_of(name, machine.record.gres) // max(machine.size.gpus, 1)


def _busy(machine: Machine, name: str, held: Usage) -> list[tres.Shares]:
    record = machine.record
    if name not in record.gres and name not in record.gres_used:
        return []
    return tres.shared_gpus(record.gres_used, name, _per_gpu(machine, name), held.resources[record.name][name])
