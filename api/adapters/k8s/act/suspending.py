"""Preempting a whole workload by suspending it. Its controller deletes the pods, and counts none as failed.

Once they are on their way out it is resumed, and its new pods wait for a plan.
"""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator
from http import HTTPStatus

from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import is_true, reference
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.k8s.workloads import jobset

log = logging.getLogger(__name__)

LABEL = "gpuplan/suspended-by"
"""Set in the same write, so that whatever the adapter has suspended can be found and resumed."""
LONGEST_SUSPENSION = 60.0
_OUT_OF_REACH = (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN)


class Suspensions:
    """The workloads that the adapter has suspended."""

    def __init__(self, server: Server, scheduler: str) -> None:
        self._server, self._scheduler = server, scheduler
        self._since: dict[Reference, float] = {}
        self._search_at = -math.inf

    def suspend(self, gang: Gang, objects: Objects) -> bool:
        """False if that would stop other pods too, or not all of the gang's, or is not allowed."""
        workloads = {_suspendable(pod, objects) for pod in gang.running}
        members = set(gang.pods)
        others = (pod for pod in objects.pods if pod.live and pod.namespace == gang.pods[0].namespace)
        if None in workloads or any(pod not in members and _suspendable(pod, objects) in workloads for pod in others):
            return False
        for workload in filter(None, workloads):
            self._since.setdefault(workload, time.monotonic())
            if not _set(self._server, workload, self._scheduler):
                del self._since[workload]
                return False
        return True

    def resume(self, objects: Objects) -> None:
        """Those whose pods have been told to exit, or whose controller has not acted for a minute."""
        now = time.monotonic()
        if now > self._search_at:
            self._since = dict.fromkeys(suspended(self._server, self._scheduler), now) | self._since
            self._search_at = now + LONGEST_SUSPENSION
        namespaces = {workload.namespace for workload in self._since}
        busy = {_suspendable(pod, objects) for pod in objects.pods if pod.namespace in namespaces and pod.live}
        for workload, since in list(self._since.items()):
            if workload not in busy or now > since + LONGEST_SUSPENSION:
                resume(self._server, workload)
                del self._since[workload]


def suspended(server: Server, scheduler: str) -> Iterator[Reference]:
    """All that have the label."""
    for kind in kinds.SUSPENDABLE.values():
        try:
            items = list(server.items(kind.path(kind.versions[0]), labels=f"{LABEL}={scheduler}"))
        except ApiError as error:
            if error.status not in _OUT_OF_REACH:
                raise
        else:
            yield from (kind.named(item["metadata"]["namespace"], item["metadata"]["name"]) for item in items)


def resume(server: Server, workload: Reference) -> None:
    """Nothing happens if it has gone."""
    _set(server, workload, None)


def _set(server: Server, workload: Reference, by: str | None) -> bool:
    kind, spec = kinds.SUSPENDABLE[workload.group, workload.kind], {"suspend": by is not None}
    patch: Json = {
        "metadata": {"labels": {LABEL: by}},
        "spec": {"runPolicy": spec} if kind in kinds.KUBEFLOW_JOBS else spec,
    }
    try:
        server.write("PATCH", kind.address(workload), patch)
    except ApiError as error:
        if error.status not in (*_OUT_OF_REACH, HTTPStatus.UNPROCESSABLE_ENTITY):
            raise
        log.warning("%s %s cannot be %s: %s", workload.kind, workload.name, "suspended" if by else "resumed", error)
        return False
    return True


def _suspendable(pod: Pod, objects: Objects) -> Reference | None:
    """The topmost such workload above the pod, as a controller would undo the suspension of one that it owns."""
    found, above = None, jobset.reference(pod) or pod.owner
    while above and above != found and (above.group, above.kind) in kinds.SUSPENDABLE:
        found, item = above, objects.named.get(above, {})
        owners = (
            each for each in item.get("metadata", {}).get("ownerReferences") or [] if is_true(each.get("controller"))
        )
        above = next((reference(owner, pod.namespace, owner["name"]) for owner in owners), None)
        if above and above.kind == found.kind:
            break
    return found
