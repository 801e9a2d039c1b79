"""The variables that say which jobs leave, start and move, and in which forms.

Like all the programme's variables, each is created with the value that it has in the hinted plan.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gpuplan.models.problem import Problem
from gpuplan.models.programme.classes import Choice, Classifier, Family, Form, arriving_jobs, may_be_stopped
from gpuplan.models.programme.conditions import Conditions
from gpuplan.models.programme.grain import Grain
from gpuplan.models.programme.linear import Hinted, Sum, times


class Split(NamedTuple):
    """Some jobs, and the variables that share them out among several scopes or forms."""

    name: str
    jobs: Sum
    parts: Sum


class Demand:
    def __init__(self, problem: Problem, conditions: Conditions, steps: int, programme: Hinted) -> None:
        self._placed, self._programme = conditions.placed, programme
        arriving = arriving_jobs(problem, conditions)
        self.grain = Grain(arriving, steps)
        self.families = Classifier(problem, conditions, self.grain).families(arriving)
        self.classes = [each for family in self.families for each in family.classes]
        self.stoppable = may_be_stopped(problem, conditions, arriving)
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

    def _count(self, family: Family) -> None:
        placed, hinted, most = self._placed, [], 0
        for each in family.classes:
            arrivals = [placed[job] for job in each.jobs if placed.get(job, job.home) is not job.home]
            each.variable = self._programme.add(
                f"{'moves' if each.job.running else 'starts'}[{each.job.id}]", len(each.jobs), len(arrivals)
            )
            hinted += arrivals
            most += len(each.jobs)
        name, jobs = family.classes[0].job.id, [(each.variable, 1) for each in family.classes]
        in_scope = [[nodes for nodes in hinted if scope.nodes.flags[nodes[0]]] for scope in family.scopes]
        for scope, terms, layouts in zip(
            family.scopes, self._split(name, jobs, most, list(map(len, in_scope))), in_scope, strict=True
        ):
            scope.jobs, first = terms, 0
            for role, forms in zip(family.shape.roles, scope.forms, strict=True):
                parts = [nodes[first : first + role.instances] for nodes in layouts]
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
            form = next(form for form in forms if form.nodes.flags[nodes[0]])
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
