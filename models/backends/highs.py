"""The `milp` engine's back end: the programme as a Pyomo model, solved by HiGHS from a warm start."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from typing import Any

import highspy
import numpy as np
from pyomo.contrib.solver.solvers.highs import Highs
from pyomo.core import ConcreteModel, ConstraintList, NonNegativeIntegers, Objective, VarList, maximize
from pyomo.core.expr import LinearExpression, MonomialTermExpression

from gpuplan.models import tuning
from gpuplan.models.programme.linear import Answer, InfeasibleError, Limits, Programme

_BATCH = 200
_GRACE = 0.015
_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "random_seed": 0,
    # The objective is whole, so a smaller gap proves nothing more.
    "mip_abs_gap": 0.5,
    # It ignores the time limit, and the warm start leaves it nothing to find.
    "mip_heuristic_run_feasibility_jump": False,
}
_Status = highspy.HighsModelStatus
_STOPPED = (_Status.kTimeLimit, _Status.kInterrupt)
_INFEASIBLE = (_Status.kInfeasible, _Status.kUnboundedOrInfeasible)

_pyomo = threading.Lock()
"""Pyomo keeps state in globals. Only the hand-over needs the lock: searches run side by side."""


def solve(programme: Programme, hint: list[int] | None, limits: Limits) -> Answer:
    """Neither Pyomo nor HiGHS looks at the clock often enough, so they get a thread that can be left behind."""
    if any(not row.terms and not row.holds(()) for row in programme.rows):
        raise InfeasibleError("HiGHS says INFEASIBLE: a row with no variables does not hold")
    if not programme.names:
        return Answer([], programme.offset, timed_out=False)
    search = _Search(programme, hint, limits)
    if search.seconds_left() <= 0:
        return search.so_far()
    threading.Thread(target=search.run, name="highs").start()
    try:
        wait([search.answer], min(search.seconds_left() + _GRACE, threading.TIMEOUT_MAX))
        return search.answer.result() if search.answer.done() else search.so_far()
    finally:
        search.abandon()


class _Interface(Highs):  # type: ignore[misc]
    """Pyomo's persistent interface, used for the translation alone.

    Its own `set_instance` and `solve` redirect the standard output and error of the whole process, which swallows a
    server's log and hangs when two threads do it at once.
    """

    def __init__(self, model: Any, highs: Any) -> None:
        super().__init__()
        self._model, self._solver_model = model, highs


class _Search:
    def __init__(self, programme: Programme, hint: list[int] | None, limits: Limits) -> None:
        self.answer: Future[Answer] = Future()
        self._programme, self._hint, self._limits = programme, hint, limits
        self._deadline = math.inf if limits.deadline is None else limits.deadline
        self._best: Sequence[float] | None = None
        self._bound = math.inf

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def abandon(self) -> None:
        self._deadline = -math.inf

    def so_far(self) -> Answer:
        return self._rounded(self._best, self._bound, timed_out=True)

    def run(self) -> None:
        try:
            highs = highspy.Highs()  # type: ignore[no-untyped-call]
            for name, value in _OPTIONS.items():
                highs.setOptionValue(name, value)
            with _pyomo:
                ready = self._hand_over(highs)
            self.answer.set_result(self._search(highs) if ready else self.so_far())
        except Exception as error:
            self.answer.set_exception(error)

    def _hand_over(self, highs: Any) -> bool:
        """Columns keep the programme's order. False if the time ran out."""
        programme, model = self._programme, ConcreteModel()
        model.x, model.rows = VarList(domain=NonNegativeIntegers), ConstraintList()
        interface = _Interface(model, highs)
        variables: list[Any] = []

        def total(terms: Iterable[tuple[int, int]]) -> Any:
            return LinearExpression([MonomialTermExpression((c, variables[index])) for index, c in terms if c])

        for first in range(0, len(programme.upper), _BATCH):
            if self.seconds_left() <= 0:
                return False
            for upper in programme.upper[first : first + _BATCH]:
                variables.append(model.x.add())
                variables[-1].setub(upper)
            interface.add_variables(variables[first:])
        rows = [row for row in programme.rows if row.terms and (row.lower, row.upper) != (None, None)]
        for first in range(0, len(rows), _BATCH):
            if self.seconds_left() <= 0:
                return False
            batch = rows[first : first + _BATCH]
            interface.add_constraints([model.rows.add((r.lower, total(r.terms.items()), r.upper)) for r in batch])
        model.worth = Objective(expr=total(enumerate(programme.objective)) + programme.offset, sense=maximize)
        interface.set_objective(model.worth)
        return self.seconds_left() > 0

    def _search(self, highs: Any) -> Answer:
        self._set_limits(highs)
        if self._hint is not None:
            highs.setSolution(len(self._hint), np.arange(len(self._hint), dtype=np.int32), np.array(self._hint, float))
        highs.cbMipImprovingSolution.subscribe(self._note_solution)
        highs.cbMipInterrupt.subscribe(self._note_bound)
        highs.run()
        highs.clearCallbacks()
        status, info = highs.getModelStatus(), highs.getInfo()
        if status in _INFEASIBLE:
            raise InfeasibleError("HiGHS says INFEASIBLE")
        if status not in (_Status.kOptimal, _Status.kSolutionLimit, *_STOPPED):
            raise RuntimeError(f"HiGHS stopped with the status {highs.modelStatusToString(status)!r}")
        found = info.primal_solution_status == int(highspy.SolutionStatus.kSolutionStatusFeasible)
        bound = info.mip_dual_bound if info.valid and info.mip_node_count >= 0 else math.inf
        return self._rounded(highs.getSolution().col_value if found else None, bound, status in _STOPPED)

    def _set_limits(self, highs: Any) -> None:
        # HiGHS divides by its best objective and the plan by the bound; this is tight enough for either sign.
        highs.setOptionValue("mip_rel_gap", self._limits.gap / (1 + self._limits.gap))
        highs.setOptionValue("time_limit", max(0.0, self.seconds_left()))
        if self._limits.search_work is not None:
            nodes = min(self._limits.search_work * tuning.NODES_PER_WORK, highspy.kHighsIInf)
            highs.setOptionValue("mip_max_nodes", max(1, round(nodes)))

    def _note_solution(self, event: Any) -> None:
        self._best = np.array(event.data_out.mip_solution).tolist()

    def _note_bound(self, event: Any) -> None:
        self._bound = event.data_out.mip_dual_bound
        event.interrupt(self.seconds_left() <= 0)

    def _rounded(self, solution: Sequence[float] | None, bound: float, timed_out: bool) -> Answer:
        values = None if solution is None else [round(value) for value in solution]
        if not math.isfinite(bound):
            return Answer(values, None, timed_out)
        # A bound that lies a rounding error below a whole number proves no less than that number.
        whole = math.floor(bound + min(0.25, 1e-6 + 1e-9 * abs(bound)))
        return Answer(values, whole if values is None else max(whole, self._programme.score(values)), timed_out)
