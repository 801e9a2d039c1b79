"""Shards: parts of a GPU. A GPU is given out whole or in shards, and a snapshot cannot say so.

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

SHARD = "shard"


def gpus_in_parts(machine: Machine) -> int:
    """The GPUs that are in use as shards or by MPS."""
    return sum(len(_busy(machine, name)) for name in tres.SHARED)


class Shards:
    """The free shards of one reading."""

    def __init__(self, inventory: Inventory, held: Usage, *, whole_gpus_wanted: bool) -> None:
        """`held` counts the GPUs in parts too. `whole_gpus_wanted` says whether any job waits for one."""
        self._machines = {name: node for name, node in inventory.machines.items() if _per_gpu(node, SHARD)}
        self._held = held
        self.total = sum(tres.amount_of(SHARD, node.record.gres) for node in self._machines.values())
        self._offered: dict[str, int] = {}
        for name, machine in self._machines.items():
            free = [shares.total - shares.used for shares in _busy(machine, SHARD)]
            idle = 0 if whole_gpus_wanted else max(machine.size.gpus - held.gpus[name], 0)
            # Slurm gives a job its shards on one GPU.
            self._offered[name] = sum(free) + idle * _per_gpu(machine, SHARD) if idle else max(free, default=0)

    def withheld(self) -> Iterator[tuple[str, int]]:
        """For each node, the shards that no job holds and that are not offered."""
        for name, machine in self._machines.items():
            unused = tres.amount_of(SHARD, machine.record.gres) - self._held.resources[name][SHARD]
            yield name, max(unused - self._offered[name], 0)

    def as_whole_gpus(self, demand: Demand) -> Demand | None:
        """What a job asks for in place of shards of which too few are offered. None if it needs no such thing."""
        shards = sum(gres.amount for gres in demand.gres if gres.name == SHARD)
        if demand.gpus or not shards:
            return None
        usable = frozenset(
            name for name, node in self._machines.items() if name in demand.usable and _per_gpu(node, SHARD) >= shards
        )
        ready = sum(self._offered[name] >= shards and self._machines[name].state == "up" for name in usable)
        if not usable or ready >= demand.instances:
            return None
        others = tuple(gres for gres in demand.gres if gres.name != SHARD)
        sets = demand.sets | {f"shards:{shards}:{','.join(sorted(demand.sets))}": usable}
        return replace(demand, gpus=1, gres=others, sets=sets, usable=usable)


def _per_gpu(machine: Machine, name: str) -> int:
    return tres.amount_of(name, machine.record.gres) // max(machine.size.gpus, 1)


def _busy(machine: Machine, name: str) -> list[tres.Shares]:
    return tres.shared_gpus(machine.record.gres_used, name, _per_gpu(machine, name))
