"""The CP-SAT back end."""

from __future__ import annotations

import math
import time
from operator import mul

from ortools.sat.python import cp_model_helper as sat

from gpuplan.models import tuning
from gpuplan.models.backends.relaxation import Neighbourhood, Relaxation, relax
from gpuplan.models.programme.linear import Answer, InfeasibleError, Limits, Programme

_NO_LIMIT = 2**63 - 1
_LARGEST_SUM = 2**52


def solve(programme: Programme, hint: list[int] | None, limits: Limits) -> Answer:
    """A large programme is searched round its linear relaxation, then between that and the hint, then whole."""
    if not (hint and len(programme.upper) > tuning.LARGE_VARIABLES):
        return _search(programme, hint, limits)
    relaxed = relax(programme, limits, round(programme.score(hint) * (1 + limits.gap)))
    if relaxed is None:
        return _search(programme, hint, limits)

    enough = relaxed.bound - limits.gap * abs(relaxed.bound)

    def is_final(answer: Answer) -> bool:
        return answer.timed_out or programme.score(answer.values or hint) >= enough

    best = Answer(hint, relaxed.bound, timed_out=False)
    for known in (None, hint):
        if not is_final(best):
            found = _search_near(relaxed, known, best.values or hint, limits, enough)
            values = max(best.values or hint, found.values or hint, key=programme.score)
            best = Answer(values, relaxed.bound, found.timed_out)
    if is_final(best):
        return best
    whole = _search(relaxed.programme, best.values, limits)
    return Answer(whole.values or best.values, min(relaxed.bound, whole.bound or relaxed.bound), whole.timed_out)


def _search_near(
    relaxed: Relaxation, known: list[int] | None, best: list[int], limits: Limits, enough: float
) -> Answer:
    """With no known answer in it, a neighbourhood is smaller and may have none at all."""
    near = Neighbourhood(relaxed.programme, relaxed.values, known or [round(value) for value in relaxed.values])
    size = len(near.programme.upper) / tuning.BRIEF_VARIABLES if limits.branching_work is None else 1
    briefly = Limits(limits.deadline, limits.work, limits.gap * tuning.NEAR_GAP, tuning.BRIEF_WORK * max(1, size) ** 2)
    presolve = len(near.programme.upper) > tuning.PRESOLVED_VARIABLES
    try:
        found = _search(near.programme, known and near.narrow(best), briefly, presolve, enough)
    except InfeasibleError:
        return Answer(None, None, timed_out=False)
    return Answer(found.values and near.widen(found.values), None, found.timed_out)


class _StopAt(sat.SolutionCallback):
    """Ends a search at the first answer that is worth enough."""

    def __init__(self, enough: float) -> None:
        super().__init__()
        self._enough, self.reached = enough, False

    def OnSolutionCallback(self) -> None:
        if self.ObjectiveValue() >= self._enough:
            self.reached = True
            self.StopSearch()


def _search(
    programme: Programme, hint: list[int] | None, limits: Limits, presolve: bool = False, enough: float = math.inf
) -> Answer:
    unit = _unit(programme)
    model = _translate(programme, hint, unit)
    parameters = _parameters(limits)
    parameters.cp_model_presolve, parameters.max_presolve_iterations = presolve, 1
    if limits.deadline is not None:
        parameters.max_time_in_seconds = limits.deadline - time.monotonic()
        if parameters.max_time_in_seconds <= 0:
            return Answer(None, None, True)
    solver = sat.SolveWrapper()
    solver.set_parameters(parameters)
    stop = _StopAt(enough / unit)
    if enough < math.inf:
        solver.add_solution_callback(stop)
    response = solver.solve(model)
    proved = response.status == sat.CpSolverStatus.OPTIMAL or stop.reached
    if response.status in (sat.CpSolverStatus.MODEL_INVALID, sat.CpSolverStatus.INFEASIBLE):
        raise InfeasibleError(f"CP-SAT says {response.status.name}: {response.solution_info[:200]}")
    worked_out = limits.search_work is not None and response.deterministic_time >= limits.search_work
    timed_out = not proved and limits.deadline is not None and not worked_out
    if response.status == sat.CpSolverStatus.UNKNOWN:
        # The response's values and bound mean nothing then.
        return Answer(None, None, timed_out)
    values = list(response.solution)
    return Answer(
        values, max(programme.score(values), math.floor(response.best_objective_bound + 0.5) * unit), timed_out
    )


def _unit(programme: Programme) -> int:
    """The points that CP-SAT counts as one, so that no sum overflows. Worths are rounded up, so its bound holds."""
    most = abs(programme.offset) + sum(map(mul, map(abs, programme.objective), programme.upper))
    return most // _LARGEST_SUM + 1


def _parameters(limits: Limits) -> sat.SatParameters:
    parameters = sat.SatParameters()
    # One worker keeps the answer repeatable.
    parameters.num_workers = 1
    parameters.catch_sigint_signal = False
    parameters.linearization_level = 2
    # The counted programme is tight as written: the whole relaxation at once beats presolving and probing it.
    parameters.add_lp_constraints_lazily = False
    parameters.root_lp_iterations = 100_000
    parameters.cp_model_probing_level = 0
    parameters.symmetry_level = 0
    parameters.hint_conflict_limit = 0
    # Only mixed-integer roundings pay for their time on these rows.
    parameters.add_cg_cuts = parameters.add_zero_half_cuts = False
    parameters.add_clique_cuts = parameters.add_rlt_cuts = False
    parameters.relative_gap_limit = limits.gap
    if limits.search_work is not None:
        parameters.max_deterministic_time = limits.search_work
    return parameters


def _translate(programme: Programme, hint: list[int] | None, unit: int) -> sat.CpModelProto:
    model = sat.CpModelProto()
    for upper in programme.upper:
        model.variables.add().domain.extend((0, upper))
    for row in programme.rows:
        linear = model.constraints.add().linear
        linear.vars.extend(list(row.terms))
        linear.coeffs.extend(list(row.terms.values()))
        lower, upper = -_NO_LIMIT - 1 if row.lower is None else row.lower, _NO_LIMIT if row.upper is None else row.upper
        linear.domain.extend((lower, upper))
    # CP-SAT minimises, and reports the objective times its scaling factor.
    priced = [index for index, worth in enumerate(programme.objective) if worth]
    model.objective.vars.extend(priced)
    model.objective.coeffs.extend([-programme.objective[index] // unit for index in priced])
    model.objective.offset = -programme.offset // unit
    model.objective.scaling_factor = -1
    if hint:
        model.solution_hint.vars.extend(list(range(len(hint))))
        model.solution_hint.values.extend(hint)
    return model
