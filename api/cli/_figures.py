"""The benchmark's results as tables, Markdown or JSON."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import NamedTuple

from gpuplan.api.cli._table import percent, shown, table
from gpuplan.scenarios.bench.suite import TIME_LIMITS, Results, kind_of
from gpuplan.scenarios.bench.trials import Deadline, Foresight, Growth, Race, Solve, Solvers
from gpuplan.scenarios.reports.tables import to_markdown

Row = Sequence[object]

_SOLVE = "snapshot|GPUs>|jobs>|limit>|optimal>|seconds>|gap>|greedy's seconds>|greedy's gap>|peak MiB>"
_SOLVERS = "snapshot|milp|seconds>|gap>|cpsat|seconds>|bounds"
_RACE = "snapshot|variables>|status|seconds>|baseline's variables>|baseline's seconds>|baseline's gap>|sooner>"
_GROWTH = "small|seconds>|large|seconds>|ratio>|peak MiB>"
_DEADLINE = "|".join(["snapshot|engine|greedy alone>", *(f"{limit:g} s>" for limit in TIME_LIMITS)])
_FORESIGHT = "snapshot|GPUs>|seconds>|a plan's seconds>|in plans>|in greedy's plans>"


class _Section(NamedTuple):
    title: str
    heads: str
    rows: list[Row]


def to_json(results: Results) -> str:
    """Every measurement."""
    return json.dumps(asdict(results), indent=1)


def lines(results: Results) -> Iterator[str]:
    """For the terminal."""
    yield results.machine
    for title, heads, rows in _sections(results):
        yield from ("", title, *table(heads.split("|"), rows, "  "))


def markdown(results: Results) -> Iterator[str]:
    """Under a heading of their own."""
    yield from ("## Results", "", f"One run on {results.machine}.")
    for title, heads, rows in _sections(results):
        cells = [heads.replace(">", "").split("|"), *([*map(shown, row)] for row in rows)]
        yield from ("", f"### {title}", "", *to_markdown(cells))


def _sections(results: Results) -> list[_Section]:
    """Those that have rows."""
    limits = groupby(results.limits, lambda run: (run.snapshot, run.engine))
    sections = [
        _Section("Plans, each figure the worst of the seeds", _SOLVE, [*map(_solves, _by_kind(results.solves))]),
        _Section("HiGHS beside CP-SAT", _SOLVERS, [*map(_solvers, results.milp)]),
        _Section("Beside the job x node baseline", _RACE, [*map(_race, results.baseline)]),
        _Section("Greedy at ten times the size", _GROWTH, [*map(_growth, results.growth)]),
        _Section("Seconds under each limit", _DEADLINE, [_limits([*runs]) for _, runs in limits]),
        _Section("Forecast", _FORESIGHT, [*map(_foresight, results.forecast)]),
    ]
    return [section for section in sections if section.rows]


def _by_kind(solves: Iterable[Solve]) -> Iterable[list[Solve]]:
    kinds = defaultdict(list)
    for solve in solves:
        kinds[kind_of(solve.snapshot), solve.gpus, solve.time_limit].append(solve)
    return kinds.values()


def _solves(seeds: list[Solve]) -> Row:
    def worst_gap(gaps: list[float | None]) -> str | None:
        return None if None in gaps else percent(max(gap or 0.0 for gap in gaps))

    first = seeds[0]
    optimal = sum(solve.status == "optimal" for solve in seeds)
    return [
        first.snapshot if len(seeds) == 1 else kind_of(first.snapshot),
        first.gpus,
        max(solve.jobs for solve in seeds),
        f"{first.time_limit:g}",
        f"{optimal}/{len(seeds)}" if all(solve.legal for solve in seeds) else "ILLEGAL",
        f"{max(solve.seconds for solve in seeds):.3f}",
        worst_gap([solve.gap for solve in seeds]),
        f"{max(solve.greedy_seconds for solve in seeds):.3f}",
        worst_gap([solve.greedy_gap for solve in seeds]),
        max(solve.peak_mib for solve in seeds),
    ]


def _solvers(run: Solvers) -> Row:
    cpsat = [run.cpsat_status, f"{run.cpsat_seconds:.2f}", "agree" if run.agree else "CONTRADICT"]
    return [run.snapshot, run.status, f"{run.seconds:.2f}", percent(run.gap), *cpsat]


def _race(race: Race) -> Row:
    rival = [race.baseline_variables, f"{race.baseline_seconds:.1f}", percent(race.baseline_gap)]
    # A baseline that was stopped gives only a lower limit.
    ratio = f"{'' if race.baseline_proved else '> '}{race.baseline_seconds / race.seconds:,.0f}x"
    sooner = ratio if race.status == "optimal" else None
    return [race.snapshot, race.variables, race.status, f"{race.seconds:.3f}", *rival, sooner]


def _growth(pair: Growth) -> Row:
    large = [pair.large, f"{pair.large_seconds:.3f}", f"{pair.ratio:.1f}x", pair.peak_mib]
    return [pair.small, f"{pair.small_seconds:.3f}", *large]


def _limits(runs: list[Deadline]) -> Row:
    taken = [f"{run.seconds:.3f}" for run in runs]
    return [runs[0].snapshot, runs[0].engine, f"{runs[0].greedy_seconds:.3f}", *taken]


def _foresight(run: Foresight) -> Row:
    ratios = [f"{run.plans:.1f}", f"{run.seconds / run.greedy_seconds:.1f}"]
    return [run.snapshot, run.gpus, f"{run.seconds:.3f}", f"{run.plan_seconds:.3f}", *ratios]
