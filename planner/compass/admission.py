"""One pass down the queue: each job starts if that raises the objective or its priority demands it, or gets a date."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

from gpuplan.models.problem import Account, Gang, Tier
from gpuplan.planner.compass import terms as on
from gpuplan.planner.compass.placer import Placer
from gpuplan.planner.compass.queue import Queue
from gpuplan.planner.compass.refusals import Refusals
from gpuplan.planner.compass.reservations import Reserver
from gpuplan.planner.compass.terms import Terms

_LITTLE_PATIENCE = 4
_PATIENCE_WITH_MOVES = 12


class Admission:
    def __init__(self, placer: Placer) -> None:
        self._placer, self._state, self._reserver = placer, placer.state, Reserver(placer)
        self._queue = Queue(placer.state)
        self._refused = Refusals(placer.market.plain)
        self._failures: Counter[Hashable] = Counter()
        self._own: defaultdict[Account | None, list[Gang]] = defaultdict(list)
        for gang in placer.state.problem.gangs:
            if gang.account is None or gang.account.ranked:
                self._own[gang.account].append(gang)
        self._lowest = {owner: min(gang.priority for gang in gangs) for owner, gangs in self._own.items()}
        self.displaced = False
        """Whether any job lost its place, so that another pass may find more."""

    def run(self, hurried: Callable[[], bool]) -> None:
        """Once `hurried`, no more victims are sought for the sake of the objective."""
        for gang in self._queue:
            placed = self._in_free_room(gang) or (not hurried() and (self._reclaiming(gang) or self._both(gang)))
            if placed or self._outranking(gang):
                if gang in self._state.promises:
                    self.displaced |= self._state.release_promises()
            else:
                self._reserver.consider(gang)

    def _once(self, way: Hashable, gang: Gang, attempt: Callable[[Gang], bool], patience: float = math.inf) -> bool:
        """Later jobs are worth less, so a way that failed for one is not tried for its like or anything larger.

        A way that seldom works is given up after `patience` failures.
        """
        state = self._state
        if gang in state.promises:
            return attempt(gang)
        if gang.caps and state.cap_in_the_way(gang):
            way, patience = (way, gang.account, gang.debug), _LITTLE_PATIENCE
        how = way, gang.until if state.fences else None
        if self._failures[way] >= patience or self._refused.cover(how, gang):
            return False
        if not (done := attempt(gang)):
            self._refused.add(how, gang)
            self._failures[way] += 1
        return done

    def _in_free_room(self, gang: Gang) -> bool:
        if self._state.free_gpus < gang.gpus:
            return False
        return self._placer.place(gang) or self._once("moving", gang, self._by_moving, _PATIENCE_WITH_MOVES)

    def _by_moving(self, gang: Gang) -> bool:
        mark, worth = self._state.mark(), self._state.worth
        return self._placer.place_by_moving(gang) and self._keep_if_better(mark, worth)

    def _keep_if_better(self, mark: int, worth: int) -> bool:
        if self._state.worth <= worth:
            self._state.undo(mark)
        return self._state.worth > worth

    def _reclaiming(self, gang: Gang) -> bool:
        owner = gang.account if gang.account and gang.account.ranked else None
        return gang.tier is not Tier.SPARE and self._once(("reclaiming", gang.tier, owner), gang, self._by_reclaiming)

    def _by_reclaiming(self, gang: Gang) -> bool:
        """Take the victims that are cheapest by the GPU. If that strands room, see whether smaller ones cost less."""
        state, placer = self._state, self._placer
        by_gpu = placer.reclaiming(gang.tier)
        gain, price = state.tally.gain(gang), placer.least_price(gang, by_gpu)
        if price is None or price >= gain:
            return False
        mark, worth, free = state.mark(), state.worth, state.free_gpus
        if not self._trial(gang, by_gpu, worth, free):
            return self._trial(gang, placer.reclaiming(gang.tier, gang.gpus), worth, free)
        stranded = state.free_gpus - free
        if stranded > 0 and self._queue.waiting_gpus(stranded, gang.tier) < stranded:
            first, changes = state.worth, {other: state.where.get(other, ()) for other in state.changed_since(mark)}
            state.undo(mark)
            if not self._trial(gang, placer.reclaiming(gang.tier, gang.gpus), first, free):
                for other, nodes in changes.items():
                    state.put(other, nodes)
        return True

    def _trial(self, gang: Gang, terms: Terms, to_beat: int, free: int) -> bool:
        """Place the job, save the victims that can be saved, and count on others to use their room only if need be."""
        state, placer = self._state, self._placer
        mark = state.mark()
        if not placer.place(gang, terms):
            return False
        victims = placer.save_victims(mark)
        # Were a start by priority taken out again, its budget's own job would have been stopped for nothing.
        if any(
            (on.ranks_above(each, gang) and not gang.debug) or (each in placer.by_priority and each.tier == gang.tier)
            for each in victims
        ):
            state.undo(mark)
            return False
        if state.worth <= to_beat and state.free_gpus > free:
            self._fill(lambda: state.worth > to_beat or state.free_gpus <= free)
        if state.worth <= to_beat:
            state.undo(mark)
            return False
        self.displaced |= bool(victims)
        return True

    def _fill(self, enough: Callable[[], bool]) -> None:
        state, refused = self._state, Refusals(self._placer.market.plain)
        for line in self._queue.fillers(state.free_gpus):
            for gang in line:
                if enough():
                    return
                if gang in state.where:
                    continue
                how = gang.caps, gang.until if state.fences else None, state.promises.get(gang)
                if refused.cover(how, gang):
                    break
                if not self._placer.place(gang):
                    refused.add(how, gang)
                    break

    def _both(self, gang: Gang) -> bool:
        """On a mixed fleet, a job that could lie anywhere may be on the only nodes that this one can use."""
        problem = self._state.problem
        choosy = len(problem.pools) > 1 and any(
            size < gang.shape.gpus or problem.hosts[nodes[0]].make not in gang.shape.makes
            for (_, size), nodes in problem.pools.items()
        )
        return choosy and gang.tier is Tier.FUNDED and self._once("both", gang, self._by_both, _LITTLE_PATIENCE)

    def _by_both(self, gang: Gang) -> bool:
        mark, worth = self._state.mark(), self._state.worth
        onward = self._placer.reclaiming(Tier.OVER_BUDGET)
        return self._placer.place_by_moving(gang, onward) and self._keep_if_better(mark, worth)

    def _outranking(self, gang: Gang) -> bool:
        """A higher priority takes the room of its own budget's jobs, whatever that does to the objective."""
        if gang.running or gang.priority <= self._lowest.get(gang.account, gang.priority):
            return False
        return self._once(("outranking", gang.account, gang.tier), gang, self._by_outranking)

    def _by_outranking(self, gang: Gang) -> bool:
        state, placer = self._state, self._placer
        own = [other for other in self._own[gang.account] if other in state.where and on.outranked(state, gang, other)]
        mark = state.mark()
        if not own or not placer.place(gang, on.outranking(state, gang, own)):
            return False
        placer.save_victims(mark)
        placer.by_priority.add(gang)
        self.displaced = True
        return True
