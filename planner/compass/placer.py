"""Laying out one job: in free room, by moving others, or in the room of victims."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable

from gpuplan.models.problem import Account, Gang, Tier
from gpuplan.planner.compass import terms as on
from gpuplan.planner.compass.clearing import in_the_way
from gpuplan.planner.compass.market import Market, Offer
from gpuplan.planner.compass.terms import FREE, Terms
from gpuplan.planner.placement import Placement

_TRIES_BY_MOVING = 3


class Placer:
    """A method that returns False has left the placement as it found it."""

    def __init__(self, state: Placement) -> None:
        self.state, self.market = state, Market(state)
        self._moving, self.promising = on.moving(state), on.promising(state)
        self._reclaiming: dict[tuple[Tier, int | None], Terms] = {}
        self.by_priority: set[Gang] = set()
        """Starts that took the room of their own budgets' jobs."""
        self._members: dict[Account, list[Gang]] = {}
        for gang in state.problem.gangs:
            for account, _ in gang.caps:
                self._members.setdefault(account, []).append(gang)

    def reclaiming(self, up_to: Tier, gpus_needed: int | None = None) -> Terms:
        key = up_to, gpus_needed
        if key not in self._reclaiming:
            self._reclaiming[key] = on.reclaiming(self.state, up_to, gpus_needed)
        return self._reclaiming[key]

    def least_price(self, gang: Gang, terms: Terms) -> float | None:
        """No room for the job is cheaper than this. None if there is no room at all."""
        stall, segments = self.market.stall(gang, terms), gang.instances // gang.shape.segment
        offers = (stall.best(gpu_type, set()) for gpu_type in stall.gpu_types(segments))
        return min((offer.price * segments for offer in offers if offer), default=None)

    def place(
        self, gang: Gang, terms: Terms = FREE, banned: set[int] | None = None, until: float | None = None
    ) -> bool:
        """Give a job that holds nothing the best room on these terms, taking out whoever is in its way."""
        state = self.state
        if terms is FREE and state.free_gpus < gang.gpus:
            return False
        mark = state.mark()
        state.placing = gang
        done = self._clear_caps(gang, terms) and self._lay_out(gang, terms, banned or set(), until)
        state.placing = None
        if not done:
            state.undo(mark)
        return done

    def _lay_out(self, gang: Gang, terms: Terms, banned: set[int], until: float | None) -> bool:
        state, segments = self.state, gang.instances // gang.shape.segment
        stall = self.market.stall(gang, terms, until)
        firsts = [(first, name) for name in stall.gpu_types(segments) if (first := stall.best(name, banned))]
        if not firsts:
            return False
        offer: Offer | None
        offer, gpu_type = min(firsts)
        held: list[int] = []
        while offer:
            nodes = self._take(gang, terms, offer, gang.instances - len(held))
            if len(held) + len(nodes) == gang.instances:
                state.hold(gang, held, -1)
                state.put(gang, held + nodes)
                return True
            state.hold(gang, nodes)
            held += nodes
            offer = stall.best(gpu_type, banned)
        state.hold(gang, held, -1)
        return False

    def _take(self, gang: Gang, terms: Terms, offer: Offer, wanted: int) -> list[int]:
        """Clear an offer's nodes. A job with no segments goes on to use all the room that its node then has."""
        state = self.state
        for node, count in Counter(offer.nodes).items() if offer.price else ():
            for other in in_the_way(state, terms, gang.shape, node, count):
                state.lift(other)
        if gang.shape.segment == 1 < wanted:
            return [offer.nodes[0]] * min(wanted, state.room(gang.shape, offer.nodes[0]))
        return sorted(offer.nodes)

    def _clear_caps(self, gang: Gang, terms: Terms) -> bool:
        """A running job answers only to the caps of budgets that start something."""
        state = self.state
        if not (gang.caps and state.cap_in_the_way(gang, only := state.growing() if gang.running else None)):
            return True
        return terms.rate is not None and terms is not self._moving and self.clear_caps(gang, terms.rate, only)

    def clear_caps(self, gang: Gang, rate: Callable[[Gang], float | None], only: set[Account] | None = None) -> bool:
        """Take out the cheapest jobs under each `max_gpus` that is in this one's way. The caller undoes a failure."""
        state = self.state
        while account := state.cap_in_the_way(gang, only):
            priced = [
                (price, other.gpus, -other.index, other)
                for other in self._members[account]
                if other in state.where and (price := rate(other)) is not None
            ]
            priced.sort(reverse=True)
            while state.cap_in_the_way(gang, (account,)):
                if not priced:
                    return False
                state.lift(priced.pop()[-1])
        return True

    def displaced(self, mark: int) -> list[Gang]:
        """The jobs that held GPUs at the mark and hold none now, widest first."""
        state = self.state
        return widest_first(gang for gang, was in state.changed_since(mark).items() if was and gang not in state.where)

    def save_victims(self, mark: int) -> list[Gang]:
        """Keep those displaced since the mark where they run, or else in free room. Returns the rest."""
        state = self.state
        return [
            victim
            for victim in sorted(self.displaced(mark), key=lambda victim: -state.tally.gain(victim))
            if not (victim.running and self.reprieve(victim)) and not (state.shiftable(victim) and self.place(victim))
        ]

    def place_by_moving(self, gang: Gang, onward: Terms = FREE) -> bool:
        """Move jobs out of the way, to room that they find on the `onward` terms."""
        state = self.state
        banned: set[int] = set()
        for _ in range(_TRIES_BY_MOVING if onward is not FREE or state.free_gpus >= gang.gpus else 0):
            mark = state.mark()
            if not self.place(gang, self._moving, banned):
                return False
            banned.add(state.where[gang][0])
            if all(self.place(other, onward if other.tier is Tier.FUNDED else FREE) for other in self.displaced(mark)):
                return True
            state.undo(mark)
        return False

    def go_home(self, gang: Gang, rate: Callable[[Gang], float | None]) -> bool:
        """Put a job that holds nothing back where it runs, taking out jobs that have a rate."""
        state = self.state
        mark = state.mark()
        for node in dict.fromkeys(gang.home):
            while state.receives(node) and not state.has_room_at_home(gang, node):
                priced = ((price, other.index, other) for other in state.on[node] if (price := rate(other)) is not None)
                if (cheapest := min(priced, default=None)) is None:
                    state.undo(mark)
                    return False
                state.lift(cheapest[-1])
        while gang.caps and (account := state.cap_in_the_way(gang, state.growing())):
            if not self._relieve(gang, account, rate):
                state.undo(mark)
                return False
        state.put(gang, gang.home)
        return True

    def _relieve(self, gang: Gang, account: Account, rate: Callable[[Gang], float | None]) -> bool:
        """Make room under a cap, or else drop its starts: a budget that starts nothing may stay above its cap."""
        state = self.state
        return self.clear_caps(gang, rate, {account}) or account not in state.growing()

    def reprieve(self, gang: Gang) -> bool:
        """Let a victim or a mover stay where it runs, by finding free room for those who arrive there."""
        state = self.state
        if gang.must_leave or (gang not in state.where and state.free_gpus < gang.gpus):
            return False
        mark, arrivals = state.mark(), state.arrivals
        if gang in state.where:
            state.lift(gang)
        capped = gang.caps and state.cap_in_the_way(gang, state.growing())
        if (
            not capped
            and self.go_home(gang, lambda other: other.gpus if other in arrivals else None)
            and all(self.place(other) for other in self.displaced(mark))
        ):
            return True
        state.undo(mark)
        return False


def widest_first(gangs: Iterable[Gang]) -> list[Gang]:
    return sorted(gangs, key=lambda gang: (-gang.shape.gpus * gang.shape.segment, -gang.gpus, gang.index))
