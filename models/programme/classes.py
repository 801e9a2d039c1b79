"""Jobs, counted: classes of jobs that the programme cannot tell apart, and the forms that their instances can take."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem import Problem, fitting
from gpuplan.models.problem.elastic import Growth
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole, Right, Shape, Tier
from gpuplan.models.problem.loads import room_beside
from gpuplan.models.problem.resources import GPUS, Mask, Vector
from gpuplan.models.problem.topology import DOMAIN, NodeSet
from gpuplan.models.programme.access import Access
from gpuplan.models.programme.grain import Rounding
from gpuplan.models.programme.linear import Sum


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
    outlasted: tuple[PlannedJob, ...]
    """The jobs whose reserved nodes it may take only if they start."""
    owner: PlannedJob | None
    """By owner, the first job of the one class that takes it."""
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
    by_size: bool = False
    """Set for elastic jobs that lie in one domain. Each is one segment, extras and all, with a form for each size."""


@dataclass(eq=False)
class JobClass:
    """Like waiting jobs, the most deserving first, or one running job that may move."""

    jobs: list[PlannedJob]
    rank: int | None
    """Where priorities differ in its queue: higher for a higher one, and 0 for all that are not told apart."""
    variable: int = -1
    growth: list[Growth] = field(default_factory=list)
    """Set if it counts the segments that some like jobs gain in one role. `jobs` then has a sample of them."""
    minimum: Family | None = None
    """Those jobs, if they wait."""

    @property
    def most(self) -> int:
        return sum(growth.most for growth in self.growth) or len(self.jobs)

    @property
    def members(self) -> list[PlannedJob]:
        """All that a plan could have placed."""
        return [job for growth in self.growth for job in growth.made] or self.jobs

    @property
    def job(self) -> PlannedJob:
        return self.jobs[0]


def arriving_jobs(problem: Problem) -> list[PlannedJob]:
    """Those that may start or move. A gang that has no room whoever leaves would only loosen the relaxation."""
    topology, waiting = problem.topology, [*problem.startable, *chain(*problem.twins.values())]
    fixed = [job for job in problem.running if not (job.must_leave or job.movable or job.reclaimable)]
    room = room_beside(topology, fixed)
    fits = cache(lambda shape: fitting.might_fit(topology, shape, room, topology.up.mask))
    hopeful = [job for job in waiting if (job.shape.instances == 1 and job not in problem.promised) or fits(job.shape)]
    gaining = [growth.sample for job in problem.running for growth in job.growth if fits(growth.sample.shape)]
    return [*hopeful, *problem.replacements, *gaining, *(job for job in problem.running if job.movable)]


def may_be_stopped(problem: Problem, arriving: Sequence[PlannedJob]) -> set[PlannedJob]:
    """The unprotected jobs that some job could displace. Any could have to make way for a job that moves."""
    takers: dict[Tier, defaultdict[Hashable, float]] = {tier: defaultdict(lambda: -np.inf) for tier in Tier}
    for job in arriving:
        if job.running:
            return {job for job in problem.running if job.reclaimable}
        if job.preempts and job.tier:
            by_right = job.turn is not None or job.right >= Right.DEBUG
            takers[job.tier][job.budget] = max(takers[job.tier][job.budget], np.inf if by_right else job.priority)

    def has_a_taker(job: PlannedJob) -> bool:
        equals = takers[job.tier]
        if any(takers[tier] for tier in Tier if tier > job.tier) or len(equals) > (job.budget in equals):
            return True
        return equals.get(job.budget, -np.inf) > (-np.inf if job.extra else job.priority)

    return {job for job in problem.running if job.reclaimable and has_a_taker(job)}


def _stands_alone(problem: Problem, job: PlannedJob) -> bool:
    """Whether a job is a class of its own."""
    has_a_date = job.right is Right.DATE or job in problem.promised
    return job.running or job.extra or job.turn is not None or has_a_date or job.booked or job in problem.twins


class _Terms(NamedTuple):
    """What the forms of one family have in common."""

    outlasted: tuple[PlannedJob, ...]
    owner: PlannedJob | None
    sole: PlannedJob | None
    """Set where a role keeps its instances apart, so that no other job's may stand in for them."""


