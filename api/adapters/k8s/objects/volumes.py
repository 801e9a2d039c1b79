"""Which nodes can reach the volume behind each claim."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.listing import Volume

_NO_PROVISIONER = "kubernetes.io/no-provisioner"


def by_claim(claims: Iterable[Json], volumes: Iterable[Json], classes: Iterable[Json]) -> dict[tuple[str, str], Volume]:
    """The claims that a pod could use, by namespace and name: bound ones, and those that wait for their first pod."""
    reach: dict[str, list[Json]] = {}
    available = defaultdict(list)
    for volume in volumes:
        required = (volume["spec"].get("nodeAffinity") or {}).get("required") or {}
        terms = reach[volume["metadata"]["name"]] = required.get("nodeSelectorTerms") or []
        if not volume["spec"].get("claimRef"):
            available[volume["spec"].get("storageClassName")].append(terms)
    late = {
        each["metadata"]["name"]: each for each in classes if each.get("volumeBindingMode") == "WaitForFirstConsumer"
    }
    found = {}
    for claim in claims:
        key = claim["metadata"].get("namespace") or "default", claim["metadata"]["name"]
        name, storage_class = claim["spec"].get("volumeName"), claim["spec"].get("storageClassName")
        if (claim.get("status") or {}).get("phase") == "Bound" and name in reach:
            found[key] = Volume(reach[name], bound=True)
        elif storage_class in late and not name:
            if late[storage_class].get("provisioner") != _NO_PROVISIONER:
                found[key] = Volume(_allowed_topologies(late[storage_class]), bound=False)
            elif choices := available[storage_class]:
                found[key] = Volume([term for terms in choices for term in terms] if all(choices) else [], bound=False)
    return found


def _allowed_topologies(storage_class: Json) -> list[Json]:
    """As node selector terms."""
    places = (place["matchLabelExpressions"] for place in storage_class.get("allowedTopologies") or [])
    return [{"matchExpressions": [rule | {"operator": "In"} for rule in rules]} for rules in places]
