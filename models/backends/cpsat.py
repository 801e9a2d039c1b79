"""The CP-SAT back end."""

from __future__ import annotations

import math
import time

from ortools.sat.python import cp_model_helper as sat

from gpuplan.models.programme.linear import Answer, Limits, Programme

_NO_LIMIT = 2**63 - 1


def solve(programme: Programme, hint: list[int] | None, limits: Limits) -> Answer:
    model = _translate(programme, hint)
    parameters = _parameters(limits)
    if limits.deadline is not None:
        parameters.max_time_in_seconds = limits.deadline - time.monotonic()
        if parameters.max_time_in_seconds <= 0:
            return Answer(None, None, True)
    solver = sat.SolveWrapper()
    solver.set_parameters(parameters)
    response = solver.solve(model)
    proved = response.status == sat.CpSolverStatus.OPTIMAL
    if response.status in (sat.CpSolverStatus.MODEL_INVALID, sat.CpSolverStatus.INFEASIBLE):
        raise RuntimeError(f"CP-SAT says {response.status.name}: {response.solution_info[:200]}")
    worked_out = limits.work is not None and response.deterministic_time >= limits.work
    timed_out = not proved and limits.deadline is not None and not worked_out
    if response.status == sat.CpSolverStatus.UNKNOWN:
        # The response's values and bound mean nothing then.
        return Answer(None, None, timed_out)
    values = list(response.solution)
    return Answer(values, max(programme.score(values), math.floor(response.best_objective_bound + 0.5)), timed_out)


def _parameters(limits: Limits) -> sat.SatParameters:
    parameters = sat.SatParameters()
    # One worker keeps the answer repeatable.
    parameters.num_workers = 1
    parameters.catch_sigint_signal = False
    parameters.linearization_level = 2
    parameters.cp_model_probing_level = 0
    parameters.symmetry_level = 0
    parameters.max_presolve_iterations = 1
    parameters.relative_gap_limit = limits.gap
    if limits.work is not None:
        parameters.max_deterministic_time = limits.work
    import os

    parameters.merge_text_format(os.environ.get("SAT", ""))
    return parameters


def _translate(programme: Programme, hint: list[int] | None) -> sat.CpModelProto:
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
    model.objective.coeffs.extend([-programme.objective[index] for index in priced])
    model.objective.offset = -programme.offset
    model.objective.scaling_factor = -1
    if hint:
        model.solution_hint.vars.extend(list(range(len(hint))))
        model.solution_hint.values.extend(hint)
    return model