class Classifier:
    def __init__(self, problem: Problem, access: Access, rounding: Rounding) -> None:
        self._problem, self._topology, self._access, self._rounding = problem, problem.topology, access, rounding
        self._families: dict[Hashable, Family] = {}
        self._of_shape: dict[Hashable, Family] = {}
        self._forms: dict[Hashable, Form] = {}
        self._owners: dict[Hashable, PlannedJob] = {}

    def families(self, jobs: Sequence[PlannedJob]) -> list[Family]:
        """Each with its classes. Jobs that could go nowhere are left out."""
        problem, ranks = self._problem, ranks_of(jobs)
        classes: dict[Hashable, JobClass] = {}
        for job in jobs:
            rank = None if job.core else ranks.get((job.budget, job.tier, job.user, job.priority))
            key: Hashable = job.curve, job.worth, job.caps, job.right, job.part, job.floors
            if _stands_alone(problem, job):
                key = job
            elif rank is not None:
                stay = self._access.strict(job), self._access.loose(job), job.preempts, not job.spec.restarts
                key = key, job.user, rank, job.shape, stay
            family = self._family(job, self._owner(job), (key, *map(_gain, job.growth)) if job.growth else None)
            if (its_class := classes.get((family, key))) is None:
                its_class = classes[family, key] = JobClass([], rank, growth=_growth_of(job))
                family.classes.append(its_class)
            its_class.jobs.append(job)
        families = [family for family in self._families.values() if family.scopes]
        return families + [extras for family in families for extras in _extras_of(family)]

    def _owner(self, job: PlannedJob) -> PlannedJob | None:
        """The first job that the rules cannot tell from this one, if the grain is by owner."""
        if not self._rounding.by_owner:
            return None
        if _stands_alone(self._problem, job):
            return job
        asks = job.shape, job.times, job.caps, job.preempts, job.spec.resumable, not job.spec.restarts
        return self._owners.setdefault((asks, job.budget, job.tier, job.user, job.priority, job.right), job)

    def _family(self, job: PlannedJob, owner: PlannedJob | None, alone: Hashable) -> Family:
        """A class of elastic jobs is a family `alone`, so that its forms say where its extras may go."""
        shape, access = job.shape, self._access
        usable, outlasted = self._rounding.usable(access.loose(job)), access.outlasted(job) if access.holders else ()
        if family := self._of_shape.get(key := (shape, usable, outlasted, owner, alone)):
            return family
        if any(role.distinct_domains or (role.distinct_nodes and self._rounding.exact) for role in shape.roles):
            scopes = list(self._scopes(shape, usable, _Terms(outlasted, owner, job)))
            return self._families.setdefault(job, Family(shape, scopes))
        if job.growth and self._has_fewer_sizes_than_domains(job):
            family = self._families[key] = self._by_size(job, usable, _Terms(outlasted, owner, None))
            return self._of_shape.setdefault(key, family)
        need = self._rounding.need
        roles = tuple([(need(role), role.instances, role.segment, role.nodes, role.within) for role in shape.roles])
        likeness = roles, shape.within, usable, outlasted, owner, alone
        if likeness not in self._families:
            self._families[likeness] = Family(shape, list(self._scopes(shape, usable, _Terms(outlasted, owner, None))))
        return self._of_shape.setdefault(key, self._families[likeness])

    def _has_fewer_sizes_than_domains(self, job: PlannedJob) -> bool:
        """For an elastic job in one domain, a form for each size is then the smaller programme."""
        in_one_domain = job.shape.simple and job.shape.roles[0].within == DOMAIN and not job.running
        return in_one_domain and job.growth[0].most <= self._topology.level(DOMAIN).max()

    def _by_size(self, job: PlannedJob, usable: NodeSet, terms: _Terms) -> Family:
        role = job.shape.roles[0]
        sizes = (role.instances + extras * role.segment for extras in range(job.growth[0].most + 1))
        as_segments = [replace(role, instances=size, segment=size, within=None) for size in sizes]
        forms = [form for each in as_segments for form in self._forms_of(each, 0, usable.mask, terms)]
        shape = replace(job.shape, roles=(as_segments[0],))
        return Family(shape, [Scope(usable, [forms])] if forms else [], by_size=True)

    def _scopes(self, shape: Shape, usable: NodeSet, terms: _Terms) -> Iterator[Scope]:
        for mask in self._split(usable.mask, (shape.within,) if shape.within else (), shape.gpus):
            forms = [list(self._forms_of(role, position, mask, terms)) for position, role in enumerate(shape.roles)]
            if all(forms):
                yield Scope(self._topology.subset(mask), forms)

    def _forms_of(self, role: PlannedRole, position: int, scope: Mask, terms: _Terms) -> Iterator[Form]:
        need, apart = self._rounding.need(role), (role.distinct_nodes and self._rounding.exact, role.distinct_domains)
        for mask in self._split(scope & role.nodes.mask, role.levels, role.gpus * role.instances):
            nodes = self._topology.subset(mask)
            key = need, role.segment, nodes, terms.outlasted, terms.owner, any(apart) and (terms.sole, position)
            if key not in self._forms:
                name = f"{role.gpus}gpu" + (f"x{role.segment}" if role.segment > 1 else "") + f"#{len(self._forms)}"
                self._forms[key] = Form(name, need, role.segment, nodes, *apart, terms.outlasted, terms.owner)
            yield self._forms[key]

    def _split(self, mask: Mask, levels: tuple[str, ...], gpus: int) -> Iterator[Mask]:
        """The parts of some nodes that agree at these levels, and have so many GPUs."""
        values = self._topology.level(*levels)[mask]
        enough = (np.bincount(values, self._topology.has[GPUS][mask]) >= gpus) & (np.bincount(values) > 0)
        for value in enough.nonzero()[0]:
            yield mask & (self._topology.level(*levels) == value)


