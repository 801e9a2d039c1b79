"""What a Kubernetes node is to the planner: its state, its kind of GPU and its NVLink domain."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Literal

from gpuplan.api.adapters.k8s.matching import STATE_TAINTS
from gpuplan.api.adapters.k8s.objects import Node, is_true

DRAIN = "gpuplan/drain"
DOMAIN_LABELS = (
    "gpuplan/domain",
    "nvidia.com/gpu.clique",
    "accelerator.topograph.run/domain",
    "network.topology.nvidia.com/accelerator",
)
_TYPE_LABELS = ("nvidia.com/gpu.product", "amd.com/gpu.product-name", "cloud.google.com/gke-accelerator")
# As long as Kubernetes itself waits: a kubelet that restarts must not cost a gang its run.
_NOT_READY_GRACE = timedelta(minutes=5)


def state(node: Node, now: datetime) -> Literal["up", "cordoned", "draining", "down"]:
    keys = {taint.key for taint in node.taints}
    long_unready = not node.ready and (node.ready_changed_at is None or now - node.ready_changed_at > _NOT_READY_GRACE)
    if long_unready or "node.kubernetes.io/out-of-service" in keys:
        return "down"
    if is_true(node.labels.get(DRAIN)) or is_true(node.annotations.get(DRAIN)):
        return "draining"
    return "cordoned" if node.unschedulable or not node.ready or keys.intersection(STATE_TAINTS) else "up"


def domain(node: Node) -> str | None:
    return next(filter(None, map(node.labels.get, DOMAIN_LABELS)), None)


def gpu_type(node: Node) -> str:
    return next(filter(None, map(node.labels.get, _TYPE_LABELS)), "")
