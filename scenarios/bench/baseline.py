"""The model that one would write first: a variable for each job and node. It knows only rigid jobs.

It is given everything that the counted model gets: greedy's plan as a complete hint, the same objective, and the same
solver with the same parameters. It is spared the search for the rights, and only has to serve them as well as greedy.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpuplan.models.backends import cpsat
from gpuplan.models.objective import OPTIMAL_GAP, relative_gap
from gpuplan.models.problem import Problem
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole
from gpuplan.models.problem.resources import instances_in
from gpuplan.models.problem.topology import DOMAIN, Nodes
from gpuplan.models.programme.access import Access
from gpuplan.models.programme.classes import JobClass, arriving_jobs, may_be_stopped, ranks_of
from gpuplan.models.programme.constraints.eligibility import eligibility
from gpuplan.models.programme.constraints.priority import priority
from gpuplan.models.programme.constraints.protection import protection
from gpuplan.models.programme.demand import Demand
from gpuplan.models.programme.linear import Hinted, Limits, Sum, times
from gpuplan.models.programme.model import Model
from gpuplan.models.programme.places import Occupancy
from gpuplan.models.programme.rights import goals, holding, levels
from gpuplan.models.programme.worth import worth
from gpuplan.models.schema import Snapshot
from gpuplan.planner.engines.greedy import greedy
from gpuplan.planner.epoch import problem_of
from gpuplan.planner.state.placement import Placement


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
    start = greedy(problem_of(snapshot)).state
    began = time.monotonic()
    programme = programme_for(start)
    answer = cpsat.solve(programme, programme.hint, Limits(began + time_limit, gap=OPTIMAL_GAP))
    gap = None
    if answer.values is not None and answer.bound is not None:
        gap = relative_gap(programme.score(answer.values), answer.bound)
    return Result(len(programme.names), time.monotonic() - began, gap)


def programme_for(start: Placement) -> Hinted:
    """For the worth, with the rights held where this placement has them."""
    model = _JobsOnNodes(start.problem, start.where)
    return holding(model.programme, goals(model), levels(start.score().rights))


class _EachJob(Demand):
    """Each job is a class of its own, so that the objective and the rows about jobs apply as they are."""

    def __init__(self, problem: Problem, placed: Mapping[PlannedJob, Nodes], programme: Hinted) -> None:
        arriving = arriving_jobs(problem)
        self.access, self.stoppable = Access(problem, arriving), may_be_stopped(problem, arriving)
        may_leave = self.stoppable.union(job for job in arriving if job.running and not job.must_leave)
        self.leaves = {
            job: programme.add(f"leaves[{job.id}]", 1, int(placed.get(job) is not job.home))
            for job in problem.running
            if job in may_leave
        }
        ranks = ranks_of(arriving)
        self.classes = [
            JobClass(
                jobs=[job],
                rank=ranks.get((job.budget, job.tier, job.user, job.priority)),
                variable=programme.add(f"placed[{job.id}]", 1, int(placed.get(job, job.home) is not job.home)),
            )
            for job in arriving
        ]


class _JobsOnNodes(Model):
    def __init__(self, problem: Problem, placed: Mapping[PlannedJob, Nodes]) -> None:
        self.problem, self._placed, self._deadline, self.programme = problem, placed, None, Hinted()
        self.demand = _EachJob(problem, placed, self.programme)
        self.leaves = self.demand.leaves
        self.occupancy = Occupancy(problem, self.leaves)
        self._arrivals: defaultdict[int, list[tuple[int, PlannedRole]]] = defaultdict(list)
        for each in self.demand.classes:
            self._job(each.job, each.variable)
        for node in self._arrivals:
            self._capacity(node)
        for add in (eligibility, protection, priority, worth):
            add(self)

    def _job(self, job: PlannedJob, placed: int) -> None:
        """The rules `gang` and `reservation`: all its roles, within one value of its level; or none."""
        programme, access, started = self.programme, self.demand.access, self.demand.started
        everywhere: list[tuple[int, int]] = []
        for role, part in job.shape.by_role(self._placed[job] if programme.hint[placed] else ()):
            everywhere += self._role(job, role, placed, part)
        if job.shape.within:
            self._in_one_group(job, everywhere, (job.shape.within,), job.shape.instances, placed)
        if job in self.leaves:
            programme.require(f"gang[{job.id}]", [(placed, 1), (self.leaves[job], -1)], upper=0)
        programme.require(f"gang[{job.id},once]", started[job.index], int(job in self.problem.due), 1)
        for holder in access.outlasted(job):
            there = [(variable, 1) for node, variable in everywhere if access.holder_of.get(node) is holder]
            programme.at_most(
                f"reservation[{job.id}]", [*there, *times(-job.shape.instances, started[holder.index])], 0
            )

    def _role(
        self, job: PlannedJob, role: PlannedRole, placed: int, hinted_nodes: Sequence[int]
    ) -> list[tuple[int, int]]:
        """Returns pairs of a node and its variable. There is none where a rule or protected work rules the node out."""
        programme, topology, hinted = self.programme, self.problem.topology, Counter(hinted_nodes)
        variables = []
        for node in (self.demand.access.loose(job).mask & role.nodes.mask).nonzero()[0].tolist():
            if room := min(role.most_on_a_node, instances_in(role.need, self.occupancy.most[node])):
                variables.append((node, programme.add(f"on[{job.id},{topology.nodes[node].id}]", room, hinted[node])))
                self._arrivals[node].append((variables[-1][1], role))
        self._in_one_group(job, variables, role.levels, role.instances, placed)
        for terms in self._grouped(variables, (DOMAIN,)) if role.in_segments else ():
            most = 1 if role.distinct_domains else role.instances // role.segment
            segments = programme.add(f"segments[{job.id}]", most, programme.hinted(terms) // role.segment)
            programme.require(f"segment[{job.id}]", [*terms, (segments, -role.segment)], 0, 0)
        return variables

    def _grouped(self, variables: list[tuple[int, int]], levels: tuple[str, ...]) -> list[Sum]:
        values, groups = self.problem.topology.level(*levels).tolist(), defaultdict(list)
        for node, variable in variables:
            groups[values[node]].append((variable, 1))
        return list(groups.values())

    def _in_one_group(
        self, job: PlannedJob, variables: list[tuple[int, int]], levels: tuple[str, ...], instances: int, placed: int
    ) -> None:
        programme, groups, chosen = self.programme, self._grouped(variables, levels), []
        for terms in groups:
            chosen.append(
                placed if len(groups) == 1 else programme.add(f"chosen[{job.id}]", 1, int(programme.hinted(terms) > 0))
            )
            programme.require(f"gang[{job.id}]", [*terms, (chosen[-1], -instances)], 0, 0)
        programme.require(f"gang[{job.id}]", [*((variable, 1) for variable in chosen), (placed, -1)], 0, 0)

    def _change(self, node: int, resource: int) -> Sum:
        """What arrives on a node, less what leaves it."""
        terms = [(variable, role.need[resource]) for variable, role in self._arrivals.get(node, ())]
        return terms + [(self.leaves[job], -load[resource]) for job, load in self.occupancy.leavers[node].items()]

    def _capacity(self, node: int) -> None:
        programme, name = self.programme, self.problem.topology.nodes[node].id
        left, receives = self.occupancy.left[node], []
        if min(left) < 0:
            # An overbooked node may stay so, as long as it receives nothing.
            arriving = [(variable, 1) for variable, _ in self._arrivals[node]]
            receives = [(programme.add(f"receives[{name}]", 1, int(programme.hinted(arriving) > 0)), 1)]
            most = sum(programme.upper[variable] for variable, _ in arriving)
            programme.require(f"capacity[{name}]", [*arriving, *times(-most, receives)], upper=0)
        for resource, free in enumerate(left):
            programme.at_most(
                f"capacity[{name}]", [*self._change(node, resource), *times(max(0, -free), receives)], max(0, free)
            )
