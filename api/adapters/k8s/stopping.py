"""Evict a gang whole, or not at all."""

from __future__ import annotations

import logging

from gpuplan.api.adapters.k8s import actions
from gpuplan.api.adapters.k8s.gangs import Gang
from gpuplan.api.adapters.k8s.server import ApiError
from gpuplan.api.adapters.k8s.turn import Turn
from gpuplan.api.adapters.marks import Mark

log = logging.getLogger(__name__)


def rehearse(turn: Turn, gang: Gang, mark: Mark) -> None:
    """Raises if any one eviction would be refused. What is left of a broken gang does no work, and is not spared."""
    if mark.reason == "broken_gang" or turn.seen.broken(gang):
        turn.torn.add(gang.id)
    elif gang.id not in turn.evictable:
        actions.for_each(gang.running, lambda pod: actions.evict(turn.server, pod, dry_run=True))
        turn.evictable.add(gang.id)


def stop(turn: Turn, gang: Gang, message: str) -> None:
    """A disruption budget may pass every dry run and still refuse the second pod. By then the gang is lost."""
    rehearse(turn, gang, turn.seen.mark(gang.id))
    # Helpers go first: the gang counts as stopped once its GPU pods are leaving.
    for pod in sorted(gang.running, key=lambda pod: pod.gpus):
        try:
            if actions.evict(turn.server, pod):
                turn.torn.add(gang.id)
        except ApiError as error:
            if gang.id not in turn.torn:
                raise
            log.info("deleting %s, as its gang has already lost a pod: %s", pod.id, error)
            actions.delete(turn.server, pod, message)
    actions.for_each(gang.running, lambda pod: turn.notices.event(pod, "Preempted", message))
