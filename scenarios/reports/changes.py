"""What a policy would have changed, beside the history as it really ran."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from gpuplan.scenarios.reports.labels import LABELS, whole
from gpuplan.scenarios.simulator.figures import Figures, TeamFigures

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
class Changes:
    """One policy's `MEASURES`, for the whole cluster and for each team that had a job."""

    overall: dict[str, Change]
    teams: dict[str, dict[str, Change]]
    not_run: int
    """Jobs that really ran, and that this policy refused or never started."""

    @property
    def summary(self) -> str:
        """The comparison in a few sentences."""
        wait, stops = self.overall["wait_mean_seconds"], self.overall["preemptions"]
        verdicts = [team["wait_mean_seconds"].verdict for team in self.teams.values()]
        sentences = [f"The mean wait would have been {wait.would_be}, and really was {wait.was}."]
        if len(verdicts) > 1:
            less, more = verdicts.count("better"), verdicts.count("worse")
            sentences.append(f"Of {len(verdicts):,} teams, {less:,} would have waited less and {more:,} longer.")
        if stops.verdict != "same":
            sentences.append(f"Preemptions would have gone from {stops.was} to {stops.would_be}.")
        if self.not_run:
            sentences.append(
                f"Another {whole(self.not_run)} of the jobs would have been refused, or not have started by the end."
            )
        return " ".join(sentences)


def changes(history: Figures, policy: Figures) -> Changes:
    """The teams that used the most GPU hours come first."""
    busy = [team for team, own in history.teams.items() if own.jobs]
    busy.sort(key=lambda team: -history.teams[team].delivered_gpu_hours - history.teams[team].spare_gpu_hours)
    return Changes(
        overall=_compared(history, policy),
        teams={team: _compared(history.teams[team], policy.teams[team]) for team in busy},
        not_run=max(0, policy.refused + policy.unstarted - history.refused - history.unstarted),
    )


def _compared(before: Figures | TeamFigures, after: Figures | TeamFigures) -> dict[str, Change]:
    found = {}
    for name, measure in MEASURES.items():
        was, would_be = getattr(before, name), getattr(after, name)
        found[name] = Change(LABELS[name].show(was), LABELS[name].show(would_be), _verdict(was, would_be, measure))
    return found


def _verdict(was: float | None, would_be: float | None, measure: _Measure) -> Verdict:
    if was is None or would_be is None or abs(would_be - was) <= max(measure.least, measure.part * max(was, would_be)):
        return "same"
    return "better" if (would_be > was) == measure.more_is_better else "worse"
