"""The solver engines: build the programme from greedy's plan, solve it, and finish the answer into a whole plan."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from gpuplan.models.objective import OPTIMAL_GAP, relative_gap
from gpuplan.models.problem import Problem
from gpuplan.models.programme.build import build
from gpuplan.models.programme.conditions import Conditions, KnownCount
from gpuplan.models.programme.decode import Decoded, decode
from gpuplan.models.programme.grain import EXACT
from gpuplan.models.programme.linear import Answer, Limits, Programme
from gpuplan.models.rough_bound import rough_bound
from gpuplan.planner.compass.compaction import compact
from gpuplan.planner.engines.given import Lessons, conditions_of
from gpuplan.planner.engines.realise import realise, repack
from gpuplan.planner.passes.choices import oldest_first
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.dates import bring_dates_forward
from gpuplan.planner.passes.sequence import finish, improve

Backend = Callable[[Programme, list[int] | None, Limits], Answer]

_SMALL_VARIABLES = 120
"""A programme up to this size is solved to a gap of zero."""
_SEARCH_GAP = 0.0008
"""Inside the 0.1% that `optimal` needs, which leaves a little for the finishing pass to give back."""
_ROUNDS = 12
_SMALL_NODES = 64
_LARGE_NODES = 512
_EXACT_VARIABLES = 4_000
_MOST_VARIABLES = 1_500_000
"""Footprints times nodes, which is far more than the variables that are made."""
_FINE_STEPS = 4
_BRIEF_WORK = 0.08


class Proof(NamedTuple):
    bound: int
    conditions: Conditions | None
    """None if the bound holds for every legal plan."""
    in_place: bool = False


@dataclass
class Candidate:
    """A finished placement, with the best bound that holds for its reservations."""

    context: Context
    proof: Proof

    @property
    def worth(self) -> int:
        return self.context.state.worth

    @property
    def gap(self) -> float:
        return relative_gap(self.worth, self.proof.bound)


class Stage(NamedTuple):
    """One way of putting the programme."""

    grain: int
    in_place: bool = False
    """Whether the starts by a right keep their nodes."""
    rounds: int = _ROUNDS
    work: float | None = None
    """The most that one solve may take, so that later stages get their time."""


def stages(problem: Problem) -> list[Stage]:
    """Each is tried until there is a proof. A small programme is solved exactly, and needs no other."""
    shapes = {job.shape for job in problem.jobs if job.movable or not job.running}
    roles = {role for shape in shapes for role in shape.roles}
    footprints = len({role.need for role in roles}) + sum(role.distinct_nodes for role in roles)
    by_gpus_alone = footprints == len({role.gpus for role in roles}) and all(role.gpus for role in roles)
    nodes = problem.topology.up.count
    if nodes <= _LARGE_NODES and (by_gpus_alone or footprints * nodes <= _EXACT_VARIABLES):
        return [Stage(EXACT)] if nodes <= _SMALL_NODES else [Stage(EXACT), Stage(EXACT, in_place=True, rounds=4)]
    if by_gpus_alone:
        return [Stage(EXACT, rounds=1, work=_BRIEF_WORK * 3), Stage(EXACT, in_place=True, rounds=4)]
    coarse = [Stage(1, rounds=1, work=_BRIEF_WORK), Stage(1, in_place=True, rounds=1, work=_BRIEF_WORK * 2)]
    return [*coarse, Stage(EXACT if footprints * nodes <= _MOST_VARIABLES else _FINE_STEPS, in_place=True, rounds=4)]


class Search:
    """One solve is the rule. Another follows if the passes had to put the answer right, or a finer grain is needed."""

    def __init__(self, start: Context, backend: Backend, limits: Limits, is_legal: Callable[[Context], bool]) -> None:
        self._problem, self._backend, self._limits, self._is_legal = start.problem, backend, limits, is_legal
        self._start, self._rough = start, Proof(rough_bound(start.problem), None)
        self._lessons = Lessons()
        self.best = self.greedys = Candidate(start, self._rough)
        self._large = start.problem.topology.up.count > _LARGE_NODES
        self.answered = self.timed_out = False
        self.wider_bound: int | None = None
        """The bound that was proved while the starts by a right could still go anywhere."""

    def run(self) -> None:
        if self._large and self.best.gap <= _SEARCH_GAP:
            self.answered = True
            return
        for stage in stages(self._problem):
            for _ in range(stage.rounds):
                if not self._round(stage):
                    break
            if self.timed_out or self.best.gap <= OPTIMAL_GAP:
                break

    def _hurried(self) -> bool:
        late = self._limits.deadline is not None and time.monotonic() > self._limits.deadline
        self.timed_out |= late
        return late

    def _round(self, stage: Stage) -> bool:
        """Says whether another at this grain could do better."""
        base, grain = self.best, stage.grain
        large = self._large or grain != EXACT
        conditions = conditions_of(base.context, self._lessons, stage.in_place)
        try:
            model = build(self._problem, conditions, grain, self._limits.deadline)
        except TimeoutError:
            self.timed_out = True
            return False
        programme = model.programme
        gap = 0.0 if len(programme.upper) <= _SMALL_VARIABLES else _SEARCH_GAP
        answer = self._backend(
            programme,
            programme.hint,
            replace(self._limits, gap=gap if grain == EXACT else gap * 0.75, branching_work=stage.work),
        )
        self.timed_out |= answer.timed_out
        if answer.values is None:
            return False
        self.answered = True
        proof = self._rough if answer.bound is None else Proof(answer.bound, conditions, stage.in_place)
        self._prove(base, proof)
        self.wider_bound = self.wider_bound if stage.in_place else proof.bound
        if programme.score(answer.values) <= base.worth or (large and base.gap <= gap):
            return False
        learnt = self._take(conditions, decode(model, answer.values), grain == EXACT)
        if self.best is not base and self.best.context.state.reservations.of.keys() >= conditions.reservations.keys():
            self._prove(self.best, base.proof)
        elif self.best is not base:
            learnt = True
        return learnt and self.best.gap > (OPTIMAL_GAP if gap else 0) and not self._hurried()

    @staticmethod
    def _prove(candidate: Candidate, proof: Proof) -> None:
        """A plan that the rules made depart from what was given may be worth more than that bound."""
        if candidate.worth <= proof.bound < candidate.proof.bound:
            candidate.proof = proof

    def _take(self, conditions: Conditions, decoded: Decoded, exact: bool) -> bool:
        """Finish an answer, and keep it if it is better. Says whether there is anything new for the next programme."""
        base = self.best.context
        context = realise(base, conditions, decoded, exact)
        if context is None:
            return False
        counts = self._overshot(context) if exact else []
        context.hurried = self._hurried
        if exact:
            repack(context)
        improve(context)
        starts = {job for job in context.state.rights if job in context.state.where and job not in decoded.placed}
        stays, pairs = context.kept, context.handovers - {*conditions.before}
        untidy = context.state.pools.excess(base.allowed)
        if untidy:
            context = self._held_back(conditions, decoded) if exact else None
        if context:
            bring_dates_forward(context.state)
        better = context is not None and context.state.worth > base.state.worth
        # On a large cluster only the last plan is verified, unless jobs were held back, which may go too far.
        better = better and context is not None and ((self._large and not untidy) or self._is_legal(context))
        if context and better:
            self.best = Candidate(context, self._rough)
        state = self.best.context.state
        starts = {job for job in starts - conditions.required if job in state.where}
        stays = {job for job in stays - conditions.fixed.keys() if state.where.get(job) is job.home}
        self._lessons.starts |= starts
        self._lessons.stays |= stays
        pairs = {(higher, lower) for higher, lower in pairs if higher in state.where or lower not in state.where}
        self._lessons.before |= pairs
        self._lessons.counts += counts
        return bool(starts or stays or pairs or counts or better)

    def _overshot(self, context: Context) -> list[KnownCount]:
        """The exact inherent counts of the pools in which the programme's credit was too generous."""
        pools = context.state.pools
        counts = {pool: pools.count(pool) for pool, most in context.allowed.items() if pools.excess({pool: most})}
        exact = (KnownCount(pool, count.instances, count.inherent) for pool, count in counts.items())
        return [each for each in exact if each not in self._lessons.counts]

    def _held_back(self, conditions: Conditions, decoded: Decoded) -> Context | None:
        """The answer again, finished without any start that would break `sif`."""
        context = realise(self.best.context, conditions, decoded, exact=True)
        if context is None:
            return None
        compact(context.state, context.allowed)
        oldest_first(context)
        finish(context, hold_back=True)
        return None if context.state.pools.excess(context.allowed) else context
