"""What a scheduler owes its pods apart from any plan. It goes on while the service is down."""

from __future__ import annotations

import logging
from datetime import timedelta

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.k8s import starting
from gpuplan.api.adapters.k8s.demands import check_pods
from gpuplan.api.adapters.k8s.gangs import Gang
from gpuplan.api.adapters.k8s.groups import Unplannable
from gpuplan.api.adapters.k8s.turn import Turn
from gpuplan.api.adapters.marks import Mark

log = logging.getLogger(__name__)

# The kubelet retries a failed pull, and registries have bad minutes.
PULL_PATIENCE = timedelta(minutes=5)
# Longer than a controller takes to replace evicted pods, and than the longest back-off.
KEEP_RECORDS = timedelta(hours=2)


def tend(turn: Turn) -> bool:
    """Returns whether any pod was bound or deleted."""
    changed = False
    for gang in turn.seen.gangs.values():
        try:
            changed |= _back_off_failed_launch(turn, gang) or _bind_without_plan(turn, gang)
        except (ClusterError, Unplannable) as error:
            log.warning("%s is left as it is: %s", gang.id, error)
    turn.show(turn.seen.records)
    _forget_the_departed(turn)
    return changed


def _back_off_failed_launch(turn: Turn, gang: Gang) -> bool:
    """The kubelet has turned a pod away, or has long been unable to create its containers."""
    mark, now, claimed = turn.seen.mark(gang.id), turn.seen.now, turn.seen.claimed(gang)
    overdue = (pod for pod in claimed if pod.finished or now - (pod.started_at or now) > PULL_PATIENCE)
    if mark.phase in ("starting", "running") and (pod := next((pod for pod in overdue if pod.launch_fault), None)):
        failed = Mark(reason="launch_failed", failures=mark.failures).backed_off(now)
        why = f"{gang.id} failed to launch ({pod.launch_fault} on {pod.node})."
        message = f"{why} It is tried again after {failed.not_before:%F %T %Z}."
        log.warning("%s", message)
        turn.record({gang.id: failed.but(message=message)})
    # This also catches an undo that was cut short.
    if turn.seen.mark(gang.id).reason == "launch_failed" and any(pod.running for pod in claimed):
        starting.undo(turn, gang)
        return True
    return False


def _bind_without_plan(turn: Turn, gang: Gang) -> bool:
    """Pods that need no GPU: a gang of such pods alone, or a launcher that was created after its workers."""
    seen, mark = turn.seen, turn.seen.mark(gang.id)
    if not gang.helpers or (gang.workers and not gang.holders) or gang.held or gang.missing or gang.fault:
        return False
    if gang.id in seen.observation.unplannable or (mark.not_before and not gang.holders and mark.not_before > seen.now):
        return False
    lost_one = any(pod.phase == "Failed" for pod in seen.claimed(gang)) or any(pod.gone_by for pod in gang.holders)
    incomplete = len(gang.running) + len(gang.helpers) < gang.needs
    if gang.holders and (lost_one or incomplete or mark.phase == "stopping"):
        return False
    check_pods(gang.helpers, seen.objects)
    starting.start_helpers(turn, gang)
    log.info("bound %s without a plan: no GPU is needed", ", ".join(pod.id for pod in gang.helpers))
    return True


def _forget_the_departed(turn: Turn) -> None:
    live = {gang.id for gang in turn.seen.gangs.values() if not all(pod.finished for pod in gang.pods)}
    old = (record for record in turn.records.by_job.values() if record.written_at < turn.seen.now - KEEP_RECORDS)
    turn.records.store({record.job: None for record in old if record.job not in live})
