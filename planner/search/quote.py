"""What the nodes offer one role on one job's terms.

It starts from a table's estimates, and asks a node itself only before choosing it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole, Tier
from gpuplan.models.problem.resources import GPUS, Floats, Mask, fits, instances_in, instances_on
from gpuplan.models.problem.segments import Openings, cheapest
from gpuplan.planner.search.clearing import Giver, cheapest_clearing, givers_on, with_givers_gone
from gpuplan.planner.search.packing import Packing
from gpuplan.planner.search.table import Table
from gpuplan.planner.search.terms import FREE, Basis, Terms
from gpuplan.planner.state.placement import Placement


class Tables:
    """The table of each basis, made when it is first needed."""

    def __init__(self, state: Placement) -> None:
        self.state, self.packing = state, Packing(state)
        self._tables: dict[Basis, Table] = {}
        self.overestimates = 0
        """How often a node has had less room on a job's own terms than on their basis."""

    def __getitem__(self, basis: Basis) -> Table:
        table = self._tables.get(basis)
        if table is None:
            table = self._tables[basis] = Table(self.state, basis)
        else:
            table.sync()
        return table


class Quote:
    """Good until the placement changes."""

    def __init__(
        self,
        tables: Tables,
        job: PlannedJob,
        role: PlannedRole,
        terms: Terms,
        usable: Mask,
        avoid: Floats | None = None,
    ) -> None:
        self._tables, self._state, self._role, self._terms = tables, tables.state, role, terms
        self._weight, self._table = job.shape.weight, tables[terms.basis]
        column, most = self._table.column(role.gpus), self._table.most
        usable = usable & role.nodes.mask
        roomy = usable & (column.points < math.inf)
        for resource in range(1, len(role.need)):
            if role.need[resource]:
                roomy &= most[resource] >= role.need[resource]
        unlisted: list[int] = []
        if terms.also:
            unlisted += {node for other in terms.also for node in self._state.where.get(other, ()) if usable[node]}
            roomy[unlisted] = True
        self.nodes = roomy.nonzero()[0]
        if not len(self.nodes):
            return
        self._prices = column.points[self.nodes]
        if terms.rate:
            if any(role.need[1:]):
                self._price_other_needs()
            self._prices *= 1 + terms.waste * np.maximum(column.largest[self.nodes] / self._weight - 1, 0)
        self._dislike = tables.packing.dislike(
            role, self.nodes, most, terms.rate is not None and job.tier is Tier.FUNDED
        )
        if avoid is not None:
            self._dislike += avoid[self.nodes]
        if role.instances > 1:
            self._counts = instances_on(role.need, most.take(self.nodes, axis=1), role.most_on_a_node)
        self._asked: dict[int, Sequence[Giver] | None] = {}
        for place in self.nodes.searchsorted(unlisted).tolist() if unlisted else ():
            self._ask(place)

    def _price_other_needs(self) -> None:
        """Where CPUs or memory are short, more jobs must go than the GPUs show: as large a part as is short of them."""
        everyone, free = self._table.whole_price()[self.nodes], self._tables[FREE.basis].most
        for resource in range(1, len(self._role.need)):
            if need := self._role.need[resource]:
                left = free[resource][self.nodes]
                part = (need - left) / np.maximum(self._table.most[resource][self.nodes] - left, 1)
                np.maximum(self._prices, (tuning.DISPLACES + part * everyone) * (part > 0), out=self._prices)

    def best_node(self) -> tuple[int, Sequence[Giver]] | None:
        """For a role of one instance: the node, and who must leave it."""
        if not len(self.nodes):
            return None
        totals, best, best_total, looks = self._prices + self._dislike, None, math.inf, 0
        while (estimate := totals[place := int(totals.argmin())]) < best_total and looks < tuning.SECOND_LOOKS:
            leavers = self._ask(place)
            totals[place] = math.inf
            if leavers is not None:
                looks += 1
                if (total := self._prices[place] + self._dislike[place]) < best_total:
                    best, best_total = (int(self.nodes[place]), leavers), total
                if total <= estimate + abs(estimate) * (tuning.AS_ESTIMATED - 1):
                    break
        return best

    def best_segments(self, wanted: int) -> list[list[int]] | None:
        """The nodes of each segment, cheapest first. They have room for sure."""
        if not len(self.nodes):
            return None
        for attempt in count():
            room = Openings(self.nodes, self._counts)
            places = cheapest(self._state.topology, self._role, room, self._instance_prices(), wanted)
            if places is None:
                return None
            if not self._terms.rate:
                break
            chosen = places.ravel() if attempt < tuning.ROUNDS_FOR_ROOM else np.arange(len(self.nodes))
            prices, counts = self._prices[chosen], self._counts[chosen]
            for place in chosen.tolist():
                self._ask(place)
            dearer = attempt < tuning.ROUNDS_FOR_PRICE and (self._prices[chosen] > prices * tuning.AS_ESTIMATED).any()
            if not (dearer or (self._counts[chosen] < counts).any()):
                break
        segments: list[list[int]] = np.sort(self.nodes[places]).tolist()
        return segments

    def _instance_prices(self) -> Floats:
        """One for each instance that a node would take. Beyond its free room, they cost its givers' average."""
        prices = np.repeat(self._prices + self._dislike, self._counts)
        if self._terms.rate and self._counts.max() > 1:
            free = self._tables[FREE.basis].most[:, self.nodes]
            given = np.maximum(self._table.most[GPUS][self.nodes] - free[GPUS], 1)
            later = tuning.DISPLACES + self._table.whole_price()[self.nodes] * max(1, self._role.gpus) / given
            first_dear = self._counts.cumsum() - self._counts + np.maximum(instances_on(self._role.need, free), 1)
            beyond = np.arange(len(prices)) >= np.repeat(first_dear, self._counts)
            prices[beyond] = np.maximum(prices, np.repeat(later, self._counts))[beyond]
        return prices

    def _is_stale(self, node: int, giver: Giver) -> bool:
        return any(known.job is giver.job and known.rate != giver.rate for known in self._table.givers[node])

    def _ask(self, place: int) -> Sequence[Giver] | None:
        """Put a node's true price and room in place of the estimates. Returns who must leave for one instance."""
        if place in self._asked:
            return self._asked[place]
        state, role, terms, node = self._state, self._role, self._terms, int(self.nodes[place])
        left = state.left[node]
        leavers: Sequence[Giver] | None = None
        free = fits(role.need, left)
        givers = givers_on(state, node, terms.rate) if terms.rate and (role.most_on_a_node > 1 or not free) else []
        room = min(role.most_on_a_node, instances_in(role.need, with_givers_gone(left, givers)))
        if free:
            price, leavers = self._prices[place], ()
        elif room:
            price, leavers = cheapest_clearing(left, role.need, givers, self._weight, terms.waste)
        else:
            price = math.inf
        if givers and price > self._prices[place] * tuning.AS_ESTIMATED and self._is_stale(node, givers[0]):
            self._table.renew((node,))
        if role.instances > 1:
            self._tables.overestimates += int(room < self._counts[place])
            self._counts[place] = room
        self._tables.overestimates += not room
        self._prices[place], self._asked[place] = price, leavers
        return leavers
