"""The solver engines: the rights are solved for in turn and held, then the worth, and the answer is given its nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from operator import ge
from typing import NamedTuple

from gpuplan.models import tuning
from gpuplan.models.objective import OPTIMAL_GAP, relative_gap
from gpuplan.models.problem import Problem
from gpuplan.models.programme.build import build
from gpuplan.models.programme.decode import decode
from gpuplan.models.programme.grain import Grain
from gpuplan.models.programme.linear import Answer, Hinted, InfeasibleError, Limits, Programme
from gpuplan.models.programme.rights import Goal, holding, levels
from gpuplan.models.rough_bound import rough_bound
from gpuplan.models.score import Score
from gpuplan.planner.engines.realise import realise
from gpuplan.planner.passes.admit import admit
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.repair import repair

Backend = Callable[[Programme, list[int] | None, Limits], Answer]


class SolverError(Exception):
    """A back end failed. Any other exception is gpuplan's own fault."""


class Proof(NamedTuple):
    """No legal plan that serves each goal at least so well is worth more than the bound."""

    levels: tuple[int, ...]
    bound: int


def grains(problem: Problem) -> list[Grain]:
    """Each allows every legal plan, and a finer one fewer others. They are tried until there is a proof."""
    shapes = {job.shape for job in problem.jobs if job.movable or not job.running}
    roles = {role for shape in shapes for role in shape.roles}
    footprints = len({role.need for role in roles}) + sum(role.distinct_nodes for role in roles)
    by_gpus_alone = footprints == len({role.gpus for role in roles}) and all(role.gpus for role in roles)
    nodes = problem.topology.up.count
    if len(problem.jobs) * nodes <= tuning.BY_OWNER_PLACES:
        return [Grain.EXACT, Grain.BY_OWNER]
    if footprints * nodes <= tuning.EXACT_AT_ONCE_PLACES or (
        by_gpus_alone and len(problem.calendar.claims) <= tuning.NODE_SETS
    ):
        return [Grain.EXACT]
    return [Grain.COARSE, Grain.EXACT] if footprints * nodes <= tuning.EXACT_PLACES else [Grain.COARSE]


