"""What a pod asks of a node, counted as the kubelet counts it. Amounts are whole thousandths."""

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
GPUS = ("nvidia.com/gpu", "amd.com/gpu", "alpha.kubernetes.io/nvidia-gpu")
HOST_PORT = "host port "

_HUGE = 10**24
_QUANTITY = re.compile(r"([+]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)([KMGTPE]i|[numkMGTPE]|)")
_SCALES = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", start=1)},
}


@lru_cache(maxsize=4096)
def quantity(text: str) -> int:
    if not (match := _QUANTITY.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not a quantity such as 4, 500m or 16Gi")
    # The API server accepts 1e999999, which is as impossible as any other huge amount.
    number = Decimal(match[1]) if float(match[1]) < _HUGE else Decimal(_HUGE)
    return math.ceil(number * _SCALES[match[2]] * ONE)


def amounts(resources: Mapping[str, Any] | None) -> Amounts:
    return +Counter({name: quantity(str(value)) for name, value in (resources or {}).items()})


def gpus_in(resources: Amounts) -> int:
    return sum(resources[name] for name in GPUS) // ONE


def pod_requests(spec: Mapping[str, Any]) -> Amounts:
    """The most that the pod holds at any moment. Its slot on the node and its host ports count as resources too."""
    sidecars: Amounts = Counter()
    peak: Amounts = Counter()
    for container in spec.get("initContainers") or []:
        if container.get("restartPolicy") == "Always":
            sidecars += _requests(container)
        else:
            peak |= sidecars + _requests(container)
    total = sum(map(_requests, spec.get("containers") or []), sidecars) | peak
    for name, amount in _requests(spec).items():
        total[name] = max(total[name], amount)
    return total + amounts(spec.get("overhead")) + Counter(pods=ONE)


def _requests(container: Mapping[str, Any]) -> Amounts:
    resources = container.get("resources") or {}
    asked = amounts((resources.get("limits") or {}) | (resources.get("requests") or {}))
    for port in container.get("ports") or []:
        if int(port.get("hostPort") or 0):
            asked[f"{HOST_PORT}{port['hostPort']}/{port.get('protocol', 'TCP')}"] = ONE
    return asked
