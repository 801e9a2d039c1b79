"""What the passes ask of the search: room for a job, a move, or a victim's room back."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Sequence
from itertools import chain, filterfalse

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem import fitting
from gpuplan.models.problem.budgets import Cap
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.precedence import is_ahead_of_turn, shares_a_cap
from gpuplan.models.problem.reservations import Access
from gpuplan.models.problem.resources import fits
from gpuplan.planner.search.layout import Layout
from gpuplan.planner.search.quote import Tables
from gpuplan.planner.search.terms import FREE, Bases, Basis, Rate, Terms, narrowed
from gpuplan.planner.state.placement import Placement


class Placer:
    """A method that returns False has left the placement as it found it."""

    def __init__(self, state: Placement) -> None:
        self.state, self.bases, self.tables = state, Bases(state), Tables(state)
        self._no_room: dict[Hashable, int] = {}
        """The table's generation in which each search found nothing."""
        self._room: dict[Hashable, tuple[int, int]] = {}
        """The table's version, and the number of reservations, with which each found room."""
        self._largest_node = max((pool.size for pool in state.topology.pools), default=0)
        self._members: defaultdict[Cap, list[PlannedJob]] = defaultdict(list)
        for job in chain((job for job in state.problem.jobs if job.caps), *state.problem.twins.values()):
            for cap, _ in job.caps:
                self._members[cap].append(job)

    def place(self, job: PlannedJob, terms: Terms = FREE, access: Access | None = None) -> bool:
        """Give a job that holds nothing the best room on these terms, taking out whoever is in its way."""
        state = self.state
        if terms is FREE and state.pools.free_gpus < job.gpus:
            return False
        access = access or self.access(job, terms)
        generation, search = self.tables[terms.basis].generation, (terms.basis, job.shape, access.key)
        if not terms.also and self._no_room.get(search) == generation:
            return False
        mark, overestimates = state.mark(), self.tables.overestimates
        if not job.caps or self._make_way_under_caps(job, terms):
            if nodes := Layout(self.tables, job, terms).find(access.mask):
                state.put(job, nodes)
                return True
            if self.tables.overestimates == overestimates and (job.shape.simple or terms is FREE):
                self._no_room[search] = generation
        state.undo(mark)
        return False

    def place_on(self, job: PlannedJob, nodes: Sequence[int], terms: Terms) -> bool:
        """The same for exactly these nodes."""
        mark = self.state.mark()
        if Layout(self.tables, job, terms).clear(nodes) and self._make_way_under_caps(job, terms):
            self.state.put(job, nodes)
            return True
        self.state.undo(mark)
        return False

    def access(self, job: PlannedJob, terms: Terms) -> Access:
        """A job does not get the room of a victim that it may not stop by displacing the start that took it."""
        state = self.state
        access = state.access(job)
        if terms.rate and state.victims and (not job.preempts or job.turn is not None):
            barring = (victim for victim in state.victims if not job.preempts or is_ahead_of_turn(victim, job))
            cleared = state.topology.mask_of(node for victim in barring for node in victim.home)
            return access.only(state.topology.subset(cleared), ~cleared)
        return access

    def might_fit(self, job: PlannedJob, basis: Basis) -> bool:
        """Whether there could be room with all of a basis's jobs gone. It lifts nobody, so it is quick."""
        access, table = self.state.reservations.access(job), self.tables[basis]
        search = basis, job.shape, access.key
        if self._no_room.get(search) == table.generation:
            return False
        if self._room.get(search) != (version := (table.version, len(self.state.reservations.of))):
            roles, topology = job.shape.roles, self.state.topology
            if not all(fitting.role_fits(topology, role, table.most, access.mask) for role in roles):
                self._no_room[search] = table.generation
                return False
            self._room[search] = version
        return True

    def least_price(self, job: PlannedJob, basis: Basis) -> float | None:
        """About the least that the job's room could cost. None if there is surely none."""
        table, usable, total = self.tables[basis], self.state.reservations.access(job).mask, 0.0
        for role in job.shape.roles:
            prices = table.column(role.gpus).points[usable & role.nodes.mask]
            # Where no node holds two instances, each needs a node of its own.
            nodes = role.instances if 2 * role.gpus > self._largest_node else 1
            if len(prices) < nodes:
                return None
            cheapest = np.partition(prices, nodes - 1)[:nodes] if nodes > 1 else prices.min(keepdims=True)
            total += float(np.maximum(cheapest - tuning.DISPLACES, 0).sum()) * role.instances / nodes
        return total if total < math.inf else None

    def may_have_free_room(self, job: PlannedJob) -> bool:
        """Whether it is worth asking if a job could lie somewhere else as well."""
        return job.shape.instances > 1 or (self.state.pools.free_gpus >= job.gpus and self.might_fit(job, FREE.basis))

    def _make_way_under_caps(self, job: PlannedJob, terms: Terms) -> bool:
        """A running job answers only to the caps under which something starts."""
        among = self.state.growing() if job.running else None
        if not self.state.cap_in_the_way(job, among):
            return True
        if not job.preempts and shares_a_cap(job, self.state.victims):
            return False  # It has no claim to what a victim frees.
        return terms.rate is not None and terms.frees_caps and self._clear_caps(job, terms.rate, among)

    def _clear_caps(self, job: PlannedJob, rate: Rate, among: Container[Cap] | None) -> bool:
        """Take out the cheapest jobs under each cap that is in this one's way. The caller undoes a failure."""
        state = self.state
        while cap := state.cap_in_the_way(job, among):
            gained = (other for other in state.arrivals if other.extra and cap in dict(other.caps))
            holders = (other for other in (*self._members[cap], *gained) if other in state.where)
            priced = [
                (price, other.gpus, -other.index, other) for other in holders if (price := rate(other)) is not None
            ]
            priced.sort(reverse=True)
            while state.cap_in_the_way(job, (cap,)):
                if not priced:
                    return False
                state.lift(priced.pop()[-1])
        return True

    def save_victims(self, mark: int) -> list[PlannedJob]:
        """Keep those displaced since the mark where they run, or else in free room. Returns the rest."""
        state, lost = self.state, []
        victims = state.displaced_since(mark)
        if len(victims) > 1:
            victims = sorted(widest_first(victims), key=lambda victim: (victim.extra, -state.tally.gain(victim)))
        for victim in victims:
            stays = victim.running and len(victims) > 1 and self.reprieve(victim)
            if not stays and not (state.shiftable(victim) and self.place(victim)):
                lost.append(victim)
        return lost

    def place_by_moving(self, job: PlannedJob, onward: Terms = FREE) -> bool:
        """Move jobs out of the way, to room that they find on the `onward` terms. One that finds none stays."""
        state, staying = self.state, set[PlannedJob]()

        def moves(other: PlannedJob) -> bool:
            return other not in staying and (job.spec.preempts or not other.running)

        def finds_room(other: PlannedJob) -> bool:
            return self.place(other) or (other.tier is Tier.FUNDED and other.preempts and self.place(other, onward))

        terms = narrowed(self.bases.moving, moves, frees_caps=False)._replace(waste=0)
        for _ in range(tuning.TRIES_BY_MOVING if onward is not FREE or state.pools.free_gpus >= job.gpus else 0):
            mark = state.mark()
            if not self.place(job, terms, state.reservations.access(job)):
                return False
            stuck = next(filterfalse(finds_room, widest_first(state.displaced_since(mark))), None)
            if stuck is None:
                return True
            state.undo(mark)
            staying.add(stuck)
        return False

    def go_home(self, job: PlannedJob, rate: Rate) -> bool:
        """Put a job that holds nothing back where it runs, taking out jobs that have a rate."""
        state = self.state
        if job.core and job.core not in state.where:
            return False
        mark = state.mark()
        for node, load in job.shape.loads(job.home).items():
            while not fits(load, state.left[node]) and state.receives(node):
                priced = ((price, other.index, other) for other in state.on[node] if (price := rate(other)) is not None)
                if (cheapest := min(priced, default=None)) is None:
                    state.undo(mark)
                    return False
                state.lift(cheapest[-1])
        while job.caps and (cap := state.cap_in_the_way(job, state.growing())):
            # A cap under which nothing starts any more may stay exceeded.
            if not self._clear_caps(job, rate, (cap,)) and cap in state.growing():
                state.undo(mark)
                return False
        state.put(job, job.home)
        return True

    def reprieve(self, job: PlannedJob) -> bool:
        """Let a victim or a mover stay where it runs, by finding free room for those who arrive there."""
        state = self.state
        if job.must_leave or (job not in state.where and state.pools.free_gpus < job.gpus):
            return False
        if job not in state.where and not state.has_room(job.shape, job.home):
            arrivals = {other: None for node in job.home for other in state.on[node] if other in state.arrivals}
            if arrivals and not any(map(self.may_have_free_room, arrivals)):
                return False
        mark = state.mark()
        if job in state.where:
            state.lift(job)
        if (
            not (job.caps and state.cap_in_the_way(job, state.growing()))
            and self.go_home(
                job, lambda other: other.gpus if other in state.arrivals and state.shiftable(other) else None
            )
            and all(self.place(other) for other in widest_first(state.displaced_since(mark)))
        ):
            return True
        state.undo(mark)
        return False


def widest_first(jobs: Iterable[PlannedJob]) -> list[PlannedJob]:
    """The order in which jobs pack best. Extras come after the jobs that they belong to."""
    return sorted(
        jobs,
        key=lambda job: (job.extra, -max(role.gpus * role.segment for role in job.shape.roles), -job.gpus, job.index),
    )
