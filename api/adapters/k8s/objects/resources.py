"""What a pod asks of a node, counted as kube-scheduler counts it. Amounts are whole thousandths."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

Amounts = Counter[str]

ONE = 1000
GIB = 2**30 * ONE
GPUS = "GPUs"
"""Stands beside the resources that are whole GPUs, and holds their total."""
NVIDIA_GPU = "nvidia.com/gpu"
HOST_PORT = "host port "

_HUGE = 10**24
_QUANTITY = re.compile(r"([+]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)([KMGTPE]i|[numkMGTPE]|)")
_SCALES = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", start=1)},
}
_SLICE = re.compile(r"(gpu\.)?nvidia\.com/(mig[-_].*|.*[-_.]shared)|amd\.com/[cdqt]px_nps\d")
# A device plugin may be told to name GPUs after their product: nvidia.com/gpu-l40, nvidia.com/a100.
_WHOLE_GPU = re.compile(
    r"(nvidia|amd)\.com/(gpu([-_.].+)?|(tesla|rtx|gb|gh|mi|[abhltv])[-_]?\d.*)|alpha\.kubernetes\.io/nvidia-gpu",
    re.IGNORECASE,
)
_LIKE_A_GPU = re.compile(r"(?!.*(rdma|nic|net))[^/]+/.*(gpu|cuda).*", re.IGNORECASE)


@lru_cache(maxsize=4096)
def quantity(text: str) -> int:
    """A Kubernetes quantity, in thousandths."""
    if not (match := _QUANTITY.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not a quantity such as 4, 500m or 16Gi")
    # The API server accepts 1e999999, which is as impossible as any other huge amount.
    number = Decimal(match[1]) if float(match[1]) < _HUGE else Decimal(_HUGE)
    return math.ceil(number * _SCALES[match[2]] * ONE)


def amounts(resources: Mapping[str, Any] | None) -> Amounts:
    """A list of resources, without those that are 0."""
    read = ((name, quantity(str(value))) for name, value in (resources or {}).items())
    return Counter({name: amount for name, amount in read if amount})


@lru_cache(maxsize=4096)
def is_slice(name: str) -> bool:
    """Whether a resource is a part of a GPU: a MIG slice, or a share of its time."""
    return bool(_SLICE.fullmatch(name))


@lru_cache(maxsize=4096)
def is_gpu(name: str) -> bool:
    """Whether a resource's name says that it counts whole GPUs."""
    return bool(_WHOLE_GPU.fullmatch(name)) and not is_slice(name)


@lru_cache(maxsize=4096)
def is_unknown_gpu(name: str) -> bool:
    """Whether a resource is some part of a GPU that only another scheduler can count, such as `gpu-core`."""
    return bool(_LIKE_A_GPU.fullmatch(name)) and not (is_gpu(name) or is_slice(name))


def with_gpu_total(resources: Amounts) -> Amounts:
    """Adds `GPUS` to the resources, in place."""
    if total := sum(amount for name, amount in resources.items() if is_gpu(name)):
        resources[GPUS] = total
    return resources


def pod_requests(spec: Mapping[str, Any], status: Mapping[str, Any]) -> Amounts:
    """The most that the pod holds at any moment. Its slot on the node and its host ports count as resources too."""
    reports = [*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])]
    reported = {report.get("name"): report for report in reports}
    refused = _resize_is_infeasible(status)

    def held(container: Mapping[str, Any]) -> Amounts:
        return _held(container, reported.get(container.get("name"), {}), refused)

    total: Amounts = Counter()
    peak: Amounts = Counter()
    for container in spec.get("initContainers") or []:
        if container.get("restartPolicy") == "Always":
            total += held(container)
        else:
            peak |= total + _asked(container)
    for container in spec.get("containers") or []:
        total.update(held(container))
    total |= peak
    if spec.get("resources"):
        total |= _held(spec, status, refused)
    total.update(amounts(spec.get("overhead")), pods=ONE)
    return with_gpu_total(total)


def _asked(container: Mapping[str, Any]) -> Amounts:
    resources = container.get("resources") or {}
    asked = amounts((resources.get("limits") or {}) | (resources.get("requests") or {}))
    for port in container.get("ports") or []:
        if int(port.get("hostPort") or 0):
            asked[f"{HOST_PORT}{port['hostPort']}/{port.get('protocol', 'TCP')}"] = ONE
    return asked


def _held(container: Mapping[str, Any], report: Mapping[str, Any], resize_refused: bool) -> Amounts:
    """Until a resize is done, a container holds the larger of its old and its new size."""
    asked = _asked(container)
    for granted in (report.get("allocatedResources"), (report.get("resources") or {}).get("requests")):
        if granted and resize_refused:
            asked = Counter({name: amount for name, amount in asked.items() if name not in granted})
            resize_refused = False
        if granted:
            asked |= amounts(granted)
    return asked


def _resize_is_infeasible(status: Mapping[str, Any]) -> bool:
    pending = (each for each in status.get("conditions") or [] if each["type"] == "PodResizePending")
    return any(each.get("reason") == "Infeasible" for each in pending)
