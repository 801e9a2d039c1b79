"""The rights as objectives, strongest first. `models.score` is the same measure, computed from a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.precedence import turn_takes
from gpuplan.models.problem.shares import Floor, Headroom, Part, fill
from gpuplan.models.programme.linear import Hinted, Sum, times, total
from gpuplan.models.programme.model import Model
from gpuplan.models.score import RightsServed, funded_turns


class Goal(NamedTuple):
    """One right, or some turns: `offset` plus these terms is how well it is served."""

    name: str
    terms: Sum
    offset: int
    ceiling: int
    """No answer serves it better."""

    @property
    def in_gpus(self) -> bool:
        """Whether it has fine steps, as floors and shares do, and not a few large ones."""
        return self.name in ("floor", "share")

    def level(self, values: Sequence[int]) -> int:
        return self.offset + total(self.terms, values)


def goals(model: Model) -> list[Goal]:
    return [booked_gpus(model), *turns(model), debug_jobs(model), floor_gpus(model), share_gpus(model)]


def levels(rights: RightsServed) -> tuple[int, ...]:
    """How well a plan serves each of the goals."""
    chunks = (
        rights.turns[first : first + tuning.TURNS_AT_ONCE]
        for first in range(0, len(rights.turns), tuning.TURNS_AT_ONCE)
    )
    served = [sum(started << place for place, started in enumerate(reversed(chunk))) for chunk in chunks]
    return rights.booked_gpus, *served, rights.debug_jobs, rights.floor_gpus, rights.share_gpus


def holding(programme: Hinted, goals: Sequence[Goal], held: Sequence[int]) -> Hinted:
    """A copy with a row for each of the first goals, which serves it at least so well."""
    copy = replace(programme, rows=list(programme.rows))
    for goal, level in zip(goals, held, strict=False):
        copy.require(f"{goal.name}[held]", goal.terms, lower=level - goal.offset)
    return copy


def _goal(model: Model, name: str, terms: Sum, offset: int = 0) -> Goal:
    return Goal(name, terms, offset, offset + model.programme.most(terms))


def booked_gpus(model: Model) -> Goal:
    """The GPUs of the jobs that stay or start on their budgets' bookings."""
    running = [job for job in model.occupancy.settled if job.booked] if model.problem.calendar.claims else []
    terms = [(model.leaves[job], -max(1, job.gpus)) for job in running if job in model.leaves]
    terms += [(each.variable, max(1, each.job.gpus)) for each in model.demand.starts if each.job.booked]
    return _goal(model, "booking", terms, sum(max(1, job.gpus) for job in running))


def turns(model: Model) -> Iterator[Goal]:
    """A turn is served if its job starts and none that is ahead of it is stopped. It outweighs all later ones."""
    programme, served = model.programme, list[int | None]()
    for job in funded_turns(model.problem):
        if not (starts := _served(model, job)):
            served.append(None)
            continue
        ahead = [model.stopped(other) for other in model.leaves if not turn_takes(job, other)]
        hint = programme.hinted(starts) and not any(map(programme.hinted, ahead))
        served.append(turn := programme.add(f"served[{job.id}]", 1, int(hint)))
        programme.require(f"turn[{job.id}]", [(turn, 1), *times(-1, starts)], upper=0)
        for stopped in ahead:
            programme.require(f"turn[{job.id},ahead]", [(turn, 1), *stopped], upper=1)
    for first in range(0, len(served), tuning.TURNS_AT_ONCE):
        chunk = enumerate(reversed(served[first : first + tuning.TURNS_AT_ONCE]))
        yield _goal(model, "turn", [(turn, 1 << place) for place, turn in chunk if turn is not None])


def _served(model: Model, job: PlannedJob) -> Sum:
    """Whether it starts. A job that waits for a checkpoint is served by its date."""
    if job.awaits_checkpoint:
        return [(model.programme.add(f"dated[{job.id}]", 1, 1), 1)]
    return model.demand.started[job.index]


