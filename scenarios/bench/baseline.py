"""The model that one would write first: a variable for each job and node.

It is given everything that the counted model gets: greedy's plan as a complete hint, the same reservations and
allowances, the same objective, and the same solver with the same parameters.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from gpuplan.models.backends import cpsat
from gpuplan.models.objective import OPTIMAL_GAP, relative_gap
from gpuplan.models.problem import Gang, Pool, Problem
from gpuplan.models.programme import constraints
from gpuplan.models.programme.classes import Conditions, Form, JobClass
from gpuplan.models.programme.linear import Hinted, Limits, times
from gpuplan.models.programme.model import Model
from gpuplan.models.programme.places import may_leave, occupants
from gpuplan.models.programme.worth import worth
from gpuplan.models.schema import Snapshot
from gpuplan.planner.epoch import allowances
from gpuplan.planner.greedy import greedy
from gpuplan.planner.prepare import prepare
from gpuplan.planner.solving import conditions_of

Sum = list[tuple[int, int]]
_RESOURCES = ("gpus", "cpus", "memory")


@dataclass(frozen=True)
class Result:
    variables: int
    seconds: float
    """Building and solving the model. Greedy's time, and turning an answer into a plan, are not counted against it."""
    gap: float | None

    @property
    def proved(self) -> bool:
        return self.gap is not None and self.gap <= OPTIMAL_GAP


def solve(snapshot: Snapshot, time_limit: float) -> Result:
    problem, conditions = _inputs(snapshot)
    began = time.monotonic()
    programme = _JobsOnNodes(problem, conditions).programme
    answer = cpsat.solve(programme, programme.hint, Limits(began + time_limit, gap=OPTIMAL_GAP))
    gap = None
    if answer.values is not None and answer.bound is not None:
        gap = relative_gap(programme.score(answer.values), answer.bound)
    return Result(len(programme.names), time.monotonic() - began, gap)


def programme_for(snapshot: Snapshot) -> Hinted:
    return _JobsOnNodes(*_inputs(snapshot)).programme


def _inputs(snapshot: Snapshot) -> tuple[Problem, Conditions]:
    start = greedy(prepare(snapshot))
    return start.problem, conditions_of(start, allowances(start))


