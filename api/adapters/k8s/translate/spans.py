"""Which pods of a gang must or would like to lie together, from its workload, its annotations and its affinity."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpuplan.api.adapters.k8s.objects import matching
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.translate.gangs import SEGMENT, Gang
from gpuplan.api.adapters.k8s.workloads import jobset, volcano
from gpuplan.api.adapters.k8s.workloads.parts import Span, by_rank, count, grouped, spans_of
from gpuplan.api.adapters.k8s.workloads.role_names import role_of

_KUEUE = "kueue.x-k8s.io"
_KAI_LEVELS = ("kai.scheduler/topology-required-placement", "kai.scheduler/topology-preferred-placement")
KAI_SEGMENT_LEVEL = "kai.scheduler/segment-topology-required-placement"


def find_spans(gang: Gang, objects: Objects) -> list[Span]:
    """They are over the whole group, so they may hold pods that run already, or that follow later."""
    group = gang.group
    if len(gang.pods) == 1 and not _may_be_tied(gang):
        return []
    pods = by_rank(pod for pod in (*group.pods, *group.needs.expected, *gang.stand_ins) if pod.live)
    kai_levels = map(group.tag, _KAI_LEVELS)
    spans = [*group.needs.spans, *spans_of(pods, *kai_levels), *_kueue(pods), *_kai_segments(pods), *_affinity(pods)]
    if mode := group.tag(volcano.MODE):
        network = {"mode": mode.lower(), "highestTierAllowed": group.tag(*volcano.HIGHEST_TIER)}
        spans += volcano.network_spans(pods, network, objects.hyper_nodes)
    return spans + list(_shared_claims(gang, pods))


def _may_be_tied(gang: Gang) -> bool:
    """Spares a lone pod, which may be one of many followers, a look at all the pods of its group."""
    (pod,) = gang.pods
    marks = (key for key in (*pod.labels, *pod.annotations) if "topology" in key)
    on_workloads = gang.tag(*_KAI_LEVELS, volcano.MODE)
    return bool(
        gang.group.needs.spans or any(marks) or on_workloads or pod.placement.get("affinity") or pod.device_claims
    )


def _kueue(pods: Sequence[Pod]) -> Iterator[Span]:
    """Kueue's annotations bind the pods of one template, or of all the templates that name one podset group."""

    def levels(pod: Pod) -> tuple[str | None, str | None]:
        return pod.tag(f"{_KUEUE}/podset-required-topology"), pod.tag(f"{_KUEUE}/podset-preferred-topology")

    podsets = grouped(pods, lambda pod: (pod.tag(f"{_KUEUE}/podset-group-name") or role_of(pod), levels(pod)))
    for (_, (required, preferred)), own in podsets.items():
        yield from spans_of(own, required, preferred)
    sliced = grouped(pods, lambda pod: (role_of(pod), pod.tag(f"{_KUEUE}/podset-slice-required-topology")))
    for (_, level), own in sliced.items():
        if level and (size := own[0].tag(f"{_KUEUE}/podset-slice-size")):
            yield from _slices(own, count(size, f"{_KUEUE}/podset-slice-size"), level)
        elif level and own[0].tag(jobset.NAME):
            yield from (Span(frozenset(its), level) for its in grouped(own, lambda pod: pod.owner).values())
        elif level:
            raise Unplannable(f"{_KUEUE}/podset-slice-required-topology needs {_KUEUE}/podset-slice-size beside it")


def _kai_segments(pods: Sequence[Pod]) -> Iterator[Span]:
    """Segments that name their own level. Others lie in a domain, as gpuplan's do."""
    for (level, size), own in grouped(pods, lambda pod: (pod.tag(KAI_SEGMENT_LEVEL), pod.tag(SEGMENT[1]))).items():
        if level and size:
            yield from _slices(own, count(size, SEGMENT[1]), level)


def _slices(pods: Sequence[Pod], size: int, level: str) -> Iterator[Span]:
    return (Span(frozenset(pods[first : first + size]), level) for first in range(0, len(pods), size))


def _affinity(pods: Sequence[Pod]) -> Iterator[Span]:
    """Required pod affinity to members of the group."""
    terms = [(term, pod) for pod in pods for term in matching.pod_terms(pod, "podAffinity")]
    holders: dict[str, list[Pod]] = {}
    for term, pod in terms:
        holders.setdefault(repr(term), []).append(pod)
    for key, term in {repr(term): term for term, _ in terms}.items():
        if selected := [pod for pod in pods if matching.term_selects(term, holders[key][0], pod)]:
            yield Span(frozenset([*holders[key], *selected]), str(term["topologyKey"]))


def _shared_claims(gang: Gang, pods: Sequence[Pod]) -> Iterator[Span]:
    """The devices of a claim are on one node, and so are the pods that share it."""
    for name in sorted({name for pod in gang.unplaced for name in pod.borrowed_claims}):
        users = [pod for pod in pods if any(each.claim and each.claim.name == name for each in pod.device_claims)]
        if all(name in pod.borrowed_claims or pod not in gang.unplaced for pod in users):
            raise Unplannable(f"it shares the ResourceClaim {name!r} with another job, and starts once that has")
        yield Span(frozenset(users), matching.HOSTNAME)
