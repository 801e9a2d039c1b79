"""What a device plugin's resource really is, where only the node's labels tell: slices, or GPUs under another name."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gpuplan.api.adapters.k8s.objects import matching
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.resources import GPUS, NVIDIA_GPU, ONE, Amounts, is_slice, is_unknown_gpu

_SHARING_LABELS = ("nvidia.com/gpu.sharing-strategy", "cloud.google.com/gke-gpu-sharing-strategy")
_MIG_PRODUCT = re.compile(r"-MIG-(.+?)(-SHARED)?$")


class Plugins:
    """`nodes` have their slices under a slice's name, and their renamed GPUs among their GPUs."""

    def __init__(self, nodes: Sequence[KubeNode], pods: Sequence[Pod]) -> None:
        self._slices = {node.name: name for node in nodes if (name := _slice_name(node))}
        self.renamed = {name for node in nodes if (name := _renamed_gpus(node))}
        self._plain = [node for node in nodes if NVIDIA_GPU in node.allocatable]
        self._chosen: dict[str, str | None] = {}
        self.warnings: list[str] = []
        held = (pod for pod in pods if pod.holds_room and not pod.accelerated and len(pod.requests) > 1)
        self._unknown = {pod.node: name for pod in held for name in pod.requests if is_unknown_gpu(name)}
        self.nodes = [self._made_safe(self._counted_node(node)) for node in nodes]

    def counted(self, pod: Pod) -> Pod:
        """The pod, asking for what it would really get."""
        if self.renamed and not self.renamed.isdisjoint(pod.requests):
            pod = replace(pod, requests=self._with_renamed(pod.requests))
        if self._slices and NVIDIA_GPU in pod.requests:
            name = self._slices.get(pod.node) if pod.node else self._slice_chosen_by(pod)
            return replace(pod, requests=_as_slices(pod.requests, name)) if name else pod
        return pod

    def _counted_node(self, node: KubeNode) -> KubeNode:
        if name := self._slices.get(node.name):
            allocatable = _as_slices(node.allocatable, name)
        elif not self.renamed.isdisjoint(node.allocatable):
            allocatable = self._with_renamed(node.allocatable)
        else:
            return node
        return replace(node, allocatable=allocatable, has_gpus=GPUS in allocatable)

    def _made_safe(self, node: KubeNode) -> KubeNode:
        """Other schedulers list each card several times, or give cards out under a name of their own."""
        if 0 < (cards := _cards(node)) * ONE < node.allocatable[NVIDIA_GPU]:
            self.warnings.append(f"{node.name} lists more {NVIDIA_GPU} than it has cards, so only {cards} are planned")
            excess = node.allocatable[NVIDIA_GPU] - cards * ONE
            node = replace(node, allocatable=node.allocatable - Counter({NVIDIA_GPU: excess, GPUS: excess}))
        if (name := self._unknown.get(node.name)) and node.accelerated and name not in self.renamed:
            self.warnings.append(f"{node.name} takes no new job while a pod holds {name}, which gpuplan cannot count")
            node = replace(node, unschedulable=True)
        return node

    def _with_renamed(self, resources: Amounts) -> Amounts:
        return resources + Counter({GPUS: sum(resources[name] for name in self.renamed)})

    def _slice_chosen_by(self, pod: Pod) -> str | None:
        """A pod that could get whole GPUs means whole GPUs. So does one that asks for several and chooses no nodes."""
        if pod.template not in self._chosen:
            selective = matching.node_selector(pod) or matching.node_terms(pod)
            offered = Counter(self._slices.get(node.name) for node in self._plain if matching.chooses(pod, node))
            means_slices = offered and None not in offered and (selective or pod.gpus == 1)
            self._chosen[pod.template] = offered.most_common(1)[0][0] if means_slices else None
        return self._chosen[pod.template]


def _cards(node: KubeNode) -> int:
    """As HAMi has registered them, or else as NVIDIA's label says. 0 if nothing says."""
    if registered := node.annotations.get("hami.io/node-nvidia-register"):
        return len(re.findall(r'"id"\s*:', registered)) or len(list(filter(None, registered.split(":"))))
    count = node.labels.get("nvidia.com/gpu.count", "")
    return int(count) if count.isdecimal() else 0


def _slice_name(node: KubeNode) -> str | None:
    """What the node's `nvidia.com/gpu` is if not whole GPUs, by the name that NVIDIA's plugin has for that."""
    if NVIDIA_GPU not in node.allocatable:
        return None
    labels = node.labels
    product, replicas = labels.get("nvidia.com/gpu.product", ""), labels.get("nvidia.com/gpu.replicas", "")
    mig = _MIG_PRODUCT.search(product)
    profile = mig[1] if mig else labels.get("cloud.google.com/gke-gpu-partition-size")
    name = f"nvidia.com/mig-{profile}" if profile else NVIDIA_GPU
    has_strategy = any(labels.get(key, "none") != "none" for key in _SHARING_LABELS)
    shared = product.endswith("-SHARED") or (int(replicas) > 1 if replicas.isdecimal() else has_strategy)
    # Where the shared GPUs go by their own name, those under the plain one are whole.
    if shared and f"{name}.shared" not in node.allocatable:
        return f"{name}.shared"
    return name if profile else None


def _renamed_gpus(node: KubeNode) -> str | None:
    """The one resource of NVIDIA's that a node offers as often as its label says that it has GPUs."""
    count = node.labels.get("nvidia.com/gpu.count", "")
    if node.has_gpus or not count.isdecimal() or any(map(is_slice, node.allocatable)):
        return None
    offered = node.allocatable.items()
    names = [name for name, amount in offered if name.startswith("nvidia.com/") and amount == int(count) * ONE]
    network = re.compile("rdma|roce|sriov|nic|hostdev|mlnx", re.IGNORECASE)
    names = [name for name in names if not network.search(name)]
    return names[0] if len(names) == 1 else None


def _as_slices(resources: Amounts, name: str) -> Amounts:
    amount = resources[NVIDIA_GPU]
    return resources - Counter({NVIDIA_GPU: amount, GPUS: amount}) + Counter({name: amount})
