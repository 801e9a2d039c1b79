"""How each figure is named and written for people."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpuplan.scenarios.simulator.figures.summary import Figures


def percent(share: float) -> str:
    return f"{share:z.2%}"


def whole(number: float) -> str:
    return f"{number:,.0f}"


def span(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def statuses(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "-"


@dataclass(frozen=True)
class Label:
    title: str
    write: Callable[[Any], str] = str

    def show(self, value: object) -> str:
        return "-" if value is None else self.write(value)


LABELS = {
    "useful_hours": Label("Useful hours", percent),
    "owed_delivered": Label("Owed hours delivered", percent),
    "worst_team_delivered": Label("To the worst team", percent),
    "worst_team": Label("Worst team"),
    "owed_delivered_daily": Label("Owed hours, day by day", percent),
    "worst_team_delivered_daily": Label("Worst team, day by day", percent),
    "occupancy": Label("Occupancy", percent),
    "goodput": Label("Goodput", percent),
    "occupancy_while_queued": Label("Occupancy while jobs wait", percent),
    "lost_gpu_hours": Label("GPU hours lost", whole),
    "half_started_gpu_hours": Label("GPU hours half started", whole),
    "wait_mean_seconds": Label("Mean wait", span),
    "wait_p90_seconds": Label("p90 wait", span),
    "wait_max_seconds": Label("Longest wait", span),
    "first_in_line_max_seconds": Label("Longest wait of a first in line", span),
    "turn_clock_max_seconds": Label("The same by its turn's clock", span),
    "debug_wait_p90_seconds": Label("Debug p90 wait", span),
    "debug_first_epoch": Label("Debug in first epoch", percent),
    "completion_mean_seconds": Label("Mean completion time", span),
    "resizes": Label("Resizes", whole),
    "resizes_an_hour_max": Label("Most resizes of a job, an hour", "{:.2f}".format),
    "outlived": Label("Failures outlived", whole),
    "jobs": Label("Jobs", whole),
    "finished": Label("Finished", whole),
    "timed_out": Label("Ended by their time limit", whole),
    "killed": Label("Killed", whole),
    "refused": Label("Refused", whole),
    "unstarted": Label("Never started", whole),
    "unfinished": Label("Not finished", whole),
    "preemptions": Label("Preemptions", whole),
    "notices": Label("Notices given", whole),
    "failed_runs": Label("Runs lost to failures", whole),
    "moves": Label("Moves", whole),
    "sif": Label("SIF", "{:.4f}".format),
    "sif_breaches": Label("Plans over 2/N under WCC", whole),
    "wcc_coverage": Label("WCC coverage", percent),
    "promises_kept": Label("Promises kept", whole),
    "promises_broken": Label("Promises broken", whole),
    "drain_mean_seconds": Label("Mean time to drain", span),
    "drain_max_seconds": Label("Longest time to drain", span),
    "statuses": Label("Solver statuses", statuses),
    "days": Label("Days measured", "{:,.1f}".format),
    "plans": Label("Plans", whole),
    "cpu_seconds": Label("CPU time", "{:,.0f} s".format),
}


def side_by_side(results: Mapping[str, Figures]) -> list[list[str]]:
    """A header, and a row for each figure that any policy has."""
    rows = [["", *results]]
    for name, label in LABELS.items():
        cells = [label.show(getattr(figures, name)) for figures in results.values()]
        if set(cells) != {"-"}:
            rows.append([label.title, *cells])
    return rows


def team_by_team(results: Mapping[str, Figures]) -> list[list[str]]:
    """A header, and a row for each team under each policy, the largest team first."""
    shares = ("useful_hours", "owed_delivered", "owed_delivered_daily")
    waits = ("wait_mean_seconds", "wait_max_seconds", "first_in_line_max_seconds")
    names = (*shares, "jobs", "refused", "unfinished", *waits, "preemptions")
    teams = next(iter(results.values())).teams
    rows = [["Team", "Policy", *(LABELS[name].title for name in names)]]
    for team in sorted(teams, key=lambda team: -teams[team].fraction):
        for policy, figures in results.items():
            rows.append([team, policy, *(LABELS[name].show(getattr(figures.teams[team], name)) for name in names)])
    return rows


def run_by_run(runs: Sequence[tuple[Mapping[str, Any], Figures]]) -> list[list[str]]:
    """A header, and a row for each run: what was varied, and the main figures."""
    names = ("useful_hours", "worst_team_delivered", "occupancy", "goodput", "wait_p90_seconds", "preemptions")
    return [[*runs[0][0], *(LABELS[name].title for name in names)]] + [
        [*map(str, varied.values()), *(LABELS[name].show(getattr(figures, name)) for name in names)]
        for varied, figures in runs
    ]
