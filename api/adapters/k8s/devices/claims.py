"""A pod's resource claims, as amounts: what was allocated to them, or else what they ask for."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

from gpuplan.api.adapters.k8s.devices.inventory import Inventory, Need
from gpuplan.api.adapters.k8s.objects import matching
from gpuplan.api.adapters.k8s.objects.fields import MALFORMED, Unplannable, fault
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.memo import Memo
from gpuplan.api.adapters.k8s.objects.pod import DeviceClaim, NodeRule, Pod
from gpuplan.api.adapters.k8s.objects.slices import IMEX_CHANNEL


class Claims:
    """A claim that several pods share is counted once, on a pod that has a node if there is one."""

    def __init__(self, objects: Objects, inventory: Inventory, memo: Memo) -> None:
        self._objects, self._inventory, self._memo = objects, inventory, memo
        self._payers: dict[Reference, Pod] = {}
        users = (pod for pod in objects.pods if pod.device_claims and (pod.pending or pod.holds_room))
        self._needs: dict[object, list[Need]] = {}
        shared = [(entry.claim, pod) for pod in users for entry in pod.device_claims if not entry.template]
        for claim, pod in sorted(shared, key=lambda pair: (pair[1].pending, pair[1].name)):
            if claim:
                self._payers.setdefault(claim, pod)

    def counted(self, pod: Pod) -> Pod:
        """The pod, with its devices among its requests. If they cannot be counted, it says why."""
        try:
            if pod.bound:
                # An allocation does not change under a pod that is bound.
                pays = tuple(self._pays(pod, entry) for entry in pod.device_claims)
                return self._memo.get((pod, pays), lambda: self._with_devices(pod))
            return self._with_devices(pod)
        except MALFORMED as error:
            return pod if pod.node else replace(pod, device_fault=fault(error))

    def _pays(self, pod: Pod, entry: DeviceClaim) -> bool:
        return entry.claim is None or self._payers.get(entry.claim, pod) is pod

    def _with_devices(self, pod: Pod) -> Pod:
        requests = Counter(pod.requests)
        rules, borrowed, compute_domain = [], [], None
        for entry in pod.device_claims:
            claim = self._objects.named.get(entry.claim) if entry.claim else None
            allocation = ((claim or {}).get("status") or {}).get("allocation")
            needs = self._allocated(allocation, pod) if allocation else None
            if needs is None:
                needs = self._asked(entry, claim)
            source = entry.template or entry.claim
            if source and any(IMEX_CHANNEL in need.amounts for need in needs):
                compute_domain = source.name
            rules += [need.rule for need in needs if need.rule]
            if self._pays(pod, entry):
                requests = sum((need.amounts for need in needs), requests)
            elif source and not allocation and any(need.amounts for need in needs):
                borrowed.append(source.name)
        found: dict[str, Any] = {
            "node_rules": tuple(rules),
            "borrowed_claims": tuple(borrowed),
            "compute_domain": compute_domain,
        }
        key = pod, *requests.items(), *found.values()
        return self._memo.get(key, lambda: replace(pod, requests=requests, **found))

    def _asked(self, entry: DeviceClaim, claim: Json | None) -> list[Need]:
        """Many pods share a template."""
        source = entry.claim if claim else entry.template
        if source not in self._needs:
            self._needs[source] = [self._inventory.need(request) for request in self._requests(entry, claim)]
        return self._needs[source]

    def _allocated(self, allocation: Json, pod: Pod) -> list[Need] | None:
        """None if the devices are not known, so that the claim's requests must stand in for them."""
        taken = self._inventory.allocated((allocation.get("devices") or {}).get("results") or [])
        if taken is None:
            return None
        terms = (allocation.get("nodeSelector") or {}).get("nodeSelectorTerms")
        if pod.node or not terms:
            return [Need(taken)]
        nodes = frozenset(node.name for node in self._objects.nodes if matching.node_matches(node, terms))
        return [Need(taken, NodeRule(matching.describe_terms(terms), nodes))]

    def _requests(self, entry: DeviceClaim, claim: Json | None) -> list[Json]:
        if claim:
            spec = claim["spec"]
        elif entry.template and entry.template in self._objects.named:
            spec = self._objects.named[entry.template]["spec"]["spec"]
        elif missing := entry.template or entry.claim:
            remedy = "; save it with the pods" if self._objects.saved else ""
            raise Unplannable(f"its {missing.kind} {missing.name[:253]!r} is not found{remedy}")
        else:
            raise Unplannable("one of its resourceClaims names neither a claim nor a template")
        return list((spec.get("devices") or {}).get("requests") or [])
