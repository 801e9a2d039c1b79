"""Writes to pods. Each names the pod's uid, so that it can never hit a later pod of the same name."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from http import HTTPStatus

from gpuplan.api.adapters.k8s.objects import Pod, stamp
from gpuplan.api.adapters.k8s.server import ApiError, Server

_AT_ONCE = 8


def for_each(pods: Collection[Pod], write: Callable[[Pod], object]) -> None:
    """Several at a time, for writes whose order does not matter. Raises the first failure once all have ended."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(write, pods))


def bind(server: Server, pod: Pod, node: str, annotations: Mapping[str, str], dry_run: bool = False) -> None:
    """The API server copies the annotations to the pod, in the same write."""
    metadata = {"name": pod.name, "uid": pod.uid, "annotations": dict(annotations)}
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"kind": "Node", "name": node}}
    server.write("POST", f"{pod.path}/binding", binding, dry_run)


def evict(server: Server, pod: Pod, dry_run: bool = False) -> bool:
    """Returns whether there was a pod to evict."""
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    with _unless_gone():
        server.write("POST", f"{pod.path}/eviction", eviction, dry_run)
        return True
    return False


def delete(server: Server, pod: Pod, message: str) -> None:
    """Marked as a disruption first, as an eviction would be, so that a Job's podFailurePolicy can forgive it."""
    with _unless_gone():
        set_condition(server, pod, "DisruptionTarget", "True", "PreemptionByScheduler", message)
        server.write("DELETE", pod.path, {"preconditions": {"uid": pod.uid}})


def set_condition(server: Server, pod: Pod, kind: str, status: str, reason: str, message: str) -> None:
    old = pod.conditions.get(kind, {})
    since = old.get("lastTransitionTime") if old.get("status") == status else None
    condition = {"type": kind, "status": status, "reason": reason, "message": message}
    condition["lastTransitionTime"] = since or stamp(datetime.now(UTC))
    server.write("PATCH", f"{pod.path}/status", {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}})


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        replaced = (
            error.status in (HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY) and "uid" in str(error).lower()
        )
        if error.status != HTTPStatus.NOT_FOUND and not replaced:
            raise
