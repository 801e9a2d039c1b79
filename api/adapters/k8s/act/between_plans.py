"""What the adapter owes its pods apart from any plan. It goes on while the service is down."""

from __future__ import annotations

import logging
from datetime import timedelta

from gpuplan.api.adapters.cluster import ClusterBusy, ClusterError
from gpuplan.api.adapters.k8s.act import starting
from gpuplan.api.adapters.k8s.act.writer import Writer
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.translate.demands import check_pods
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.marks import clock

log = logging.getLogger(__name__)

# The kubelet retries a failed pull, and registries have bad minutes.
PULL_PATIENCE = timedelta(minutes=5)
# A leader may have to load a model before its workers are created.
LEADER_PATIENCE = timedelta(minutes=30)
# Longer than a controller takes to replace evicted pods, and than the longest back-off.
KEEP_RECORDS = timedelta(hours=2)


def tend(writer: Writer) -> bool:
    """Returns whether any pod was started or deleted."""
    changed = False
    for gang in writer.seen.gangs.values():
        try:
            changed |= _back_off_failed_launch(writer, gang) or _seat_followers(writer, gang)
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


def _back_off_failed_launch(writer: Writer, gang: Gang) -> bool:
    seen, mark = writer.seen, writer.seen.mark(gang.id)
    if mark.phase in ("starting", "running") and (why := _launch_fault(writer, gang)):
        failed = mark.afresh(reason="launch_failed").backed_off(seen.now)
        message = f"{gang.id} failed to launch ({why}). It is tried again after {clock(failed.not_before)}."
        log.warning("%s", message)
        writer.record({gang.id: failed.but(message=message)})
    # This also catches an undo that was cut short.
    if seen.mark(gang.id).reason == "launch_failed" and any(pod.running for pod in seen.claimed(gang)):
        starting.undo(writer, gang)
        return True
    return False


def _launch_fault(writer: Writer, gang: Gang) -> str | None:
    """The kubelet has turned a pod away or has long been unable to create it, or some pods have never come."""
    seen = writer.seen
    for pod in seen.claimed(gang):
        if pod.launch_fault or not pod.bound:
            overdue = seen.now - (pod.started_at or seen.now) > PULL_PATIENCE
            if pod.launch_fault and (overdue or pod.finished):
                return f"{pod.launch_fault} on {pod.node}"
            if overdue and pod.running and not pod.bound:
                return f"kube-scheduler did not bind {pod.name} to {pod.node}"
    if gang.seats and seen.now - seen.started_at(gang) > LEADER_PATIENCE:
        return f"{len(gang.seats)} of its pods never followed their leader"
    return None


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
    if not gang.helpers or gang.seats or (gang.needs_plan and not gang.holders) or gang.held or gang.missing:
        return False
    backing_off = mark.not_before and mark.not_before > seen.now and mark.phase == "waiting"
    if gang.fault or backing_off or gang.id in writer.snapshot.observation.unplannable:
        return False
    lost_one = any(pod.phase == "Failed" for pod in seen.claimed(gang)) or any(pod.gone_by for pod in gang.holders)
    incomplete = len(gang.running) + len(gang.helpers) < gang.needs
    if gang.holders and (lost_one or incomplete or mark.phase == "stopping"):
        return False
    check_pods(gang.helpers, seen.objects, seen.scope)
    starting.start_helpers(writer, gang)
    log.info("started %s without a plan: no GPU is needed", ", ".join(pod.id for pod in gang.helpers))
    return True


def _forget_the_departed(writer: Writer) -> None:
    live = {gang.id for gang in writer.seen.gangs.values() if not all(pod.finished for pod in gang.pods)}
    old = (record for record in writer.records.by_job.values() if record.written_at < writer.seen.now - KEEP_RECORDS)
    writer.records.store({record.job: None for record in old if record.job not in live})
