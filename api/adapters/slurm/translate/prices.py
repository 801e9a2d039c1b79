"""The price of an hour of each GPU type and named resource, from the partitions' `TRESBillingWeights`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.records import NodeRecord
from gpuplan.api.adapters.slurm.read.state import Site, State
from gpuplan.models.costs import part_of_a_gpu


def billing(amounts: Mapping[str, float], weights: Mapping[str, float], site: Site) -> float:
    """What Slurm bills a job for these amounts. With no weights, that is its CPUs."""
    if not weights:
        return amounts.get("cpu", 0)
    parts = [weight * amounts.get(name, 0) for name, weight in weights.items()]
    return max(parts) if site.bills_largest else sum(parts)


class Prices:
    """A snapshot has one price for a type. Where partitions differ on it, the highest holds."""

    def __init__(self, state: State) -> None:
        self._site = state.site
        self._type_names: dict[str, str] = {}
        self._found: dict[str, set[float]] = defaultdict(set)
        untyped: dict[str, tuple[float, str]] = {}
        for node in state.nodes:
            offers = list(self._gpu_prices(node))
            if name := type_name(node):
                self._found[name].update(price for price, _ in offers)
            elif offers:
                untyped[node.name] = max(offers)
        # A price needs a type to stand under. Nodes that name none get one for each price.
        partitions = dict(sorted(untyped.values(), reverse=True))
        for node_name, (price, _) in untyped.items():
            self._type_names[node_name] = "gpu" if len(partitions) == 1 else f"gpu@{partitions[price]}".lower()
            self._found[self._type_names[node_name]].add(price)
        for partition in state.site.partitions.values():
            for name, weight in partition.weights.items():
                if name.startswith("gres/") and name.partition(":")[0] != "gres/gpu":
                    self._found[name.removeprefix("gres/")].add(max(weight, 0))

    def gpu_type(self, node: NodeRecord) -> str:
        """The node's type in the snapshot."""
        return self._type_names.get(node.name) or type_name(node)

    def against_the_mean(self, node: NodeRecord, given: Iterable[tres.Gres]) -> float:
        """A node with several types of GPU has their mean price. This is what some of them cost, as a part of that."""
        types = tres.gpus_by_type(node.gres)
        held = {gres.kind: gres.amount for gres in given if gres.name == "gpu" and gres.kind in types and gres.amount}
        if len(types) < 2 or not held:
            return 1.0
        mean, partition = max(self._gpu_prices(node), default=(0.0, ""))
        return self._mean(held, partition) / mean if mean else 1.0

    def by_name(self) -> dict[str, float]:
        """For each GPU type, and for one of Slurm's units of each other resource."""
        return {name: max(prices) for name, prices in sorted(self._found.items()) if prices}

    def warnings(self) -> Iterator[str]:
        """Where one price has to stand for several."""
        for name, prices in sorted(self._found.items()):
            if len(prices) > 1:
                yield f"Partitions bill {name} from {min(prices):g} to {max(prices):g}. The highest is charged."

    def _gpu_prices(self, node: NodeRecord) -> Iterator[tuple[float, str]]:
        """The mean price of the node's GPUs in each of its partitions that weighs them."""
        types = tres.gpus_by_type(node.gres)
        names = {"gres/gpu", *(f"gres/gpu:{kind}" for kind in types)} if types else set()
        weighing = [name for name in node.partitions if not names.isdisjoint(self._site.partition(name).weights)]
        for name in weighing or [""] * any(part_of_a_gpu(kind) < 1 for kind in types):
            yield self._mean(types, name), name

    def _mean(self, types: Mapping[str, int], partition: str) -> float:
        """A MIG slice that has no weight of its own costs its part of a GPU."""
        weights, total = self._site.partition(partition).weights or {"gres/gpu": 1.0}, 0.0
        for kind, count in types.items():
            part = 1.0 if f"gres/gpu:{kind}" in weights else part_of_a_gpu(kind)
            total += count * part * billing({"gres/gpu": 1, f"gres/gpu:{kind}": 1}, weights, self._site)
        return max(total / sum(types.values()), 0)


def type_name(node: NodeRecord) -> str:
    """A node with several types of GPU has them all in one name."""
    return "+".join(sorted(tres.gpus_by_type(node.gres)))
