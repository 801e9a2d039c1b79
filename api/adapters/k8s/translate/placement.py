"""A gang that needs nodes, as roles with their selectors and topology. What has no such form raises `Unplannable`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from gpuplan.api.adapters.k8s.objects import matching
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.translate import anti_affinity
from gpuplan.api.adapters.k8s.translate.demands import read_segment
from gpuplan.api.adapters.k8s.translate.eligibility import Eligibility, Selector, intersection
from gpuplan.api.adapters.k8s.translate.gangs import SEGMENT, Gang
from gpuplan.api.adapters.k8s.translate.levels import DOMAIN, Levels
from gpuplan.api.adapters.k8s.translate.roles import PodRole, Shape, as_shape, merged, merged_by_gpus, size_of
from gpuplan.api.adapters.k8s.translate.spans import KAI_SEGMENT_LEVEL, find_spans
from gpuplan.api.adapters.k8s.translate.spread import constraints, spread
from gpuplan.api.adapters.k8s.workloads.parts import Span, grouped, setting
from gpuplan.api.adapters.k8s.workloads.role_names import role_of
from gpuplan.api.adapters.k8s.workloads.volcano import TIER
from gpuplan.models.schema import limits


class Placement:
    """Works out the shape of one gang. `pods` are those of its job, and `promised` the nodes that it was promised.

    It can do without the `optional` pods. Those in `held` stay on their nodes, and the others join them.
    """

    def __init__(
        self,
        gang: Gang,
        pods: Sequence[Pod],
        objects: Objects,
        eligibility: Eligibility,
        levels: Levels,
        promised: Collection[str],
        optional: Collection[Pod] = (),
        held: Mapping[Pod, str] | None = None,
    ) -> None:
        self._optional, self._held = optional, held or {}
        self._gang, self._pods, self._objects, self._promised = gang, pods, objects, promised
        self._eligibility, self._levels = eligibility, levels
        self._members = frozenset(pods)
        self._follows_load = any(
            constraints(pod) or matching.pod_terms(pod, "podAffinity") or pod.borrowed_claims for pod in pods
        )

    def shape(self, settings: Mapping[str, Any]) -> Shape:
        """`settings` are the gang's own, of which this reads `segment` and `distinct_nodes`."""
        spread_out = spread([pod for pod in self._pods if pod not in self._held], self._eligibility.room)
        spans = self._spans(segmented="segment" in settings)
        selectors = self._selectors(spans, spread_out.allowed)
        spans = self._among_members(spans)
        whole = [span for span in spans if span.pods == self._members]
        partial = [span for span in spans if span.pods != self._members and (len(span.pods) > 1 or span.exclusive)]
        within = None
        for span in whole:
            within = self._levels.finer(within, span.level) if span.required else within
        roles = self._roles(selectors, partial, settings.get("segment"))
        roles = self._confined(roles, partial, within)
        roles = self._as_segments(roles, within)
        self._choose_exclusive_places(roles, within)
        one_a_node = spread_out.one_a_node or settings.get("distinct_nodes", False)
        anti_affinity.keep_apart(roles, spans, one_a_node, self._eligibility, self._levels)
        for role in roles:
            preferred = (span.level for span in partial if not span.required and span.pods.issuperset(role.pods))
            role.prefer_within = list(dict.fromkeys(preferred))
        preferred_by_all = list(dict.fromkeys(span.level for span in whole if not span.required))
        levels = {span.level for span in spans} - {DOMAIN}
        shape = as_shape(roles, self._eligibility.named, within, preferred_by_all, self._optional)
        return shape._replace(levels=tuple(levels), follows_load=self._follows_load)

    def _spans(self, segmented: bool) -> list[Span]:
        """A level that the cluster does not have is dropped if it is only preferred, or a segment stands in for it."""
        spans = []
        for span in find_spans(self._gang, self._objects):
            if self._members.isdisjoint(span.pods):
                continue
            if self._levels.exists(span.level) or (span.required and not segmented):
                spans.append(span)
            if span.required and not segmented and span.level.startswith(TIER) and not self._levels.exists(span.level):
                raise Unplannable(f"there is no {span.level}; set {SEGMENT[0]} to say what it needs")
        if segmented:
            return spans
        # A ComputeDomain lies in one clique if one is large enough, unless its pods are told to lie in several.
        told = {pod for span in spans if span.required and self._levels.is_domain(span.level) for pod in span.pods}
        clique, nodes = self._levels.clique, self._eligibility.room.nodes
        cliques_held = {self._levels.value(clique, nodes[name]) for name in self._held.values() if name in nodes}
        live = (pod for pod in dict.fromkeys([*self._gang.group.pods, *self._pods]) if pod.live and pod.compute_domain)
        for pods in grouped(live, lambda pod: pod.compute_domain).values():
            if len(pods) > 1 and not told.issuperset(pod for pod in pods if pod.accelerated):
                needed = sum(pod.accelerated and pod not in self._optional for pod in pods)
                fits = needed <= self._levels.most_nodes_in(clique) and len(cliques_held) < 2
                spans.append(Span(frozenset(pods), clique, required=fits))
        return spans

    def _among_members(self, spans: Sequence[Span]) -> list[Span]:
        """The spans over the pods to be placed, each once, and the smallest first."""
        found: dict[tuple[frozenset[Pod], str, bool], Span] = {}
        for span in sorted(spans, key=lambda span: not span.exclusive):
            if pods := span.pods & self._members:
                found.setdefault(
                    (pods, span.level, span.required), Span(pods, span.level, span.required, span.exclusive)
                )
        return sorted(found.values(), key=lambda span: len(span.pods))

    def _selectors(self, spans: Sequence[Span], spread_over: Mapping[Pod, Selector]) -> dict[Pod, Selector]:
        """Each pod's own, and the places of the pods that it must lie with and that have their nodes."""
        alike = grouped(self._pods, lambda pod: (pod.template, pod.owner))
        own_nodes = frozenset(self._held.values())
        own = {
            key: intersection([self._eligibility.selector(pods[0], own_nodes), self._beside(pods[0])])
            for key, pods in alike.items()
        }
        extra: dict[Pod, list[Selector]] = {pod: [allowed] for pod, allowed in spread_over.items()}
        for key in {key for allowed in spread_over.values() for key in allowed}:
            self._eligibility.show(key)
        nodes = self._eligibility.room.nodes
        for span in (span for span in spans if span.required):
            placed = (nodes[pod.node] for pod in span.pods - self._members if pod.running and pod.node in nodes)
            if values := sorted({value for node in placed if (value := self._levels.value(span.level, node))}):
                self._follows_load = True
                for pod in span.pods & self._members:
                    extra.setdefault(pod, []).append({self._levels.label(span.level): values})
        selectors = {pod: intersection([own[pod.template, pod.owner], *extra.get(pod, [])]) for pod in self._pods}
        return selectors | dict(self._like_those_that_join(selectors))

    def _like_those_that_join(self, selectors: Mapping[Pod, Selector]) -> Iterator[tuple[Pod, Selector]]:
        """A pod whose claims are allocated has lost their rules. It is still of one role with those that join it."""
        nodes = self._eligibility.room.nodes
        models = {(pod.owner, role_of(pod)): selectors[pod] for pod in self._pods if pod not in self._held}
        for pod, name in self._held.items():
            model = models.get((pod.owner, role_of(pod)))
            if model is not None and name in nodes and self._eligibility.admits(model, nodes[name]):
                yield pod, model

    def _beside(self, pod: Pod) -> Selector:
        """Required affinity to other pods. Of jobs that require each other, one goes first and the rest follow it."""
        selector = {}
        for term in matching.pod_terms(pod, "podAffinity"):
            key, placed = str(term["topologyKey"]), self._eligibility.room.neighbours.selected_by(term, pod)
            others = (node for other, node in placed.items() if other not in self._members)
            if values := sorted({node.labels[key] for node in others if key in node.labels}):
                self._eligibility.show(key)
                selector[key] = values[: limits.ENTRIES]
            elif not any(matching.term_selects(term, pod, member) for member in self._pods):
                raise Unplannable(f"{pod.name} requires pod affinity to pods of which none runs")
            elif (first := self._eligibility.first_with(pod, term, self._gang.id)) != self._gang.id:
                raise Unplannable(f"it requires the {key} of {first}, and follows once that runs")
        return selector

    def _roles(
        self, selectors: Mapping[Pod, Selector], partial: Sequence[Span], segment: int | str | None
    ) -> list[PodRole]:
        """Unlike pods are unlike roles, unless a segment cuts across them, as with a master among its workers."""
        in_spans: dict[Pod, list[int]] = {pod: [] for pod in self._pods}
        for index, span in enumerate(partial):
            for pod in span.pods:
                in_spans[pod].append(index)

        def likeness(pod: Pod) -> object:
            size, name = size_of(pod, self._eligibility.named), role_of(pod) if self._optional else ""
            return size, name, repr(selectors[pod]), pod.tag(*SEGMENT), tuple(in_spans[pod])

        roles = [PodRole(pods, selectors[pods[0]]) for pods in grouped(self._pods, likeness).values()]
        with_gpus = [role for role in roles if role.pods[0].accelerated]
        for role in with_gpus if segment else ():
            stated = setting(role.pods, self._gang.group.workloads, *SEGMENT)
            has_own_level = self._levels.exists(role.pods[0].tag(KAI_SEGMENT_LEVEL) or "")
            role.segment = read_segment(stated) if stated and not has_own_level else None
        cuts_across = any(r.segment == "auto" or len(r.pods) % int(r.segment or 1) for r in with_gpus)
        if len(with_gpus) > 1 and (cuts_across or (len(roles) > limits.ROLES and not partial)):
            return merged_by_gpus(roles)
        return roles

    def _confined(self, roles: list[PodRole], partial: Sequence[Span], within: str | None) -> list[PodRole]:
        """A span over one role is its `within`. The planner has none for several roles, so their place is chosen."""
        taken: Counter[str] = Counter()
        for span in (span for span in partial if span.required):
            inside = [role for role in roles if not span.pods.isdisjoint(role.pods)]
            if len(inside) > 1 and len({role.gpus for role in inside}) == 1 and not any(r.within for r in inside):
                position = roles.index(inside[0])
                roles = [role for role in roles if role not in inside]
                inside = [merged(inside)]
                roles.insert(position, inside[0])
            if len(inside) == 1 and not (inside[0].segment and len(inside[0].pods) > len(span.pods)):
                inside[0].within = self._levels.finer(inside[0].within or within, span.level)
                inside[0].exclusive |= span.exclusive and inside[0].within == span.level
            else:
                self._choose_place(inside, span.level, span.exclusive, roles, within, taken)
        return roles

    def _as_segments(self, roles: list[PodRole], within: str | None) -> list[PodRole]:
        """Like roles that each need one domain are the segments of one role. So is a whole gang in one domain."""
        if len(roles) == 1 and within and self._levels.is_domain(within) and not self._optional:
            roles[0].segment = roles[0].segment or len(roles[0].pods)

        def likeness(role: PodRole) -> object:
            if role.segment or not (role.within and self._levels.is_domain(role.within)):
                return role
            sizes = frozenset(size_of(pod, self._eligibility.named) for pod in role.pods)
            return sizes, len(role.pods), repr(role.selector), role.exclusive

        alike: dict[object, list[PodRole]] = {}
        for role in roles:
            alike.setdefault(likeness(role), []).append(role)
        joined = []
        for first, *others in alike.values():
            exclusive_elsewhere = first.exclusive and sum(role.exclusive for role in roles) > 1 + len(others)
            if not others or exclusive_elsewhere:
                joined += [first, *others]
                continue
            pods = [pod for role in (first, *others) for pod in role.pods]
            joined.append(PodRole(pods, first.selector, segment=len(first.pods), distinct_domains=first.exclusive))
        return joined

    def _choose_exclusive_places(self, roles: Sequence[PodRole], within: str | None) -> None:
        exclusive = [role for role in roles if role.exclusive]
        taken: Counter[str] = Counter()
        for role in sorted(exclusive, key=lambda role: -role.gpus * len(role.pods)) if len(exclusive) > 1 else ():
            self._choose_place([role], role.within or DOMAIN, True, roles, within, taken)

    def _choose_place(
        self,
        inside: Sequence[PodRole],
        level: str,
        exclusive: bool,
        roles: Sequence[PodRole],
        within: str | None,
        taken: Counter[str],
    ) -> None:
        """Confine some roles to the roomiest place of a level, inside the roomiest place for the whole job."""
        if within:
            self._confine(roles, within, Counter())
        value, gpus = self._confine(inside, level, taken)
        if exclusive and taken[value]:
            raise Unplannable(f"its parts each need a {level} of their own, and there are too few that suit them")
        taken[value] += limits.CLUSTER_GPUS if exclusive else gpus

    def _confine(self, roles: Sequence[PodRole], level: str, taken: Counter[str]) -> tuple[str, int]:
        """Returns the place, and the GPUs that the roles take of it."""
        self._follows_load = True
        gpus = sum(role.gpus * len(role.pods) for role in roles)
        largest = max(roles, key=lambda role: role.gpus * len(role.pods))
        value = self._levels.roomiest(level, largest.selector, gpus, taken, self._promised)
        for role in roles:
            role.selector = intersection([role.selector, {self._levels.label(level): [value]}])
        return value, gpus
