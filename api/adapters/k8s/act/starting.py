"""Start a gang whole, or not at all: lift each pod's gate and pin it, or bind it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.k8s.act.actions import for_each
from gpuplan.api.adapters.k8s.act.notices import EXPECTED_START
from gpuplan.api.adapters.k8s.act.writer import Writer
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.translate.gangs import JOB, Gang
from gpuplan.api.adapters.k8s.translate.neighbours import has_any
from gpuplan.api.adapters.k8s.translate.reading import CLAIM
from gpuplan.api.adapters.k8s.translate.room import NodeRoom
from gpuplan.api.adapters.marks import Mark, clock


def rehearse(writer: Writer, gang: Gang, mark: Mark) -> None:
    """Raises if the start would fail even with its victims gone, so that nobody is evicted in vain."""
    room, seen = writer.rehearsal, writer.seen
    victims = [seen.gangs[other] for other in mark.after if other in seen.gangs]
    exiting = (
        [pod for pod in seen.tenants if f"{pod.id}/exiting" in mark.after] if len(victims) < len(mark.after) else []
    )
    for pod in (*exiting, *(pod for victim in victims for pod in (*victim.pods, *victim.seats))):
        room.release(pod)
    if not (seats := writer.seats(gang, mark)):
        raise ClusterError("its pods have changed since the plan was made")
    for pod, node in seats.items():
        newly_barred = room.neighbours.off_limits(pod) - seen.room.neighbours.off_limits(pod)
        if node in room.nodes and has_any(room.nodes[node], newly_barred):
            writer.crowded_out[gang.id] = (
                f"{gang.id} may not lie beside a job that has just started, and is planned again."
            )
    with _taken(room, seats):
        if len(seats) > 1 or mark.after:
            existing = [pod for pod in seats if pod.uid]
            for_each(existing, lambda pod: _place(writer, pod, seats[pod], {}, dry_run=True))


def start(writer: Writer, gang: Gang, nodes: Sequence[str]) -> None:
    """Place the pods that are still pending. If this fails half-way, the loop calls `undo`."""
    seen = writer.seen
    seats = seen.planned_seats(gang)
    placed = [pod for pod in seen.claimed(gang) if pod.running]
    unseated = [pod for pod in gang.unplaced if pod not in seats and pod not in gang.optional]
    if not placed and (gang.missing or len(seats) < len(nodes) or any(pod.accelerated for pod in unseated)):
        raise ClusterError("its pods have changed since the plan was made")
    if len(placed) + len(seats) < len(nodes):
        raise ClusterError("it has lost a pod since its start began")
    fill_seats(writer, gang, seats)


def fill_seats(writer: Writer, gang: Gang, seats: Mapping[Pod, str]) -> None:
    """Place those of these pods that exist. Those with no GPU go first, so that GPUs are held as briefly as can be."""
    room = writer.seen.room
    for pod in seats:
        room.release(pod)
    with _taken(room, seats):
        existing = {pod: node for pod, node in seats.items() if pod.uid and not pod.held}
    _place_all(writer, gang, existing)


def start_helpers(writer: Writer, gang: Gang) -> None:
    """Start the pods that need no GPU and no plan. Behind a gate, kube-scheduler chooses their nodes."""
    room, near = writer.seen.room, [pod.node or "" for pod in gang.holders]
    seats: dict[Pod, str | None] = dict.fromkeys(gang.helpers)
    with _promised_room_taken(writer):
        for pod in filter(writer.seen.scope.binds, gang.helpers):
            if (node := room.best_for_helper(pod, near)) is None:
                for other in gang.helpers:
                    room.release(other)
                raise ClusterError(f"no node that {pod.name} may use has room for it")
            room.take(pod, node)
            seats[pod] = node
    _place_all(writer, gang, seats)


def undo(writer: Writer, gang: Gang) -> None:
    """A pin or a binding is for good, so the pod is evicted. Each is read afresh, in case a write got no answer."""
    if not gang.comes_back:
        return
    record = writer.seen.records.get(gang.id)
    for pod in filter(None, [writer.actions.fresh(pod) for pod in gang.pods if not pod.finished]):
        of_this_start = not pod.bound or (record and pod.annotations.get(CLAIM) == record.claim)
        # An operator who has just lifted all gates has taken it from the adapter.
        if pod.running and of_this_start and writer.seen.scope.manages(pod):
            writer.actions.evict(pod)
            writer.notices.event(pod, "LaunchFailed", f"Evicted, as {gang.id} did not start whole.")


def _place_all(writer: Writer, gang: Gang, seats: Mapping[Pod, str | None]) -> None:
    record = writer.seen.records.get(gang.id)
    annotations = {JOB: gang.id} | ({CLAIM: record.claim} if record and record.claim else {})
    for pod in sorted(seats, key=lambda pod: pod.accelerated):
        _place(writer, pod, seats[pod], annotations)
    until = record.mark.protected_until if record else None
    protection = f", protected until {clock(until)}" if until and until > writer.seen.now else ""

    def tell(pod: Pod) -> None:
        reason, verb = ("Scheduled", "Bound") if writer.seen.scope.binds(pod) else ("Released", "Released")
        writer.notices.event(pod, reason, f"{verb} to {seats[pod] or 'any node'} as {gang.id}{protection}.")

    for_each(seats, tell)


def _place(writer: Writer, pod: Pod, node: str | None, annotations: Mapping[str, str], dry_run: bool = False) -> None:
    binds = writer.seen.scope.binds(pod)
    if pod.gated:
        writer.actions.release(pod, None if binds else node, {**annotations, EXPECTED_START: None}, dry_run)
    # A gate would fail the dry run of a binding.
    if binds and node and not (dry_run and pod.gated):
        writer.actions.bind(pod, node, annotations, dry_run)


@contextmanager
def _taken(room: NodeRoom, seats: Mapping[Pod, str]) -> Iterator[None]:
    """Takes all the seats, or raises and takes none."""
    try:
        for pod, node in seats.items():
            if why := room.obstacle(pod, node):
                raise ClusterError(f"{pod.name} cannot be placed: {why}")
            room.take(pod, node)
        yield
    except ClusterError:
        for pod in seats:
            room.release(pod)
        raise


@contextmanager
def _promised_room_taken(writer: Writer) -> Iterator[None]:
    """No plan knows of these helpers, so they must keep out of the room that one has given to others."""
    seen = writer.seen
    starting = (seen.gangs[job_id] for job_id, record in seen.records.items() if record.mark.phase == "starting")
    promised = [seat for gang in starting for seat in seen.planned_seats(gang).items() if not seen.room.holds(seat[0])]
    for pod, node in promised:
        seen.room.take(pod, node)
    try:
        yield
    finally:
        for pod, _ in promised:
            seen.room.release(pod)
