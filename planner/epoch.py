"""One epoch: a snapshot in, a verified plan out. It is prepared, planned by greedy, searched, written and verified."""

from __future__ import annotations

import importlib
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from gpuplan.models.collector import collector_paused
from gpuplan.models.objective import OPTIMAL_GAP, relative_gap
from gpuplan.models.programme.build import build
from gpuplan.models.programme.linear import Limits, Programme
from gpuplan.models.reading import as_snapshot
from gpuplan.models.schema import Plan, Snapshot, SolverReport
from gpuplan.models.schema.plan import Status
from gpuplan.planner.engines.given import as_given, conditions_of
from gpuplan.planner.engines.greedy import greedy
from gpuplan.planner.engines.solver import Backend, Proof, Search, stages
from gpuplan.planner.passes.context import Context
from gpuplan.planner.prepare import prepare
from gpuplan.planner.report.plan import PlanWriter
from gpuplan.planner.verify import Cluster, Fault, check

_BACKENDS = {"cpsat": "gpuplan.models.backends.cpsat", "milp": "gpuplan.models.backends.highs"}
ENGINES = (*_BACKENDS, "greedy")

_FINISHING = 1.0
"""The time kept back for finishing, explaining and verifying an answer, in multiples of what greedy took."""
_SAFETY = {
    "gang",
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
        epoch = _Epoch(parsed, engine)
        return epoch.greedy_plan("heuristic") if backend is None else epoch.solved_plan(backend, time_limit, work_limit)


def quick_plan(snapshot: Snapshot, explained: bool = False) -> Plan:
    """Greedy's plan for playing the planner forward. It is not verified.

    Unless it is `explained`, its messages are empty, and so is any reason for a wait that would take a search.
    """
    with collector_paused():
        context = greedy(prepare(snapshot))
        worth = context.state.worth
        solver = SolverReport(engine="greedy", status="heuristic", objective=worth, greedy_objective=worth, seconds=0)
        return PlanWriter(snapshot, context.state, explained).write(context.allowed, solver)


def preload(engine: str) -> Backend | None:
    """Import an engine's solver, which takes too long to do inside a time limit."""
    if engine not in ENGINES:
        raise ValueError(f"there is no engine {engine!r}: choose from {', '.join(ENGINES)}")
    if engine == "greedy":
        return None
    backend: Backend = importlib.import_module(_BACKENDS[engine]).solve
    return backend


def programme_for(snapshot: Snapshot | Mapping[str, Any]) -> Programme:
    """The first programme that the solver engines would be given."""
    start = greedy(prepare(as_snapshot(snapshot)))
    return build(start.problem, conditions_of(start), stages(start.problem)[0].grain).programme


class _Epoch:
    def __init__(self, snapshot: Snapshot, engine: str) -> None:
        self._began = time.monotonic()
        self._snapshot, self._engine = snapshot, engine
        self._start = greedy(prepare(snapshot))
        self._timed_out = False
        self._wider_bound: int | None = None
        self._checked: dict[Context, tuple[Plan, list[Fault]]] = {}

    def greedy_plan(self, status: Status, proof: Proof | None = None, *warnings: str) -> Plan:
        written, faults = self._write(self._start)
        if unsafe := [fault for fault in faults if fault.rule in _SAFETY]:
            raise RuntimeError(f"greedy's plan breaks a rule, which is a bug in gpuplan: {unsafe[0]}")
        flaws = [
            f"The plan is safe to carry out, but falls short of a rule, which is a bug in gpuplan: {fault}."
            for fault in faults[:1]
        ]
        return self._signed(written, status, proof, [*flaws, *warnings])

    def solved_plan(self, backend: Backend, time_limit: float | None, work_limit: float | None) -> Plan:
        spent = time.monotonic() - self._began
        deadline = None if time_limit is None else self._began + time_limit - _FINISHING * spent
        search = Search(self._start, backend, Limits(deadline, work_limit), lambda context: not self._write(context)[1])
        rough = search.best.proof
        try:
            search.run()
        except Exception as error:  # Whatever goes wrong in a solver, the cluster still gets a plan.
            return self._fall_back(f"failed ({type(error).__name__}: {error})", rough)
        self._timed_out, self._wider_bound = search.timed_out, search.wider_bound
        if not search.answered:
            limit = f"time limit of {time_limit:g} s" if search.timed_out else "work limit"
            return self._fall_back(f"had no answer within the {limit}", rough)
        legal = search.best is not search.greedys and not self._write(search.best.context)[1]
        best = search.best if legal else search.greedys
        status: Status = "optimal" if best.gap <= OPTIMAL_GAP else "feasible"
        if legal:
            return self._signed(self._write(best.context)[0], status, best.proof, [])
        if rejected := [faults[0] for _, faults in self._checked.values() if faults and faults[0].rule in _SAFETY]:
            return self._fall_back(f"gave a plan that the verifier rejects ({rejected[0]})", best.proof)
        return self.greedy_plan(status, best.proof)

    def _fall_back(self, why: str, proof: Proof) -> Plan:
        return self.greedy_plan("fallback", proof, f"The {self._engine} engine {why}, so this is greedy's plan.")

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self._snapshot)

    def _write(self, context: Context) -> tuple[Plan, list[Fault]]:
        """The plan of a finished placement, as yet with no proof, and its faults."""
        if context not in self._checked:
            status: Status = "heuristic" if context is self._start else "feasible"
            solver = SolverReport(
                engine=self._engine,
                status=status,
                objective=context.state.worth,
                greedy_objective=self._start.state.worth,
                seconds=0,
            )
            written = PlanWriter(self._snapshot, context.state).write(self._start.allowed, solver)
            self._checked[context] = written, check(self._cluster, written)
        return self._checked[context]

    def _signed(self, written: Plan, status: Status, proof: Proof | None, warnings: list[str]) -> Plan:
        report = {
            "status": status,
            "bound": proof and proof.bound,
            "gap": proof and relative_gap(written.solver.objective, proof.bound),
            "given": proof and proof.conditions and as_given(proof.conditions),
            "wider_bound": max(self._wider_bound, proof.bound)
            if proof and proof.in_place and self._wider_bound
            else None,
            "timed_out": self._timed_out,
            "seconds": round(time.monotonic() - self._began, 4),
        }
        return written.model_copy(
            update={"solver": written.solver.model_copy(update=report), "warnings": [*written.warnings, *warnings]}
        )
