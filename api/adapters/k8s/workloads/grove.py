"""Grove's PodGangs: a minimum for each clique, and topology for the gang, for a clique, or for some of them."""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads.parts import Lookup, Needs, Part, Span, count, group_id, spans_of, succeeded

POD_GANG = "grove.io/podgang"
CLIQUE = "grove.io/podclique"


def reference(pod: Pod) -> Reference | None:
    """The pod's PodGang."""
    return kinds.GROVE_GANG.named(pod.namespace, name) if (name := pod.tag(POD_GANG)) else None


def group_of(pod: Pod, _lookup: Lookup) -> str | None:
    """One gang for each PodGang."""
    return group_id(pod, "podgang", named.name) if (named := reference(pod)) else None


def needs(pods: Sequence[Pod], lookup: Lookup) -> Needs:
    """A PodGang lists the pods of each clique, but only once they exist, so their label counts too."""
    spec = lookup.spec(next(filter(None, map(reference, pods))))
    if not spec.get("podgroups"):
        raise Unplannable("its PodGang has no podgroups yet")
    spans = _spans(pods, spec)
    parts = {}
    for clique in spec["podgroups"]:
        name, listed = str(clique["name"]), {each["name"] for each in clique.get("podReferences") or []}
        own = [pod for pod in pods if pod.name in listed or pod.tag(CLIQUE) == name]
        parts[name] = Part(name, own, count(clique.get("minReplicas") or 0, "minReplicas", 0), succeeded(own, pods))
        spans += _spans(own, clique)
    for several in spec.get("topologyConstraintGroupConfigs") or []:
        spans += _spans(
            [pod for name in several["podGroupNames"] if name in parts for pod in parts[name].pods], several
        )
    # Grove ends a gang itself, once a clique has been below its minimum for too long.
    return Needs(Part("", pods, parts=list(parts.values())), elastic=True, runs_on=True, spans=spans)


def _spans(pods: Sequence[Pod], spec: Json) -> list[Span]:
    pack = (spec.get("topologyConstraint") or {}).get("packConstraint") or {}
    return spans_of(pods, pack.get("required"), pack.get("preferred"))