class _JobsOnNodes(Model):
    """Each job is a class of its own, so that the counted objective and the rows about jobs apply as they are."""

    def __init__(self, problem: Problem, conditions: Conditions) -> None:
        self.problem, self.conditions, self._deadline = problem, conditions, None
        self.programme, self.on = Hinted(), occupants(problem)
        self.leaves = {
            gang: self.programme.add(f"leaves[{gang.id}]", 1, int(conditions.placed.get(gang) is not gang.home))
            for gang in problem.gangs
            if gang.running and may_leave(gang)
        }
        self._open_nodes = {node: self.left_beside(node, staying_only=True) for node in problem.up}
        self._holders = {node: gang for gang, promise in conditions.promises.items() for node in promise.nodes}
        self._arrivals: defaultdict[int, dict[Gang, int]] = defaultdict(dict)
        arriving = (*problem.startable(), *(gang for gang in problem.gangs if gang.movable))
        self.classes = [self._job(gang) for gang in arriving]
        for node in self._arrivals:
            self._capacity(node)
        for pool, allowed in conditions.allowed.items():
            self._sif(pool, allowed)
        constraints.eligibility(self)
        constraints.protection(self)
        worth(self)

    def _job(self, gang: Gang) -> JobClass:
        """The rules `gang` and `segment`: all its instances, in whole segments, on one GPU type; or none."""
        programme, hosts, size = self.programme, self.problem.hosts, gang.shape.segment
        placed = self.conditions.placed.get(gang, gang.home)
        hinted = Counter(() if placed is gang.home else placed)
        domains: defaultdict[str, defaultdict[str | int, Sum]] = defaultdict(lambda: defaultdict(list))
        for node in self.problem.up:
            if room := min(gang.instances, self._room(gang, node)):
                host = hosts[node]
                self._arrivals[node][gang] = programme.add(f"on[{gang.id},{host.id}]", room, hinted[node])
                domains[host.gpu_type][host.domain or node].append((self._arrivals[node][gang], 1))
        each = JobClass([gang], 0, [Form(gang.id, gang.shape, gpu_type, gang) for gpu_type in domains])
        for form in each.forms:
            instances = [term for terms in domains[form.gpu_type].values() for term in terms]
            each.counts[form] = programme.add(f"placed[{gang.id}]", 1, int(programme.hinted(instances) > 0))
            programme.require(f"gang[{gang.id}]", [*instances, (each.counts[form], -gang.instances)], 0, 0)
            for terms in domains[form.gpu_type].values() if size > 1 else ():
                segments = programme.add(
                    f"segments[{gang.id}]", gang.instances // size, programme.hinted(terms) // size
                )
                programme.require(f"segment[{gang.id}]", [*terms, (segments, -size)], 0, 0)
        if gang in self.leaves:
            programme.require(f"gang[{gang.id}]", [*each.terms(1), (self.leaves[gang], -1)], upper=0)
        else:
            programme.require(f"gang[{gang.id}]", each.terms(1), int(gang in self.conditions.required), 1)
        return each

    def _room(self, gang: Gang, node: int) -> int:
        """A job gets no variable where its kind of node, a reservation or protected work rules it out."""
        holder = self._holders.get(node, gang)
        fenced = holder is not gang and self.conditions.promises[holder].start_by < gang.until
        if fenced or self.problem.hosts[node].make not in gang.shape.makes:
            return 0
        return gang.shape.room(*self._open_nodes[node])

    def _change(self, node: int, resource: str) -> Sum:
        """What arrives on a node, less what leaves it."""
        terms = [(variable, getattr(gang.shape, resource)) for gang, variable in self._arrivals.get(node, {}).items()]
        leavers = ((gang, count) for gang, count in self.on[node].items() if gang in self.leaves)
        return terms + [(self.leaves[gang], -count * getattr(gang.shape, resource)) for gang, count in leavers]

    def _capacity(self, node: int) -> None:
        programme, host = self.programme, self.problem.hosts[node]
        left, receives = self.left_beside(node, staying_only=False), []
        if min(left) < 0:
            # An overbooked node may stay so, as long as it receives nothing.
            arriving = [(variable, 1) for variable in self._arrivals[node].values()]
            receives = [(programme.add(f"receives[{host.id}]", 1, int(programme.hinted(arriving) > 0)), 1)]
            programme.require(f"capacity[{host.id}]", [*arriving, *times(-host.gpus, receives)], upper=0)
        for resource, free in zip(_RESOURCES, left, strict=True):
            terms = [*self._change(node, resource), *times(max(0, -free), receives)]
            if sum(programme.upper[variable] * amount for variable, amount in terms if amount > 0) > max(0, free):
                programme.require(f"capacity[{host.id},{resource}]", terms, upper=max(0, free))

    def _sif(self, pool: Pool, allowed: int) -> None:
        """Partial nodes, less one if the GPUs in use do not divide by the node's, and one for each awkward instance."""
        programme, size, nodes = self.programme, pool[1], self.problem.pools[pool]
        tidy, change, awkward, used, awkward_now = [], [], [], 0, 0
        for node in nodes:
            now, terms = size - self.left_beside(node, staying_only=False)[0], self._change(node, "gpus")
            hinted, most = now + programme.hinted(terms), max(size, now)
            empty, full = programme.add("empty", 1, int(hinted == 0)), programme.add("full", 1, int(0 < hinted >= size))
            programme.require("sif[empty]", [*terms, (empty, most)], upper=most - now)
            programme.require("sif[full]", [*terms, (full, -size)], lower=-now)
            programme.require("sif[either]", [(empty, 1), (full, 1)], upper=1)
            tidy += [(empty, 1), (full, 1)]
            change += terms
            used += now
            awkward += [(x, 1) for gang, x in self._arrivals.get(node, {}).items() if _is_awkward(gang, size)]
            for gang, count in self.on[node].items():
                awkward_now += count * _is_awkward(gang, size)
                awkward += [(self.leaves[gang], -count)] if gang in self.leaves and _is_awkward(gang, size) else []
        whole, rest = divmod(used + programme.hinted(change), max(1, size))
        quotient, remainder = (
            programme.add("filled", len(nodes) + used, whole),
            programme.add("rest", max(0, size - 1), rest),
        )
        programme.require("sif[remainder]", [*times(-1, change), (quotient, size), (remainder, 1)], used, used)
        last = programme.add("last_partial", 1, int(rest + awkward_now + programme.hinted(awkward) > 0))
        programme.require("sif[last]", [(last, 1), (remainder, -1), *times(-1, awkward)], upper=awkward_now)
        programme.require("sif[pool]", [*tidy, (last, 1), *awkward], lower=len(nodes) - allowed - awkward_now)


def _is_awkward(gang: Gang, size: int) -> bool:
    gpus = gang.shape.gpus
    return gpus < size and bool(size % gpus or gpus & (gpus - 1))
