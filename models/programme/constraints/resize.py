"""The rule `resize`: extras hold room only beside their job's minimum, and no run both shrinks and grows."""

from __future__ import annotations

from gpuplan.models.problem.elastic import Pieces
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.programme.classes import Family
from gpuplan.models.programme.linear import times
from gpuplan.models.programme.model import Model


def resize(model: Model) -> None:
    for family in model.demand.families:
        if minimum := family.classes[0].minimum:
            (_by_size if minimum.by_size else _at_a_start)(model, family, minimum)
    for job in model.occupancy.settled:
        if job.pieces:
            _in_a_run(model, job, job.pieces)


def _at_a_start(model: Model, extras: Family, minimum: Family) -> None:
    """A form has further segments only for the jobs whose minimum takes it."""
    growth = extras.classes[0].growth[0]
    taken = [jobs for scope in minimum.scopes for _, jobs in scope.choices[growth.sample.position]]
    for (_, segments), jobs in zip(extras.scopes[0].choices[0], taken, strict=True):
        model.programme.at_most(f"resize[{growth.sample.id}]", [*segments, *times(-growth.most, jobs)], 0)


def _by_size(model: Model, extras: Family, whole: Family) -> None:
    """The extras are what the sizes taken have beyond the minimum."""
    each, least = extras.classes[0], whole.shape.instances
    step = each.job.shape.instances
    choices = whole.scopes[0].choices[0]
    beyond = [term for form, jobs in choices for term in times((form.segment - least) // step, jobs)]
    model.programme.require(f"resize[{each.job.id}]", [*beyond, (each.variable, -1)], 0, 0)


def _in_a_run(model: Model, job: PlannedJob, pieces: Pieces) -> None:
    """`shrinks` and `grows` bear the cost of the resize."""
    programme, name = model.programme, f"resize[{job.id}]"
    stopped = [(model.leaves[job], 1)] if job in model.leaves else []
    fates = list(stopped)
    if given_up := [
        [(model.leaves[extra], 1), *times(-1, stopped)] for extra in pieces.extras if extra in model.leaves
    ]:
        shrinks = programme.add(f"shrinks[{job.id}]", 1, max(map(programme.hinted, given_up)), -pieces.shrink_cost)
        fates.append((shrinks, 1))
        for terms in given_up:
            programme.at_most(name, [*terms, (shrinks, -1)], 0)
            programme.at_most(name, times(-1, terms), 0)
    if gained := {growth: terms for growth in job.growth if (terms := model.demand.started[growth.sample.index])}:
        hint = int(any(map(programme.hinted, gained.values())))
        grows = programme.add(f"grows[{job.id}]", 1, hint, -pieces.grow_cost)
        fates.append((grows, 1))
        for growth, terms in gained.items():
            programme.at_most(name, [*terms, (grows, -growth.most)], 0)
    programme.at_most(name, fates, 1)
