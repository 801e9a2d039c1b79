"""The devices of all ResourceSlices: what each node offers, and where a request can be met."""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from gpuplan.api.adapters.k8s.objects.fields import Unplannable, is_true
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.memo import Memo
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.pod import NodeRule
from gpuplan.api.adapters.k8s.objects.resources import GPUS, ONE, Amounts, is_gpu
from gpuplan.api.adapters.k8s.objects.slices import IMEX_DRIVER, Device, Slice


def _of_type(driver: str, kind: str) -> tuple[str, ...]:
    """Also accepts a device that states no type, if the type is the driver's usual one."""
    attributes = f"device.attributes['{driver}']"
    untyped = f" || !has({attributes}.type)" if kind != "mig" else ""
    return (f"device.driver == '{driver}' && ({attributes}.type == '{kind}'{untyped})",)


CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
# For saved lists that leave the classes out.
_NVIDIA_CLASSES = {
    "gpu.nvidia.com": _of_type("gpu.nvidia.com", "gpu"),
    "mig.nvidia.com": _of_type("gpu.nvidia.com", "mig"),
    CHANNEL_CLASS: _of_type(IMEX_DRIVER, "channel"),
}


class Need(NamedTuple):
    """What a request of a claim takes of a node, and which nodes have devices that suit it."""

    amounts: Amounts
    rule: NodeRule | None = None


class Inventory:
    """Only the newest generation of a pool counts, and only the devices that some class selects."""

    def __init__(self, objects: Objects, memo: Memo, extended: bool) -> None:
        self._memo = memo
        newest: Counter[tuple[str, str]] = Counter()
        for each in objects.slices:
            newest[each.driver, each.pool] = max(newest[each.driver, each.pool], each.generation)
        self._slices = [each for each in objects.slices if each.generation == newest[each.driver, each.pool]]
        self._on_node: defaultdict[str | None, list[Slice]] = defaultdict(list)
        for each in self._slices:
            self._on_node[each.node].append(each)
        specs = {name: item.get("spec") or {} for name, item in sorted(objects.device_classes.items())}
        self._classes = {name: _expressions(spec) for name, spec in specs.items()}
        if objects.saved:
            by_driver = {each.driver: (f"device.driver == '{each.driver}'",) for each in self._slices}
            self._classes = self._classes or by_driver | _NVIDIA_CLASSES
        names = ((spec.get("extendedResourceName"), self._classes[name]) for name, spec in specs.items())
        self._stand_ins = tuple((str(resource), chosen) for resource, chosen in names if resource and extended)
        self._selectors = tuple(self._classes.values())
        self._needs: dict[str, Need] = {}

    @cached_property
    def gpu_resources(self) -> set[str]:
        """The drivers that offer whole GPUs."""
        return {each.driver for each in self._slices if any(device.is_gpu for device in each.devices)}

    def counted(self, node: KubeNode) -> KubeNode:
        """The node, with its devices among its resources."""
        if not (slices := self._on_node.get(node.name)):
            return node
        key = node, *slices, self._selectors, self._stand_ins
        return self._memo.get(key, lambda: self._with_devices(node, slices))

    def allocated(self, results: list[Json]) -> Amounts | None:
        """What the devices of an allocation take of their node. None if one of them is in no slice."""
        taken: Amounts = Counter()
        for result in results:
            if (found := self._by_name.get((result["driver"], result["pool"], result["device"]))) is None:
                return None
            device, node = found
            if device.on_demand:
                # Whatever else that GPU could be cut into, it is no longer whole.
                taken[GPUS] = max(taken[GPUS], ONE)
            elif node and not is_true(result.get("adminAccess")):
                taken += _amounts(device, 1)
        return taken

    def need(self, request: Json) -> Need:
        """Of alternatives, the first that some node could meet. Raises `Unplannable` if none could."""
        if (key := repr(request)) not in self._needs:
            *earlier, last = request.get("firstAvailable") or [request.get("exactly") or request]
            for choice in earlier:
                with suppress(Unplannable):
                    return self._needs.setdefault(key, self._need(choice))
            self._needs[key] = self._need(last)
        return self._needs[key]

    @cached_property
    def _by_name(self) -> dict[tuple[str, str, str], tuple[Device, str | None]]:
        return {(s.driver, s.pool, device.name): (device, s.node) for s in self._slices for device in s.devices}

    def _with_devices(self, node: KubeNode, slices: list[Slice]) -> KubeNode:
        devices = dict.fromkeys(device for each in slices for device in self._selectable(each) if not device.on_demand)
        offered = sum((_amounts(device, 1) for device in devices), Counter[str]())
        for resource, expressions in self._stand_ins:
            if resource not in node.allocatable and is_gpu(resource):
                offered[resource] = sum(len(each.matching(expressions)) for each in slices) * ONE
        gpus = [device for each in slices for device in each.devices if device.is_gpu]
        # The larger count, not the sum: a device plugin and a driver on one node offer the same cards.
        allocatable = node.allocatable | offered
        product = gpus[0].product if gpus else ""
        return replace(node, allocatable=allocatable, has_gpus=node.has_gpus or bool(gpus), product=product)

    def _selectable(self, each: Slice) -> list[Device]:
        devices: list[Device] = []
        for expressions in self._selectors:
            # The jobs that use such a class are told; the node's other devices still count.
            with suppress(Unplannable):
                devices += each.matching(expressions)
        return devices

    def _need(self, request: Json) -> Need:
        name = str(request["deviceClassName"])[:253]
        if name not in self._classes:
            raise Unplannable(f"its DeviceClass {name!r} is not found")
        own = _expressions(request)
        matches = [(s.node, device) for s in self._slices for device in s.matching(self._classes[name] + own)]
        if is_true(request.get("adminAccess")) or any(node is None for node, _ in matches):
            return Need(Counter())
        if matches and all(device.on_demand for _, device in matches):
            raise Unplannable(f"its devices of {name} are cut from a GPU on demand, which gpuplan cannot count")
        matches = [(node, device) for node, device in matches if not device.on_demand]
        wanted = f"{name} where {' and '.join(' '.join(each.split()) for each in own)}" if own else name
        if not matches:
            raise Unplannable(f"no ResourceSlice offers a device of {wanted[:300]}")
        # A request that several kinds of device would meet is planned on the most plentiful.
        ((resource, _),) = Counter(device.resource for _, device in matches).most_common(1)
        sample = next(device for _, device in matches if device.resource == resource)
        if sample.is_gpu and sample.shareable and request.get("capacity"):
            raise Unplannable("it asks for a fraction of a GPU, which gpuplan cannot count")
        on_node = Counter(str(node) for node, device in matches if device.resource == resource)
        count = max(on_node.values()) if request.get("allocationMode") == "All" else int(request.get("count") or 1)
        nodes = frozenset(node for node, offered in on_node.items() if offered >= count)
        rule = NodeRule(f"has {count} of {wanted}", nodes)
        # The same object as in the last reading, so that thousands of pods need not compare its nodes.
        return Need(_amounts(sample, count), self._memo.get(rule, lambda: rule))


def _expressions(spec: Json) -> tuple[str, ...]:
    return tuple(str(selector["cel"]["expression"]) for selector in spec.get("selectors") or [])


def _amounts(device: Device, count: int) -> Amounts:
    """A shared NIC or the like is never used up."""
    if device.is_gpu:
        return Counter({device.resource: count * ONE, GPUS: count * ONE})
    return Counter() if device.shareable else Counter({device.resource: count * ONE})
