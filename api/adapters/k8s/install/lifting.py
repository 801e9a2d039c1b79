"""Going back: no new pod gets the gate, every gate is lifted, and the pods that run are no longer the adapter's."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from http import HTTPStatus

from gpuplan.api.adapters.k8s.act.actions import for_each, unless_gone
from gpuplan.api.adapters.k8s.act.notices import EXPECTED_START, STOP_AT
from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from gpuplan.api.adapters.k8s.install.manifests import POLICY_VERSIONS, gate_name
from gpuplan.api.adapters.k8s.objects import gates, kinds
from gpuplan.api.adapters.k8s.objects.pod import Pod, parse_pod

SETTLING_SECONDS = 2.0
"""An API server takes a moment to notice that a webhook or a policy has gone."""
_ROUNDS = 10
_ADMISSION = "/apis/admissionregistration.k8s.io"


@dataclass
class Lifted:
    """The pods that were changed, by namespace and name."""

    waiting: set[str] = field(default_factory=set)
    placed: set[str] = field(default_factory=set)
    pinned: dict[str, str] = field(default_factory=dict)
    """Those of `placed` that are not bound yet, each with its node. A pin cannot be taken off."""


def lift_all(server: Server, scheduler: str) -> Lifted:
    """May be repeated. Raises `ApiError` if pods go on being given the gate."""
    name = gate_name(scheduler)
    _delete(server, f"v1/mutatingwebhookconfigurations/{name}")
    for version in POLICY_VERSIONS.values():
        _delete(server, f"{version}/mutatingadmissionpolicybindings/{name}")
    _delete(server, f"v1/validatingadmissionpolicybindings/{name}")
    lifted = Lifted()
    for attempt in range(_ROUNDS):
        pods = (parse_pod(item) for item in server.items(kinds.POD.path("v1")))
        ours = [pod for pod in pods if pod.gated or gates.RELEASED in pod.labels]
        if attempt and not ours:
            return lifted
        # An adapter that is in the middle of a start would take back the pods that are still its own.
        for gated in (False, True):
            for_each([pod for pod in ours if pod.gated == gated], lambda pod: _let_go(server, pod, lifted))
        time.sleep(SETTLING_SECONDS)
    raise ApiError(
        f"{len(lifted.waiting):,} gates were lifted, but new pods still get {gates.GATE}. Take it out of their "
        "templates; or, if gpuplan was installed with --scheduler-name, pass that here too"
    )


def _delete(server: Server, path: str) -> None:
    try:
        server.write("DELETE", f"{_ADMISSION}/{path}", {})
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise


def _let_go(server: Server, pod: Pod, lifted: Lifted) -> None:
    metadata = {"uid": pod.uid, "labels": {gates.RELEASED: None}, "annotations": {EXPECTED_START: None, STOP_AT: None}}
    name = f"{pod.namespace}/{pod.name}"
    with unless_gone():
        server.write("PATCH", pod.path, {"metadata": metadata} | ({"spec": gates.LIFT} if pod.gated else {}))
        if pod.gated:
            lifted.waiting.add(name)
        elif pod.running:
            lifted.placed.add(name)
        if pod.running and not pod.bound:
            lifted.pinned[name] = pod.node or ""
