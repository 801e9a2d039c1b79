"""`prefer_within`: narrowing the free room to as few values of each preferred level as will hold a job."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem import fitting
from gpuplan.models.problem.jobs import PlannedRole, Shape
from gpuplan.models.problem.resources import GPUS, Floats, Ints, Mask
from gpuplan.models.problem.segments import Openings, most_instances, openings, segments_by
from gpuplan.models.problem.topology import Topology


class _Asker(NamedTuple):
    """A role or a whole job, as far as its preferences need to know it."""

    room_by: Callable[[Mask, tuple[str, ...]], Ints]
    """How much it finds among some nodes under each value of some levels."""
    needs: int
    fits: Callable[[Mask], bool]


def narrow_for_role(topology: Topology, role: PlannedRole, left: Floats, usable: Mask) -> Mask:
    """The usable nodes, or fewer that hold the role too."""
    room = openings(role, left, usable)

    def among(mask: Mask) -> Openings:
        return Openings(room.nodes[mask[room.nodes]], room.counts[mask[room.nodes]])

    asker = _Asker(
        room_by=lambda mask, levels: segments_by(topology, role, among(mask), levels),
        needs=role.instances // role.segment,
        fits=lambda mask: most_instances(topology, role, among(mask)) >= role.instances,
    )
    return _narrow(topology, asker, usable, role.levels, role.prefer_within)


def narrow_for_job(topology: Topology, shape: Shape, left: Floats, usable: Mask) -> Mask:
    """The same for all the roles together."""
    useful = np.zeros_like(usable)
    for role in shape.roles:
        useful[openings(role, left, usable).nodes] = True
    # A node with no free GPU still counts for something, if a role with none could go there.
    room = np.maximum(left[GPUS], 1e-6) * useful
    asker = _Asker(
        room_by=lambda mask, levels: np.ceil(np.bincount(topology.level(*levels), room * mask)).astype(np.int64),
        needs=shape.gpus or 1,
        fits=lambda mask: fitting.fits_plainly(topology, shape, left, mask),
    )
    return _narrow(topology, asker, usable, (shape.within,) if shape.within else (), shape.prefer_within)


def _narrow(
    topology: Topology, asker: _Asker, usable: Mask, required: tuple[str, ...], preferred: Sequence[str]
) -> Mask:
    """Fewest values of the first level, then of the second. To find that, each level in turn is tried as one value."""
    best, best_spans = usable, None
    for scope in _scopes(topology, asker, usable, required, preferred):
        spans = []
        for key in preferred:
            scope, span = _fewest(topology, asker, scope, key)
            spans.append(span)
        if best_spans is None or spans < best_spans:
            best, best_spans = scope, spans
        if max(spans) == 1:
            break
    return best


def _scopes(
    topology: Topology, asker: _Asker, usable: Mask, required: tuple[str, ...], preferred: Sequence[str]
) -> Iterator[Mask]:
    for levels in ((*required, *preferred), *((*required, key) for key in preferred if len(preferred) > 1), required):
        room = asker.room_by(usable, levels)
        enough = [value for value in np.argsort(room, kind="stable").tolist() if room[value] >= asker.needs]
        for value in dict.fromkeys(enough[: tuning.TRIES] + enough[-tuning.TRIES :]):
            if asker.fits(scope := usable & (topology.level(*levels) == value)):
                yield scope


def _fewest(topology: Topology, asker: _Asker, scope: Mask, key: str) -> tuple[Mask, int]:
    """The roomiest values until the rest would fit one, and then the tightest such."""
    values, room = topology.level(key), asker.room_by(scope, (key,))
    order = np.argsort(-room, kind="stable")[: np.count_nonzero(room)]
    least = int(room[order].cumsum().searchsorted(asker.needs))
    for taken in range(least, min(least + tuning.TRIES, len(order))):
        chosen, short = np.isin(values, order[:taken]), asker.needs - room[order[:taken]].sum()
        last = [value for value in order[taken:][::-1].tolist() if room[value] >= short]
        for value in dict.fromkeys(last[: tuning.TRIES] + last[-1:]):
            if asker.fits(mask := scope & (chosen | (values == value))):
                return mask, taken + 1
    return scope, len(np.unique(values[scope]))
