"""Generic resources as the snapshot's named resources."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.tres import Gres
from gpuplan.models.schema import limits

_MIB = 2**20


class Resources:
    """A resource is counted under its name, and also as `name:type` where some node has several of its types.

    That goes for GPUs too, which otherwise need no named resource.
    """

    def __init__(self, node_gres: Iterable[str]) -> None:
        self._mixed: set[tuple[str, str]] = set()
        self._never_used_up: set[str] = set()
        self._in_mib: set[str] = set()
        for text in set(node_gres):
            kinds = defaultdict(set)
            for gres in tres.entries(text):
                kinds[gres.name].add(gres.kind)
                if not gres.consumed:
                    self._never_used_up.add(gres.name)
                # Slurm counts scratch space in bytes, which is beyond a snapshot's amounts.
                if tres.amount_of(gres.name, text) > limits.RESOURCE:
                    self._in_mib.add(gres.name)
            self._mixed |= {(name, kind) for name, own in kinds.items() if len(own) > 1 for kind in own if kind}

    def offered(self, entries: Iterable[Gres]) -> dict[str, int]:
        """What a node with these has."""
        return {name: min(amount // self._unit(name), limits.RESOURCE) for name, amount in self._named(entries).items()}

    def taken(self, entries: Iterable[Gres]) -> dict[str, int]:
        """What a job with these uses up."""
        return {name: -(-amount // self._unit(name)) for name, amount in self._named(entries).items()}

    def priced(self, prices: Mapping[str, float]) -> dict[str, float]:
        """Prices for Slurm's units, as prices for the snapshot's."""
        return {name: min(price * self._unit(name), limits.RESOURCE) for name, price in prices.items()}

    def _named(self, entries: Iterable[Gres]) -> Counter[str]:
        amounts: Counter[str] = Counter()
        for gres in entries:
            if gres.amount and gres.name not in self._never_used_up:
                if gres.name != "gpu":
                    amounts[gres.name] += gres.amount
                if (gres.name, gres.kind) in self._mixed:
                    amounts[f"{gres.name}:{gres.kind}"] += gres.amount
        return amounts

    def _unit(self, name: str) -> int:
        return _MIB if name.partition(":")[0] in self._in_mib else 1
