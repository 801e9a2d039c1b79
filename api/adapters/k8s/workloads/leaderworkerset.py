"""LeaderWorkerSets. Each group of a leader and its workers is a gang."""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads.parts import (
    MOST_EXPECTED,
    Lookup,
    Needs,
    Part,
    Span,
    count,
    expected_like,
    group_id,
    grouped,
    setting,
)

_PREFIX = "leaderworkerset.sigs.k8s.io"
NAME = f"{_PREFIX}/name"
WORKER_INDEX = f"{_PREFIX}/worker-index"
_SIZE = f"{_PREFIX}/size"
_SUBGROUP = f"{_PREFIX}/subgroup-index"


def reference(pod: Pod) -> Reference | None:
    """The pod's LeaderWorkerSet."""
    return kinds.LEADER_WORKER_SET.named(pod.namespace, name) if (name := pod.tag(NAME)) else None


def group_of(pod: Pod, _lookup: Lookup) -> str | None:
    """Named as its leader is."""
    if (named := reference(pod)) is None:
        return None
    return group_id(pod, "lws", f"{named.name}-{pod.tag(f'{_PREFIX}/group-index', f'{_PREFIX}/group-key')}")


def needs(pods: Sequence[Pod], lookup: Lookup) -> Needs:
    """With an exclusive topology, or the policy `LeaderReady`, the workers appear only once the leader has its node."""
    named = next(filter(None, map(reference, pods)))
    spec = lookup.field(named, "spec")
    workloads = [lookup.objects.named[named]] if spec else []
    stated = setting(pods, (), _SIZE) or lookup.spec(named)["leaderWorkerTemplate"].get("size", 1)
    size = count(stated, _SIZE)
    level = setting(pods, workloads, f"{_PREFIX}/exclusive-topology")
    leader_first = level or spec.get("startupPolicy") == "LeaderReady"
    expected = _expected(pods, size, spec, lookup) if leader_first else []
    members = [*pods, *expected]
    spans = [Span(frozenset(members), level, exclusive=True)] if level else []
    if sublevel := setting(pods, workloads, f"{_PREFIX}/subgroup-exclusive-topology"):
        subgroups = grouped(members, lambda pod: pod.tag(_SUBGROUP))
        spans += (Span(frozenset(own), sublevel, exclusive=True) for index, own in subgroups.items() if index)
    # `Default` is the old name of `None`.
    alone = (spec.get("leaderWorkerTemplate") or {}).get("restartPolicy") in ("None", "Default")
    return Needs(Part("", members, size), runs_on=alone, restarts_whole=not alone, spans=spans, expected=expected)


def _expected(pods: Sequence[Pod], size: int, spec: Json, lookup: Lookup) -> list[Pod]:
    """Without the LeaderWorkerSet's template, the workers are taken to be like their leader."""
    present = {pod.tag(WORKER_INDEX): pod for pod in pods if pod.live}
    if (leader := present.get("0")) is None or len(present) >= size:
        return []
    if size > MOST_EXPECTED:
        raise Unplannable(f"more than {MOST_EXPECTED:,} of its pods do not exist")
    template = spec.get("leaderWorkerTemplate") or {}
    model = lookup.from_template(template["workerTemplate"], leader) if template else leader
    per_subgroup = (template.get("subGroupPolicy") or {}).get("subGroupSize") or leader.tag(f"{_PREFIX}/subgroup-size")
    owner = Reference("apps", "StatefulSet", leader.namespace, leader.name)
    workers = []
    for index in (index for index in range(1, size) if str(index) not in present):
        labels = {WORKER_INDEX: str(index), NAME: leader.tag(NAME) or ""}
        if per_subgroup:
            # Where the workers alone fill the subgroups, the leader is one too many in the first.
            each = count(per_subgroup, "subGroupSize")
            labels[_SUBGROUP] = str((index - ((size - 1) % each == 0)) // each)
        workers.append(expected_like(model, f"{leader.name}-{index}", owner, labels))
    return workers
