"""What it takes to get room on one node."""

from __future__ import annotations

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


class _Giver(NamedTuple):
    rate: float
    total_gpus: int
    youth: int
    gang: Gang
    gpus: int
    cpus: int
    memory: int


def bid(state: Placement, terms: Terms, shape: Shape, node: int) -> Bid | None:
    host, free = state.hosts[node], state.gpus[node]
    if host.make not in shape.makes or (shape.distinct and state.placing in state.on[node]):
        return None
    gpus, cpus, memory = free, state.cpus[node], state.memory[node]
    room = free_room = shape.room(gpus, cpus, memory)
    givers = _givers(state, terms, node) if terms.rate else None
    if givers:
        for giver in givers:
            gpus, cpus, memory = gpus + giver.gpus, cpus + giver.cpus, memory + giver.memory
        room = shape.room(gpus, cpus, memory)
    whole = gpus == host.gpus
    if free_room:
        waits = free - state.vacating[node] < shape.gpus
        suits = fit(shape.gpus, free, host.gpus, state.on[node])
        return Bid(0, waits, suits, free - shape.gpus, 0, 0, node, free_room, room, whole)
    if not (room and givers):
        return None
    price, disturbed, left = 0.0, 0, free - shape.gpus
    chosen = _cheapest(state, shape, node, 1, givers)
    for giver in chosen:
        price, disturbed, left = price + giver.rate * giver.gpus, disturbed + giver.total_gpus, left + giver.gpus
    # Only the GPUs that this instance needs are charged to it: what else the victims free is there for the next.
    price *= max(1, shape.gpus - free) / (left + shape.gpus - free)
    return Bid(
        price, True, Fit.STRAY if left else Fit.COMPLETES, left, disturbed, chosen[0].youth, node, 0, room, whole
    )


def in_the_way(state: Placement, terms: Terms, shape: Shape, node: int, count: int) -> list[Gang]:
    """The cheapest jobs to take out so that `count` instances fit."""
    if state.room(shape, node) >= count:
        return []
    return [giver.gang for giver in _cheapest(state, shape, node, count, _givers(state, terms, node))]


def _givers(state: Placement, terms: Terms, node: int) -> list[_Giver]:
    givers = []
    for gang, count in state.on[node].items():
        if terms.rate and gang is not state.placing and (rate := terms.rate(gang)) is not None:
            shape = gang.shape
            givers.append(
                _Giver(rate, gang.gpus, -gang.index, gang, count * shape.gpus, count * shape.cpus, count * shape.memory)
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
        gpus, cpus, memory = gpus - giver.gpus, cpus - giver.cpus, memory - giver.memory
        if gpus <= 0 and cpus <= 0 and memory <= 0:
            break
    chosen, price = [], 0.0
    for giver in reversed(taken):
        if gpus + giver.gpus <= 0 and cpus + giver.cpus <= 0 and memory + giver.memory <= 0:
            gpus, cpus, memory = gpus + giver.gpus, cpus + giver.cpus, memory + giver.memory
        else:
            chosen.append(giver)
            price += giver.rate * giver.gpus
    for giver in givers:
        enough = giver.gpus >= needed[0] and giver.cpus >= needed[1] and giver.memory >= needed[2]
        if enough and (giver.rate * giver.gpus, 1) < (price, len(chosen)):
            chosen, price = [giver], giver.rate * giver.gpus
    return chosen
