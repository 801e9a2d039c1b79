"""A programme's linear relaxation, by OR-Tools' GLOP, and the small programme between it and a known answer."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from ortools.linear_solver import linear_solver_pb2 as lp
from ortools.linear_solver import pywraplp

from gpuplan.models import tuning
from gpuplan.models.backends.cuts import deepest_cut
from gpuplan.models.programme.linear import Limits, Programme, Row

_INTEGRAL = 1e-6
_DUAL = " use_dual_simplex: true"


@dataclass(frozen=True)
class Relaxation:
    programme: Programme
    """With the cuts that were found."""
    values: Sequence[float]
    bound: int


def relax(programme: Programme, limits: Limits, enough: int) -> Relaxation | None:
    """Cuts are added while they lower the bound, and that is above `enough`. None if the limits allow no solve."""
    glop, relaxed = _Glop(programme, limits), None
    short = [row for row in programme.rows if row.upper is not None and len(row.terms) <= tuning.SHORT_ROW]
    for _ in range(tuning.CUT_ROUNDS):
        before, relaxed = relaxed, glop.solve() or relaxed
        if relaxed is None or relaxed.bound <= enough:
            break
        if before and before.bound - relaxed.bound <= tuning.LEAST_CUT * abs(relaxed.bound):
            break
        fractional = _fractional(relaxed.values)
        broken = (row for row in short if not fractional.isdisjoint(row.terms))
        cuts = [cut for row in broken if (cut := deepest_cut(row, programme.upper, relaxed.values, fractional))]
        if not cuts:
            break
        glop.add(cuts)
    return relaxed


def _fractional(values: Sequence[float]) -> set[int]:
    return set(np.flatnonzero(abs(values - np.round(values)) > _INTEGRAL).tolist())


class _Glop:
    """It starts each solve from the last one's basis."""

    def __init__(self, programme: Programme, limits: Limits) -> None:
        self._programme, self._limits = programme, limits
        self._scale = max(1, *map(abs, programme.objective)) / 1e4
        model = lp.MPModelProto(maximize=True)
        for upper, worth in zip(programme.upper, programme.objective, strict=True):
            model.variable.add(lower_bound=0, upper_bound=upper, objective_coefficient=worth / self._scale)
        for row in programme.rows:
            model.constraint.add(
                var_index=row.terms,
                coefficient=row.terms.values(),
                lower_bound=-math.inf if row.lower is None else row.lower,
                upper_bound=math.inf if row.upper is None else row.upper,
            )
        self._solver = pywraplp.Solver.CreateSolver("GLOP")
        self._solver.LoadModelFromProto(model)
        self._parameters = f"use_preprocessing: false max_deterministic_time: {limits.work or math.inf}"

    def add(self, cuts: list[Row]) -> None:
        self._programme = replace(self._programme, rows=self._programme.rows + cuts)
        for row in cuts:
            constraint = self._solver.Constraint(-math.inf, row.upper)
            for index, factor in row.terms.items():
                constraint.SetCoefficient(self._solver.variable(index), factor)
        self._parameters = self._parameters.removesuffix(_DUAL) + _DUAL

    def solve(self) -> Relaxation | None:
        self._solver.SetSolverSpecificParametersAsString(self._parameters)
        if self._limits.deadline is not None:
            self._solver.SetTimeLimit(max(1, round(1000 * (self._limits.deadline - time.monotonic()))))
        if self._solver.Solve() != pywraplp.Solver.OPTIMAL:
            return None
        self._solver.FillSolutionResponseProto(response := lp.MPSolutionResponse())
        bound = _bound(self._programme, [dual * self._scale for dual in response.dual_value])
        return Relaxation(self._programme, list(response.variable_value), bound)


def _bound(programme: Programme, duals: Sequence[float]) -> int:
    """Any multiples of the rows give a bound. It is summed in integers, so GLOP's rounding cannot make it too low."""
    fine = 1 << 20
    total, reduced = 0, [worth * fine for worth in programme.objective]
    for row, dual in zip(programme.rows, duals, strict=True):
        multiple = round(dual * fine)
        side = row.upper if multiple > 0 else row.lower
        if multiple and side is not None:
            total += multiple * side
            for index, coefficient in row.terms.items():
                reduced[index] -= multiple * coefficient
    total += sum(worth * upper for worth, upper in zip(reduced, programme.upper, strict=True) if worth > 0)
    return programme.offset + total // fine


class Neighbourhood:
    """The programme with each variable held between its relaxed value and its known one. Most are thereby fixed.

    Those that share a short row with a fractional one stay free, as rounding that must be made up for in its own leaf
    or on its own node.
    """

    def __init__(self, whole: Programme, relaxed: Sequence[float], known: Sequence[int]) -> None:
        self.programme = Programme()
        self._least: list[int] = []
        self._free: dict[int, int] = {}
        fractional = _fractional(relaxed)
        short_rows = (row.terms for row in whole.rows if len(row.terms) <= tuning.SHORT_ROW)
        neighbours = set[int]().union(*[terms for terms in short_rows if not fractional.isdisjoint(terms)])
        for index, (value, hint, upper) in enumerate(zip(relaxed, known, whole.upper, strict=True)):
            least, most = min(math.floor(value + _INTEGRAL), hint), max(math.ceil(value - _INTEGRAL), hint)
            if upper > tuning.LEFT_FREE_ABOVE or index in neighbours:
                least, most = 0, upper
            self._least.append(least)
            if most > least:
                self._free[index] = self.programme.variable(whole.names[index], most - least, whole.objective[index])
        self.programme.offset = whole.score(self._least)
        for name, terms, lower, upper_side in whole.rows:
            if free := [(self._free[index], factor) for index, factor in terms.items() if index in self._free]:
                fixed = sum(self._least[index] * factor for index, factor in terms.items())
                shifted = (None if side is None else side - fixed for side in (lower, upper_side))
                self.programme.require(name, free, *shifted)

    def narrow(self, values: Sequence[int]) -> list[int]:
        """An answer to the whole programme that lies in this one."""
        return [values[index] - self._least[index] for index in self._free]

    def widen(self, values: Sequence[int]) -> list[int]:
        """An answer to the small programme as one to the whole."""
        whole = list(self._least)
        for index, value in zip(self._free, values, strict=True):
            whole[index] += value
        return whole
