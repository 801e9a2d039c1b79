"""KAI's PodGroups: a tree of subgroups, each with a minimum and a topology of its own."""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads.parts import Needs, Part, Span, count, grouped, spans_of, succeeded

SUBGROUP = "kai.scheduler/subgroup-name"
_DEEPEST = 16


def needs(pods: Sequence[Pod], spec: Json, done: int) -> Needs:
    """What a PodGroup's spec asks of its pods."""
    subgroups = spec.get("subGroups") or []
    by_name = grouped(pods, lambda pod: pod.tag(SUBGROUP))
    if subgroups and (strays := by_name.keys() - {each["name"] for each in subgroups} - {None}):
        raise Unplannable(f"its PodGroup has no subgroup {str(min(map(str, strays)))[:253]!r}")
    spans: list[Span] = []

    def parts_under(parent: str | None, depth: int) -> list[Part]:
        if depth > _DEEPEST:
            raise Unplannable(f"the subgroups of its PodGroup are nested more than {_DEEPEST} deep")
        return [part(each, depth) for each in subgroups if (each.get("parent") or None) == parent]

    def part(subgroup: Json, depth: int) -> Part:
        parts = parts_under(subgroup["name"], depth + 1)
        own = [*by_name.get(subgroup["name"], []), *(pod for each in parts for pod in each.pods)]
        spans.extend(_spans(own, subgroup))
        if parts:
            return Part(str(subgroup["name"]), own, parts=parts, least_parts=_least_parts(subgroup))
        least = count(1 if subgroup.get("minMember") is None else subgroup["minMember"], "minMember", 0)
        return Part(str(subgroup["name"]), own, least, succeeded(own, pods))

    least = max(count(spec.get("minMember") or 0, "minMember", 0), 1)
    whole = Part("", pods, least, done, parts_under(None, 0), _least_parts(spec))
    return Needs(whole, elastic=True, spans=[*_spans(pods, spec), *spans])


def _least_parts(spec: Json) -> int | None:
    return None if spec.get("minSubGroup") is None else count(spec["minSubGroup"], "minSubGroup", 0)


def _spans(pods: Sequence[Pod], spec: Json) -> list[Span]:
    constraint = spec.get("topologyConstraint") or {}
    return spans_of(pods, constraint.get("requiredTopologyLevel"), constraint.get("preferredTopologyLevel"))
