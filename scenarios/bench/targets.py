"""The speed that gpuplan aims for, held against what a run measured."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuplan.scenarios.bench.suite import HUGE_SECONDS, PLAIN, ROLES, Results, is_untidy, kind_of
from gpuplan.scenarios.bench.trials import Deadline, Foresight, Growth, Race, Rivalry, Solve, Solvers


@dataclass(frozen=True)
class Verdict:
    """A target, and whether the run met it."""

    target: str
    measured: str
    met: bool


def judge(results: Results) -> list[Verdict]:
    """A target whose measurements were not taken is left out."""
    solves = results.files + results.seeds
    return [
        *_proofs("given snapshots", results.files),
        *_proofs("fresh seeds", results.seeds),
        *_untidy(results.untidy),
        *_proofs(f"{PLAIN} with every rule", results.rules),
        *_roles([*results.seeds, *results.roles]),
        *_huge(results.huge),
        *_milp(results.milp),
        *_baseline(results.baseline),
        *_greedy(solves),
        *_growth(results.growth),
        *_memory("peak memory", [*solves, *results.untidy, *results.rules], 1024),
        *_limits(results.limits),
        *_forecast(results.forecast),
        *_against(results.against),
    ]


def speedup(race: Race) -> str:
    """A baseline that was stopped gives only a lower limit."""
    return f"{'' if race.baseline_proved else '> '}{race.baseline_seconds / race.seconds:,.0f}x"


def _proofs(kind: str, solves: list[Solve]) -> Iterator[Verdict]:
    if solves:
        proved = sum(solve.proved for solve in solves)
        measured = f"{proved} of {len(solves)}; slowest {max(s.seconds for s in solves):.2f} s"
        yield Verdict(f"{kind} optimal within {solves[0].time_limit:g} s", measured, proved == len(solves))


def _untidy(solves: list[Solve]) -> Iterator[Verdict]:
    for gpus in sorted({solve.gpus for solve in solves}):
        yield from _proofs(f"untidy kinds at {gpus:,} GPUs", [solve for solve in solves if solve.gpus == gpus])


def _roles(solves: list[Solve]) -> Iterator[Verdict]:
    plain, roles = ([solve for solve in solves if kind_of(solve.snapshot) == kind] for kind in (PLAIN, ROLES))
    if plain and roles:
        ratio = statistics.median(s.seconds for s in roles) / statistics.median(s.seconds for s in plain)
        proved = sum(solve.proved for solve in roles)
        yield Verdict(
            f"{ROLES} optimal in at most 3 times the time of {PLAIN}",
            f"{proved} of {len(roles)}; {ratio:.1f}x at the median",
            proved == len(roles) and ratio <= 3,
        )
    yield from _memory(ROLES, roles, 512)


def _huge(solves: list[Solve]) -> Iterator[Verdict]:
    for s in solves:
        measured = f"{s.status} in {s.seconds:.1f} s and {s.peak_mib:,} MiB"
        if s.time_limit >= HUGE_SECONDS:
            yield Verdict(f"{s.gpus:,} GPUs optimal within {s.time_limit:g} s", measured, s.proved)
        else:
            target = f"a legal plan with a bound at {s.gpus:,} GPUs, given {s.time_limit:g} s"
            yield Verdict(target, measured, s.legal and s.gap is not None)


def _milp(runs: list[Solvers]) -> Iterator[Verdict]:
    """Two bounds that do not contradict each other say little until both are proofs."""
    if runs:
        agreed = sum(run.agree and run.status == run.cpsat_status == "optimal" for run in runs)
        contradicted = sum(not run.agree for run in runs)
        yield Verdict(
            f"milp proves CP-SAT's optimum within {runs[0].time_limit:g} s",
            f"{agreed} of {len(runs)}; {contradicted} contradict it",
            agreed == len(runs),
        )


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
    tidy, untidy = ([pair for pair in pairs if is_untidy(pair.large) == wanted] for wanted in (False, True))
    for some, where, most in ((tidy, "", 15), (untidy, " on untidy kinds", 12)):
        if some:
            worst = max(pair.ratio for pair in some)
            target = f"ten times the size costs greedy at most {most} times the time{where}"
            yield Verdict(target, f"{worst:.1f}x at worst", worst <= most)
    yield from _memory("greedy on untidy kinds", untidy, 512)


def _memory(what: str, runs: Sequence[Solve | Growth], most_mib: int) -> Iterator[Verdict]:
    if runs:
        peak = max(run.peak_mib for run in runs)
        yield Verdict(f"{what} under {most_mib:,} MiB", f"{peak:,} MiB at worst", peak < most_mib)


def _limits(runs: list[Deadline]) -> Iterator[Verdict]:
    if runs:
        kept = sum(run.kept for run in runs)
        measured = f"{kept} of {len(runs)}; {max(0, *(run.overrun for run in runs)):.3f} s over at worst"
        yield Verdict("no limit overrun by more than 20% or 0.1 s", measured, kept == len(runs))


def _forecast(runs: list[Foresight]) -> Iterator[Verdict]:
    if plans := [run.plans for run in runs if run.gpus == 1_024]:
        target = "a day's forecast of 1,024 GPUs in at most 20 plans' time"
        yield Verdict(target, f"{max(plans):.1f} at worst", max(plans) <= 20)


def _against(runs: list[Rivalry]) -> Iterator[Verdict]:
    """These targets are set against the first release."""
    untidy = [run for run in runs if is_untidy(run.snapshot)]
    users = [run for run in untidy if run.snapshot.startswith("users")]
    for some, what, least in (
        ([run for run in untidy if run not in users], "5 times as fast on pods, partitions and outage", 5),
        (users, "twice as fast on users", 2),
        ([run for run in runs if run not in untidy], "no slower on the other snapshots", 1),
    ):
        if some:
            worst = min(run.speedup for run in some)
            yield Verdict(f"beside the other install, greedy is {what}", f"{worst:.1f}x at worst", worst >= least)
    if untidy:
        worst = min(run.at_work / run.other_at_work for run in untidy) - 1
        target = "beside the other install, greedy puts as many GPUs to work, within 0.5%"
        yield Verdict(target, f"{worst:+.2%} at worst", worst >= -0.005)
