"""How instances that are smaller than a node can be packed on whole nodes that are opened for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from gpuplan.models.problem import Host
from gpuplan.models.programme.classes import Form

_MOST_FOOTPRINTS = 100


class Footprint(NamedTuple):
    """What one unit of a form takes of a node."""

    gpus: int
    cpus: int = 0
    memory: int = 0
    sole: Form | None = None
    """Set if a node may have only one unit of this form."""


Pattern = tuple[tuple[Footprint, int], ...]


@dataclass(frozen=True)
class Packing:
    """With no patterns, sums of GPUs stand for the packing. If it is not `exact`, it allows more than nodes do."""

    footprints: Mapping[Form, Footprint]
    patterns: Sequence[Pattern] | None
    exact: bool


def footprint(form: Form, host: Host) -> Footprint:
    shape, unit = form.shape, form.unit(host)
    return Footprint(unit * shape.gpus, unit * shape.cpus, unit * shape.memory, form if shape.distinct else None)


def choose_packing(host: Host, units: Mapping[Form, int], most_patterns: int) -> Packing:
    """The smallest exact description for these units of each form, or else the best that is small enough."""
    full = {form: footprint(form, host) for form in units}
    cpus = any(each.cpus * host.gpus > host.cpus * each.gpus for each in full.values())
    memory = any(each.memory * host.gpus > host.memory * each.gpus for each in full.values())
    fine = {form: each._replace(cpus=each.cpus * cpus, memory=each.memory * memory) for form, each in full.items()}
    coarse = {form: Footprint(each.gpus) for form, each in full.items()}
    divide = all(
        larger % smaller == 0 for smaller, larger in pairwise((*sorted(f.gpus for f in full.values()), host.gpus))
    )
    for footprints in (fine, coarse):
        if divide and footprints == coarse:
            return Packing(footprints, None, footprints == fine)
        supply: Counter[Footprint] = Counter()
        for form, each in footprints.items():
            supply[each] += units[form]
        limits = [(each, 1 if each.sole else count) for each, count in supply.items()]
        if len(limits) <= min(most_patterns, _MOST_FOOTPRINTS):
            patterns = list(islice(_patterns(limits, 0, host.gpus, host.cpus, host.memory), most_patterns + 1))
            if len(patterns) <= most_patterns:
                return Packing(footprints, patterns, footprints == fine)
    return Packing(coarse, None, False)


def _patterns(
    limits: Sequence[tuple[Footprint, int]], first: int, gpus: int, cpus: int, memory: int
) -> Iterator[Pattern]:
    for index in range(first, len(limits)):
        each, most = limits[index]
        for count in range(1, min(most, gpus // each.gpus) + 1):
            left = gpus - count * each.gpus, cpus - count * each.cpus, memory - count * each.memory
            if min(left) < 0:
                break
            yield ((each, count),)
            for rest in _patterns(limits, index + 1, *left):
                yield ((each, count), *rest)
