"""`gpuplan forecast`."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

import click

from gpuplan.api.cli import _common

if TYPE_CHECKING:
    from gpuplan.models.schema import Snapshot
    from gpuplan.models.schema.forecast import Forecast, JobForecast

_ROWS = 30
_INDENT = "  "


@click.command("forecast")
@click.argument("file")
@click.option("--horizon", default="7d", show_default=True, metavar="DURATION", help="How far to look ahead.")
@click.option("--history", "history_file", metavar="FILE", help="Jobs that have ended, and past charges.")
@click.option("--all", "everything", is_flag=True, help=f"List every waiting job, not only the first {_ROWS}.")
@_common.json_option
def command(file: str, horizon: str, history_file: str | None, everything: bool, as_json: bool) -> None:
    """Say when each waiting job starts, and when each spent budget funds jobs again.

    FILE is JSON or YAML, maybe gzipped; or - for standard input; or a name from `gpuplan examples`.
    """
    from gpuplan.models.reading import read_document
    from gpuplan.models.schema import Snapshot
    from gpuplan.models.schema.forecast import History
    from gpuplan.planner.forecast import forecast, read_horizon
    from gpuplan.scenarios.library import open_source

    try:
        seconds = read_horizon(horizon)
    except ValueError as error:
        raise _common.BadInput(str(error)) from None
    with _common.refusing():
        snapshot = open_source(file).validate(Snapshot)
        history = read_document(history_file).validate(History) if history_file else None
    found = forecast(snapshot, history, horizon=seconds)
    if as_json:
        _common.print_data(found.model_dump_json(indent=1))
    else:
        _common.print_lines(_lines(snapshot, found, None if everything else _ROWS))


def _lines(snapshot: Snapshot, found: Forecast, most: int | None) -> Iterator[str]:
    from gpuplan.api.cli._table import counted, paragraph

    known = sum(job.expected_start is not None for job in found.jobs)
    waiting = f"{counted(len(found.jobs), 'job')} waiting, {known:,} with an expected start"
    yield f"{found.now:%Y-%m-%d %H:%M} UTC: {waiting if found.jobs else 'no job is waiting'}"
    warnings = [line for warning in found.warnings for line in paragraph(warning, _INDENT)]
    sections = {"Starts": _starts(snapshot, found, most), "Spent budgets": _budgets(found), "Warnings": warnings}
    for title, section in sections.items():
        if lines := list(section):
            yield from ("", title, *lines)


def _starts(snapshot: Snapshot, found: Forecast, most: int | None) -> Iterator[str]:
    """The soonest first. A long list leaves out the jobs that start now, which `gpuplan solve` shows."""
    from gpuplan.api.cli._table import counted, paragraph, table

    jobs = {job.id: job for job in snapshot.jobs}
    ranked = sorted(found.jobs, key=lambda row: (row.expected_start is None, row.expected_start or found.now))
    if most and len(ranked) > most and (at_once := sum(row.expected_start == found.now for row in ranked)):
        yield f"{_INDENT}now: {counted(at_once, 'job')}"
        ranked = ranked[at_once:]
    rows = [
        [
            *(row.job, jobs[row.job].budget, jobs[row.job].gpus),
            *(_expected(row, found), _clock(row.earliest, found.now), _clock(row.latest, found.now), row.reason),
        ]
        for row in ranked[:most]
    ]
    if rows:
        yield from table(["job", "budget", "GPUs>", "expected", "earliest", "latest", "waits as"], rows, _INDENT)
    if len(rows) < len(ranked):
        yield f"{_INDENT}and {len(ranked) - len(rows):,} more (--all lists them)"
    if any(_expected(row, found) == "later" for row in ranked[:most]):
        note = f"later: not by {_clock(found.horizon, found.now)}, unless a job ends sooner than foreseen."
        yield from paragraph(note, _INDENT)


def _budgets(found: Forecast) -> Iterator[str]:
    from gpuplan.api.cli._table import table

    spent = [budget for budget in found.budgets if not budget.solvent]
    rows = [[budget.id, _clock(budget.solvent_at, found.now) or "not with its present share"] for budget in spent]
    if rows:
        yield from table(["budget", "funds jobs again"], rows, _INDENT)


def _expected(row: JobForecast, found: Forecast) -> str | None:
    if row.expected_start is None:
        return "never" if row.reason == "impossible" else "later"
    return _clock(row.expected_start, found.now)


def _clock(moment: datetime | None, now: datetime) -> str | None:
    """A time of day, with its date unless that is today's."""
    if moment is None:
        return None
    if moment == now:
        return "now"
    return moment.strftime("%H:%M" if moment.date() == now.date() else "%Y-%m-%d %H:%M")
