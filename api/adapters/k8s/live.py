"""Objects from the API server."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from http import HTTPStatus
from typing import TypeVar

from gpuplan.api.adapters.k8s.groups import PATHS, references
from gpuplan.api.adapters.k8s.objects import MALFORMED, Node, Objects, Pod, Reference, fault, parse_node, parse_pod
from gpuplan.api.adapters.k8s.server import ApiError, Json, Server

Parsed = TypeVar("Parsed", Node, Pod)


class Live:
    """Reads a cluster again and again, and parses only the objects that have changed."""

    def __init__(self, server: Server, scheduler: str) -> None:
        self._server, self._scheduler = server, scheduler
        self._nodes: dict[str, Node] = {}
        self._pods: dict[str, Pod] = {}

    def read(self) -> Objects:
        items, name = self._server.items, self._scheduler
        others = f"spec.schedulerName!={name},spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
        pods = (item for fields in (f"spec.schedulerName={name}", others) for item in items("/api/v1/pods", fields))
        self._pods = _parse_changed(pods, parse_pod, self._pods)
        self._nodes = _parse_changed(items("/api/v1/nodes"), parse_node, self._nodes)
        found = Objects(list(self._nodes.values()), list(self._pods.values()))
        ours = [pod for pod in found.pods if pod.scheduler == name and (pod.launch_fault or not pod.finished)]
        self._add_workloads(ours, found)
        if any(pod.claims for pod in ours):
            found.claims.update(self._claims())
        return found

    def _add_workloads(self, pods: Sequence[Pod], found: Objects) -> None:
        """Listed after the pods, so that a pod's Job is missing only if it has been deleted."""
        wanted = {each for pod in pods for each in references(pod)}
        for group, kind in sorted({(each.group, each.kind) for each in wanted}):
            try:
                for item in self._server.items(PATHS[group, kind]):
                    named = Reference(group, kind, item["metadata"]["namespace"], item["metadata"]["name"])
                    if named in wanted:
                        found.workloads[named] = item
            except ApiError as error:
                # An add-on that is absent or broken holds up only the gangs that use it.
                if group in ("batch", "apps") or error.status is None:
                    raise
                if error.status != HTTPStatus.NOT_FOUND:
                    found.warnings.append(f"gangs sized by a {kind} of {group} must wait: {error}")

    def _claims(self) -> dict[tuple[str, str], list[Json]]:
        terms = {}
        for volume in self._server.items("/api/v1/persistentvolumes"):
            required = (volume["spec"].get("nodeAffinity") or {}).get("required") or {}
            terms[volume["metadata"]["name"]] = required.get("nodeSelectorTerms") or []
        return {
            (claim["metadata"]["namespace"], claim["metadata"]["name"]): terms[claim["spec"]["volumeName"]]
            for claim in self._server.items("/api/v1/persistentvolumeclaims")
            if claim["status"].get("phase") == "Bound" and claim["spec"].get("volumeName") in terms
        }


def _parse_changed(
    items: Iterable[Json], parse: Callable[[Json], Parsed], known: dict[str, Parsed]
) -> dict[str, Parsed]:
    parsed = {}
    for item in items:
        version = f"{item['metadata']['uid']} {item['metadata']['resourceVersion']}"
        try:
            parsed[version] = known.get(version) or parse(item)
        except MALFORMED as error:
            raise ApiError(f"{item['metadata']['name']} cannot be read: {fault(error)}") from error
    return parsed
