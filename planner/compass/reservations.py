"""Keeping the reservations that are due, and making new ones for deserving jobs that protection keeps out."""

from __future__ import annotations

import math
from collections import Counter

from gpuplan.models.problem import Account, Gang, Nodes, Promise, Shape, Tier
from gpuplan.planner.compass.clearing import in_the_way
from gpuplan.planner.compass.placer import Placer
from gpuplan.planner.compass.queue import Queue
from gpuplan.planner.compass.terms import Terms
from gpuplan.planner.placement import Placement

MOST_OPEN = 8
_MOST_OPEN_BY_CHOICE = 1
"""For a job that would fit now at too high a price. They are many, and each date fences nodes and forces victims."""


def start_due(placer: Placer) -> None:
    """Start each job whose date has come: on its reserved nodes, which is sure to work, unless others cost less."""
    state, due = placer.state, placer.state.problem.due
    terms = placer.reclaiming(Tier.FUNDED)
    displaced = {}
    for gang, promise in due.items():
        mark = state.mark()
        for node, count in Counter(promise.nodes).items():
            for other in in_the_way(state, terms, gang.shape, node, count):
                state.lift(other)
        placer.clear_caps(gang, terms.rate or _stays)
        state.put(gang, promise.nodes)
        displaced[gang] = placer.displaced(mark)
    for gang, victims in displaced.items():
        if any(victim not in state.where for victim in victims):
            _seek_cheaper(placer, gang, victims, terms)


def _stays(_: Gang) -> None:
    return None


def _seek_cheaper(placer: Placer, gang: Gang, victims: list[Gang], terms: Terms) -> None:
    state = placer.state
    mark, worth = state.mark(), state.worth
    state.lift(gang)
    for victim in victims:
        if victim not in state.where:
            placer.go_home(victim, _stays)
    if not placer.place(gang, terms) or state.worth <= worth:
        state.undo(mark)


class Reserver:
    def __init__(self, placer: Placer) -> None:
        self._placer, self._state = placer, placer.state
        self._hopeless: dict[Shape, int] = {}

    def consider(self, gang: Gang) -> None:
        """Promise a date to a job that could not start, if it deserves one."""
        state, placer = self._state, self._placer
        if not self.deserves(gang) or self._hopeless.get(gang.shape, math.inf) <= gang.instances:
            return
        fits_now = placer.least_price(gang, placer.reclaiming(Tier.FUNDED)) is not None
        if fits_now and len(state.promises) >= _MOST_OPEN_BY_CHOICE:
            return
        mark, worth = state.mark(), state.worth
        if not placer.place(gang, placer.promising, until=math.inf):
            self._hopeless[gang.shape] = gang.instances
            return
        nodes, pays = state.where[gang], state.worth > worth
        state.undo(mark)
        date = earliest_date(state, gang, nodes)
        latest = round(state.problem.now + state.problem.policy.max_min_runtime, 6)
        # A job that would fit now, and is not worth even its cheapest victims, is kept out by fair share.
        if (pays or not fits_now) and state.problem.now < date <= latest:
            state.promise(gang, Promise(date, nodes))
        elif fits_now:
            self._hopeless[gang.shape] = gang.instances

    def deserves(self, gang: Gang) -> bool:
        """It is funded, and its budget's target has room for half of it beside what is held and promised."""
        state, account = self._state, gang.account
        if gang.tier is not Tier.FUNDED or gang.running or account is None or not state.problem.policy.reclaim:
            return False
        room = account.target_gpus - state.tally.held[account]
        if len(state.promises) >= MOST_OPEN or 2 * room < gang.gpus or gang in state.promises:
            return False
        return 2 * (room - self._pledged(account)) >= gang.gpus and all(
            state.capped[above] + self._pledged(above) + gang.gpus <= cap for above, cap in gang.caps
        )

    def _pledged(self, account: Account) -> int:
        """The GPUs promised to a leaf, or under a cap."""
        holders = self._state.open_promises()
        return sum(gang.gpus for gang in holders if gang.account is account or (account, account.max_gpus) in gang.caps)


def reserve_for_the_rest(placer: Placer) -> None:
    """Jobs that were tried early may since have been shut out by the protection of later starts."""
    state, reserver = placer.state, Reserver(placer)
    if len(state.promises) < MOST_OPEN and any(gang.until > state.problem.now for gang in state.arrivals):
        for gang in Queue(state, reserver.deserves):
            reserver.consider(gang)


def earliest_date(state: Placement, gang: Gang, nodes: Nodes) -> float:
    """When the last protection in the job's way on these nodes ends. Nothing that arrives there may outlast it."""
    # Another engine may leave a protected mover where it runs.
    movers = (other for other in state.arrivals if other.protected and not set(nodes).isdisjoint(other.home))
    date = max((other.until for other in movers), default=state.problem.now)
    for node, count in Counter(nodes).items():
        host = state.hosts[node]
        gpus, cpus, memory = host.gpus, host.cpus, host.memory
        for other, instances in sorted(state.on[node].items(), key=lambda pair: -pair[0].until):
            gpus -= instances * other.shape.gpus
            cpus -= instances * other.shape.cpus
            memory -= instances * other.shape.memory
            if other in state.arrivals or gang.shape.room(gpus, cpus, memory) < count:
                date = max(date, other.until)
                break
    return date


def bring_dates_forward(state: Placement) -> None:
    """A new date may have been set by a start that the final plan does not make."""
    for gang, promise in state.open_promises().items():
        date = earliest_date(state, gang, promise.nodes)
        if gang not in state.problem.promised and state.problem.now < date < promise.start_by:
            state.promise(gang, Promise(date, promise.nodes))