def debug_jobs(model: Model) -> Goal:
    """The jobs with a head start that do start."""
    classes = [each for each in model.demand.starts if each.job.head_start]
    ceiling = len({job.index for each in classes for job in each.jobs})
    return Goal("debug", [(each.variable, 1) for each in classes], 0, ceiling)


def floor_gpus(model: Model) -> Goal:
    """Each floor counts for what is held of it."""
    programme, changes = model.programme, defaultdict[Floor, Sum](list)
    for job, leaves in model.leaves.items():
        for floor in job.floors:
            changes[floor].append((leaves, -job.shape.amount))
    for each in model.demand.classes:
        for floor in each.job.floors:
            changes[floor].append((each.variable, each.job.shape.amount))
    terms, safe = [], 0
    for number, floor in enumerate(model.problem.floors):
        losses = times(-1, changes[floor])
        least = min(floor.amount, floor.held - programme.most(losses))
        safe += least
        if least < floor.amount:
            hint = min(floor.amount, floor.held - programme.hinted(losses)) - least
            terms.append((programme.add(f"floor[{number}]", floor.amount - least, hint), 1))
            programme.require(f"floor[{number}]", [terms[-1], *losses], upper=floor.held - least)
            _whole_jobs(model, f"floor[{number},whole]", terms[-1][0], losses, floor.held - floor.amount)
    return _goal(model, "floor", terms, safe)


def _whole_jobs(model: Model, name: str, held: int, losses: Sum, surplus: int) -> None:
    """A job larger than its leaf's surplus cannot go and leave the floor whole. Without this row, part would."""
    large = [(variable, amount - surplus) for variable, amount in losses if amount > surplus]
    if large and surplus:
        successors = [(variable, amount) for variable, amount in losses if amount < 0]
        model.programme.at_most(name, [(held, 1), *large, *successors], model.programme.upper[held])


def share_gpus(model: Model) -> Goal:
    """The headroom that starts fill. Only so many of them are `counted` as overflow none."""
    programme, starts = model.programme, defaultdict[Part, Sum](list)
    for each in model.demand.starts:
        if each.job.part and not each.job.awaits_checkpoint:
            starts[each.job.part].append((each.variable, 1))
    for job in model.problem.promised:
        if job.part and job.awaits_checkpoint:
            starts[job.part] += _served(model, job)
    waiting = {part: programme.most(terms) for part, terms in starts.items()}
    fullest, hinted = fill(waiting), fill({part: programme.hinted(terms) for part, terms in starts.items()})
    most, asked = defaultdict[Headroom, int](int), defaultdict[Headroom, int](int)
    for part in starts:
        most[part.headroom.joint or part.headroom] += part.amount * fullest[part]
        asked[part.headroom.joint or part.headroom] += part.amount * waiting[part]
    terms, rows = [], defaultdict[Headroom, Sum](list)
    for number, (part, started) in enumerate(starts.items()):
        headroom, joint = part.headroom, part.headroom.joint or part.headroom
        if asked[joint] == most[joint]:
            terms += times(part.amount, started)
            continue
        counted = programme.add(f"counted[{number}]", min(waiting[part], headroom.amount // part.amount), hinted[part])
        programme.require(f"share[{number}]", [(counted, 1), *times(-1, started)], upper=0)
        terms.append((counted, part.amount))
        for each_headroom in dict.fromkeys((headroom, joint)):
            rows[each_headroom].append(terms[-1])
    for number, (headroom, row) in enumerate(rows.items()):
        programme.at_most(f"share[headroom{number}]", row, limit := most.get(headroom, headroom.amount))
        for size in {amount for _, amount in row if limit % amount}:
            # Multiples of a size cannot fill the remainder. Without this row, part of one would.
            multiples = [(counted, amount // size) for counted, amount in row if amount >= size]
            programme.at_most(f"share[headroom{number},by{size}]", multiples, limit // size)
    return Goal("share", terms, 0, sum(most.values()))
