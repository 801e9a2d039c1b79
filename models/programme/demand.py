"""The variables that say which jobs leave, start and move, and in which forms.

Like all the programme's variables, each is created with the value that it has in the hinted plan.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from gpuplan.models.problem import Problem
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.topology import Nodes
from gpuplan.models.programme.access import Access
from gpuplan.models.programme.classes import Choice, Classifier, Family, Form, JobClass, arriving_jobs, may_be_stopped
from gpuplan.models.programme.grain import Grain, Rounding
from gpuplan.models.programme.linear import Hinted, Sum, times


class Split(NamedTuple):
    """Some jobs, and the variables that share them out among several scopes or forms."""

    name: str
    jobs: Sum
    parts: Sum


class Demand:
    def __init__(self, problem: Problem, hint: Mapping[PlannedJob, Nodes], grain: Grain, programme: Hinted) -> None:
        self._placed, self._programme = hint, programme
        arriving = arriving_jobs(problem)
        self.access = Access(problem, arriving)
        self.rounding = Rounding(problem, arriving, grain, self.access.loose)
        self.families = Classifier(problem, self.access, self.rounding).families(arriving)
        self.classes = [each for family in self.families for each in family.classes]
        self.stoppable = may_be_stopped(problem, arriving)
        movers = {each.job for each in self.classes if each.job.running and not each.job.must_leave}
        self.leaves = {
            job: programme.add(f"leaves[{job.id}]", 1, int(self._placed.get(job) is not job.home))
            for job in problem.running
            if job in self.stoppable or job in movers
        }
        self.splits: list[Split] = []
        self.hinted_segments: list[tuple[Form, Sequence[int]]] = []
        """The nodes of each segment that starts or moves in the hinted plan."""
        for family in self.families:
            self._count(family)
        self.forms = list(
            {
                form: None
                for family in self.families
                for scope in family.scopes
                for forms in scope.forms
                for form in forms
            }
        )

    @cached_property
    def starts(self) -> list[JobClass]:
        """The classes of waiting jobs."""
        return [each for each in self.classes if not each.job.running]

    @cached_property
    def started(self) -> defaultdict[int, Sum]:
        """By the index of a class's first job: how many of the class arrive, as themselves or as their twins."""
        started: defaultdict[int, Sum] = defaultdict(list)
        for each in self.classes:
            started[each.job.index].append((each.variable, 1))
        return started

    def _count(self, family: Family) -> None:
        placed, hinted, most = self._placed, list[Nodes](), 0
        for each in family.classes:
            arrivals = [job for job in each.members if placed.get(job, job.home) is not job.home]
            name = "moves" if each.job.running else "extras" if each.growth else "starts"
            each.variable = self._programme.add(f"{name}[{each.job.id}]", each.most, len(arrivals))
            hinted += map(self._with_extras if family.by_size else placed.__getitem__, arrivals)
            most += each.most
        if family.scopes:
            self._share_out(family, most, hinted)

    def _with_extras(self, job: PlannedJob) -> Nodes:
        return tuple([node for piece in (job, *job.growth[0].made) for node in self._placed.get(piece, ())])

    def _share_out(self, family: Family, most: int, hinted: list[Nodes]) -> None:
        """Among its scopes, and in each of those among each role's forms."""
        name, jobs = family.classes[0].job.id, [(each.variable, 1) for each in family.classes]
        in_scope = [[nodes for nodes in hinted if scope.nodes.flags[nodes[0]]] for scope in family.scopes]
        for scope, terms, layouts in zip(
            family.scopes, self._split(name, jobs, most, list(map(len, in_scope))), in_scope, strict=True
        ):
            scope.jobs, first = terms, 0
            for role, forms in zip(family.shape.roles, scope.forms, strict=True):
                parts = layouts if family.by_size else [nodes[first : first + role.instances] for nodes in layouts]
                scope.choices.append(
                    self._choose(
                        f"{name},role{len(scope.choices)}", terms, most, forms, parts, role.instances // role.segment
                    )
                )
                first += role.instances

    def _choose(
        self, name: str, jobs: Sum, most: int, forms: list[Form], hinted: Sequence[Sequence[int]], segments: int
    ) -> list[Choice]:
        taken: Counter[Form] = Counter()
        for nodes in hinted:
            form = next(form for form in forms if form.nodes.flags[nodes[0]] and form.segment * segments == len(nodes))
            taken[form] += 1
            self.hinted_segments += [
                (form, nodes[first : first + form.segment]) for first in range(0, len(nodes), form.segment)
            ]
        choices = [
            Choice(*pair)
            for pair in zip(forms, self._split(name, jobs, most, [taken[form] for form in forms]), strict=True)
        ]
        for form, terms in choices:
            form.asked += times(segments, terms)
            form.most += segments * most
        return choices

    def _split(self, name: str, jobs: Sum, most: int, hints: list[int]) -> list[Sum]:
        """One way needs no variable of its own."""
        if len(hints) == 1:
            return [jobs]
        parts = [(self._programme.add(f"chosen[{name},{number}]", most, hint), 1) for number, hint in enumerate(hints)]
        self.splits.append(Split(name, jobs, parts))
        return [[part] for part in parts]
