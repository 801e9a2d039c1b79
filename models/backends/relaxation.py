"""A programme's linear relaxation, by OR-Tools' GLOP, and the small programme between it and a known answer."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ortools.linear_solver import linear_solver_pb2 as lp
from ortools.linear_solver import pywraplp

from gpuplan.models.programme.linear import Limits, Programme

_INTEGRAL = 1e-6
_LEFT_FREE_ABOVE = 18
"""A variable that can exceed a rack's nodes is a total, which follows from the others."""


@dataclass(frozen=True)
class Relaxation:
    values: Sequence[float]
    bound: int


def relax(programme: Programme, limits: Limits) -> Relaxation | None:
    """None if it is not solved within the limits."""
    parameters = "use_preprocessing: false" + (f" max_deterministic_time: {limits.work}" if limits.work else "")
    scale = max(1, *map(abs, programme.objective)) / 1e4
    request = lp.MPModelRequest(
        solver_type=lp.MPModelRequest.GLOP_LINEAR_PROGRAMMING, solver_specific_parameters=parameters
    )
    request.model.maximize = True
    for upper, worth in zip(programme.upper, programme.objective, strict=True):
        request.model.variable.add(lower_bound=0, upper_bound=upper, objective_coefficient=worth / scale)
    for row in programme.rows:
        request.model.constraint.add(
            var_index=row.terms,
            coefficient=row.terms.values(),
            lower_bound=-math.inf if row.lower is None else row.lower,
            upper_bound=math.inf if row.upper is None else row.upper,
        )
    if limits.deadline is not None:
        request.solver_time_limit_seconds = max(1e-3, limits.deadline - time.monotonic())
    response = lp.MPSolutionResponse()
    pywraplp.Solver.SolveWithProto(request, response)
    if response.status != lp.MPSOLVER_OPTIMAL:
        return None
    return Relaxation(list(response.variable_value), _bound(programme, [dual * scale for dual in response.dual_value]))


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
    """The programme with each variable held between its relaxed value and its known one. Most are thereby fixed."""

    def __init__(self, whole: Programme, relaxed: Sequence[float], known: Sequence[int]) -> None:
        self.programme = Programme()
        self._least: list[int] = []
        self._free: dict[int, int] = {}
        for index, (value, hint, upper) in enumerate(zip(relaxed, known, whole.upper, strict=True)):
            least, most = min(math.floor(value + _INTEGRAL), hint), max(math.ceil(value - _INTEGRAL), hint)
            if upper > _LEFT_FREE_ABOVE:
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
        self.hint = [known[index] - self._least[index] for index in self._free]

    def widen(self, values: Sequence[int]) -> list[int]:
        """An answer to the small programme as one to the whole."""
        whole = list(self._least)
        for index, value in zip(self._free, values, strict=True):
            whole[index] += value
        return whole
