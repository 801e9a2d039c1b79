"""The solver engines: build the programme from greedy's plan, solve it, and finish the answer into a whole plan."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from gpuplan.models.problem import Assignment, Gang, Pool, Problem
from gpuplan.models.programme.build import build
from gpuplan.models.programme.classes import Conditions, KnownCount
from gpuplan.models.programme.decode import decode
from gpuplan.models.programme.linear import Answer, Limits, Programme
from gpuplan.planner.compass.compaction import compact
from gpuplan.planner.compass.placer import Placer, widest_first
from gpuplan.planner.compass.preferences import oldest_first
from gpuplan.planner.compass.reservations import bring_dates_forward
from gpuplan.planner.finish import finish
from gpuplan.planner.greedy import improve
from gpuplan.planner.placement import Placement

Backend = Callable[[Programme, list[int] | None, Limits], Answer]

_SMALL_VARIABLES = 120
"""A programme up to this size is solved to a gap of zero."""
_SEARCH_GAP = 0.0008
"""Inside the 0.1% that `optimal` needs, which leaves a little for the finishing pass to give back."""
_ROUNDS = 12


@dataclass
class Candidate:
    """A finished placement, with the bound that holds for its reservations."""

    state: Placement
    bound: int | None = None
    held_back: bool = False
    """Whether jobs were left waiting for the sake of `sif`."""


@dataclass
class Search:
    best: Candidate
    answered: bool = False
    timed_out: bool = False


def conditions_of(state: Placement, allowed: Mapping[Pool, int]) -> Conditions:
    required = frozenset(filter(state.bound_to_start, (*state.problem.due, *state.problem.promised)))
    return Conditions(state.where, dict(state.promises), required, allowed)


def search(
    start: Placement, allowed: Mapping[Pool, int], backend: Backend, limits: Limits, usable: Callable[[Candidate], bool]
) -> Search:
    """One solve is the rule. Another follows if the credit for inherent fragmentation proves too generous, or if a
    reserved job starts early and so frees nodes that the bound took as reserved."""
    found = Search(Candidate(start))
    base, known = found.best, list[KnownCount]()

    def hurried() -> bool:
        late = limits.deadline is not None and time.monotonic() > limits.deadline
        found.timed_out |= late
        return late

    for _ in range(_ROUNDS):
        conditions = replace(conditions_of(base.state, allowed), known=tuple(known))
        try:
            model = build(start.problem, conditions, limits.deadline)
        except TimeoutError:
            found.timed_out = True
            break
        programme = model.programme
        gap = 0.0 if len(programme.upper) <= _SMALL_VARIABLES else _SEARCH_GAP
        answer = backend(programme, programme.hint, replace(limits, gap=gap))
        found.timed_out |= answer.timed_out
        if answer.values is None:
            break
        found.answered = True
        if answer.bound is not None:
            base.bound = min(answer.bound, answer.bound if base.bound is None else base.bound)
        if programme.score(answer.values) <= base.state.worth:
            break
        placed = decode(model, answer.values)
        placer = _realise(start.problem, conditions, placed)
        overshot = _overshot(placer.state, allowed, known) if placer else []
        candidate = _finished(placer, conditions, placed, hurried) if placer else None
        if candidate and candidate.state.worth > base.state.worth and usable(candidate):
            if candidate.state.promises.keys() >= conditions.promises.keys():
                candidate.bound = base.bound
            base = found.best = candidate
        if base.bound is not None and (not overshot or base.bound - base.state.worth <= gap * abs(base.bound)):
            break
        known += overshot
    if found.best.state is not start:
        bring_dates_forward(found.best.state)
    return found


def _overshot(state: Placement, allowed: Mapping[Pool, int], known: list[KnownCount]) -> list[KnownCount]:
    counts = {pool: state.count(pool) for pool, most in allowed.items() if state.excess({pool: most})}
    exact = (KnownCount(pool, count.instances, count.inherent) for pool, count in counts.items())
    return [each for each in exact if each not in known]


def _realise(problem: Problem, conditions: Conditions, placed: Assignment) -> Placer | None:
    """The placement of a decoded answer. A job whose nodes cannot hold it looks for free room, or else is left out."""
    state = Placement(problem)
    state.forget_promises([gang for gang in state.promises if gang not in conditions.promises])
    for gang, promise in conditions.promises.items():
        state.promise(gang, promise)
    for gang in [gang for gang in state.where if placed.get(gang) is not gang.home]:
        state.lift(gang)
    unplaced: list[Gang] = []
    for gang, nodes in placed.items():
        if nodes is not gang.home:
            if state.accepts(gang, nodes):
                state.put(gang, nodes)
            else:
                unplaced.append(gang)
    placer = Placer(state)
    for gang in widest_first(unplaced):
        if not placer.place(gang) and (gang in conditions.required or (gang.running and not state.yields(gang))):
            return None
    return placer


def _finished(
    placer: Placer, conditions: Conditions, placed: Assignment, hurried: Callable[[], bool]
) -> Candidate | None:
    allowed = conditions.allowed
    _repack(placer, allowed)
    improve(placer, allowed, hurried)
    if not placer.state.excess(allowed):
        return Candidate(placer.state)
    again = _realise(placer.state.problem, conditions, placed)
    if again is None:
        return None
    compact(again.state, allowed)
    oldest_first(again.state)
    finish(again, allowed, hold_back=True)
    return None if again.state.excess(allowed) else Candidate(again.state, held_back=True)


def _repack(placer: Placer, allowed: Mapping[Pool, int]) -> None:
    """The objective is blind to where jobs lie, so lay the arrivals out by COMPASS: all afresh, or else one by one."""
    state = placer.state
    arrivals = widest_first(state.arrivals)
    for together in (arrivals, *([gang] for gang in arrivals)):
        mark, excess = state.mark(), state.excess(allowed)
        for gang in together:
            state.lift(gang)
        if not all(map(placer.place, together)) or state.excess(allowed) > excess:
            state.undo(mark)
        elif together is arrivals:
            break
    for victim in sorted(state.victims, key=lambda gang: (-state.tally.gain(gang), gang.index)):
        placer.reprieve(victim)
