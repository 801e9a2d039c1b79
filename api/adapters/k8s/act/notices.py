"""Tell a pod's owner what happens to it: a condition and its expected start while it waits, a warning, and events."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http import HTTPStatus

from gpuplan.api.adapters.k8s.act.actions import Actions, condition, unless_gone
from gpuplan.api.adapters.k8s.client.server import ApiBusy, ApiError
from gpuplan.api.adapters.k8s.objects.fields import stamp
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.marks import Mark, clock

log = logging.getLogger(__name__)

EXPECTED_START = "gpuplan/expected-start"
STOP_AT = "gpuplan/stop-at"

# A burst of new pods is told over several epochs.
_PODS_PER_EPOCH = 250
_MESSAGE_CHARACTERS = 1000
# Autoscalers add nodes for `Unschedulable` pods, and more nodes would not help these.
_REASONS = {"unplannable": "Unplannable", "launch_failed": "LaunchFailed", "starting": "Starting"}


class Notices:
    """Only a warning matters enough to hold up a plan. The rest waits for a later epoch if the server is busy."""

    def __init__(self, actions: Actions, scheduler: str) -> None:
        self._actions, self._scheduler = actions, scheduler
        self._told: dict[str, str] = {}
        self._busy = False

    def new_epoch(self) -> None:
        """Start the ration afresh."""
        self._told.clear()
        self._busy = False

    def is_due(self, pod: Pod, mark: Mark) -> bool:
        """Whether the pod shows something else than this mark, and is to be told in this epoch."""
        message = _message(mark)
        if not mark.message or self._shown(pod) == message or len(self._told) >= _PODS_PER_EPOCH:
            return False
        self._told[pod.uid] = message
        return True

    def waiting(self, pod: Pod, mark: Mark) -> None:
        """The condition follows the message. An event marks only a change of reason."""
        reason = "SchedulingGated" if pod.gated else _REASONS.get(mark.reason, "Unschedulable")
        expected = _second(mark.expected_start)
        annotations = {} if expected == pod.annotations.get(EXPECTED_START) else {EXPECTED_START: expected}
        with self._dispensable(pod):
            if not self._busy:
                self._actions.show(pod, annotations, condition(pod, "PodScheduled", "False", reason, _message(mark)))
                if not pod.conditions.get("PodScheduled", {}).get("message", "").startswith(f"{mark.reason}: "):
                    self.event(pod, "Starting" if mark.phase == "starting" else "FailedScheduling", _message(mark))

    def warn(self, pod: Pod, stop_at: datetime, message: str) -> None:
        """An annotation is what a container can watch, through the downward API. Raises if it cannot be written."""
        with unless_gone():
            self._actions.show(pod, {STOP_AT: _second(stop_at)})
            self.event(pod, "StopScheduled", f"Stops at {clock(stop_at)}. {message}".strip())

    def running(self, pod: Pod, stop_at: datetime | None) -> None:
        """Keep a running pod's annotations true. A stop may be called off, or announced again."""
        outdated = pod.annotations.get(STOP_AT) != _second(stop_at) or EXPECTED_START in pod.annotations
        if outdated and not self._busy:
            with self._dispensable(pod):
                self._actions.show(pod, {STOP_AT: _second(stop_at), EXPECTED_START: None})

    def event(self, pod: Pod, reason: str, message: str) -> None:
        """Record what `kubectl describe pod` lists."""
        now = stamp(datetime.now(UTC))
        subject = {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        event = {
            "metadata": {"generateName": f"{pod.name[:50].rstrip('.-')}-"},
            "involvedObject": subject,
            "type": "Normal" if reason in ("Starting", "Scheduled", "Released") else "Warning",
            "reason": reason,
            "message": message[:_MESSAGE_CHARACTERS],
            "source": {"component": self._scheduler},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with self._dispensable(pod):
            if not self._busy:
                self._actions.server.write("POST", f"/api/v1/namespaces/{pod.namespace}/events", event)

    def _shown(self, pod: Pod) -> str:
        return self._told.get(pod.uid) or str(pod.conditions.get("PodScheduled", {}).get("message", ""))

    @contextmanager
    def _dispensable(self, pod: Pod) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            self._busy |= isinstance(error, ApiBusy)
            if error.status != HTTPStatus.NOT_FOUND:
                log.warning("the reason could not be shown on %s: %s", pod.id, error)


def _message(mark: Mark) -> str:
    expected = f" Expected start: {clock(mark.expected_start)}." if mark.expected_start else ""
    return f"{mark.reason}: {mark.message}"[:_MESSAGE_CHARACTERS] + expected


def _second(time: datetime | None) -> str | None:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if time else None
