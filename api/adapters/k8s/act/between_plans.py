"""What the adapter owes its pods apart from any plan. It goes on while the service is down."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from gpuplan.api.adapters.cluster import ClusterBusy, ClusterError
from gpuplan.api.adapters.k8s.act import starting
from gpuplan.api.adapters.k8s.act.writer import Writer
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.translate.demands import check_pods
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.k8s.translate.reading import BINDING_PATIENCE, LEADER_PATIENCE
from gpuplan.api.adapters.marks import Mark, clock

log = logging.getLogger(__name__)

# The kubelet retries a failed pull, and registries have bad minutes.
PULL_PATIENCE = timedelta(minutes=5)
# Longer than a controller takes to replace evicted pods, and than the longest back-off.
KEEP_RECORDS = timedelta(hours=2)


def tend(writer: Writer, faults: dict[str, datetime]) -> bool:
    """Returns whether any pod was started or evicted. `faults` has when each failing launch was first seen."""
    changed, seen = False, writer.seen
    failing = {pod.uid: faults.get(pod.uid, seen.now) for pod in seen.objects.pods if pod.launch_fault}
    faults.clear()
    faults.update(failing)
    writer.suspensions.resume(seen.objects)
    _adopt(writer)
    for gang in writer.seen.gangs.values():
        try:
            changed |= _back_off_failed_launch(writer, gang, faults) or _seat_followers(writer, gang)
            changed |= _start_without_plan(writer, gang)
        except ClusterBusy:
            raise
        except (ClusterError, Unplannable) as error:
            log.warning("%s is left as it is: %s", gang.id, error)
        if (mark := writer.seen.mark(gang.id)).phase == "running":
            for pod in gang.running:
                writer.notices.running(pod, mark.stop_at)
    writer.show(writer.seen.records)
    _forget_the_departed(writer)
    return changed


def _adopt(writer: Writer) -> None:
    """A run that no plan started gets a record, which keeps its start when its first pod has gone."""
    seen = writer.seen
    runs = (gang for gang in seen.gangs.values() if not gang.filler and any(pod.running for pod in gang.holders))
    new = [
        gang
        for gang in runs
        if seen.mark(gang.id).phase == "waiting" and gang.id not in writer.snapshot.observation.launching
    ]
    adopted = Mark(phase="running", reason="running", message="No plan started it.", since=seen.now)
    writer.record(
        {gang.id: adopted for gang in new if seen.mark(gang.id).reason != "launch_failed" or not gang.comes_back}
    )


def _back_off_failed_launch(writer: Writer, gang: Gang, faults: Mapping[str, datetime]) -> bool:
    """A pod that would not come back is left to the kubelet, which goes on trying."""
    seen, mark = writer.seen, writer.seen.mark(gang.id)
    if not gang.comes_back:
        return False
    for pod, why in _launch_faults(writer, gang, faults) if mark.phase in ("starting", "running") else ():
        if pod and gang.replaces_lost and (pod.created_at or seen.now) > seen.started_at(gang):
            # It joined later, and the others have work to lose.
            writer.actions.evict(pod)
            writer.notices.event(pod, "LaunchFailed", f"Evicted: {why}.")
            return True
        failed = mark.afresh(reason="launch_failed").backed_off(seen.now)
        message = f"{gang.id} failed to launch ({why}). It is tried again after {clock(failed.not_before)}."
        log.warning("%s", message)
        writer.record({gang.id: failed.but(message=message)})
        break
    # This also catches an undo that was cut short.
    if seen.mark(gang.id).reason == "launch_failed" and any(pod.running for pod in seen.claimed(gang)):
        starting.undo(writer, gang)
        return True
    return False


def _launch_faults(writer: Writer, gang: Gang, faults: Mapping[str, datetime]) -> Iterator[tuple[Pod | None, str]]:
    """The kubelet has turned a pod away or has long been unable to create it, or some pods have never come."""
    seen = writer.seen
    for pod in seen.claimed(gang):
        if pod.launch_fault and pod.finished:
            if not (gang.replaces_lost and any(other.running for other in gang.holders)):
                yield None, f"{pod.launch_fault} on {pod.node}"
        elif pod.launch_fault and pod.running and seen.now - faults[pod.uid] >= PULL_PATIENCE:
            yield pod, f"{pod.launch_fault} on {pod.node}"
        elif pod.running and not pod.bound and seen.now - (pod.started_at or seen.now) > BINDING_PATIENCE:
            yield pod, f"kube-scheduler did not bind {pod.name} to {pod.node}"
    if gang.seats and seen.now - seen.started_at(gang) > LEADER_PATIENCE and not gang.replaces_lost:
        yield None, f"{len(gang.seats)} of its pods never followed their leader"


def _seat_followers(writer: Writer, gang: Gang) -> bool:
    """Pods that were created only after their leader had its node go to the nodes that were planned for them."""
    record = writer.seen.records.get(gang.id)
    if record is None or not record.leader_first:
        return False
    if arrived := {pod: node for pod, node in gang.seats.items() if pod.uid and not pod.held}:
        starting.fill_seats(writer, gang, arrived)
        log.info("%d more pods of %s have followed their leader", len(arrived), gang.id)
    elif record.mark.phase == "running" and not gang.seats:
        writer.record({gang.id: record.mark})
    return bool(arrived)


def _start_without_plan(writer: Writer, gang: Gang) -> bool:
    """Pods that need no GPU: a gang of such pods alone, or a launcher that was created after its workers."""
    seen, mark = writer.seen, writer.seen.mark(gang.id)
    if not gang.helpers or gang.seats or (gang.needs_plan and not gang.holders) or gang.held:
        return False
    if gang.missing and not (gang.holders and gang.replaces_lost):
        return False
    backing_off = mark.not_before and mark.not_before > seen.now and mark.phase == "waiting"
    if gang.fault or backing_off or gang.id in writer.snapshot.observation.unplannable:
        return False
    lost_one = any(pod.phase == "Failed" for pod in seen.claimed(gang)) or any(pod.gone_by for pod in gang.holders)
    incomplete = len(gang.running) + len(gang.helpers) < gang.needs
    mends = gang.comes_back and gang.replaces_lost and any(pod.running for pod in gang.holders)
    if gang.holders and (((lost_one or incomplete) and not mends) or mark.phase == "stopping"):
        return False
    check_pods(gang.helpers, seen.objects, seen.scope)
    starting.start_helpers(writer, gang)
    log.info("started %s without a plan: no GPU is needed", ", ".join(pod.id for pod in gang.helpers))
    return True


def _forget_the_departed(writer: Writer) -> None:
    live = {gang.id for gang in writer.seen.gangs.values() if not all(pod.finished for pod in gang.pods)}
    old = (record for record in writer.records.by_job.values() if record.written_at < writer.seen.now - KEEP_RECORDS)
    writer.records.store({record.job: None for record in old if record.job not in live})
