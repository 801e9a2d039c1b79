"""Tell a pod's owner what happens to it: a condition while it waits, and events. Neither may hold up a plan."""

from __future__ import annotations

import logging
from datetime import UTC, datetime
from http import HTTPStatus

from gpuplan.api.adapters.k8s.actions import set_condition
from gpuplan.api.adapters.k8s.objects import Pod, stamp
from gpuplan.api.adapters.k8s.server import ApiError, Server
from gpuplan.api.adapters.marks import Mark

log = logging.getLogger(__name__)

# A burst of new pods is told over several epochs.
_PODS_PER_EPOCH = 250
_MESSAGE_CHARACTERS = 1000
# Autoscalers add nodes for `Unschedulable` pods, and more nodes would not help these.
_REASONS = {"unplannable": "Unplannable", "launch_failed": "LaunchFailed", "starting": "Starting"}


class Notices:
    def __init__(self, server: Server, scheduler: str) -> None:
        self._server, self._scheduler = server, scheduler
        self._told: dict[str, str] = {}

    def new_epoch(self) -> None:
        self._told.clear()

    def waiting(self, pod: Pod, mark: Mark) -> None:
        """The condition follows the message. An event marks only a change of reason."""
        shown = self._told.get(pod.uid) or pod.conditions.get("PodScheduled", {}).get("message", "")
        message = f"{mark.reason}: {mark.message}"[:_MESSAGE_CHARACTERS]
        if not mark.message or pod.gated or shown == message or len(self._told) >= _PODS_PER_EPOCH:
            return
        self._told[pod.uid] = message
        try:
            set_condition(
                self._server, pod, "PodScheduled", "False", _REASONS.get(mark.reason, "Unschedulable"), message
            )
        except ApiError as error:
            _note(pod, error)
            return
        if not shown.startswith(f"{mark.reason}: "):
            self.event(pod, "Starting" if mark.phase == "starting" else "FailedScheduling", message)

    def event(self, pod: Pod, reason: str, message: str) -> None:
        now = stamp(datetime.now(UTC))
        subject = {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        event = {
            "metadata": {"generateName": f"{pod.name[:50].rstrip('.-')}-"},
            "involvedObject": subject,
            "type": "Normal" if reason in ("Starting", "Scheduled") else "Warning",
            "reason": reason,
            "message": message[:_MESSAGE_CHARACTERS],
            "source": {"component": self._scheduler},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            self._server.write("POST", f"/api/v1/namespaces/{pod.namespace}/events", event)
        except ApiError as error:
            _note(pod, error)


def _note(pod: Pod, error: ApiError) -> None:
    if error.status != HTTPStatus.NOT_FOUND:
        log.warning("the reason could not be shown on %s: %s", pod.id, error)
