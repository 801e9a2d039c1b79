"""Objects from the API server."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any, TypeVar

from gpuplan.api.adapters.k8s.client.mirror import Mirror
from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from gpuplan.api.adapters.k8s.objects import kinds, volumes
from gpuplan.api.adapters.k8s.objects.gates import RELEASED
from gpuplan.api.adapters.k8s.objects.kinds import Json, ObjectKind, Reference
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.node import parse_node
from gpuplan.api.adapters.k8s.objects.pod import Pod, parse_pod
from gpuplan.api.adapters.k8s.objects.scope import Scope
from gpuplan.api.adapters.k8s.objects.slices import parse_slice
from gpuplan.api.adapters.k8s.workloads import priority, references, volcano

Parsed = TypeVar("Parsed")

_BULKY = ("managedFields", "finalizers")


class Live:
    """Reads a cluster again and again. Kinds that no pod refers to are not read at all."""

    def __init__(self, server: Server, scope: Scope) -> None:
        self._server, self._scope = server, scope
        self.pods = Mirror(server, kinds.POD, self._pod_that_matters)
        self._nodes = Mirror(server, kinds.NODE, parse_node)
        self._others: dict[ObjectKind, Mirror[Any]] = {}

    def close(self) -> None:
        """End the watches."""
        self.pods.close()
        self._nodes.close()
        for mirror in self._others.values():
            mirror.close()

    def follow(self, ring: Callable[[], None]) -> None:
        """Call `ring` when room is taken or freed. Other changes wait for the next reading."""
        self.pods.follow(ring, lambda pod: (pod.uid, pod.node, pod.bound, pod.gates, pod.finished, pod.gone_by))
        self._nodes.follow(
            ring, lambda node: (node.ready, node.unschedulable, node.taints, node.allocatable, node.labels)
        )

    def read(self, scope: Scope) -> Objects:
        """Pods come first, so that a pod's Job is missing only if it has been deleted, or a watch is behind."""
        pods = list(self.pods.read().values())
        found = Objects(list(self._nodes.read().values()), pods)
        ours = [pod for pod in pods if _may_be_ours(pod, scope) and (pod.launch_fault or not pod.finished)]
        self._add_named(ours, found)
        found.slices.extend(self._read(kinds.RESOURCE_SLICE, found, parse_slice).values())
        if found.slices or any(pod.device_claims for pod in ours):
            classes = self._read(kinds.DEVICE_CLASS, found, _trimmed)
            found.device_classes.update({named.name: item for named, item in classes.items()})
        if any(volcano.may_name_tiers(pod) for pod in ours):
            found.hyper_nodes.extend(self._read(kinds.HYPER_NODE, found, _trimmed).values())
        if any(pod.phase == "Running" for pod in ours):
            found.disruption_budgets.extend(self._read(kinds.DISRUPTION_BUDGET, found, _trimmed).values())
        if any(pod.volume_claims for pod in ours):
            storage = kinds.VOLUME_CLAIM, kinds.VOLUME, kinds.STORAGE_CLASS
            found.volumes.update(volumes.by_claim(*(self._read(kind, found, _trimmed).values() for kind in storage)))
        return found

    def _pod_that_matters(self, item: Json) -> Pod | None:
        """The finished pods of other schedulers can be most of a cluster."""
        finished = item.get("status", {}).get("phase") in ("Succeeded", "Failed")
        ours = item["spec"].get("schedulerName") == self._scope.scheduler
        ours |= item["metadata"].get("namespace") in self._scope.namespaces
        return parse_pod(item) if ours or not finished or RELEASED in item["metadata"].get("labels", {}) else None

    def _add_named(self, ours: Sequence[Pod], found: Objects) -> None:
        wanted = {kinds.NAMED_BY_PODS[each.group, each.kind] for pod in ours for each in references(pod)}
        if any(pod.device_claims for pod in found.pods):
            wanted |= {kinds.RESOURCE_CLAIM, kinds.CLAIM_TEMPLATE}
        for kind in sorted(wanted):
            found.named.update(self._read(kind, found, _trimmed))
        workloads = {each for pod in ours for each in references(pod) if each in found.named}
        classes = [priority.class_of(found.named[each]) for each in workloads]
        for kind in (kinds.PRIORITY_CLASS, kinds.KUEUE_PRIORITY):
            if any(map(kind.includes, classes)):
                found.named.update(self._read(kind, found, _trimmed))

    def _read(self, kind: ObjectKind, found: Objects, parse: Callable[[Json], Parsed]) -> dict[Reference, Parsed]:
        """An add-on that is broken, or that the account may not list, holds up only the jobs that use it."""
        if kind not in self._others:
            self._others[kind] = Mirror(self._server, kind, parse)
        try:
            return self._others[kind].read()
        except ApiError as error:
            # Without its slices a node would seem to have lost its GPUs, and without its Job a pod its gang.
            essential = (
                kind.group in ("batch", "apps", "policy", "resource.k8s.io") and error.status != HTTPStatus.FORBIDDEN
            )
            if essential or kind == kinds.JOB or error.status is None:
                raise
            found.warnings.append(f"jobs that need a {kind.name} of {kind.group or 'v1'} must wait: {error}")
            return {}


def _may_be_ours(pod: Pod, scope: Scope) -> bool:
    """Its claims have yet to be counted."""
    return scope.manages(pod) or bool(pod.device_claims and pod.namespace in scope.namespaces)


def _trimmed(item: Json) -> Json:
    """An object without its bulk. The pods of a Job are read themselves, so its template is not needed."""
    for field in _BULKY:
        item["metadata"].pop(field, None)
    (item["metadata"].get("annotations") or {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    (item.get("spec") or {}).pop("template", None)
    return item
