"""Which pods are the adapter's."""

from __future__ import annotations

from dataclasses import dataclass

from gpuplan.api.adapters.k8s.objects.gates import RELEASED
from gpuplan.api.adapters.k8s.objects.pod import DEFAULT_SCHEDULER, Pod


@dataclass(frozen=True)
class Scope:
    """The adapter's pods, and the `min_runtime` of those that set none."""

    scheduler: str = "gpuplan"
    min_runtime: float = 0.0
    gates: bool = False
    """Whether the pods behind the gate are its own, beside those that name it as their scheduler."""
    namespaces: frozenset[str] = frozenset()
    """Those in which the gate is set. Every pod that holds GPUs in one is the adapter's, however it got them."""

    def manages(self, pod: Pod) -> bool:
        """A pod that was let through with no pin is kube-scheduler's business until it has a node."""
        if pod.scheduler == self.scheduler:
            return self.gates or not pod.gated or self.scheduler == DEFAULT_SCHEDULER
        adopted = pod.bound and pod.accelerated and pod.namespace in self.namespaces
        return adopted or (self.gates and (pod.gated or (RELEASED in pod.labels and not pod.pending)))

    def binds(self, pod: Pod) -> bool:
        """Whether the adapter stands in for kube-scheduler, and so has nobody to allocate devices or volumes."""
        return pod.scheduler == self.scheduler != DEFAULT_SCHEDULER
