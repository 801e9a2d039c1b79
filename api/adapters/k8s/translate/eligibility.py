"""Where a pod may run, in the planner's terms: labels on nodes, and a selector for them."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial

from gpuplan.api.adapters.k8s.objects import matching
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.resources import GPUS, ONE, Amounts
from gpuplan.api.adapters.k8s.translate.neighbours import has_any
from gpuplan.api.adapters.k8s.translate.room import NodeRoom
from gpuplan.models.reading import compress_hosts
from gpuplan.models.schema import limits

Selector = dict[str, list[str]]
_Rule = Callable[[KubeNode], bool]

_TAINTS = "node taints"


class Eligibility:
    """Collects the labels that selectors ask for. A rule that is no plain label becomes one, named in words.

    `now` is the cluster as it is, and `bare` is what it would be with every planned pod gone. The plan counts the
    `named` resources itself.
    """

    def __init__(
        self,
        nodes: Sequence[KubeNode],
        now: NodeRoom,
        bare: NodeRoom,
        named: Collection[str],
        is_gpu: Callable[[str], bool],
    ) -> None:
        self.labels: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self.nodes, self.room, self.named = nodes, now, named
        self._bare, self._is_gpu = bare, is_gpu
        self._with_gpus = [node for node in nodes if node.has_gpus]
        self._taints = {
            wants_gpus: set(map(matching.barriers, self._among(wants_gpus))) for wants_gpus in (False, True)
        }
        self._keys: set[str] = set()
        self._kept_by_all: set[tuple[str, bool]] = set()
        self._selectors: dict[object, Selector] = {}
        self._first: dict[str, str] = {}
        self._crowded: dict[str, bool] = {}

    def selector(self, pod: Pod, own_nodes: frozenset[str] = frozenset()) -> Selector:
        """The nodes that suit the pod. Those that its gang holds already count as having room."""
        key = pod.namespace, pod.template, self.room.neighbours.off_limits(pod), own_nodes
        if key not in self._selectors:
            self._selectors[key] = self._with_room(pod, self.lasting_selector(pod), own_nodes)
        return self._selectors[key]

    def lasting_selector(self, pod: Pod) -> Selector:
        """The nodes that suit the pod, whatever else runs on them."""
        if (key := (pod.namespace, pod.template)) not in self._selectors:
            self._selectors[key] = self._selector(pod)
        return self._selectors[key]

    def _selector(self, pod: Pod) -> Selector:
        selector = {key: [value] for key, value in matching.node_selector(pod).items()}
        for key in selector:
            self.show(key)
        wants_gpus = pod.gpus > 0
        tolerated = [taints for taints in self._taints[wants_gpus] if matching.untolerated(pod, taints) is None]
        if len(tolerated) < len(self._taints[wants_gpus]):
            self._label(_TAINTS, lambda node: _taint_names(matching.barriers(node)))
            selector[_TAINTS] = sorted({_taint_names(()), *map(_taint_names, tolerated)})
        for words, admits in self._rules(pod).items():
            if key := self._rule_label(f"[{_shortened(words)}]", admits, wants_gpus):
                selector[key] = ["true"]
        return selector

    def _with_room(self, pod: Pod, selector: Selector, own_nodes: frozenset[str]) -> Selector:
        words, has_room = self._room_rule(pod)
        full = sorted(name for name in own_nodes if name in self.room.nodes and not has_room(self.room.nodes[name]))
        label = f"[{_shortened(f'{words}, or is {compress_hosts(full)}' if full else words)}]"
        key = self._rule_label(label, lambda node: node.name in own_nodes or has_room(node), pod.gpus > 0)
        if key and not own_nodes:
            self._refuse_if_all_taken(pod, selector, has_room, words)
        return selector | {key: ["true"]} if key else selector

    def _refuse_if_all_taken(self, pod: Pod, selector: Selector, has_room: _Rule, words: str) -> None:
        """A selector that admits no node would have the job called impossible, though others' pods will end one day."""
        extras = self._extras(pod).items()
        suitable = (node for node in self._among(pod.gpus > 0) if self.admits(selector, node))
        large = [node for node in suitable if all((has := node.offers(k)) is None or has >= n for k, n in extras)]
        if large and not any(map(has_room, large)):
            raise Unplannable(f"it waits for other pods to end: no node that it may use has {_shortened(words)}")

    def first_with(self, pod: Pod, term: Json, job_id: str) -> str:
        """The first job of this reading that has asked with this term of pod affinity."""
        return self._first.setdefault(f"{pod.namespace} {term!r}", job_id)

    def show(self, key: str) -> None:
        """Put one of the nodes' own labels into the snapshot."""
        self._label(key, lambda node: node.labels.get(key))

    def admits(self, selector: Selector, node: KubeNode) -> bool:
        """Whether a selector that was made here matches the node."""
        labels = self.labels[node.name]
        return all(labels.get(key) in values for key, values in selector.items())

    def needs_own_nodes(self, pod: Pod) -> bool:
        """Whether pods like this one could fit a node together by what the plan counts, but not by their host ports."""
        extras = self._extras(pod)
        if (key := _wants(pod, extras)) not in self._crowded:
            suitable = (node for node in self._among(pod.gpus > 0) if not self._bare.lacks(node, extras))
            sharers = ((node, node.gpus // pod.gpus if pod.gpus else 2) for node in suitable)
            self._crowded[key] = any(n > 1 and self._bare.lacks(node, _times(extras, n)) for node, n in sharers)
        return self._crowded[key]

    def _among(self, wants_gpus: bool) -> Sequence[KubeNode]:
        return self._with_gpus if wants_gpus else self.nodes

    def _extras(self, pod: Pod) -> Amounts:
        """What the pod asks for that the plan does not count."""
        counted = ("cpu", "memory", GPUS)
        asked = pod.requests.items()
        return Counter({k: n for k, n in asked if k not in counted and k not in self.named and not self._is_gpu(k)})

    def _rules(self, pod: Pod) -> dict[str, _Rule]:
        rules: dict[str, _Rule] = {}
        for terms in filter(None, [matching.node_terms(pod), *self.room.volume_terms(pod)]):
            rules[matching.describe_terms(terms)] = partial(matching.node_matches, terms=terms)
        rules |= {f"has {name}": partial(_offers, name) for name in pod.requests if self._is_gpu(name)}
        rules |= {rule.words: partial(_is_among, rule.nodes) for rule in pod.node_rules}
        return rules

    def _room_rule(self, pod: Pod) -> tuple[str, _Rule]:
        """The one rule that depends on other pods, with its words."""
        extras, off_limits = self._extras(pod), self.room.neighbours.off_limits(pod)
        lasting = self._bare.neighbours.off_limits(pod) if off_limits else off_limits

        def has_room(node: KubeNode) -> bool:
            if not (self.room.lacks(node, extras) or has_any(node, off_limits)):
                return True
            # Where the GPUs must be freed first, the rest may be freed with them. The start checks that it was.
            full = (self.room.left(node, GPUS) or 0) < pod.gpus * ONE
            return full and not (self._bare.lacks(node, extras) or has_any(node, lasting))

        places = ", ".join(
            f"{key}={value}{'' if (key, value) in lasting else ' now'}" for key, value in sorted(off_limits)
        )
        apart = f", away from {places} for anti-affinity" if off_limits else ""
        return f"room for {_wants(pod, extras)}{apart}", has_room

    def _rule_label(self, key: str, admits: _Rule, wants_gpus: bool) -> str:
        """The key of the rule's label, or nothing if every node that comes into question keeps the rule."""
        if (key, wants_gpus) in self._kept_by_all:
            return ""
        if key not in self._keys and all(map(admits, self._among(wants_gpus))):
            self._kept_by_all.add((key, wants_gpus))
            return ""
        self._label(key, lambda node: "true" if admits(node) else None)
        return key

    def _label(self, key: str, value_of: Callable[[KubeNode], str | None]) -> None:
        if key in self._keys:
            return
        for node in self.nodes:
            if (value := value_of(node)) is not None:
                if len(self.labels[node.name]) >= limits.ENTRIES and key not in self.labels[node.name]:
                    raise Unplannable(f"the queue already holds {limits.ENTRIES:,} different rules for choosing nodes")
                self.labels[node.name][key] = value
        self._keys.add(key)


def intersection(selectors: Sequence[Selector]) -> Selector:
    """The nodes that suit all. Raises `Unplannable` if two selectors exclude each other."""
    common: Selector = {}
    for key, values in (entry for selector in selectors for entry in selector.items()):
        common[key] = [value for value in common.get(key, values) if value in values]
        if not common[key]:
            raise Unplannable(f"no one value of {key} suits all that its pods require")
    return common


def _offers(name: str, node: KubeNode) -> bool:
    return name in node.allocatable


def _is_among(names: frozenset[str], node: KubeNode) -> bool:
    return node.name in names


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
