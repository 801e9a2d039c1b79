"""The benchmark's results as tables or JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby

from gpuplan.api.cli._table import percent, table
from gpuplan.scenarios.bench.suite import TIME_LIMITS, Results
from gpuplan.scenarios.bench.targets import judge, speedup
from gpuplan.scenarios.bench.trials import Deadline, Growth, Race, Solve

_SOLVE = ["snapshot", "GPUs>", "jobs>", "limit>", "status", "seconds>", "gap>", "greedy s>", "greedy gap>", "peak MiB>"]
_RACE = ["snapshot", "variables>", "status", "seconds>", "baseline variables>", "seconds>", "gap>", "sooner>"]
_GROWTH = ["small", "seconds>", "large", "seconds>", "ratio>"]
_DEADLINE = ["snapshot", "engine", "greedy alone>", *(f"{limit:g} s>" for limit in TIME_LIMITS)]


def to_json(results: Results) -> str:
    return json.dumps(asdict(results) | {"targets": [asdict(verdict) for verdict in judge(results)]}, indent=1)


def lines(results: Results) -> Iterator[str]:
    yield results.machine
    yield from _section("Plans", _SOLVE, [*map(_solve, results.files + results.seeds + results.huge)])
    yield from _section("Beside the job x node baseline", _RACE, [*map(_race, results.baseline)])
    yield from _section("Greedy at ten times the size", _GROWTH, [*map(_growth, results.growth)])
    runs = groupby(results.limits, lambda run: (run.snapshot, run.engine))
    yield from _section("Seconds taken under each limit (! is an overrun)", _DEADLINE, [_limits([*g]) for _, g in runs])
    verdicts = [["met" if v.met else "MISSED", v.target, v.measured] for v in judge(results)]
    yield from _section("Targets", ["", "", ""], verdicts)


def _section(title: str, heads: list[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    if rows:
        yield from ("", title, *table(heads, rows, "  "))


def _solve(s: Solve) -> list[object]:
    ours = [f"{s.time_limit:g}", s.status if s.legal else "ILLEGAL", f"{s.seconds:.3f}", percent(s.gap)]
    return [s.snapshot, s.gpus, s.jobs, *ours, f"{s.greedy_seconds:.3f}", percent(s.greedy_gap), s.peak_mib]


def _race(r: Race) -> list[object]:
    rival = [r.baseline_variables, f"{r.baseline_seconds:.1f}", percent(r.baseline_gap)]
    return [
        r.snapshot,
        r.variables,
        r.status,
        f"{r.seconds:.3f}",
        *rival,
        speedup(r) if r.status == "optimal" else None,
    ]


def _growth(g: Growth) -> list[object]:
    ratio = g.large_seconds / g.small_seconds
    return [g.small, f"{g.small_seconds:.3f}", g.large, f"{g.large_seconds:.3f}", f"{ratio:.1f}x"]


def _limits(runs: list[Deadline]) -> list[object]:
    taken = [f"{'' if run.kept else '!'}{run.seconds:.3f}" for run in runs]
    return [runs[0].snapshot, runs[0].engine, f"{runs[0].greedy_seconds:.3f}", *taken]
