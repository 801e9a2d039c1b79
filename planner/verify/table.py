"""Placed instances as arrays, so that their needs can be summed for all nodes at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain

import numpy as np

from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.nodes import Amounts, Mask, NodeList, Nodes


class Table:
    """A column for each instance. A broken gang has only those that are left."""

    def __init__(self, nodes: Nodes, role_needs: Amounts, placed: Mapping[CheckedJob, NodeList]) -> None:
        self._has = nodes.has
        self.jobs = list(placed)
        counts = list(map(len, placed.values()))
        self.job_of = np.repeat(np.arange(len(counts)), counts)
        """The place of each instance's job in `jobs`."""
        self.node_of = np.fromiter(chain.from_iterable(placed.values()), np.int64, len(self.job_of))
        roles = [
            job.ask.role_numbers[: len(own)] if job.broken else job.ask.role_numbers for job, own in placed.items()
        ]
        self.need_of = role_needs[:, np.fromiter(chain.from_iterable(roles), np.int64, len(self.job_of))]

    def left(self, present: Mask | None = None) -> Amounts:
        """What is left of each node beside all the jobs, or beside those of `jobs` that are `present`."""
        needs = self.need_of if present is None else self.need_of * present[self.job_of]
        left = self._has.copy()
        for resource in range(len(left)):
            left[resource] -= np.bincount(self.node_of, needs[resource], left.shape[1])
        return left

    def places(self, jobs: Iterable[CheckedJob]) -> list[int]:
        """Where they stand in `jobs`."""
        return [self._place_of[job] for job in jobs]

    @cached_property
    def _place_of(self) -> dict[CheckedJob, int]:
        return dict(zip(self.jobs, range(len(self.jobs)), strict=True))