class Search:
    """It keeps the best plan so far, which at first is greedy's, and all that has been proved."""

    def __init__(self, greedy: Context, score: Score, backend: Backend, limits: Limits) -> None:
        self._problem, self._backend, self._limits = greedy.problem, backend, limits
        self.best, self.score = greedy, score
        self._proofs: list[Proof] = []
        self._best_levels: set[tuple[int, ...]] = set()
        """At each grain, how well the rights could be served at best."""
        self.answered = self.timed_out = False

    @property
    def bound(self) -> int:
        """A search that was cut short may have proved less than the rough bound."""
        bounds = self._bounds_at(levels(self.score.rights))
        return min(bounds if self._is_close() else [*bounds, self.rough])

    def _is_close(self) -> bool:
        """Whether the solver's own bounds prove the best plan's worth."""
        rights, worth = self.score
        return any(relative_gap(worth, bound) <= OPTIMAL_GAP for bound in self._bounds_at(levels(rights)))

    @cached_property
    def rough(self) -> int:
        return rough_bound(self._problem)

    def _bounds_at(self, served: tuple[int, ...]) -> list[int]:
        return [proof.bound for proof in self._proofs if all(map(ge, served, proof.levels))]

    @property
    def proved(self) -> bool:
        rights, worth = self.score
        return levels(rights) in self._best_levels and relative_gap(worth, self.bound) <= OPTIMAL_GAP

    def run(self) -> None:
        try:
            for grain in grains(self._problem):
                if not (self.proved or self.timed_out):
                    self._at(grain)
        except TimeoutError:
            self.timed_out = True

    def programme(self) -> Hinted:
        """For the worth at the first grain, with the rights held."""
        model, goals = build(self._problem, self.best.state.where, grains(self._problem)[0])
        held, hint = self._serve(model.programme, goals, model.programme.hint)
        return holding(replace(model.programme, hint=hint), goals, held)

    def _at(self, grain: Grain) -> None:
        model, goals = build(self._problem, self.best.state.where, grain, self._limits.deadline)
        programme, work = model.programme, None if model.demand.rounding.exact else tuning.BRIEF_WORK
        held, values = self._serve(programme, goals, programme.hint)
        if all(relative_gap(programme.score(values), bound) > _gap_for(programme) for bound in self._bounds_at(held)):
            values = self._worth(holding(programme, goals, held), held, values, work)
        so_far = levels(self.score.rights)
        is_proved = so_far in self._best_levels and self._is_close()
        if (held, programme.score(values)) > (so_far, self.score.worth) and not is_proved:
            self._take(realise(self.best, decode(model, values), model.demand.rounding))
        served = tuple(map(min, held, levels(self.score.rights)))
        if served != held and not self.timed_out:
            # The plan serves less than the answer did, so it needs a bound of its own.
            self._worth(holding(programme, goals, served), served, values, tuning.BRIEF_WORK)

    def _take(self, found: Context | None) -> None:
        """Unless no repair makes it legal. An answer that was only searched for its rights may leave much to gain."""
        if found is None or not repair(found):
            return
        if found.state.worth < self.score.worth and found.state.score() > self.score:
            admit(found)
            if not repair(found):
                return
        if (score := found.state.score()) > self.score:
            self.best, self.score = found, score

    def _serve(self, programme: Hinted, goals: Sequence[Goal], values: list[int]) -> tuple[tuple[int, ...], list[int]]:
        """How well each goal in turn can be served, beside those before it, and an answer that does so."""
        held: list[int] = []
        is_large, proved, fined = len(values) > tuning.LARGE_VARIABLES, True, False
        for goal in goals:
            if is_large and goal.in_gpus and goal.level(values) < goal.ceiling and not fined:
                values, fined = self._with_fines(holding(programme, goals, held), goals, held, values), True
            if goal.level(values) < goal.ceiling:
                for_it = replace(holding(programme, goals, held), objective=[0] * len(values), offset=goal.offset)
                for variable, coefficient in goal.terms:
                    for_it.objective[variable] += coefficient
                values, bound = self._solve(for_it, values, 0, tuning.BRIEF_WORK if is_large else None)
                proved &= bound == goal.level(values)
            held.append(goal.level(values))
        if proved:
            self._best_levels.add(tuple(held))
        return tuple(held), values

    def _with_fines(self, programme: Hinted, goals: Sequence[Goal], held: list[int], hint: list[int]) -> list[int]:
        """The worth, less a fine on each GPU that the goals to come are short. That mostly serves them in full."""
        fined, fine = replace(programme, objective=list(programme.objective)), round(tuning.FINE * abs(self.rough))
        for goal in reversed(goals[len(held) :]):
            fined.offset += fine * (goal.offset - goal.ceiling)
            for variable, coefficient in goal.terms:
                fined.objective[variable] += fine * coefficient
            fine *= 2
        in_full = *held, *(goal.ceiling for goal in goals[len(held) :])
        return self._worth(fined, in_full, hint, tuning.BRIEF_WORK)

    def _worth(self, programme: Programme, held: tuple[int, ...], hint: list[int], work: float | None) -> list[int]:
        values, bound = self._solve(programme, hint, _gap_for(programme), work)
        if bound is not None:
            self._proofs.append(Proof(held, bound))
        return values

    def _solve(
        self, programme: Programme, hint: list[int], gap: float, work: float | None
    ) -> tuple[list[int], int | None]:
        try:
            answer = self._backend(programme, hint, replace(self._limits, gap=gap, branching_work=work))
        except InfeasibleError:
            raise
        except Exception as error:
            raise SolverError(f"{type(error).__name__}: {error}") from error
        self.timed_out |= answer.timed_out
        self.answered |= answer.values is not None
        return max(hint, answer.values or hint, key=programme.score), answer.bound


def _gap_for(programme: Programme) -> float:
    """A large programme leaves nothing for the repair: the last of its gap can take as long as all the rest."""
    if len(programme.upper) > tuning.LARGE_VARIABLES:
        return OPTIMAL_GAP
    return 0.0 if len(programme.upper) <= tuning.SMALL_VARIABLES else tuning.SEARCH_GAP
