"""What a policy would have changed, beside the history as it really ran."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from gpuplan.scenarios.reports.labels import LABELS, whole
from gpuplan.scenarios.simulator.figures.summary import Figures, TeamFigures

Verdict = Literal["better", "worse", "same"]


@dataclass(frozen=True)
class _Measure:
    """A difference counts if it is more than `least`, and more than `part` of the larger figure."""

    more_is_better: bool
    least: float
    part: float = 0.0


# A job waits up to an epoch for the next plan, so a few minutes say nothing about a policy.
_TIME = _Measure(more_is_better=False, least=300, part=0.05)
MEASURES = {
    "unfinished": _Measure(more_is_better=False, least=0),
    "wait_mean_seconds": _TIME,
    "wait_max_seconds": _TIME,
    "completion_mean_seconds": _TIME,
    "owed_delivered_daily": _Measure(more_is_better=True, least=0.01),
    "preemptions": _Measure(more_is_better=False, least=0),
}


@dataclass(frozen=True)
class Change:
    """One figure, as it was and as it would have been."""

    was: str
    would_be: str
    verdict: Verdict


@dataclass(frozen=True)
class TeamChanges:
    """One team's `MEASURES`. The team is None for the jobs that have none."""

    team: str | None
    jobs: int
    cells: dict[str, Change]


@dataclass(frozen=True)
class Changes:
    """One policy's `MEASURES`, for the whole cluster and for each team that had a job."""

    overall: dict[str, Change]
    teams: list[TeamChanges]
    refused: int

    @property
    def summary(self) -> str:
        """The comparison in a few sentences."""
        wait, stops = self.overall["wait_mean_seconds"], self.overall["preemptions"]
        verdicts = [one.cells["wait_mean_seconds"].verdict for one in self.teams if one.team is not None]
        sentences = [f"The mean wait would have been {wait.would_be}, and really was {wait.was}."]
        if len(verdicts) > 1:
            less, more = verdicts.count("better"), verdicts.count("worse")
            sentences.append(f"Of {len(verdicts):,} teams, {less:,} would have waited less and {more:,} longer.")
        if stops.verdict != "same":
            sentences.append(f"Preemptions would have gone from {stops.was} to {stops.would_be}.")
        if (left := self.overall["unfinished"]).verdict == "worse":
            refused = f", with {whole(self.refused)} refused" if self.refused else ""
            sentences.append(
                f"Jobs that were not finished would have gone from {left.was} to {left.would_be}{refused}."
            )
        return " ".join(sentences)

    @property
    def jobs(self) -> int:
        """Those that arrived after the warm-up."""
        return sum(one.jobs for one in self.teams)


def changes(history: Figures, policy: Figures) -> Changes:
    """The teams that used the most GPU hours come first."""
    pairs: list[tuple[str | None, TeamFigures, TeamFigures]]
    pairs = [(team, own, policy.teams[team]) for team, own in history.teams.items() if own.jobs]
    pairs.sort(key=lambda pair: -pair[1].delivered_gpu_hours - pair[1].spare_gpu_hours)
    if history.no_team and policy.no_team:
        pairs.append((None, history.no_team, policy.no_team))
    teams = [TeamChanges(team, before.jobs or 0, _compared(before, after)) for team, before, after in pairs]
    return Changes(_compared(history, policy), teams, policy.refused)


def _compared(before: Figures | TeamFigures, after: Figures | TeamFigures) -> dict[str, Change]:
    """Nothing is better for whoever gets fewer jobs done: what became of those is only known to be at least so bad."""
    gets_less_done = (after.unfinished or 0) > (before.unfinished or 0) or bool(after.refused)
    found = {}
    for name, measure in MEASURES.items():
        was, would_be = getattr(before, name), getattr(after, name)
        verdict = _verdict(was, would_be, measure)
        verdict = "same" if verdict == "better" and gets_less_done else verdict
        found[name] = Change(LABELS[name].show(was), LABELS[name].show(would_be), verdict)
    return found


def _verdict(was: float | None, would_be: float | None, measure: _Measure) -> Verdict:
    if was is None or would_be is None or abs(would_be - was) <= max(measure.least, measure.part * max(was, would_be)):
        return "same"
    return "better" if (would_be > was) == measure.more_is_better else "worse"
