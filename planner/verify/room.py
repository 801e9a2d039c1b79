"""What a plan would leave free if only some of its jobs were there. Most rules ask what would fit then."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import compress

import numpy as np

from gpuplan.planner.verify.asks import Ask
from gpuplan.planner.verify.budgets import Cap
from gpuplan.planner.verify.fitting import Space
from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.nodes import GPUS, Mask, Nodes, NodeSet
from gpuplan.planner.verify.table import Table


class RoomLeft:
    """The nodes and the caps, beside those of a table's jobs that are `present`."""

    def __init__(self, nodes: Nodes, table: Table, present: Mask) -> None:
        self._nodes, self._table, self._present = nodes, table, present
        self.left = table.left(present)
        self.space = Space(nodes, self.left)
        self._idle_gpus = float(np.maximum(self.left[GPUS], 0) @ nodes.up.mask)

    @cached_property
    def held(self) -> dict[Cap, int]:
        """What the present jobs count against each cap."""
        return held_under_caps(compress(self._table.jobs, self._present.tolist()))

    def within_caps(self, job: CheckedJob) -> bool:
        return not job.caps or job.fits_under_caps(self.held)

    def might_fit(self, ask: Ask) -> bool:
        """False if it fits no `up` nodes at all, which spares asking which of them are open to each of its jobs."""
        return ask.gpus <= self._idle_gpus and self.space.fits(ask, self._nodes.up) is not False

    def fits(self, job: CheckedJob, usable: NodeSet) -> bool:
        """Whether it surely fits these nodes."""
        return job.gpus <= self._idle_gpus and bool(self.space.fits(job.ask, usable))

    def beside(self, more: Iterable[CheckedJob]) -> RoomLeft:
        """With these jobs present too."""
        present = self._present.copy()
        present[self._table.places(more)] = True
        return RoomLeft(self._nodes, self._table, present)
