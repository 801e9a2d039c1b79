"""One epoch: a snapshot in, a verified plan out. It is prepared, planned by greedy, searched, written and verified."""

from __future__ import annotations

import importlib
import time
from collections.abc import Mapping
from typing import Any

from gpuplan.models import tuning
from gpuplan.models.collector import collector_paused
from gpuplan.models.objective import relative_gap
from gpuplan.models.problem import Problem
from gpuplan.models.programme.linear import Limits, Programme
from gpuplan.models.reading import as_snapshot
from gpuplan.models.schema import Plan, Rights, Snapshot, SolverReport
from gpuplan.models.schema.plan import Status
from gpuplan.models.score import Score
from gpuplan.planner.dates import give_early_dates, give_late_dates
from gpuplan.planner.engines.greedy import greedy
from gpuplan.planner.engines.solver import Backend, Search, SolverError
from gpuplan.planner.passes.context import Context
from gpuplan.planner.prepare import prepare
from gpuplan.planner.report.plan import PlanWriter
from gpuplan.planner.verify import Fault, verify

_BACKENDS = {"cpsat": "gpuplan.models.backends.cpsat", "milp": "gpuplan.models.backends.highs"}
ENGINES = (*_BACKENDS, "greedy")

_OUR_FAULT = "which is a bug in gpuplan"
_SAFETY = {
    "gang",
    "resize",
    "capacity",
    "eligibility",
    "segment",
    "protection",
    "drain",
    "reservation",
    "maintenance",
    "snapshot",
}
"""A plan that breaks one of these is never given out. With any other fault it is still better than no plan."""


def plan(
    snapshot: Snapshot | Mapping[str, Any],
    engine: str = "cpsat",
    time_limit: float | None = 2.0,
    work_limit: float | None = None,
) -> Plan:
    """Plan one epoch. Raises `InputError` for a bad snapshot and `ValueError` for a bad engine or limit.

    `time_limit` is in seconds and covers the whole plan. `work_limit` bounds each solve in deterministic units of
    about a second; with no time limit beside it, the plan does not depend on the machine's speed.
    """
    for name, limit in (("time_limit", time_limit), ("work_limit", work_limit)):
        if limit is not None and not limit > 0:
            raise ValueError(f"{name} must be above 0, not {limit}")
    backend = preload(engine)
    parsed = as_snapshot(snapshot)
    # A full collection beside a loaded solver takes longer than a short time limit.
    with collector_paused():
        if backend is None:
            return _Epoch(parsed, engine).greedy_plan("heuristic")
        return _Epoch(parsed, engine).solved_plan(backend, time_limit, work_limit)


def quick_plan(snapshot: Snapshot, explained: bool = False) -> Plan:
    """Greedy's plan for playing the planner forward. It is not verified.

    Unless it is `explained`, its messages are empty, and so is any reason for a wait that would take a search.
    """
    with collector_paused():
        context = greedy(problem_of(snapshot))
        give_late_dates(context)
        worth = context.state.worth
        solver = SolverReport(engine="greedy", status="heuristic", objective=worth, greedy_objective=worth, seconds=0)
        return PlanWriter(snapshot, context.state, explained).write(solver)


def problem_of(snapshot: Snapshot) -> Problem:
    """All that follows from the snapshot, before any engine has a say."""
    problem = prepare(snapshot)
    give_early_dates(problem)
    return problem


def preload(engine: str) -> Backend | None:
    """Import an engine's solver, which takes too long to do inside a time limit."""
    if engine not in ENGINES:
        raise ValueError(f"there is no engine {engine!r}: choose from {', '.join(ENGINES)}")
    return None if engine == "greedy" else _backend(engine)


def _backend(engine: str) -> Backend:
    backend: Backend = importlib.import_module(_BACKENDS[engine]).solve
    return backend


def programme_for(snapshot: Snapshot | Mapping[str, Any]) -> Programme:
    """The programme for the worth at the first grain, with the rights held as well as CP-SAT can serve them."""
    start = greedy(problem_of(as_snapshot(snapshot)))
    return Search(start, start.state.score(), _backend("cpsat"), Limits(work=tuning.EXPORT_WORK)).programme()


class _Epoch:
    def __init__(self, snapshot: Snapshot, engine: str) -> None:
        self._began = time.monotonic()
        self._snapshot, self._engine = snapshot, engine
        self._greedy = greedy(problem_of(snapshot))
        self._greedy_score = self._greedy.state.score()
        self._timed_out = False

    def greedy_plan(self, status: Status, bound: int | None = None, *warnings: str) -> Plan:
        written, faults = self._write(self._greedy, self._greedy_score, status, bound)
        if unsafe := [fault for fault in faults if fault.rule in _SAFETY]:
            raise RuntimeError(f"greedy's plan breaks a rule, which is a bug in gpuplan: {unsafe[0]}")
        flaws = [
            f"The plan is safe to carry out, but falls short of a rule, {_OUR_FAULT}: {fault}." for fault in faults
        ]
        return self._signed(written, [*flaws[:1], *warnings])

    def solved_plan(self, backend: Backend, time_limit: float | None, work_limit: float | None) -> Plan:
        spent = time.monotonic() - self._began
        deadline = None if time_limit is None else self._began + time_limit - tuning.FINISHING * spent
        search = Search(self._greedy, self._greedy_score, backend, Limits(deadline, work_limit))
        try:
            search.run()
        except SolverError as error:
            return self._fall_back(search.rough, f"The {self._engine} engine failed ({error})")
        except Exception as error:  # Whatever goes wrong round a solver, the cluster still gets a plan.
            return self._fall_back(search.rough, f"The search failed ({type(error).__name__}: {error}), {_OUR_FAULT}")
        self._timed_out = search.timed_out
        if not (search.answered or search.proved):
            limit = f"time limit of {time_limit:g} s" if search.timed_out else "work limit"
            return self._fall_back(search.rough, f"The {self._engine} engine had no answer within the {limit}")
        status: Status = "optimal" if search.proved else "feasible"
        if search.best is self._greedy:
            return self.greedy_plan(status, search.bound)
        written, faults = self._write(search.best, search.score, status, search.bound)
        if faults:
            return self._fall_back(search.rough, f"The verifier rejects the solver's plan ({faults[0]}), {_OUR_FAULT}")
        return self._signed(written, [])

    def _fall_back(self, bound: int, why: str) -> Plan:
        return self.greedy_plan("fallback", bound, f"{why}, so this is greedy's plan.")

    def _write(self, context: Context, score: Score, status: Status, bound: int | None) -> tuple[Plan, list[Fault]]:
        """The plan of a finished placement, with its late dates, and its faults."""
        give_late_dates(context)
        solver = SolverReport(
            engine=self._engine,
            status=status,
            rights=Rights.model_validate(score.rights._asdict()),
            objective=score.worth,
            bound=bound,
            gap=None if bound is None else relative_gap(score.worth, bound),
            greedy_rights=Rights.model_validate(self._greedy_score.rights._asdict()),
            greedy_objective=self._greedy_score.worth,
            seconds=0,
            timed_out=self._timed_out,
        )
        written = PlanWriter(self._snapshot, context.state).write(solver)
        return written, verify(self._snapshot, written)

    def _signed(self, written: Plan, warnings: list[str]) -> Plan:
        solver = written.solver.model_copy(update={"seconds": round(time.monotonic() - self._began, 4)})
        return written.model_copy(update={"solver": solver, "warnings": [*written.warnings, *warnings]})
