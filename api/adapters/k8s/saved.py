"""Objects from lists that kubectl saved."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.k8s.devices.inventory import CHANNEL_CLASS
from gpuplan.api.adapters.k8s.objects import kinds, volumes
from gpuplan.api.adapters.k8s.objects.fields import MALFORMED, fault, reference
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.memo import Memo
from gpuplan.api.adapters.k8s.objects.node import parse_node
from gpuplan.api.adapters.k8s.objects.pod import parse_pod
from gpuplan.api.adapters.k8s.objects.scope import Scope
from gpuplan.api.adapters.k8s.objects.slices import IMEX_DRIVER, Slice, parse_slice
from gpuplan.api.adapters.k8s.translate.nodes import CLIQUE
from gpuplan.api.adapters.k8s.translate.observe import Observer
from gpuplan.api.adapters.k8s.translate.reading import Reading
from gpuplan.models.reading import InputError, parse_document
from gpuplan.models.reading.encoding import decode, read_bytes
from gpuplan.models.schema import limits

_COMPUTE_DOMAIN = kinds.ObjectKind("resource.nvidia.com", "ComputeDomain", "computedomains")
_CHANNEL_REQUEST = {"deviceClassName": CHANNEL_CLASS}
_OTHER_KINDS = {kind.name for kind in (*kinds.ALL, _COMPUTE_DOMAIN)} - {"Node", "Pod"}


def observe_saved(nodes: Path, pods: Path | None, scope: Scope, now: datetime | None) -> Observation:
    """One file may serve as both. Either may hold workloads, claims, ResourceSlices and the like too."""
    found = Objects([], [], saved=True)
    documents = {path: _documents(path) for path in dict.fromkeys(filter(None, (nodes, pods)))}
    _collect(nodes, documents[nodes], "Node", found)
    if pods:
        _collect(pods, documents[pods], "Pod", found, shared=pods == nodes)
    try:
        _sort_out(found)
        return Observer(Reading(found, scope, now or datetime.now(UTC), {}, Memo()), {}).observation
    except MALFORMED as error:
        raise InputError(fault(error), " or ".join(map(str, documents))) from error


def _documents(path: Path) -> list[object]:
    # A large cluster's pods are far more text than any snapshot.
    if path.is_file() and path.stat().st_size > limits.BYTES:
        try:
            return [json.loads(path.read_bytes())]
        except (ValueError, RecursionError) as error:
            raise InputError(f"a file this large must be plain JSON: {error}", str(path)) from error
    try:
        return list(_parsed(decode(read_bytes(path))))
    except InputError as error:
        raise InputError(error.faults, str(path)) from None


def _parsed(text: str) -> Iterator[object]:
    parts = re.split(r"(?m)^---[ \t\r]*(?:#.*)?$", text)
    filled = [bool(re.search(r"(?m)^[ \t]*[^#%\s]", part)) for part in parts]
    lines_before = 0
    for part, is_filled in zip(parts, filled, strict=True):
        if is_filled or not any(filled):
            document = parse_document("\n" * lines_before + part)
            if document.repeats:
                raise document.refuse(document.repeats)
            yield document.value
        lines_before += part.count("\n")


def _collect(path: Path, documents: list[object], expected: str, found: Objects, shared: bool = False) -> None:
    names: set[str] = set()
    listed: set[str] = set()
    lists = [_as_list(path, document) for document in documents]
    listed.update(implied["kind"] for _, implied in lists if implied)
    for index, (entry, implied) in enumerate((entry, implied) for entries, implied in lists for entry in entries):
        try:
            if not isinstance(entry, dict):
                raise ValueError("it is not an object")
            item = {"kind": expected} | implied | entry
            listed.add(item["kind"])
            if (name := _add(item, expected, found)) in names:
                raise ValueError(f"{name} is listed twice")
            names.update(filter(None, [name]))
        except MALFORMED as error:
            raise InputError(f"items[{index}]: {fault(error)}", str(path)) from error
    if listed and expected not in listed and not shared:
        held = ", ".join(sorted(map(str, listed)))
        raise InputError(f"it holds {held}, but no {expected}; check --nodes and --pods", str(path))


def _as_list(path: Path, value: object) -> tuple[list[object], Json]:
    """A document's objects, and the type that the API server leaves off each item of a list."""
    if isinstance(value, list):
        return value, {}
    if isinstance(value, dict) and "items" in value and isinstance(value["items"] or [], list):
        kind = str(value.get("kind") or "").removesuffix("List")
        return value["items"] or [], {"kind": kind, "apiVersion": value.get("apiVersion")} if kind else {}
    if isinstance(value, dict) and "metadata" in value:
        return [value], {}
    raise InputError("this is no Kubernetes object or list; save one with `kubectl get ... -o json`", str(path))


def _add(item: Json, expected: str, found: Objects) -> str | None:
    """Returns the name of the node or pod that was added."""
    kind = item["kind"]
    if kind == expected == "Node":
        found.nodes.append(parse_node(item))
        return found.nodes[-1].name
    if kind == expected == "Pod":
        found.pods.append(parse_pod(item))
        return found.pods[-1].id
    if kind in _OTHER_KINDS:
        found.named[reference(item, item["metadata"].get("namespace"), item["metadata"]["name"])] = item
    return None


def _sort_out(found: Objects) -> None:
    """Gives the objects that no pod names their own places."""

    def listed(kind: kinds.ObjectKind) -> list[Json]:
        return [item for named, item in found.named.items() if kind.includes(named)]

    found.slices.extend(map(parse_slice, listed(kinds.RESOURCE_SLICE)))
    found.device_classes.update({str(item["metadata"]["name"]): item for item in listed(kinds.DEVICE_CLASS)})
    found.hyper_nodes.extend(listed(kinds.HYPER_NODE))
    found.disruption_budgets.extend(listed(kinds.DISRUPTION_BUDGET))
    found.volumes.update(volumes.by_claim(*map(listed, (kinds.VOLUME_CLAIM, kinds.VOLUME, kinds.STORAGE_CLASS))))
    # NVIDIA's controller makes this template of each ComputeDomain.
    for domain in listed(_COMPUTE_DOMAIN):
        name = domain["spec"]["channel"]["resourceClaimTemplate"]["name"]
        template = kinds.CLAIM_TEMPLATE.named(domain["metadata"].get("namespace") or "default", str(name))
        found.named.setdefault(template, {"spec": {"spec": {"devices": {"requests": [_CHANNEL_REQUEST]}}}})
    if not found.slices and any(pod.device_claims for pod in found.pods):
        found.warnings.append("no ResourceSlice is listed, so each node of a clique is taken to have one IMEX channel")
        found.slices.extend(_one_channel(node.name) for node in found.nodes if CLIQUE in node.labels)


def _one_channel(node: str) -> Slice:
    channel = {"name": "channel-0", "attributes": {"type": {"string": "channel"}, "id": {"int": 0}}}
    return parse_slice({"spec": {"driver": IMEX_DRIVER, "nodeName": node, "devices": [channel]}})
