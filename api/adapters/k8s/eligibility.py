"""Where a gang may run, in the planner's terms: labels on nodes, and a selector for them."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from gpuplan.api.adapters.k8s import matching
from gpuplan.api.adapters.k8s.aversions import lies_in
from gpuplan.api.adapters.k8s.groups import Unplannable
from gpuplan.api.adapters.k8s.objects import Node, Pod
from gpuplan.api.adapters.k8s.resources import GPUS, ONE, Amounts
from gpuplan.api.adapters.k8s.room import Room
from gpuplan.models.schema import limits

_TAINTS = "node taints"
_PLANNED = ("cpu", "memory", *GPUS)


class Eligibility:
    """Collects the labels that selectors ask for. A rule that is no plain label becomes one, named in words.

    `now` is the cluster as it is, and `bare` is what it would be with every managed GPU pod gone.
    """

    def __init__(self, nodes: Sequence[Node], now: Room, bare: Room) -> None:
        self.labels: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._nodes, self._now, self._bare = nodes, now, bare
        self._keys: set[str] = set()
        self._kept_by_all: set[str] = set()
        self._taints = {matching.barriers(node) for node in nodes}
        self._crowded: dict[str, bool] = {}

    def selector(self, workers: Sequence[Pod]) -> dict[str, list[str]]:
        """The nodes that suit every one of these pods."""
        selector: dict[str, list[str]] = {}
        for pod in _distinct(workers):
            for key, values in self._selector(pod).items():
                selector[key] = [value for value in selector.get(key, values) if value in values]
                if not selector[key]:
                    raise Unplannable(f"its GPU pods select different values of {key}, and a gang has one selector")
        return selector

    def needs_own_nodes(self, pod: Pod) -> bool:
        """Whether pods like this one could fit a node's GPUs together, but not its host ports or other devices."""
        extras = _extras(pod)
        if (key := _wants(pod, extras)) not in self._crowded:
            sharers = ((node, node.gpus // pod.gpus) for node in self._nodes if not self._bare.lacks(node, extras))
            self._crowded[key] = any(n > 1 and self._bare.lacks(node, _times(extras, n)) for node, n in sharers)
        return self._crowded[key]

    def _selector(self, pod: Pod) -> dict[str, list[str]]:
        selector = {key: [value] for key, value in matching.node_selector(pod).items()}
        for key in selector:
            self._label(key, partial(_own_label, key))
        tolerated = [taints for taints in self._taints if matching.untolerated(pod, taints) is None]
        if len(tolerated) < len(self._taints):
            self._label(_TAINTS, lambda node: _taint_names(matching.barriers(node)))
            selector[_TAINTS] = sorted({_taint_names(()), *map(_taint_names, tolerated)})
        for words, admits in self._rules(pod).items():
            if key := self._rule_label(f"[{_shortened(words)}]", admits):
                selector[key] = ["true"]
        return selector

    def _rules(self, pod: Pod) -> dict[str, Callable[[Node], bool]]:
        rules: dict[str, Callable[[Node], bool]] = {}
        for terms in filter(None, [matching.node_terms(pod), *self._now.volume_terms(pod)]):
            rules[matching.describe_terms(terms)] = partial(matching.node_matches, terms=terms)
        rules |= {f"has {name}": partial(_has_no_other_gpus, name) for name in GPUS if pod.requests[name]}
        extras, shunned = _extras(pod), self._now.aversions.shunned(pod)
        lasting = self._bare.aversions.shunned(pod) if shunned else shunned

        def has_room(node: Node) -> bool:
            if not (self._now.lacks(node, extras) or lies_in(node, shunned)):
                return True
            # Where the GPUs must be freed first, the rest may be freed with them. The bind checks that it was.
            full = sum(self._now.left(node, name) or 0 for name in GPUS) < pod.gpus * ONE
            return full and not (self._bare.lacks(node, extras) or lies_in(node, lasting))

        apart = f", with no anti-affinity against {pod.namespace}/{pod.name}" if shunned else ""
        return rules | {f"room for {_wants(pod, extras)}{apart}": has_room}

    def _rule_label(self, key: str, admits: Callable[[Node], bool]) -> str:
        """The key of the rule's label, or nothing if every node keeps the rule."""
        if key not in self._keys and (key in self._kept_by_all or all(map(admits, self._nodes))):
            self._kept_by_all.add(key)
            return ""
        self._label(key, lambda node: "true" if admits(node) else None)
        return key

    def _label(self, key: str, value_of: Callable[[Node], str | None]) -> None:
        if key in self._keys:
            return
        for node in self._nodes:
            if (value := value_of(node)) is not None:
                if len(self.labels[node.name]) >= limits.ENTRIES and key not in self.labels[node.name]:
                    raise Unplannable(f"the queue already holds {limits.ENTRIES:,} different rules for choosing nodes")
                self.labels[node.name][key] = value
        self._keys.add(key)


def _own_label(key: str, node: Node) -> str | None:
    return node.labels.get(key)


def _has_no_other_gpus(name: str, node: Node) -> bool:
    return node.allocatable[name] == node.gpus * ONE


def _distinct(pods: Sequence[Pod]) -> list[Pod]:
    """One pod of each template."""
    return list({(repr(pod.placement), pod.claims, *sorted(pod.requests.items())): pod for pod in pods}.values())


def _extras(pod: Pod) -> Amounts:
    return Counter({name: amount for name, amount in pod.requests.items() if name not in _PLANNED})


def _times(amounts: Amounts, count: int) -> Amounts:
    return Counter({name: amount * count for name, amount in amounts.items()})


def _wants(pod: Pod, extras: Amounts) -> str:
    others = "".join(f", {name}={-(-amount // ONE)}" for name, amount in sorted(extras.items()) if name != "pods")
    return f"a {pod.gpus}-GPU pod{others}"


def _taint_names(taints: Sequence[object]) -> str:
    return _shortened(",".join(map(str, taints))) or "none"


def _shortened(words: str) -> str:
    if len(words) <= 200 and words.isprintable():
        return words
    return f"{ascii(words)[1:160]}... #{hashlib.sha256(ascii(words).encode()).hexdigest()[:12]}"
