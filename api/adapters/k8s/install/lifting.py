"""Going back: no new pod gets the gate, every gate is lifted, and the pods that run are no longer the adapter's."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from http import HTTPStatus

from gpuplan.api.adapters.k8s.act import suspending
from gpuplan.api.adapters.k8s.act.actions import for_each
from gpuplan.api.adapters.k8s.act.gating import ADMISSION, gate_setters, let_go, part_name
from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from gpuplan.api.adapters.k8s.objects import gates, kinds
from gpuplan.api.adapters.k8s.objects.pod import Pod, parse_pod

SETTLING_SECONDS = 2.0
"""An API server takes a moment to notice that a webhook or a policy has gone."""
_ROUNDS = 10


@dataclass
class Lifted:
    """The pods that were changed, by namespace and name."""

    waiting: set[str] = field(default_factory=set)
    placed: set[str] = field(default_factory=set)
    pinned: dict[str, str] = field(default_factory=dict)
    """Those of `placed` that are not bound yet, each with its node. A pin cannot be taken off."""


def lift_all(server: Server, scheduler: str) -> Lifted:
    """May be repeated. Raises `ApiError` if pods go on being given the gate."""
    guards = (
        f"{ADMISSION}/v1/validatingadmissionpolicybindings/{part_name(scheduler, part)}" for part in ("gate", "stay")
    )
    for address in (*gate_setters(scheduler), *guards):
        _delete(server, address)
    lifted = Lifted()
    for attempt in range(_ROUNDS):
        pods = (parse_pod(item) for item in server.items(kinds.POD.path("v1")))
        ours = [pod for pod in pods if pod.gated or gates.RELEASED in pod.labels]
        if attempt and not ours:
            for workload in suspending.suspended(server, scheduler):
                suspending.resume(server, workload)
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
        server.write("DELETE", path, {})
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise


def _let_go(server: Server, pod: Pod, lifted: Lifted) -> None:
    let_go(server, pod)
    name = f"{pod.namespace}/{pod.name}"
    if pod.gated:
        lifted.waiting.add(name)
    elif pod.running:
        lifted.placed.add(name)
    if pod.running and not pod.bound:
        lifted.pinned[name] = pod.node or ""
