"""Laying out one whole job, role by role and segment by segment, and taking out whoever is in its way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem import fitting
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole
from gpuplan.models.problem.resources import Floats, Mask, Vector, fits, times
from gpuplan.models.problem.topology import DOMAIN
from gpuplan.planner.search import levels
from gpuplan.planner.search.clearing import cheapest_clearing, givers_on, with_givers_gone
from gpuplan.planner.search.quote import Quote, Tables
from gpuplan.planner.search.terms import Terms


class Layout:
    """One attempt. It lifts the jobs in the way; the caller puts the job on the nodes, or undoes a failure."""

    def __init__(self, tables: Tables, job: PlannedJob, terms: Terms) -> None:
        self._tables, self._state, self._topology = tables, tables.state, tables.state.topology
        self._job, self._terms = job, terms
        self._held: list[tuple[int, Vector]] = []

    def find(self, usable: Mask) -> Sequence[int] | None:
        shape = self._job.shape
        if shape.instances == 1:
            found = Quote(self._tables, self._job, shape.roles[0], self._terms, usable).best_node()
            for leaver in found[1] if found else ():
                self._state.lift(leaver.job)
            return found and (found[0],)
        nodes = self._lay_role(shape.roles[0], usable, None) if shape.simple else self._lay_roles(usable)
        self._release()
        return nodes

    def clear(self, nodes: Sequence[int]) -> bool:
        """Make room on exactly these nodes."""
        return all(self._clear(node, load) is not None for node, load in self._job.shape.loads(nodes).items())

    def _lay_roles(self, usable: Mask) -> Sequence[int] | None:
        """The choosiest role first. If that fails, any arrangement will do, at any price."""
        shape, most = self._job.shape, self._most()
        if shape.prefer_within and not self._terms.rate:
            usable = levels.narrow_for_job(self._topology, shape, most, usable)
        order = fitting.choosiest_first(shape.roles)
        for scope in self._scopes(most, usable):
            mark, laid = self._state.mark(), {}
            for turn, position in enumerate(order):
                later = [shape.roles[other].nodes.mask for other in order[turn + 1 :] if shape.roles[other].gpus]
                avoid = tuning.WANTED_LATER * np.any(later, axis=0) if later else None
                if (nodes := self._lay_role(shape.roles[position], scope, avoid)) is None:
                    break
                laid[position] = nodes
            else:
                return [node for position in sorted(laid) for node in laid[position]]
            self._release()
            self._state.undo(mark)
            if (found := fitting.find(self._topology, shape, self._true_room(scope), scope)) and self.clear(found):
                return found
        return None

    def _scopes(self, most: Floats, usable: Mask) -> Iterator[Mask]:
        """Those of the job's `within`, beginning with the one where its largest role is cheapest."""
        shape = self._job.shape
        scopes = list(fitting.scopes(self._topology, shape, most, usable))
        largest = max(shape.roles, key=lambda role: role.gpus * role.instances)
        if len(scopes) > 1 and self._terms.rate and largest.instances > 1:
            role = replace(largest, within=largest.within or shape.within)
            quote = Quote(self._tables, self._job, role, self._terms, np.any(scopes, axis=0))
            if segments := quote.best_segments(role.instances // role.segment):
                scopes.sort(key=lambda scope: not scope[segments[0][0]])
        return iter(scopes)

    def _most(self) -> Floats:
        """Each node's room on the terms' basis, and on the terms themselves where they go further."""
        most = self._tables[self._terms.basis].most
        if self._terms.also:
            nodes = self._topology.mask_of(
                node for other in self._terms.also for node in self._state.where.get(other, ())
            )
            return self._true_room(nodes)
        return most

    def _true_room(self, asked: Mask) -> Floats:
        """Each node's room on the terms' basis, but for the asked ones on the terms themselves."""
        state, rate, room = self._state, self._terms.rate, self._tables[self._terms.basis].most.copy()
        # On a basis that closes no node, one with no room is overbooked, which the terms may end.
        asked = asked & (room[0] >= 0 if self._terms.basis.closes else self._topology.up.mask)
        for node in asked.nonzero()[0].tolist() if rate else ():
            most = with_givers_gone(state.left[node], givers_on(state, node, rate) if rate else ())
            room[:, node] = most if min(most) >= 0 else -1
        return room

    def _lay_role(self, role: PlannedRole, usable: Mask, avoid: Floats | None) -> list[int] | None:
        """Once a victim has freed nodes that were not chosen, the rest of the role is quoted afresh."""
        if role.instances == 1:
            found = Quote(self._tables, self._job, role, self._terms, usable, avoid).best_node()
            return [found[0]] if found and self._take(role, [found[0]]) is not None else None
        if role.instances % role.segment:
            return None
        if role.prefer_within and not self._terms.rate:
            usable = levels.narrow_for_role(self._topology, role, self._most(), usable)
        laid: list[int] = []
        for quotes in range(1, tuning.MOST_QUOTES + 1):
            quote = Quote(self._tables, self._job, role, self._terms, usable, avoid)
            segments = quote.best_segments((role.instances - len(laid)) // role.segment)
            if segments is None:
                return None
            chosen = {node for segment in segments for node in segment}
            if not self._terms.rate and self._job.shape.simple:
                laid = [node for segment in segments for node in segment]
                return laid if self._state.has_room(self._job.shape, laid) else None
            for segment in segments:
                if (freed := self._take(role, segment)) is None:
                    return None
                laid += segment
                if quotes < tuning.MOST_QUOTES and not chosen.issuperset(freed):
                    break
            if len(laid) == role.instances:
                break
            usable = usable & self._left_to(role, laid)
        return laid

    def _left_to(self, role: PlannedRole, laid: list[int]) -> Mask:
        """Where the rest of a role may go, given where some of it lies."""
        groups = self._topology.level(*role.levels)
        mask: Mask = groups == groups[laid[0]]
        if role.distinct_nodes:
            mask[laid] = False
        if role.distinct_domains:
            mask &= ~np.isin(self._topology.level(DOMAIN), self._topology.level(DOMAIN)[laid])
        return mask

    def _take(self, role: PlannedRole, segment: list[int]) -> list[int] | None:
        """Clear and hold a segment's room. Returns the nodes that its victims leave."""
        freed: list[int] = []
        for node, count in Counter(segment).items() if len(segment) > 1 else ((segment[0], 1),):
            load = times(count, role.need)
            if (left := self._clear(node, load)) is None:
                return None
            freed += left
            self._state.hold(node, load)
            self._held.append((node, load))
        return freed

    def _clear(self, node: int, load: Vector) -> list[int] | None:
        """Take out the cheapest jobs so that a load fits. Returns the nodes that they leave."""
        state, terms, left = self._state, self._terms, self._state.left[node]
        if fits(load, left):
            return []
        givers = givers_on(state, node, terms.rate) if terms.rate else []
        if not fits(load, with_givers_gone(left, givers)):
            return None
        freed: list[int] = []
        for leaver in cheapest_clearing(left, load, givers, self._job.shape.weight, terms.waste)[1]:
            freed += state.lift(leaver.job)
        return freed

    def _release(self) -> None:
        while self._held:
            self._state.hold(*self._held.pop(), -1)
