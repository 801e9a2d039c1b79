"""Priced hours: what GPUs and named resources cost under `policy.prices`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from gpuplan.models.schema import Job


class PriceList:
    """A GPU costs 1 an hour and a named resource nothing, unless the policy says otherwise. Case does not matter."""

    def __init__(self, prices: Mapping[str, float]) -> None:
        self._prices = {name.lower(): price for name, price in prices.items()}

    def of_gpu(self, gpu_type: str) -> float:
        return self._prices.get(gpu_type.lower(), 1.0)

    def of_resources(self, amounts: Mapping[str, int]) -> float:
        return sum(amount * self._prices.get(name.lower(), 0.0) for name, amount in amounts.items())

    def of_job(self, job: Job, sizes: Sequence[int], gpu_types: Sequence[str]) -> float:
        """What a job costs an hour, given the instances of each role and the GPU type of each one's node."""
        cost, first = 0.0, 0
        for part, size in zip(job.parts, sizes, strict=True):
            types = gpu_types[first : first + size]
            cost += part.gpus_per_instance * sum(map(self.of_gpu, types))
            cost += len(types) * self.of_resources(part.resources_per_instance)
            first += size
        return cost * job.usage_factor


def part_of_a_gpu(gpu_type: str) -> float:
    """A MIG slice's type names its sevenths of a GPU, as in `3g.40gb`. Any other type is a whole one."""
    found = re.search(r"(?<![a-z\d])([1-7])g\.\d+gb", gpu_type)
    return int(found[1]) / 7 if found else 1.0
