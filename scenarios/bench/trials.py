"""The measurements. Each function runs in a fresh process, so that its memory is its own and nothing is warmed up."""

from __future__ import annotations

import re
import resource
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from gpuplan.models.objective import relative_gap
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner import epoch
from gpuplan.planner.verify import verify
from gpuplan.scenarios import library
from gpuplan.scenarios.bench import baseline

_REPEATS = 5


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


@dataclass(frozen=True)
class Deadline:
    """One plan under a time limit, beside what greedy needs with none."""

    snapshot: str
    engine: str
    time_limit: float
    status: str
    seconds: float
    greedy_seconds: float

    @property
    def overrun(self) -> float:
        """Seconds beyond the limit, or beyond greedy's time where that is longer."""
        return self.seconds - max(self.time_limit, self.greedy_seconds)

    @property
    def kept(self) -> bool:
        return self.overrun <= max(0.1, 0.2 * self.time_limit)


def solve(source: str, time_limit: float) -> Solve:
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
    return Growth(small, large, _greedy_seconds(_read(small)), _greedy_seconds(_read(large)))


def deadlines(source: str, engine: str, time_limits: tuple[float, ...]) -> list[Deadline]:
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


def _greedy_seconds(snapshot: Snapshot) -> float:
    return statistics.median(_timed(snapshot, "greedy", None)[1] for _ in range(_REPEATS))


def _peak_mib() -> int:
    """On Linux `ru_maxrss` begins at the parent's size, so the kernel's own mark goes first."""
    status = Path("/proc/self/status")
    if status.exists() and (mark := re.search(r"VmHWM:\s*(\d+)", status.read_text())):
        return int(mark[1]) >> 10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