def _gain(growth: Growth) -> Hashable:
    return growth.sample.shape, growth.most, growth.sample.caps, growth.sample.curve


def _growth_of(job: PlannedJob) -> list[Growth]:
    """That of which it is the sample, if any."""
    return [growth for growth in job.core.growth if growth.sample is job] if job.core else []


def _extras_of(family: Family) -> Iterator[Family]:
    """For waiting elastic jobs: each role's further segments, in the very forms that its minimum can take."""
    jobs = family.classes[0].jobs
    for number, first in enumerate(jobs[0].growth):
        forms = [form for scope in family.scopes for form in scope.forms[first.sample.position]]
        each = JobClass([first.sample], None, growth=[job.growth[number] for job in jobs], minimum=family)
        scopes = [] if family.by_size else [Scope(first.sample.shape.roles[0].nodes, [forms])]
        yield Family(first.sample.shape, scopes, [each])


def ranks_of(jobs: Sequence[PlannedJob]) -> dict[Hashable, int]:
    """By budget, class, user and priority, where a budget has several priorities."""
    queues: defaultdict[tuple[Hashable, ...], set[int]] = defaultdict(set)
    for job in jobs:
        if not (job.running or job.core) and (job.budget.ranked if job.budget else not job.tier):
            queues[job.budget, job.tier, job.user].add(job.priority)
    return {
        (*queue, priority): max(0, tuning.RANKS - place)
        for queue, priorities in queues.items()
        if queue[0] or len(priorities) > 1
        for place, priority in enumerate(sorted(priorities, reverse=True))
    }
