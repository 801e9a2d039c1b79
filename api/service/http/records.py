"""Routes that give out stored epochs and the ledger."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Path, Query, Response

from gpuplan.api.service.access import Right
from gpuplan.api.service.clusters import hours, settings
from gpuplan.api.service.clusters.bodies import EpochSummary
from gpuplan.api.service.clusters.hours import LedgerWindow
from gpuplan.api.service.core import Service
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.http.clusters import Before, Limit
from gpuplan.api.service.http.openapi import refusals
from gpuplan.api.service.http.requests import Name, TheService, needs
from gpuplan.api.store import epochs
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.tables import DAY, micros, moment
from gpuplan.models.reading import format_time
from gpuplan.models.schema import Plan

router = APIRouter(
    prefix="/v1/clusters/{name}",
    tags=["Records"],
    responses=refusals(401, 404, 422, 503),
    dependencies=[needs(Right.READ)],
)
Number = Annotated[str, Path(pattern=r"^(latest|[1-9][0-9]{0,15})$", description="An epoch's number, or `latest`.")]
Days = Annotated[int | None, Query(ge=1, le=36_500, description="Back from the last epoch. By default the lookback.")]
Top = Annotated[str | None, Query(description="Only this budget and those under it.")]
_COLUMNS = ("budget", "job", "import", "start", "end", "gpus", "gpu_hours", "charged", "user", "counts_for")
_SNAPSHOT = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Snapshot"}}}}


@router.get("/epochs")
def list_epochs(service: TheService, name: Name, limit: Limit = 100, before: Before = None) -> list[EpochSummary]:
    """The stored epochs, newest first."""
    with service.database.reading() as connection:
        found = epochs.summaries(connection, settings.existing(connection, name), limit, before)
    return [EpochSummary(**summary) for summary in found]


@router.get("/epochs/{number}/snapshot", responses={200: _SNAPSHOT})
def download_a_snapshot(service: TheService, name: Name, number: Number) -> Response:
    """The very snapshot that was planned, with all that the service added. `gpuplan solve` replays it."""
    return _download(service, name, number, "snapshot")


@router.get("/epochs/{number}/plan", response_model=Plan)
def download_a_plan(service: TheService, name: Name, number: Number) -> Response:
    """The plan as it was answered."""
    return _download(service, name, number, "plan")


@router.get("/usage.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_the_ledger(service: TheService, name: Name, days: Days = None, budget: Top = None) -> Response:
    """A row for each stretch of a run, imported record and opening balance, cut to the period.

    Over the lookback, the charged rows add up to the hours that the pages show as used.
    """
    # The mark makes spreadsheets read names as UTF-8.
    with io.TextIOWrapper(table := io.BytesIO(), encoding="utf-8-sig", newline="", write_through=True) as text:
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(_COLUMNS)
        with service.database.reading() as connection:
            writer.writerows(_ledger_rows(connection, settings.existing(connection, name), days, budget))
        return Response(table.getvalue(), media_type="text/csv", headers=_attachment(f"{name}-usage.csv"))


def _download(service: Service, name: str, number: str, part: Literal["snapshot", "plan"]) -> Response:
    with service.database.reading() as connection:
        cluster = settings.existing(connection, name)
        wanted = cluster.last_epoch if number == "latest" else int(number)
        document = epochs.document(connection, cluster, wanted, part)
    if document is None:
        raise Refusal(404, epochs.why_missing(cluster, wanted))
    return Response(document, media_type="application/json", headers=_attachment(f"{name}-{wanted}-{part}.json"))


def _attachment(filename: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{filename}"'}


def _ledger_rows(
    connection: sa.Connection, cluster: StoredCluster, days: int | None, top: str | None
) -> Iterator[list[object]]:
    current = settings.current(connection, cluster)
    wanted = None if top is None else current.family(top)
    if top is not None and not wanted:
        raise Refusal(404, f"{cluster.name} has no budget {top}.")
    last = epochs.parsed(connection, cluster, cluster.last_epoch)
    if last is None:
        return
    window = LedgerWindow.ending(micros(last[0].now), last[0].policy.lookback)
    if days is not None:
        window = window._replace(start=window.now - days * DAY)
    for line in hours.lines(connection, cluster, current, window):
        if wanted is None or line.budget in wanted:
            times = [format_time(moment(time)) for time in (line.since, line.until)]
            names = [_inert(text or "") for text in (line.budget, line.job, line.label)]
            amounts = [line.gpus, round(line.gpu_hours, 9), str(line.charged).lower()]
            yield [*names, *times, *amounts, _inert(line.user or ""), _inert(line.counts_for or "")]


def _inert(text: str) -> str:
    """A spreadsheet takes a cell for a formula by its first character, unless an apostrophe comes before it."""
    return f"'{text}" if text.lstrip()[:1] in tuple("=+-@'") or text[:1] in tuple("\t\r\n") else text
