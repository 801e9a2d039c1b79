"""Disruption budgets. None is ever overridden, so work that one guards counts as protected."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from gpuplan.api.adapters.k8s.objects import matching
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.pod import Pod


class DisruptionBudgets:
    """A dry run uses up nothing, so it would pass each of two pods that a budget has room for only one of."""

    def __init__(self, budgets: Iterable[Json]) -> None:
        self._selectors: defaultdict[str, list[tuple[str, Json]]] = defaultdict(list)
        self._allowed: dict[str, int] = {}
        for budget in budgets:
            namespace, selector = budget["metadata"].get("namespace") or "default", budget["spec"].get("selector")
            name = f"{namespace}/{budget['metadata']['name']}"
            self._allowed[name] = int((budget.get("status") or {}).get("disruptionsAllowed") or 0)
            self._selectors[namespace] += [] if selector is None else [(name, selector)]

    def use(self, pods: Iterable[Pod]) -> Counter[str]:
        """What evicting these pods takes of each budget."""
        guarded = ((pod, each) for pod in pods for each in self._selectors.get(pod.namespace, ()) if pod.serves)
        return Counter(name for pod, (name, selector) in guarded if matching.selects(selector, pod.labels))

    def objection(self, use: Counter[str]) -> str | None:
        """Why so many pods may not go."""
        for name, pods in use.items():
            if pods > self._allowed[name]:
                return f"the disruption budget {name} lets {self._allowed[name]} pods go, and not {pods}"
        return None

    def forbid(self, pods: Iterable[Pod]) -> bool:
        """Whether these pods may not all go."""
        return bool(self._allowed and self.objection(self.use(pods)))
