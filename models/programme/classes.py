"""Jobs, counted: classes of jobs that the programme cannot tell apart, and the forms of their instances."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuplan.models.objective import curve_account
from gpuplan.models.problem import Account, Assignment, Gang, Host, Pool, Problem, Promise, Shape
from gpuplan.models.shapes import PlainShapes

_EARLY_START_NODES = 512
"""On a cluster up to this size the programme may also start a job that has a reservation ahead. Elsewhere such a job
waits, as in every plan with the same reservations: in the relaxation a fraction of it would fill its idle nodes."""


class KnownCount(NamedTuple):
    """The exact inherent count of a pool with these instances of each size."""

    pool: Pool
    instances: tuple[int, ...]
    inherent: int


@dataclass(frozen=True)
class Conditions:
    """What enters the programme as data, and the legal plan that becomes its hint."""

    placed: Assignment
    promises: Mapping[Gang, Promise]
    required: Set[Gang]
    """Jobs whose reservations only a start can keep."""
    allowed: Mapping[Pool, int]
    known: Sequence[KnownCount] = ()

    @property
    def dates(self) -> list[float]:
        return sorted({promise.start_by for promise in self.promises.values()})


@dataclass(eq=False)
class Form:
    """Instances that can stand in for each other. A job has a form of its own if its rules are its own."""

    name: str
    shape: Shape
    gpu_type: str
    owner: Gang | None
    levels: list[int] = field(default_factory=list)
    """The levels of its classes, in order."""

    def unit(self, host: Host) -> int:
        """The instances that must be put on this node at a time: a node that is a domain alone takes whole segments."""
        return self.shape.segment if host.domain is None else 1


@dataclass(eq=False)
class JobClass:
    """Like pending jobs, the most deserving first, or one running job that may move."""

    gangs: list[Gang]
    level: int
    """How many reserved dates its protection would outlast. It may use the nodes of that grade or a higher one."""
    forms: list[Form]
    counts: dict[Form, int] = field(default_factory=dict)
    """The variable that counts its jobs placed in each form."""

    @property
    def gang(self) -> Gang:
        return self.gangs[0]

    def terms(self, factor: int) -> list[tuple[int, int]]:
        return [(variable, factor) for variable in self.counts.values()]


def job_classes(problem: Problem, conditions: Conditions, gpus_only: bool) -> list[JobClass]:
    """With `gpus_only`, CPUs, memory and `distinct_nodes` are left to decoding: a relaxation, for huge models."""
    plain = PlainShapes(problem, gpus_only)
    forms, dates = _Forms(plain.makes), conditions.dates
    stoppable = _stoppable_priorities(problem)
    classes: dict[Hashable, JobClass] = {}
    for gang in (*problem.startable(), *(gang for gang in problem.gangs if gang.movable)):
        if gang in conditions.promises and len(problem.up) > _EARLY_START_NODES:
            continue
        shape, level, account = plain[gang.shape], bisect_left(dates, gang.until), curve_account(gang)
        own_form = shape.distinct or gang in conditions.promises
        key: Hashable = gang
        if not (own_form or gang.running or gang in conditions.required):
            rank = bisect_left(stoppable[account], gang.priority) if account in stoppable else 0
            key = gang.account if gang.caps else account, shape, gang.instances, gang.tier, gang.debug, level, rank
        if key in classes:
            classes[key].gangs.append(gang)
        else:
            classes[key] = JobClass([gang], level, forms.of(shape, gang if own_form else None, level))
    for each in classes.values():
        each.gangs.sort(key=lambda gang: -gang.priority)
    return [each for each in classes.values() if each.forms]


def _stoppable_priorities(problem: Problem) -> dict[Account, list[int]]:
    """A start's priority matters to the objective only against those of its budget's possible victims."""
    found: defaultdict[Account, set[int]] = defaultdict(set)
    for gang in problem.gangs:
        if gang.reclaimable and (account := curve_account(gang)) and account.ranked:
            found[account].add(gang.priority)
    return {account: sorted(priorities) for account, priorities in found.items()}


class _Forms:
    def __init__(self, makes: Mapping[int, Host]) -> None:
        self._makes = makes
        self._forms: dict[tuple[Shape, Gang | None], list[Form]] = {}

    def of(self, shape: Shape, owner: Gang | None, level: int) -> list[Form]:
        if (shape, owner) not in self._forms:
            name = f"{shape.gpus}gpu" + (f"x{shape.segment}" if shape.segment > 1 else "") + f"#{len(self._forms)}"
            types = sorted({self._makes[make].gpu_type for make in shape.makes})
            self._forms[shape, owner] = [Form(f"{name}{gpu_type}", shape, gpu_type, owner) for gpu_type in types]
        for form in self._forms[shape, owner]:
            if level not in form.levels:
                form.levels = sorted((*form.levels, level))
        return self._forms[shape, owner]
