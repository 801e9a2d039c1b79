"""The speed that gpuplan aims for, held against what a run measured."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from gpuplan.scenarios.bench.suite import Results
from gpuplan.scenarios.bench.trials import Deadline, Growth, Race, Solve


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    met: bool


def judge(results: Results) -> list[Verdict]:
    """A target whose measurements were not taken is left out."""
    solves = results.files + results.seeds
    return [
        *_proofs("given snapshots", results.files),
        *_proofs("fresh seeds", results.seeds),
        *_baseline(results.baseline),
        *_greedy(solves),
        *_growth(results.growth),
        *_memory(solves, results.huge),
        *_limits(results.limits),
    ]


def speedup(race: Race) -> str:
    """A baseline that was stopped gives only a lower limit."""
    return f"{'' if race.baseline_proved else '> '}{race.baseline_seconds / race.seconds:,.0f}x"


def _proofs(kind: str, solves: list[Solve]) -> Iterator[Verdict]:
    if solves:
        proved = sum(s.legal and s.status == "optimal" and s.seconds <= s.time_limit for s in solves)
        measured = f"{proved} of {len(solves)}; slowest {max(s.seconds for s in solves):.2f} s"
        yield Verdict(f"{kind} optimal within {solves[0].time_limit:g} s", measured, proved == len(solves))


def _baseline(races: list[Race]) -> Iterator[Verdict]:
    if races:
        worst = min(races, key=lambda race: race.baseline_seconds / race.seconds * (race.status == "optimal"))
        proved = worst.status == "optimal"
        yield Verdict(
            "proof 100 times sooner than the baseline's",
            f"{speedup(worst) if proved else 'no proof'} at worst ({worst.snapshot})",
            proved and worst.baseline_seconds >= 100 * worst.seconds,
        )


def _greedy(solves: list[Solve]) -> Iterator[Verdict]:
    if gaps := [s.greedy_gap for s in solves if s.greedy_gap is not None]:
        median, unbounded = statistics.median(gaps), len(solves) - len(gaps)
        yield Verdict(
            "greedy within 3% of the bound at the median, 5% at worst",
            f"{median:.2%} and {max(gaps):.2%}" + f"; {unbounded} had no bound" * bool(unbounded),
            median <= 0.03 and max(gaps) <= 0.05 and not unbounded,
        )
    if times := [s.greedy_seconds for s in solves if s.gpus == 20_016]:
        yield Verdict("greedy within 0.5 s at 20,016 GPUs", f"{max(times):.2f} s at worst", max(times) <= 0.5)


def _growth(pairs: list[Growth]) -> Iterator[Verdict]:
    if pairs:
        worst = max(pair.large_seconds / pair.small_seconds for pair in pairs)
        yield Verdict(
            "ten times the size costs greedy at most 15 times the time", f"{worst:.1f}x at worst", worst <= 15
        )


def _memory(solves: list[Solve], huge: list[Solve]) -> Iterator[Verdict]:
    if solves:
        peak = max(s.peak_mib for s in solves)
        yield Verdict("peak memory under 1 GiB", f"{peak:,} MiB at worst", peak < 1024)
    for s in huge:
        measured = f"{s.status} in {s.seconds:.1f} s and {s.peak_mib:,} MiB"
        yield Verdict(f"a legal plan at {s.gpus:,} GPUs with {s.jobs:,} jobs", measured, s.legal)


def _limits(runs: list[Deadline]) -> Iterator[Verdict]:
    if runs:
        kept = sum(run.kept for run in runs)
        measured = f"{kept} of {len(runs)}; {max(0, *(run.overrun for run in runs)):.3f} s over at worst"
        yield Verdict("no limit overrun by more than 20% or 0.1 s", measured, kept == len(runs))
