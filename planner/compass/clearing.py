"""What it takes to get room on one node."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from gpuplan.models.problem import Gang, Shape
from gpuplan.planner.compass.slots import Fit, fit
from gpuplan.planner.compass.terms import Terms
from gpuplan.planner.placement import Placement


class Bid(NamedTuple):
    """A node's offer of room for one instance. The better offer sorts first."""

    price: float
    waits: bool
    """The room is free only once a job has exited."""
    fit: int
    left: int
    disturbed_gpus: int
    youth: int
    node: int
    free_room: int
    room: int
    """Instances that fit once everything that may give way has gone."""
    whole: bool


_Giver = tuple[float, int, int, Gang, int, int, int]
"""A job that may give way: its rate, its size, its youth, itself, and the GPUs, CPUs and memory that it would free."""

# Bids are the hot path: these spare a call and two look-ups for each.
_bid = tuple.__new__
_STRAY, _COMPLETES = Fit.STRAY, Fit.COMPLETES


class Rates(dict[Gang, float | None]):
    """Each job's rate, asked once for all its nodes. Good until the placement changes."""

    def __init__(self, terms: Terms) -> None:
        self._rate = terms.rate

    def __missing__(self, gang: Gang) -> float | None:
        rate = self[gang] = self._rate(gang) if self._rate else None
        return rate


def bids(state: Placement, terms: Terms, shape: Shape, nodes: Iterable[int]) -> dict[int, Bid]:
    """Empty nodes bid alike, and so do those that one gang fills. On a large cluster they are most of the nodes."""
    free, on, hosts = state.gpus, state.on, state.hosts
    rates, found = Rates(terms) if terms.rate else None, {}
    alike: dict[tuple[Gang | int, int, str], tuple[tuple[object, ...], tuple[object, ...]]] = {}
    for node in nodes if terms.rate else [node for node in nodes if free[node] >= shape.gpus]:
        key: tuple[Gang | int, int, str] | None = None
        here = on[node]
        if not here:
            key = state.vacating[node], hosts[node].make, hosts[node].state
        elif rates is not None and not free[node] and len(here) == 1:
            (gang,) = here
            if rates[gang] is None:
                continue
            key = gang, hosts[node].make, hosts[node].state
        if key and (ends := alike.get(key)):
            found[node] = _bid(Bid, ends[0] + (node,) + ends[1])
        elif made := bid(state, rates, shape, node):
            found[node] = made
            if key:
                alike[key] = made[:6], made[7:]
    return found


def bid(state: Placement, rates: Rates | None, shape: Shape, node: int) -> Bid | None:
    host, here = state.hosts[node], state.on[node]
    if host.make not in shape.makes or host.state != "up" or (shape.distinct and state.placing in here):
        return None
    gpus = free = state.gpus[node]
    givers = _givers(state, rates, node) if rates is not None and here else None
    if free < shape.gpus and not givers:
        return None
    cpus, memory = state.cpus[node], state.memory[node]
    room = free_room = shape.room(gpus, cpus, memory) if free >= shape.gpus else 0
    if givers:
        for giver in givers:
            gpus, cpus, memory = gpus + giver[4], cpus + giver[5], memory + giver[6]
        room = shape.room(gpus, cpus, memory)
    whole = gpus == host.gpus
    if free_room:
        waits = free - state.vacating[node] < shape.gpus
        suits = fit(shape.gpus, free, host.gpus, here)
        return _bid(Bid, (0, waits, suits, free - shape.gpus, 0, 0, node, free_room, room, whole))
    if not (room and givers):
        return None
    price, disturbed, freed = 0.0, 0, 0
    chosen = givers if len(givers) == 1 or gpus == shape.gpus else _cheapest(state, shape, node, 1, givers)
    for giver in chosen:
        price, disturbed, freed = price + giver[0] * giver[4], disturbed + giver[1], freed + giver[4]
    # Only the GPUs that this instance needs are charged to it: what else the victims free is there for the next.
    price *= (shape.gpus - free if free < shape.gpus else 1) / freed
    left = free + freed - shape.gpus
    return _bid(Bid, (price, True, _STRAY if left else _COMPLETES, left, disturbed, chosen[0][2], node, 0, room, whole))


def in_the_way(state: Placement, terms: Terms, shape: Shape, node: int, count: int) -> list[Gang]:
    """The cheapest jobs to take out so that `count` instances fit."""
    if state.room(shape, node) >= count:
        return []
    return [giver[3] for giver in _cheapest(state, shape, node, count, _givers(state, Rates(terms), node))]


def _givers(state: Placement, rates: Rates, node: int) -> list[_Giver]:
    givers = []
    for gang, count in state.on[node].items():
        if (rate := rates[gang]) is not None and gang is not state.placing:
            shape = gang.shape
            givers.append(
                (rate, gang.gpus, -gang.index, gang, count * shape.gpus, count * shape.cpus, count * shape.memory)
            )
    return givers


def _cheapest(state: Placement, shape: Shape, node: int, count: int, givers: list[_Giver]) -> list[_Giver]:
    if len(givers) == 1:
        return givers
    needed = (
        count * shape.gpus - state.gpus[node],
        count * shape.cpus - state.cpus[node],
        count * shape.memory - state.memory[node],
    )
    givers.sort()
    gpus, cpus, memory = needed
    taken = []
    for giver in givers:
        taken.append(giver)
        gpus, cpus, memory = gpus - giver[4], cpus - giver[5], memory - giver[6]
        if gpus <= 0 and cpus <= 0 and memory <= 0:
            break
    chosen, price = [], 0.0
    for giver in reversed(taken):
        if gpus + giver[4] <= 0 and cpus + giver[5] <= 0 and memory + giver[6] <= 0:
            gpus, cpus, memory = gpus + giver[4], cpus + giver[5], memory + giver[6]
        else:
            chosen.append(giver)
            price += giver[0] * giver[4]
    for giver in givers:
        enough = giver[4] >= needed[0] and giver[5] >= needed[1] and giver[6] >= needed[2]
        if enough and (giver[0] * giver[4], 1) < (price, len(chosen)):
            chosen, price = [giver], giver[0] * giver[4]
    return chosen
