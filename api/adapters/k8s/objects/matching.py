"""Kubernetes' rules for matching: label selectors, node affinity and tolerations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gpuplan.api.adapters.k8s.objects.fields import text
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.node import KubeNode, Taint
from gpuplan.api.adapters.k8s.objects.pod import Pod

HOSTNAME = "kubernetes.io/hostname"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# These say what state the node is in, and `state` tells the planner that.
STATE_TAINTS = tuple(f"node.kubernetes.io/{name}" for name in ("unschedulable", "not-ready", "unreachable"))


def node_selector(pod: Pod) -> dict[str, str]:
    """The labels that the pod's node must have."""
    return {str(key): text(value) for key, value in pod.placement.get("nodeSelector", {}).items()}


def node_terms(pod: Pod) -> list[Json]:
    """The terms of its required node affinity."""
    return list((_required(pod, "nodeAffinity") or {}).get("nodeSelectorTerms") or [])


def pod_terms(pod: Pod, kind: str) -> list[Json]:
    """The required terms of `podAffinity` or `podAntiAffinity`."""
    return list(_required(pod, kind) or [])


def _required(pod: Pod, kind: str) -> Any:
    return (pod.placement.get("affinity", {}).get(kind) or {}).get(_REQUIRED)


def node_matches(node: KubeNode, terms: Sequence[Json]) -> bool:
    """Any one term will do. A term with no requirements matches nothing."""
    for term in terms:
        labels, fields = term.get("matchExpressions") or [], term.get("matchFields") or []
        if (labels or fields) and _all_hold(labels, node.labels) and _all_hold(fields, {"metadata.name": node.name}):
            return True
    return not terms


def describe_terms(terms: Sequence[Json]) -> str:
    """Node selector terms in words."""

    def one(rule: Json) -> str:
        values = ",".join(map(text, rule.get("values") or []))
        return f"{rule['key']} {rule['operator']}" + (f" ({values})" if values else "")

    rules = ([*(term.get("matchExpressions") or []), *(term.get("matchFields") or [])] for term in terms)
    return " or ".join(" and ".join(map(one, each)) for each in rules)


def term_selects(term: Json, holder: Pod, other: Pod) -> bool:
    """Whether a pod affinity term of `holder` is about `other`. A namespace selector is taken to match them all."""
    selector = term.get("labelSelector")
    namespaces = term.get("namespaces") or [holder.namespace]
    if selector is None or (term.get("namespaceSelector") is None and other.namespace not in namespaces):
        return False
    return selects(selector, other.labels)


def selects(selector: Json, labels: Mapping[str, str]) -> bool:
    """Whether a label selector matches. An empty one matches everything."""
    exact = all(labels.get(key) == text(value) for key, value in (selector.get("matchLabels") or {}).items())
    return exact and _all_hold(selector.get("matchExpressions") or [], labels)


def chooses(pod: Pod, node: KubeNode) -> bool:
    """Whether the node matches the pod's selector and required node affinity."""
    return node_selector(pod).items() <= node.labels.items() and node_matches(node, node_terms(pod))


def anchors(term: Json) -> list[tuple[str, str] | None]:
    """Labels, of which a pod that the term selects must have one. None stands for any pod."""
    selector = term.get("labelSelector") or {}
    exact = [(key, [value]) for key, value in (selector.get("matchLabels") or {}).items()]
    listed = [
        (r["key"], r.get("values") or []) for r in selector.get("matchExpressions") or [] if r["operator"] == "In"
    ]
    for key, values in (*exact, *listed):
        return [(key, text(value)) for value in values]
    return [None]


def barriers(node: KubeNode) -> tuple[Taint, ...]:
    """The taints that a pod must tolerate to be planned on the node."""
    return tuple(taint for taint in node.taints if taint.key not in STATE_TAINTS)


def untolerated(pod: Pod, taints: Sequence[Taint]) -> Taint | None:
    """The first of these taints that keeps the pod off."""
    tolerations = pod.placement.get("tolerations", [])
    return next((taint for taint in taints if not any(_tolerates(each, taint) for each in tolerations)), None)


def _tolerates(toleration: Json, taint: Taint) -> bool:
    if (toleration.get("effect") or taint.effect) != taint.effect or (toleration.get("key") or taint.key) != taint.key:
        return False
    operator = toleration.get("operator") or "Equal"
    return operator == "Exists" or (operator == "Equal" and text(toleration.get("value")) == taint.value)


def _all_hold(rules: Sequence[Json], labels: Mapping[str, str]) -> bool:
    return all(_holds(rule, labels.get(rule["key"])) for rule in rules)


def _holds(rule: Json, value: str | None) -> bool:
    operator, values = str(rule["operator"]), [text(each) for each in rule.get("values") or []]
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    try:
        difference = int(value or "") - int(values[0])
    except (ValueError, IndexError):
        return False
    return (operator == "Gt" and difference > 0) or (operator == "Lt" and difference < 0)
