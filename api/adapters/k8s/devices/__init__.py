"""Devices as resources: claims, ResourceSlices, shared and renamed GPUs all become amounts on nodes and pods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpuplan.api.adapters.k8s.devices.claims import Claims
from gpuplan.api.adapters.k8s.devices.inventory import Inventory
from gpuplan.api.adapters.k8s.devices.plugins import Plugins
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.memo import Memo
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.resources import is_gpu


class Devices:
    """`objects` is the reading with every device counted, so that nothing after this knows how it was asked for."""

    def __init__(self, objects: Objects, memo: Memo, extended: bool) -> None:
        """`extended`: kube-scheduler binds, so a DeviceClass may stand in for a device plugin's resource."""
        self._plugins = Plugins(objects.nodes, objects.pods)
        self._inventory = Inventory(objects, memo, extended)
        self._claims = Claims(objects, self._inventory, memo)
        nodes = [self._inventory.counted(node) for node in self._plugins.nodes]
        warnings = [*objects.warnings, *self._plugins.warnings]
        self.objects = replace(objects, nodes=nodes, pods=self.counted(objects.pods), warnings=warnings)

    def counted(self, pods: Sequence[Pod]) -> list[Pod]:
        """The pods, with their devices among their requests."""
        return [self._plugins.counted(self._claims.counted(pod) if pod.device_claims else pod) for pod in pods]

    def is_gpu(self, resource: str) -> bool:
        """Whether a resource of this cluster counts whole GPUs."""
        return is_gpu(resource) or resource in self._plugins.renamed or resource in self._inventory.gpu_resources
