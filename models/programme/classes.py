"""Jobs, counted: classes of jobs that the programme cannot tell apart, and the forms that their instances can take."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpuplan.models.problem import Problem
from gpuplan.models.problem.jobs import Job, Role, Shape, Tier
from gpuplan.models.problem.resources import GPUS, Mask, Vector
from gpuplan.models.problem.topology import NodeSet
from gpuplan.models.programme.conditions import Conditions
from gpuplan.models.programme.grain import Grain
from gpuplan.models.programme.linear import Sum

_EARLY_START_NODES = 512
_EARLY_STARTS = 16
"""Up to these sizes the programme may also start a job that has a reservation ahead. Elsewhere such a job waits, as
in every plan with the same reservations: in the relaxation a fraction of it would fill its idle nodes."""


@dataclass(eq=False)
class Form:
    """Segments that can stand in for each other: like instances, on nodes that agree wherever their role must."""

    name: str
    need: Vector
    segment: int
    nodes: NodeSet
    distinct_nodes: bool
    distinct_domains: bool
    """With either of these, the form is one role's of one job."""
    most: int = 0
    """The segments that all its jobs would ask for."""
    asked: Sum = field(default_factory=list)
    """The segments that those which are placed do."""

    @property
    def gpus(self) -> int:
        return self.need[GPUS]


class Choice(NamedTuple):
    """One form for a role, and the jobs that take it."""

    form: Form
    jobs: Sum


@dataclass(eq=False)
class Scope:
    """One value of a job's `within`, or else all nodes, with the forms that each role can take there."""

    nodes: NodeSet
    forms: list[list[Form]]
    jobs: Sum = field(default_factory=list)
    choices: list[list[Choice]] = field(default_factory=list)


@dataclass(eq=False)
class Family:
    """Jobs that could swap nodes with each other."""

    shape: Shape
    scopes: list[Scope]
    classes: list[JobClass] = field(default_factory=list)


@dataclass(eq=False)
class JobClass:
    """Like waiting jobs, the most deserving first, or one running job that may move."""

    jobs: list[Job]
    level: int
    """How many of its budget's priorities that must go `first` it reaches."""
    variable: int = -1

    @property
    def job(self) -> Job:
        return self.jobs[0]


def arriving_jobs(problem: Problem, conditions: Conditions) -> list[Job]:
    """Those that may start or move."""
    settled = {job.index for job in conditions.fixed}
    if problem.topology.up.count > _EARLY_START_NODES or len(conditions.reservations) > _EARLY_STARTS:
        settled.update(job.index for job in conditions.reservations)
    movable = (job for job in problem.running if job.movable)
    return [job for job in (*problem.startable, *movable) if job.index not in settled]


def may_be_stopped(problem: Problem, conditions: Conditions, arriving: Sequence[Job]) -> set[Job]:
    """The unprotected jobs outside any share that some job has the right to displace."""
    takers: dict[Tier, defaultdict[Hashable, float]] = {tier: defaultdict(lambda: -np.inf) for tier in Tier}
    for job in arriving:
        if job.preempts and job.tier:
            by_right = job.turn is not None or job.debug or job in problem.due
            takers[job.tier][job.budget] = max(takers[job.tier][job.budget], np.inf if by_right else job.priority)

    def has_a_taker(job: Job) -> bool:
        equals = takers[job.tier]
        if any(takers[tier] for tier in Tier if tier > job.tier) or len(equals) > (job.budget in equals):
            return True
        return equals.get(job.budget, -np.inf) > job.priority

    stoppable = (job for job in problem.running if job.reclaimable and job not in conditions.fixed)
    return {job for job in stoppable if job not in conditions.placed or (not job.within_share and has_a_taker(job))}


class Classifier:
    def __init__(self, problem: Problem, conditions: Conditions, grain: Grain) -> None:
        self._topology, self._conditions, self._grain = problem.topology, conditions, grain
        self._families: dict[Hashable, Family] = {}
        self._of_shape: dict[Hashable, Family] = {}
        self._forms: dict[Hashable, Form] = {}
        first: defaultdict[Hashable, set[int]] = defaultdict(set)
        for job in conditions.first:
            first[job.budget, job.tier, job.user].add(job.priority)
        self._first = {queue: sorted(priorities) for queue, priorities in first.items()}

    def families(self, jobs: Sequence[Job]) -> list[Family]:
        """Each with its classes. Jobs that could go nowhere are left out."""
        conditions = self._conditions
        paired = {job for pair in conditions.before for job in pair}
        classes: dict[Hashable, JobClass] = {}
        for job in jobs:
            family, queue = self._family(job), (job.budget, job.tier, job.user)
            level = bisect_right(self._first[queue], job.priority) if queue in self._first else 0
            order = (queue, level, job in conditions.first) if queue in self._first else None
            key = job if job.running or job in paired else (family, job.curve, job.worth, job.caps, order)
            if key not in classes:
                classes[key] = JobClass([], level)
                family.classes.append(classes[key])
            classes[key].jobs.append(job)
        for each in classes.values():
            if len(each.jobs) > 1:
                each.jobs.sort(
                    key=lambda job: (
                        job not in conditions.required,
                        job not in conditions.placed,
                        job.standing,
                        -job.priority,
                    )
                )
        return [family for family in self._families.values() if family.scopes]

    def _family(self, job: Job) -> Family:
        shape, usable = job.shape, self._conditions.open_to(job)
        owner = (
            job
            if any(role.distinct_domains or (role.distinct_nodes and self._grain.exact) for role in shape.roles)
            else None
        )
        if (shape, usable, owner) not in self._of_shape:
            roles = tuple(
                (self._grain.need(role), role.instances, role.segment, role.nodes, role.within) for role in shape.roles
            )
            key = roles, shape.within, usable, owner
            if key not in self._families:
                self._families[key] = Family(shape, list(self._scopes(shape, usable, owner)))
            self._of_shape[shape, usable, owner] = self._families[key]
        return self._of_shape[shape, usable, owner]

    def _scopes(self, shape: Shape, usable: NodeSet, owner: Job | None) -> Iterator[Scope]:
        for mask in self._split(usable.mask, (shape.within,) if shape.within else (), shape.gpus):
            forms = [
                list(self._forms_of(role, mask, owner and (owner, position)))
                for position, role in enumerate(shape.roles)
            ]
            if all(forms):
                yield Scope(self._topology.subset(mask), forms)

    def _forms_of(self, role: Role, scope: Mask, owner: Hashable) -> Iterator[Form]:
        need, distinct_nodes = self._grain.need(role), role.distinct_nodes and self._grain.exact
        for mask in self._split(scope & role.nodes.mask, role.levels, role.gpus * role.instances):
            nodes = self._topology.subset(mask)
            key = need, role.segment, nodes, owner if distinct_nodes or role.distinct_domains else None
            if key not in self._forms:
                name = f"{role.gpus}gpu" + (f"x{role.segment}" if role.segment > 1 else "") + f"#{len(self._forms)}"
                self._forms[key] = Form(name, need, role.segment, nodes, distinct_nodes, role.distinct_domains)
            yield self._forms[key]

    def _split(self, mask: Mask, levels: tuple[str, ...], gpus: int) -> Iterator[Mask]:
        """The parts of some nodes that agree at these levels, and have so many GPUs."""
        values = self._topology.level(*levels)[mask]
        enough = (np.bincount(values, self._topology.has[GPUS][mask]) >= gpus) & (np.bincount(values) > 0)
        for value in enough.nonzero()[0]:
            yield mask & (self._topology.level(*levels) == value)
