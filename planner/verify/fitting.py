"""Whether an ask fits what is left of some nodes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from operator import ge, le
from typing import NamedTuple

import numpy as np

from gpuplan.planner.verify.asks import Ask, CheckedRole
from gpuplan.planner.verify.nodes import DOMAIN, GPU_TYPE, GPUS, NO_VALUE, Amounts, Mask, Need, Nodes, NodeSet, Numbers

_ROUNDING = 1e-9
_MANY = 1 << 20


class Seat(NamedTuple):
    """Where one instance goes."""

    node: int
    gpus: int


@dataclass(slots=True)
class _Known:
    """The needs that were tried with one layout. What needs no more than one that fits, fits; and the other way."""

    fitting: list[Need] = field(default_factory=list)
    failing: list[Need] = field(default_factory=list)

    def verdict(self, need: Need) -> bool | None:
        """Whether such a need fits, or None if that does not follow."""
        for other in reversed(self.fitting):
            if all(map(le, need, other)):
                return True
        for other in reversed(self.failing):
            if all(map(ge, need, other)):
                return False
        return None


class Space:
    """What is left of each node. It remembers its answers."""

    def __init__(self, nodes: Nodes, left: Amounts) -> None:
        self._nodes, self.left = nodes, left
        self._answers: dict[Hashable, bool | None] = {}
        self._known: defaultdict[Hashable, _Known] = defaultdict(_Known)

    def fits(self, ask: Ask, usable: NodeSet) -> bool | None:
        """Exact for one role. None if several fit one by one, and no simple way to fit them together is found."""
        key = ask, usable
        if key not in self._answers:
            self._answers[key] = self._one_role_fits(ask, usable) if ask.layout else self._roles_fit(ask, usable)
        return self._answers[key]

    def _one_role_fits(self, ask: Ask, usable: NodeSet) -> bool:
        (role,), known = ask.roles, self._known[ask.layout, usable]
        verdict = known.verdict(role.need)
        if verdict is None:
            verdict = self._fits_alone(role, ask.within, usable.mask)
            (known.fitting if verdict else known.failing).append(role.need)
        return verdict

    def _roles_fit(self, ask: Ask, usable: NodeSet) -> bool | None:
        if not all(self._fits_alone(role, ask.within, usable.mask) for role in ask.roles):
            return False
        return True if self.first_fit(ask, usable) else None

    def _fits_alone(self, role: CheckedRole, within: str | None, usable: Mask) -> bool:
        segments, odd_ones = divmod(role.instances, role.segment)
        return not odd_ones and self.most_segments(role, within, usable) >= segments

    def most_segments(self, role: CheckedRole, within: str | None, usable: Mask) -> int:
        """How many whole segments of a role fit, where the job must lie `within` a level."""
        levels = _levels(role, within)
        roomy = self._roomy(role, levels, usable)
        if role.instances == 1 or not len(roomy):
            return min(1, len(roomy))
        counts, groups = self._counts(role, roomy), self._nodes.level(*levels)[roomy]
        if role.segment > 1 or role.distinct_domains:
            domains = self._nodes.level(*levels, DOMAIN)[roomy]
            counts = np.floor(np.bincount(domains, counts) / role.segment)
            group_of_domain = np.zeros(len(counts), dtype=np.int64)
            group_of_domain[domains] = groups
            groups = group_of_domain
        if role.distinct_domains:
            counts = np.minimum(counts, 1)
        return int(np.bincount(groups, counts).max())

    def places(self, role: CheckedRole, within: str | None, usable: NodeSet) -> float:
        """How many single instances of a role fit, or none if it does not fit whole."""
        if not self._fits_alone(role, None, usable.mask):
            return 0
        roomy = self._roomy(role, _levels(role, within), usable.mask)
        return float(self._counts(replace(role, instances=_MANY, distinct_nodes=False), roomy).sum())

    def _roomy(self, role: CheckedRole, levels: list[str], usable: Mask) -> Numbers:
        """The nodes with room for an instance. One that is overbooked in anything has none."""
        roomy = usable & role.matches.mask
        for resource, need in enumerate(role.need):
            roomy &= self.left[resource] >= need - _ROUNDING
        if any(levels):
            roomy &= self._nodes.level(*levels) != NO_VALUE
        return roomy.nonzero()[0]

    def _counts(self, role: CheckedRole, roomy: Numbers) -> Amounts:
        """How many instances each of these nodes takes."""
        counts = np.full(len(roomy), 1.0 if role.distinct_nodes else float(role.instances))
        for resource, need in enumerate(role.need):
            if need and not role.distinct_nodes:
                np.minimum(counts, np.floor((self.left[resource][roomy] + _ROUNDING) / need), out=counts)
        return counts

    def first_fit(self, ask: Ask, usable: NodeSet) -> list[Seat] | None:
        """Some placement: the largest instances first, each on the fullest node."""
        scopes = self._nodes.level(ask.within) if ask.within else self._nodes.level()
        inside = usable.mask & (scopes != NO_VALUE)
        gpus_in_scope = np.bincount(scopes[inside], np.maximum(self.left[GPUS][inside], 0))
        roles = sorted(ask.roles, key=lambda role: (-role.gpus, np.count_nonzero(role.matches.mask)))
        for scope in (gpus_in_scope >= ask.gpus).nonzero()[0]:
            if seats := self._fit_roles(roles, ask.within, inside & (scopes == scope)):
                return seats
        return None

    def _fit_roles(self, roles: list[CheckedRole], within: str | None, usable: Mask) -> list[Seat] | None:
        rest, seats = Space(self._nodes, self.left.copy()), []
        for role in roles:
            nodes = rest._fit_role(role, within, usable)
            if nodes is None:
                return None
            counts = Counter(nodes)
            rest.left[:, list(counts)] -= np.outer(role.need, list(counts.values()))
            seats += [Seat(node, role.gpus) for node in nodes]
        return seats

    def _fit_role(self, role: CheckedRole, within: str | None, usable: Mask) -> list[int] | None:
        """Segments are begun in every domain, and the first group of nodes that has enough whole ones is taken."""
        levels = _levels(role, within)
        roomy = self._roomy(role, levels, usable)
        roomy = roomy[np.argsort(self.left[GPUS][roomy], kind="stable")]
        groups, domains = self._nodes.level(*levels), self._nodes.level(*levels, DOMAIN)
        begun: defaultdict[int, list[int]] = defaultdict(list)
        whole: defaultdict[int, list[int]] = defaultdict(list)
        for node, count in zip(roomy.tolist(), self._counts(role, roomy).tolist(), strict=True):
            in_domain, in_group = begun[domains[node]], whole[groups[node]]
            for _ in range(int(count)):
                if role.distinct_domains and len(in_domain) == role.segment:
                    break
                in_domain.append(node)
                if len(in_domain) % role.segment == 0:
                    in_group += in_domain[-role.segment :]
                if len(in_group) == role.instances:
                    return in_group
        return None


def _levels(role: CheckedRole, within: str | None) -> list[str]:
    """Those at which all of a role's instances must agree."""
    levels = [GPU_TYPE] if role.gpus else []
    return levels + [key for key in (within, role.within) if key]
