"""ResourceSlices: the devices that a driver offers, and the resource that each counts as."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field

from gpuplan.api.adapters.k8s.objects import selectors
from gpuplan.api.adapters.k8s.objects.fields import is_true, text
from gpuplan.api.adapters.k8s.objects.kinds import Json

IMEX_DRIVER = "compute-domain.nvidia.com"
IMEX_CHANNEL = f"{IMEX_DRIVER}/channel"

_GPU_DRIVER = re.compile(r"(^|[.-])gpu[.-]")
_WHOLE_GPU_TYPES = ("", "gpu", "amdgpu")


@dataclass(frozen=True, eq=False)
class Device:
    """One device of a slice."""

    name: str
    resource: str
    """Its driver's name, with its type where the driver has several."""
    is_gpu: bool
    product: str
    shareable: bool
    """Many claims may have it at once."""
    on_demand: bool
    """A part of a GPU that is cut only when it is allocated, and overlaps the other devices of that GPU."""
    tainted: bool
    facts: selectors.Facts


@dataclass(frozen=True, eq=False)
class Slice:
    """Devices of one driver. `node` is None for those that several nodes can reach."""

    driver: str
    pool: str
    generation: int
    node: str | None
    devices: tuple[Device, ...]
    _matches: dict[tuple[str, ...], tuple[Device, ...]] = field(default_factory=dict)

    def matching(self, expressions: tuple[str, ...]) -> tuple[Device, ...]:
        """The usable devices that all these selectors accept."""
        if expressions not in self._matches:
            if len(self._matches) > selectors.MOST_REMEMBERED:
                self._matches.clear()
            usable = (device for device in self.devices if not device.tainted)
            self._matches[expressions] = tuple(
                device for device in usable if all(selectors.accepts(each, device.facts) for each in expressions)
            )
        return self._matches[expressions]


def parse_slice(item: Json) -> Slice:
    """Reads every version since 1.32. The first of them keeps a device's fields under `basic`."""
    spec = item["spec"]
    driver, pool = sys.intern(str(spec["driver"])), spec.get("pool") or {}
    devices = tuple(_device(driver, each | (each.get("basic") or {})) for each in spec.get("devices") or [])
    node = text(spec.get("nodeName")) or None
    return Slice(driver, str(pool.get("name", node)), int(pool.get("generation") or 0), node, devices)


def _device(driver: str, fields: Json) -> Device:
    facts = selectors.facts_of(driver, fields)
    name, kind = str(fields["name"]), facts.attribute("type")
    is_gpu = bool(_GPU_DRIVER.search(driver)) and kind in _WHOLE_GPU_TYPES
    if driver == IMEX_DRIVER and not kind:
        kind = "daemon" if name.startswith("daemon") else "channel"
    if kind.startswith("mig"):
        kind = f"mig-{facts.attribute('profile') or 'slice'}"
    return Device(
        name=name,
        resource=sys.intern(driver if is_gpu or not kind else f"{driver}/{kind}"),
        is_gpu=is_gpu,
        # As the label that NVIDIA's feature discovery would give the node.
        product=sys.intern(facts.attribute("productName").replace(" ", "-")),
        shareable=is_true(fields.get("allowMultipleAllocations")),
        on_demand=bool(fields.get("consumesCounters") and _GPU_DRIVER.search(driver)) and not is_gpu,
        tainted=any(taint.get("effect") in ("NoSchedule", "NoExecute") for taint in fields.get("taints") or []),
        facts=facts,
    )
