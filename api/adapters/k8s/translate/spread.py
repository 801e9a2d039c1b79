"""Topology spread constraints. kube-scheduler would refuse a pin that breaks one, so the plan must keep them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gpuplan.api.adapters.k8s.objects import matching
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.translate.room import NodeRoom


def constraints(pod: Pod) -> list[Json]:
    """Those that are no mere preference."""
    rules = pod.placement.get("topologySpreadConstraints", [])
    return [rule for rule in rules if rule.get("whenUnsatisfiable") != "ScheduleAnyway"]


@dataclass
class Spread:
    """Where the pods of one gang may go."""

    allowed: dict[Pod, dict[str, list[str]]]
    """For each pod that has constraints, the values that it may have of each of their keys."""
    one_a_node: bool = False


def spread(pods: Sequence[Pod], room: NodeRoom) -> Spread:
    """Pods that count towards each other's constraints are dealt out to the emptiest values, in turn."""
    found = Spread({})
    counts: dict[str, Counter[str]] = {}
    for pod in pods:
        for rule in constraints(pod):
            key, term = str(rule["topologyKey"]), _as_term(rule, pod)
            if repr(term) not in counts:
                counts[repr(term)] = _placed(term, pod, room)
            placed = counts[repr(term)]
            if not placed:
                raise Unplannable(f"no node that it may use has the label {key}, by which it must be spread")
            counts_itself = matching.term_selects(term, pod, pod)
            least = min(placed.values()) if len(placed) >= int(rule.get("minDomains") or 1) else 0
            values = sorted(value for value, n in placed.items() if n + counts_itself - least <= int(rule["maxSkew"]))
            if sum(matching.term_selects(term, pod, other) for other in pods) > 1:
                if key == matching.HOSTNAME:
                    found.one_a_node = True
                elif values:
                    values = [min(values, key=placed.__getitem__)]
                    placed[values[0]] += counts_itself
            if not values:
                raise Unplannable(f"its topology spread constraint leaves it no value of {key}")
            found.allowed.setdefault(pod, {})[key] = values
    return found


def _as_term(rule: Json, pod: Pod) -> Json:
    """As a term of pod affinity, which selects pods in the same way."""
    selector = rule.get("labelSelector")
    if selector is not None:
        own = {key: pod.labels[key] for key in rule.get("matchLabelKeys") or [] if key in pod.labels}
        selector = selector | {"matchLabels": (selector.get("matchLabels") or {}) | own}
    return {"topologyKey": rule["topologyKey"], "labelSelector": selector}


def _placed(term: Json, pod: Pod, room: NodeRoom) -> Counter[str]:
    """The selected pods for each value of the key, on the nodes that the pod's selector admits."""
    key = term["topologyKey"]
    nodes = {node for node in room.nodes.values() if key in node.labels and matching.chooses(pod, node)}
    placed = Counter(dict.fromkeys(sorted(node.labels[key] for node in nodes), 0))
    selected = room.neighbours.selected_by(term, pod).items()
    placed.update(node.labels[key] for other, node in selected if node in nodes and other.gone_by is None)
    return placed
