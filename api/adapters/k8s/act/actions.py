"""Writes to pods. Each names the pod's uid, so that it can never hit a later pod of the same name."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http import HTTPStatus

from gpuplan.api.adapters.k8s.client.mirror import Mirror
from gpuplan.api.adapters.k8s.client.server import ApiBusy, ApiError, Server
from gpuplan.api.adapters.k8s.objects import gates, kinds, matching
from gpuplan.api.adapters.k8s.objects.fields import stamp
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.pod import JOB_FINALIZER, Pod, parse_pod

_AT_ONCE = 8
MOST_AHEAD = 200
"""Released pods that kube-scheduler may have yet to look at. A gang behind more could be taken back for its wait."""
SCHEDULER_PATIENCE = 15.0


def for_each(pods: Collection[Pod], write: Callable[[Pod], object]) -> None:
    """Several at a time, for writes whose order does not matter. Raises the first failure once all have ended."""
    if len(pods) == 1:
        write(next(iter(pods)))
    elif pods:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(write, pods))


class Actions:
    """Tells the `mirror` of each write that changes where a pod runs, so that the next reading shows it."""

    def __init__(self, server: Server, mirror: Mirror[Pod]) -> None:
        self.server, self._mirror = server, mirror
        self._released: deque[Pod] = deque()

    def fresh(self, pod: Pod) -> Pod | None:
        """The pod as it is this moment, or None if it has gone."""
        item = self.server.get(pod.path)
        return parse_pod(item) if item and item["metadata"]["uid"] == pod.uid else None

    def bind(self, pod: Pod, node: str, annotations: Mapping[str, str], dry_run: bool = False) -> None:
        """The API server copies the annotations to the pod, in the same write."""
        metadata = {"name": pod.name, "uid": pod.uid, "annotations": dict(annotations)}
        target = {"kind": "Node", "name": node}
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": target}
        try:
            self._write(pod, "POST", "/binding", binding, dry_run, lambda seen: seen.bound)
        except ApiError as error:
            # A try that was answered with an error may have bound it all the same.
            now = self.fresh(pod) if error.status == HTTPStatus.CONFLICT else None
            if not (now and now.node == node and annotations.items() <= now.annotations.items()):
                raise

    def release(self, pod: Pod, node: str | None, annotations: Mapping[str, str | None], dry_run: bool = False) -> None:
        """Lift the gate, and pin the pod in the same write. With no node, kube-scheduler chooses one."""
        if not dry_run:
            self._keep_pace()
        metadata = {
            "uid": pod.uid,
            "labels": {gates.RELEASED: "true"},
            "annotations": {**annotations, gates.RELEASED_AT: stamp(datetime.now(UTC))},
        }
        spec = gates.LIFT | (gates.pin(matching.node_terms(pod), node) if node else {})
        self._write(pod, "PATCH", "", {"metadata": metadata, "spec": spec}, dry_run, lambda seen: not seen.gated)
        if not dry_run:
            self._released.append(pod)

    def evict(self, pod: Pod, dry_run: bool = False) -> None:
        """A Job's pod first loses its finalizer, as when the Job deletes it, and so counts as no failure."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        untrack = pod.tracked and not dry_run
        with unless_gone():
            if untrack:
                self._change_metadata(pod, {"$deleteFromPrimitiveList/finalizers": [JOB_FINALIZER]})
            try:
                self._write(pod, "POST", "/eviction", eviction, dry_run, _is_leaving)
            except ApiError:
                # Without it, the pod's success would not count either.
                with suppress(ApiError):
                    if untrack:
                        self._change_metadata(pod, {"finalizers": [JOB_FINALIZER]})
                raise

    def _change_metadata(self, pod: Pod, changes: Json) -> None:
        self.server.write("PATCH", f"{pod.path}/status", {"metadata": {"uid": pod.uid, **changes}})

    def show(self, pod: Pod, annotations: Mapping[str, str | None], *conditions: Json) -> None:
        """Set annotations and conditions. The status takes both, so this needs no right to change a pod's spec."""
        metadata = {"uid": pod.uid} | ({"annotations": dict(annotations)} if annotations else {})
        status = {"conditions": list(conditions)} if conditions else {}
        self.server.write("PATCH", f"{pod.path}/status", {"metadata": metadata, "status": status})

    def _keep_pace(self) -> None:
        """kube-scheduler takes pods roughly in their order, so one that it has seen to vouches for those before it."""
        if len(self._released) < MOST_AHEAD:
            return
        *_, earlier = (self._released.popleft() for _ in range(MOST_AHEAD // 4 + 1))
        deadline = time.monotonic() + SCHEDULER_PATIENCE
        while (pod := self.fresh(earlier)) and pod.awaits_scheduler:
            if time.monotonic() > deadline:
                raise ApiBusy(f"kube-scheduler has not looked at {pod.id}, so no more gates are lifted for now")
            time.sleep(0.1)

    def _write(self, pod: Pod, method: str, part: str, body: Json, dry_run: bool, shows: Callable[[Pod], bool]) -> None:
        unanswered = None
        try:
            self.server.write(method, pod.path + part, body, dry_run)
        except ApiError as error:
            if error.status and error.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            unanswered = error
        if not dry_run:
            self._mirror.expect(
                kinds.POD.named(pod.namespace, pod.name), lambda seen: seen.uid != pod.uid or shows(seen)
            )
        if unanswered:
            raise unanswered


def condition(pod: Pod, kind: str, status: str, reason: str, message: str) -> Json:
    """A pod's condition, which keeps its time while its status stays."""
    old = pod.conditions.get(kind, {})
    since = (old.get("lastTransitionTime") if old.get("status") == status else None) or stamp(datetime.now(UTC))
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since}


@contextmanager
def unless_gone() -> Iterator[None]:
    """Passes over the refusal of a write to a pod that has been deleted or replaced."""
    try:
        yield
    except ApiError as error:
        replaced = (
            error.status in (HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY) and "uid" in str(error).lower()
        )
        if error.status != HTTPStatus.NOT_FOUND and not replaced:
            raise


def _is_leaving(pod: Pod) -> bool:
    return pod.gone_by is not None
