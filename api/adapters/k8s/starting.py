"""Bind a gang whole, or not at all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.k8s import actions
from gpuplan.api.adapters.k8s.gangs import JOB, Gang
from gpuplan.api.adapters.k8s.objects import Pod, parse_pod
from gpuplan.api.adapters.k8s.reading import CLAIM
from gpuplan.api.adapters.k8s.room import Room
from gpuplan.api.adapters.k8s.turn import Turn
from gpuplan.api.adapters.marks import Mark

Seats = dict[Pod, str]


def rehearse(turn: Turn, gang: Gang, mark: Mark) -> None:
    """Raises if the start would fail even with its victims gone, so that nobody is evicted in vain."""
    room, gangs = turn.rehearsal, turn.seen.gangs
    for pod in (pod for other in mark.after if other in gangs for pod in gangs[other].pods):
        room.release(pod)
    with _all_or_none(room) as seats:
        _seat_workers(room, seats, gang, mark.nodes)
        _seat_helpers(room, seats, gang, mark.nodes)
        if len(seats) > 1 or mark.after:
            actions.for_each(seats, lambda pod: actions.bind(turn.server, pod, seats[pod], {}, dry_run=True))
    # A helper may yet be given another node, so it must not stand in the way of the next start.
    for pod in gang.helpers:
        room.release(pod)


def start(turn: Turn, gang: Gang, nodes: Sequence[str]) -> None:
    """Bind the pods that are still pending. If this fails half-way, the loop calls `undo`."""
    room = turn.seen.room
    with _all_or_none(room) as seats:
        _seat_workers(room, seats, gang, nodes)
        if gang.helpers:
            with _promised_room_taken(turn):
                _seat_helpers(room, seats, gang, nodes)
    _bind(turn, gang, seats)


def start_helpers(turn: Turn, gang: Gang) -> None:
    with _all_or_none(turn.seen.room) as seats, _promised_room_taken(turn):
        _seat_helpers(turn.seen.room, seats, gang, [pod.node or "" for pod in gang.holders])
    _bind(turn, gang, seats)


def undo(turn: Turn, gang: Gang) -> None:
    """A pod cannot be unbound, only deleted. Each is read afresh: a bind that got no answer may have happened."""
    record = turn.seen.records.get(gang.id)
    fresh = [parse_pod(item) for pod in gang.pods if not pod.finished and (item := turn.server.get(pod.path))]
    for pod in fresh:
        if record and pod.running and pod.annotations.get(CLAIM) == record.claim:
            actions.delete(turn.server, pod, f"{gang.id} did not start whole.")
            turn.notices.event(pod, "LaunchFailed", f"Deleted, as {gang.id} did not start whole.")


def _seat_workers(room: Room, seats: Seats, gang: Gang, nodes: Sequence[str]) -> None:
    """Rank by rank on the planned nodes. A pod that is there already was bound before a restart."""
    if len(gang.workers) != len(nodes) or gang.missing:
        raise ClusterError("its pods have changed since the plan was made")
    for pod, node in zip(gang.workers, nodes, strict=True):
        if pod.node is None:
            if why := room.obstacle(pod, node):
                raise ClusterError(f"{pod.name} cannot be bound: {why}")
            room.take(pod, node)
            seats[pod] = node
        elif pod.node != node:
            raise ClusterError(f"{pod.name} is on {pod.node}, not on {node}")


def _seat_helpers(room: Room, seats: Seats, gang: Gang, near: Sequence[str]) -> None:
    for pod in gang.helpers:
        if (node := room.best_for_helper(pod, near)) is None:
            raise ClusterError(f"no node that {pod.name} may use has room for it")
        room.take(pod, node)
        seats[pod] = node


def _bind(turn: Turn, gang: Gang, seats: Mapping[Pod, str]) -> None:
    record = turn.seen.records.get(gang.id)
    annotations = {JOB: gang.id} | ({CLAIM: record.claim} if record and record.claim else {})
    for pod in sorted(seats, key=lambda pod: pod.gpus):
        actions.bind(turn.server, pod, seats[pod], annotations)
    until = record.mark.protected_until if record else None
    protection = f", protected until {until:%F %T %Z}" if until and until > turn.seen.now else ""
    tell = turn.notices.event
    actions.for_each(seats, lambda pod: tell(pod, "Scheduled", f"Bound to {seats[pod]} as {gang.id}{protection}."))


@contextmanager
def _all_or_none(room: Room) -> Iterator[Seats]:
    seats: Seats = {}
    try:
        yield seats
    except ClusterError:
        for pod in seats:
            room.release(pod)
        raise


@contextmanager
def _promised_room_taken(turn: Turn) -> Iterator[None]:
    """The planner knows nothing of helpers, so they must keep out of the room that it has given to others."""
    seen = turn.seen
    promised = [
        (pod, node)
        for job_id, record in seen.records.items()
        if record.mark.phase == "starting"
        for pod, node in zip(seen.gangs[job_id].workers, record.mark.nodes, strict=False)
        if not seen.room.holds(pod)
    ]
    for pod, node in promised:
        seen.room.take(pod, node)
    try:
        yield
    finally:
        for pod, _ in promised:
            seen.room.release(pod)
