"""The measurements. Each function runs in a fresh process, so that its memory is its own and nothing is warmed up."""

from __future__ import annotations

import re
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gpuplan.models.objective import relative_gap
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner import epoch
from gpuplan.planner.forecast import forecast
from gpuplan.planner.verify import verify
from gpuplan.scenarios import library
from gpuplan.scenarios.bench import baseline

_REPEATS = 5
_SLOW_REPEATS = 3


@dataclass(frozen=True)
class Solve:
    """One plan by CP-SAT, and greedy's on the same snapshot."""

    snapshot: str
    gpus: int
    jobs: int
    time_limit: float
    status: str
    seconds: float
    gap: float | None
    greedy_seconds: float
    greedy_gap: float | None
    legal: bool
    peak_mib: int


@dataclass(frozen=True)
class Race:
    """The counted model against the job x node model."""

    snapshot: str
    gpus: int
    variables: int
    status: str
    seconds: float
    baseline_variables: int
    baseline_proved: bool
    baseline_seconds: float
    baseline_gap: float | None


@dataclass(frozen=True)
class Growth:
    """Greedy on a snapshot and on one ten times its size."""

    small: str
    large: str
    small_seconds: float
    large_seconds: float
    peak_mib: int

    @property
    def ratio(self) -> float:
        return self.large_seconds / self.small_seconds


@dataclass(frozen=True)
class Solvers:
    """HiGHS and CP-SAT on the same programme."""

    snapshot: str
    time_limit: float
    status: str
    seconds: float
    gap: float | None
    cpsat_status: str
    cpsat_seconds: float
    agree: bool
    """Neither's plan is better than the other's bound."""


@dataclass(frozen=True)
class Foresight:
    """A day's forecast, beside one plan of the same snapshot."""

    snapshot: str
    gpus: int
    seconds: float
    plan_seconds: float
    greedy_seconds: float

    @property
    def plans(self) -> float:
        """The forecast's time, counted in plans."""
        return self.seconds / self.plan_seconds


@dataclass(frozen=True)
class Deadline:
    """One plan under a time limit, beside what greedy needs with none."""

    snapshot: str
    engine: str
    time_limit: float
    status: str
    seconds: float
    greedy_seconds: float


def solve(source: str, time_limit: float) -> Solve:
    """CP-SAT's is the first plan of the process."""
    snapshot = _read(source)
    plan, seconds = _timed(snapshot, "cpsat", time_limit)
    peak = _peak_mib()
    greedy, greedy_seconds = _timed(snapshot, "greedy", None)
    bound = plan.solver.bound
    return Solve(
        snapshot=library.stem(source),
        gpus=_gpus(snapshot),
        jobs=len(snapshot.jobs),
        time_limit=time_limit,
        status=plan.solver.status,
        seconds=seconds,
        gap=plan.solver.gap,
        greedy_seconds=greedy_seconds,
        greedy_gap=None if bound is None else relative_gap(greedy.solver.objective, bound),
        legal=not verify(snapshot, plan) and not verify(snapshot, greedy),
        peak_mib=peak,
    )


def race(source: str, time_limit: float) -> Race:
    """Both models get the same limit."""
    snapshot = _read(source)
    plan, seconds = _timed(snapshot, "cpsat", time_limit)
    rival = baseline.solve(snapshot, time_limit)
    return Race(
        snapshot=library.stem(source),
        gpus=_gpus(snapshot),
        variables=len(epoch.programme_for(snapshot).names),
        status=plan.solver.status,
        seconds=seconds,
        baseline_variables=rival.variables,
        baseline_proved=rival.proved,
        baseline_seconds=rival.seconds,
        baseline_gap=rival.gap,
    )


def growth(small: str, large: str) -> Growth:
    """No solver is loaded, so the memory is greedy's alone."""
    return Growth(small, large, _greedy_seconds(_read(small)), _greedy_seconds(_read(large)), _peak_mib())


def solvers(source: str, time_limit: float) -> Solvers:
    """Both solvers get the same limit."""
    snapshot = _read(source)
    (milp, seconds), (cpsat, cpsat_seconds) = (_timed(snapshot, engine, time_limit) for engine in ("milp", "cpsat"))
    reports = milp.solver, cpsat.solver
    best = max(report.objective for report in reports)
    return Solvers(
        snapshot=library.stem(source),
        time_limit=time_limit,
        status=milp.solver.status,
        seconds=seconds,
        gap=milp.solver.gap,
        cpsat_status=cpsat.solver.status,
        cpsat_seconds=cpsat_seconds,
        agree=all(report.bound is None or best <= report.bound for report in reports),
    )


def foresight(source: str, time_limit: float, repeats: int = _SLOW_REPEATS) -> Foresight:
    """The plan is CP-SAT's under this limit."""
    snapshot = _read(source)
    epoch.preload("cpsat")
    return Foresight(
        snapshot=library.stem(source),
        gpus=_gpus(snapshot),
        seconds=_median_seconds(lambda: forecast(snapshot, horizon="1d"), repeats),
        plan_seconds=_median_seconds(lambda: epoch.plan(snapshot, "cpsat", time_limit), repeats),
        greedy_seconds=_greedy_seconds(snapshot, repeats),
    )


def deadlines(source: str, engine: str, time_limits: tuple[float, ...]) -> list[Deadline]:
    """One plan under each limit."""
    snapshot = _read(source)
    timed = [(limit, *_timed(snapshot, engine, limit)) for limit in time_limits]
    greedy, name = _greedy_seconds(snapshot), library.stem(source)
    return [Deadline(name, engine, limit, plan.solver.status, seconds, greedy) for limit, plan, seconds in timed]


def _read(source: str) -> Snapshot:
    return library.open_source(source).validate(Snapshot)


def _gpus(snapshot: Snapshot) -> int:
    return sum(node.gpus for node in snapshot.nodes)


def _timed(snapshot: Snapshot, engine: str, time_limit: float | None) -> tuple[Plan, float]:
    """By the caller's clock, not by what the plan says of itself."""
    epoch.preload(engine)
    began = time.perf_counter()
    plan = epoch.plan(snapshot, engine, time_limit)
    return plan, time.perf_counter() - began


def _greedy_seconds(snapshot: Snapshot, repeats: int = _REPEATS) -> float:
    return _median_seconds(lambda: epoch.plan(snapshot, "greedy", None), repeats)


def _median_seconds(work: Callable[[], object], repeats: int) -> float:
    taken = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken)


def _peak_mib() -> int:
    """On Linux `ru_maxrss` begins at the parent's size, so the kernel's own mark goes first."""
    status = Path("/proc/self/status")
    if status.exists() and (mark := re.search(r"VmHWM:\s*(\d+)", status.read_text())):
        return int(mark[1]) >> 10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
