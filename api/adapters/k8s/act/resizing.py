"""Giving a running gang more pods, fewer, or others in place of lost ones."""

from __future__ import annotations

import logging
from collections import Counter
from itertools import islice

from gpuplan.api.adapters.k8s.act import starting, stopping
from gpuplan.api.adapters.k8s.act.writer import Writer
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.translate import nodes
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.marks import Mark, role_sizes

log = logging.getLogger(__name__)


def rehearse(writer: Writer, gang: Gang, mark: Mark) -> None:
    """Raises if the pods that it gives up may not go."""
    stopping.rehearse_evictions(writer, _changes(writer, gang, mark)[0])


def resize(writer: Writer, gang: Gang, mark: Mark) -> None:
    """A pod that its controller has yet to make gets its node from a later plan."""
    dropped, seats = _changes(writer, gang, mark)
    for pod in dropped:
        writer.actions.evict(pod)
        writer.notices.event(pod, "Preempted", mark.message)
    if existing := {pod: node for pod, node in seats.items() if pod.uid}:
        starting.fill_seats(writer, gang, existing)
    if dropped or existing:
        log.info("resized %s (%s): %s", gang.id, mark.reason, mark.message)


def _changes(writer: Writer, gang: Gang, mark: Mark) -> tuple[list[Pod], dict[Pod, str]]:
    """The pods to evict, and the nodes of those that join."""
    job, planned = writer.snapshot.observation.by_id[gang.id], iter(mark.nodes)
    dropped: list[Pod] = []
    seats: dict[Pod, str] = {}
    for pods, size in zip(writer.snapshot.shapes[gang.id].by_role, role_sizes(job, mark), strict=True):
        left, held = Counter(islice(planned, size)), [pod for pod in pods if pod.node]
        for pod in held:
            left[pod.node or ""] -= 1
            dropped += [pod] * (left[pod.node or ""] < 0)
        joining = sorted((pod for pod in pods if not pod.node), key=lambda pod: not pod.uid)
        seats |= dict(zip(joining, _by_rank_of_their_domains(writer, list(left.elements()), held), strict=False))
    return dropped, seats


def _by_rank_of_their_domains(writer: Writer, names: list[str], held: list[Pod]) -> list[str]:
    """So that a pod joins its own segment, where several are torn."""

    def domain(name: str | None) -> str | None:
        node = writer.seen.room.nodes.get(name or "")
        return nodes.domain(node) if node else None

    first = {domain(pod.node): rank for rank, pod in reversed(list(enumerate(held)))}
    return sorted(names, key=lambda name: first.get(domain(name), len(held)))
