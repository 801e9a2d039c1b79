"""The scheduling gate, and the pin that the adapter leaves in a pod's node affinity when it lifts the gate."""

from __future__ import annotations

from gpuplan.api.adapters.k8s.objects.kinds import Json

GATE = "gpuplan/plan"
RELEASED = "gpuplan/released"
"""The label of a pod whose gate the adapter has lifted. The pod stays the adapter's to charge and to stop."""
RELEASED_AT = "gpuplan/released-at"
NODE = "gpuplan/node"
"""The `nodeName` that a pod was created with. A pod cannot have both that and a gate."""
LIFT: Json = {"schedulingGates": [{"name": GATE, "$patch": "delete"}]}
"""The strategic patch of a pod's spec that takes this gate away, and no other."""

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def pin(terms: list[Json], node: str) -> Json:
    """The patch of a pod's spec that confines it to one node. Any one term admits a node, so each gets the pin."""
    rule = {"key": "metadata.name", "operator": "In", "values": [node]}
    pinned = [term | {"matchFields": [*(term.get("matchFields") or []), rule]} for term in terms or [{}]]
    return {"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": pinned}}}}


def without_pin(placement: Json) -> tuple[str | None, Json]:
    """The node that a released pod is pinned to, and its placement as its owner wrote it."""
    affinity = placement.get("affinity") or {}
    terms = ((affinity.get("nodeAffinity") or {}).get(_REQUIRED) or {}).get("nodeSelectorTerms") or []
    last = (terms[0].get("matchFields") or [{}])[-1] if terms else {}
    if last.get("operator") != "In" or len(last.get("values") or []) != 1:
        return None, placement
    unpinned = (term | {"matchFields": (term.get("matchFields") or [])[:-1]} for term in terms)
    own = [term for term in unpinned if term["matchFields"] or term.get("matchExpressions")]
    node_affinity = {_REQUIRED: {"nodeSelectorTerms": own}}
    return str(last["values"][0]), placement | {"affinity": affinity | {"nodeAffinity": node_affinity}}


def on_node(placement: Json, node: str) -> Json:
    """A pod's placement, confined to one node."""
    affinity = placement.get("affinity") or {}
    terms = ((affinity.get("nodeAffinity") or {}).get(_REQUIRED) or {}).get("nodeSelectorTerms") or []
    return placement | {"affinity": affinity | pin(terms, node)["affinity"]}
