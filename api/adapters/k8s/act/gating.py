"""Whether the gate is still being set. Once what sets it has been deleted, no pod may be left behind it."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterable
from dataclasses import replace

from gpuplan.api.adapters.k8s.act.actions import for_each, unless_gone
from gpuplan.api.adapters.k8s.act.notices import EXPECTED_START, STOP_AT
from gpuplan.api.adapters.k8s.client.server import Server
from gpuplan.api.adapters.k8s.objects import gates, matching
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.scope import Scope

log = logging.getLogger(__name__)

ADMISSION = "/apis/admissionregistration.k8s.io"
POLICY_VERSIONS = {"policy": "v1", "beta-policy": "v1beta1"}
"""The version of MutatingAdmissionPolicy for each way of setting gates that needs no webhook."""
CHECK_SECONDS = 5.0
_LONGEST_SERVICE_NAME = 63


class Gating:
    """For an adapter that the manifests have told which namespaces are gated."""

    def __init__(self, server: Server, scope: Scope) -> None:
        self._server, self._scope = server, scope
        self._removed, self._check_at = False, -math.inf

    def scope(self) -> Scope:
        """Without the gate, no running pod is adopted."""
        if self._scope.namespaces and time.monotonic() >= self._check_at:
            self._removed = not any(map(self._server.get, gate_setters(self._scope.scheduler)))
            self._check_at = time.monotonic() + CHECK_SECONDS
        return replace(self._scope, namespaces=frozenset()) if self._removed else self._scope

    def lift_if_removed(self, pods: Iterable[Pod]) -> bool:
        """Returns whether any pod was let go."""
        ours = [pod for pod in pods if self._removed and (pod.gated or gates.RELEASED in pod.labels)]
        if not ours or any(map(self._server.get, gate_setters(self._scope.scheduler))):
            return False
        log.warning("nothing sets the gate any more, so %d pods are left to kube-scheduler", len(ours))
        for_each(ours, lambda pod: let_go(self._server, pod))
        return True


def base_name(scheduler: str) -> str:
    """Objects take the scheduler's name, so that a watcher of another scheduler can stand beside one that applies."""
    return "gpuplan" if scheduler == "gpuplan" else f"gpuplan-{scheduler.replace('.', '-')}"


def part_name(scheduler: str, part: str) -> str:
    """That of the service, or of everything that sets or guards the `gate`."""
    return f"{base_name(scheduler)[: _LONGEST_SERVICE_NAME - len(part) - 1]}-{part}"


def gate_setters(scheduler: str) -> list[str]:
    """The addresses of the objects of which one sets the gate."""
    name = part_name(scheduler, "gate")
    bindings = (f"{version}/mutatingadmissionpolicybindings" for version in POLICY_VERSIONS.values())
    return [f"{ADMISSION}/{kind}/{name}" for kind in ("v1/mutatingwebhookconfigurations", *bindings)]


def let_go(server: Server, pod: Pod) -> None:
    """The pod is kube-scheduler's. One that was created for a node is confined to that."""
    metadata = {"uid": pod.uid, "labels": {gates.RELEASED: None}, "annotations": {EXPECTED_START: None, STOP_AT: None}}
    own_node = pod.annotations.get(gates.NODE)
    spec = gates.LIFT | (gates.pin(matching.node_terms(pod), own_node) if own_node else {})
    with unless_gone():
        server.write("PATCH", pod.path, {"metadata": metadata} | ({"spec": spec} if pod.gated else {}))
