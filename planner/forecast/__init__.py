"""The forecast: when each waiting job starts, and when each spent budget funds jobs again.

`play` runs the planner forward for the expected starts, `earliest` bounds them from below, and the plan's dates bound
them from above.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from gpuplan.models.reading import Document, as_snapshot
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.models.schema.durations import format_duration, parse_duration
from gpuplan.models.schema.forecast import BudgetForecast, Forecast, History, JobForecast
from gpuplan.planner.epoch import quick_plan
from gpuplan.planner.forecast.clock import DAY, NEVER, Clock
from gpuplan.planner.forecast.earliest import Earliest
from gpuplan.planner.forecast.play import Play

LONGEST_HORIZON = 366 * DAY


def forecast(
    snapshot: Snapshot | Mapping[str, Any],
    history: History | Mapping[str, Any] | None = None,
    *,
    horizon: str | float | timedelta = "7d",
    plan: Plan | None = None,
) -> Forecast:
    """Forecast a snapshot's queue. Raises `InputError` for a bad snapshot or history, `ValueError` for a bad horizon.

    `plan` is the plan of this snapshot that is being carried out, greedy's by default. Its dates become `latest`.
    """
    reach = read_horizon(horizon)
    snapshot = as_snapshot(snapshot)
    if not isinstance(history, History):
        history = Document(dict(history or {})).validate(History)
    # A plan that an earlier release stored gives neither solvency nor costs.
    if plan is None or any(report.solvent is None for report in plan.budgets):
        plan = quick_plan(snapshot, explained=True)
    _check_that_it_belongs(plan, snapshot)
    clock = Clock(snapshot.now)
    play = Play(snapshot, plan, history)
    warnings = list(plan.warnings)
    if not play.run(reach):
        reach = play.now
        warnings.append(f"The snapshot is so large that the forecast looks only {format_duration(reach)} ahead.")
    recoveries = play.recoveries()
    budgets = [
        BudgetForecast(
            id=report.id,
            solvent=bool(report.solvent),
            solvent_at=clock.moment_or_none(recoveries.get(report.id, NEVER)),
        )
        for report in plan.budgets
    ]
    jobs = _jobs(snapshot, plan, play.starts, guessed=bool(history.jobs))
    return Forecast(now=snapshot.now, horizon=clock.moment(reach), jobs=jobs, budgets=budgets, warnings=warnings)


def read_horizon(given: object) -> float:
    """Seconds. Raises `ValueError` with the remedy."""
    try:
        seconds = parse_duration(given)
    except ValueError as error:
        raise ValueError(f"the horizon {given!r} {error}") from None
    if seconds > LONGEST_HORIZON:
        raise ValueError(f"the horizon {given!r} is too long; write at most {format_duration(LONGEST_HORIZON)}")
    return seconds


def _check_that_it_belongs(plan: Plan, snapshot: Snapshot) -> None:
    planned = {start.job for start in plan.start} | {wait.job for wait in plan.wait}
    if plan.now != snapshot.now or planned != {job.id for job in snapshot.jobs if not job.run}:
        raise ValueError("the plan was made for another snapshot; give this one's, or leave plan out")


def _jobs(snapshot: Snapshot, plan: Plan, starts: Mapping[str, float], guessed: bool) -> list[JobForecast]:
    """Each waiting job's three times, which never contradict each other. `guessed`: the play had jobs end early."""
    clock = Clock(snapshot.now)
    bounds = Earliest(snapshot, plan, clock)
    waits = {wait.job: wait for wait in plan.wait}
    rows = []
    for job in sorted((job for job in snapshot.jobs if not job.run), key=lambda job: job.id):
        wait, expected = waits.get(job.id), starts.get(job.id, NEVER)
        if wait:
            latest = clock.seconds(wait.reservation.start_by) if wait.reservation else NEVER
        else:
            latest = max(expected, clock.seconds(job.reservation.start_by)) if job.reservation else NEVER
        earliest = NEVER if wait and wait.reason == "impossible" else min(bounds.of(job), latest)
        if guessed or not wait:
            earliest = min(earliest, expected)
        rows.append(
            JobForecast(
                job=job.id,
                expected_start=clock.moment_or_none(min(max(earliest, expected), latest)),
                earliest=clock.moment_or_none(earliest),
                latest=clock.moment_or_none(latest),
                reason=wait.reason if wait else None,
            )
        )
    return rows
