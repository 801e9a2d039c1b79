"""One epoch: a snapshot in, a verified plan out."""

from __future__ import annotations

import gc
import importlib
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gpuplan.models.objective import OPTIMAL_GAP, relative_gap
from gpuplan.models.problem import Pool
from gpuplan.models.programme.build import build
from gpuplan.models.programme.linear import Limits, Programme
from gpuplan.models.reading import as_snapshot
from gpuplan.models.schema import Plan, Snapshot, SolverReport
from gpuplan.models.schema.plan import Status
from gpuplan.planner.greedy import greedy, policy_bounds
from gpuplan.planner.placement import Placement
from gpuplan.planner.prepare import prepare
from gpuplan.planner.solving import Backend, Candidate, conditions_of, search
from gpuplan.planner.verify import Fault, check
from gpuplan.planner.writing import write_plan

_BACKENDS = {"cpsat": "gpuplan.models.backends.cpsat", "milp": "gpuplan.models.backends.highs"}
ENGINES = (*_BACKENDS, "greedy")

_FINISHING = 1.2
"""The time kept back for finishing, explaining and verifying an answer, in multiples of what greedy took."""
_NOTHING_MORE_FITS = {"no_needless_victim", "no_idle_room", "funded_first"}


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
    with _collector_paused():
        epoch = _Epoch(parsed, engine)
        if backend is None:
            return epoch.greedy_plan("heuristic")
        return epoch.solved_plan(backend, time_limit or math.inf, work_limit)


def quick_plan(snapshot: Snapshot) -> Plan:
    """Greedy's plan for playing the planner forward. It is not verified, and its messages may be empty."""
    with _collector_paused():
        return _Epoch(snapshot, "greedy").greedy_plan("heuristic")


def preload(engine: str) -> Backend | None:
    """Import an engine's solver, which takes too long to do inside a time limit."""
    if engine not in ENGINES:
        raise ValueError(f"there is no engine {engine!r}: choose from {', '.join(ENGINES)}")
    if engine == "greedy":
        return None
    backend: Backend = importlib.import_module(_BACKENDS[engine]).solve
    return backend


def programme_for(snapshot: Snapshot | Mapping[str, Any]) -> Programme:
    """The programme that the solver engines would be given."""
    start = greedy(prepare(as_snapshot(snapshot)))
    return build(start.problem, conditions_of(start, allowances(start))).programme


def allowances(start: Placement) -> dict[Pool, int]:
    """The policy's bound in each pool, or greedy's count where that is higher."""
    return {pool: max(most, start.count(pool).avoidable) for pool, most in policy_bounds(start.problem).items()}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A full collection beside a loaded solver takes longer than a short time limit."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class _Epoch:
    def __init__(self, snapshot: Snapshot, engine: str) -> None:
        self._began = time.monotonic()
        self._snapshot, self._engine = snapshot, engine
        self._start = greedy(prepare(snapshot))
        self._allowed = allowances(self._start)
        self._timed_out = False

    def greedy_plan(self, status: Status, *warnings: str) -> Plan:
        return self._sound(*self._write(Candidate(self._start), status, warnings))

    def solved_plan(self, backend: Backend, time_limit: float, work_limit: float | None) -> Plan:
        spent = time.monotonic() - self._began
        deadline = None if time_limit == math.inf else self._began + time_limit - _FINISHING * spent
        try:
            found = search(self._start, self._allowed, backend, Limits(deadline, work_limit), self._usable)
        except Exception as error:  # Whatever goes wrong in a solver, the cluster still gets a plan.
            return self._fall_back(f"failed ({type(error).__name__}: {error})")
        self._timed_out = found.timed_out
        if not found.answered:
            limit = f"time limit of {time_limit:g} s" if found.timed_out else "work limit"
            return self._fall_back(f"had no answer within the {limit}")
        best = found.best
        proved = best.bound is not None and relative_gap(best.state.worth, best.bound) <= OPTIMAL_GAP
        written, faults = self._write(best, "optimal" if proved else "feasible", ())
        return (
            self._fall_back(f"gave a plan that the verifier rejects ({faults[0]})")
            if faults
            else self._sound(written, [])
        )

    def _usable(self, candidate: Candidate) -> bool:
        """Holding jobs back for `sif` is a search with no guarantee: it may end with one that should have started."""
        faults = self._write(candidate, "feasible", ())[1] if candidate.held_back else ()
        return not any(fault.rule in _NOTHING_MORE_FITS for fault in faults)

    def _fall_back(self, why: str) -> Plan:
        return self.greedy_plan("fallback", f"The {self._engine} engine {why}, so this is greedy's plan.")

    def _write(self, candidate: Candidate, status: Status, warnings: tuple[str, ...]) -> tuple[Plan, list[Fault]]:
        state, bound = candidate.state, candidate.bound
        solver = SolverReport(
            engine=self._engine,
            status=status,
            objective=state.worth,
            bound=bound,
            gap=None if bound is None else relative_gap(state.worth, bound),
            greedy_objective=self._start.worth,
            seconds=0,
            timed_out=self._timed_out,
        )
        written = write_plan(self._snapshot, state, self._allowed, solver, warnings)
        return written, check(state.problem, written)

    def _sound(self, written: Plan, faults: list[Fault]) -> Plan:
        if faults:
            raise RuntimeError(f"greedy's plan breaks a rule, which is a bug in gpuplan: {faults[0]}")
        seconds = round(time.monotonic() - self._began, 4)
        return written.model_copy(update={"solver": written.solver.model_copy(update={"seconds": seconds})})
