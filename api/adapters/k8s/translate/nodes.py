"""What a Kubernetes node is to the planner: its state, its kind of GPU, its NVLink domain and its maintenance."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from typing import Literal

from gpuplan.api.adapters.k8s.objects.fields import is_true, moment
from gpuplan.api.adapters.k8s.objects.matching import STATE_TAINTS
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.resources import is_gpu
from gpuplan.models.schema import Maintenance, limits

DRAIN = "gpuplan/drain"
MAINTENANCE = "gpuplan/maintenance"
CLIQUE = "nvidia.com/gpu.clique"
DOMAIN_LABELS = (
    "gpuplan/domain",
    CLIQUE,
    "accelerator.topograph.run/domain",
    "network.topology.nvidia.com/accelerator",
)
_TYPE_LABELS = (
    *("nvidia.com/gpu.product", "amd.com/gpu.product-name", "cloud.google.com/gke-accelerator"),
    *("gpu.nvidia.com/class", "gpu.nvidia.com/model", "nebius.com/gpu-name", "aliyun.accelerator/nvidia_name"),
    *("karpenter.k8s.aws/instance-gpu-name", "eks.amazonaws.com/instance-gpu-name", "k8s.amazonaws.com/accelerator"),
    *("karpenter.azure.com/sku-gpu-name", "skypilot.co/accelerator"),
)
# As long as Kubernetes itself waits: a kubelet that restarts must not cost a gang its run.
_NOT_READY_GRACE = timedelta(minutes=5)


def state(node: KubeNode, now: datetime) -> Literal["up", "cordoned", "draining", "down"]:
    """The node's state, in the planner's words."""
    keys = {taint.key for taint in node.taints}
    long_unready = not node.ready and (node.ready_changed_at is None or now - node.ready_changed_at > _NOT_READY_GRACE)
    if long_unready or "node.kubernetes.io/out-of-service" in keys:
        return "down"
    if is_true(node.labels.get(DRAIN)) or is_true(node.annotations.get(DRAIN)):
        return "draining"
    return "cordoned" if node.unschedulable or not node.ready or keys.intersection(STATE_TAINTS) else "up"


def domain(node: KubeNode) -> str | None:
    """Its NVLink domain, if it is in one."""
    return next(filter(None, map(node.labels.get, DOMAIN_LABELS)), None)


def gpu_type(node: KubeNode) -> str:
    """From its labels, or else from its devices, or else from the name that its GPUs go by."""
    if not node.has_gpus:
        return ""
    renamed = (re.sub(r"^.*/(nvidia-)?(gpu[-_.]?)?", "", name) for name in node.allocatable if is_gpu(name))
    return next(filter(None, (*map(node.labels.get, _TYPE_LABELS), node.product, *renamed)), "")


def maintenance(node: KubeNode) -> list[Maintenance]:
    """The windows in its annotation: `START/END`, with commas between them. Raises `ValueError` for anything else."""
    windows = []
    for window in filter(str.strip, re.split(r"[,;\n]", node.annotations.get(MAINTENANCE, ""))):
        first, _, second = window.partition("/")
        start, end = moment(first.strip()), moment(second.strip())
        if not (start and end):
            raise ValueError(f"{window.strip()[:60]!r} is not START/END")
        if end <= start:
            raise ValueError(f"{window.strip()[:60]!r} does not end after it starts")
        windows.append(Maintenance(start=start, end=end))
    return windows[: limits.WINDOWS]
