"""The routes of the pages that only show."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi import Path as PathParameter
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from gpuplan.api.service.access import Right
from gpuplan.api.service.clusters import settings
from gpuplan.api.service.clusters.bodies import EpochSummary
from gpuplan.api.service.clusters.events import named_in
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.http.requests import Name, Text, TheService, needs
from gpuplan.api.service.pages import ask, budgets, calendar, history, nodes, plans, queue, reference, shapes
from gpuplan.api.service.pages.job_form import JobForm
from gpuplan.api.service.pages.latest import Latest
from gpuplan.api.service.pages.rendering import Number, Slice, page, viewers_zone
from gpuplan.api.service.pages.visit import Foresight, Visit, forecast_if, visiting
from gpuplan.api.store import clusters, epochs
from gpuplan.api.store.database import Absent
from gpuplan.models.reading import InputError, compress_hosts
from gpuplan.scenarios.reports import charts

router = APIRouter()
_READ = [needs(Right.READ)]
_STATIC = Path(__file__).parent / "static"
_ROWS = 100
_NODES_A_PAGE = 6000
_WINDOWS_OF_A_BUDGET = 20

Days = Annotated[int, Query(ge=1, le=90)]


async def _budget_forecast(request: Request, name: Name, id: Text) -> Foresight:
    def spent(latest: Latest) -> bool:
        return any(not latest.reports[one].solvent for one in latest.subtree(id) if one in latest.reports)

    return await forecast_if(request, name, spent)


async def _job_forecast(request: Request, name: Name, id: Text) -> Foresight:
    return await forecast_if(request, name, lambda latest: any(one.job == id for one in latest.plan.wait))


async def _queue_forecast(request: Request, name: Name, running: bool = False, ended: bool = False) -> Foresight:
    return await forecast_if(request, name, lambda latest: bool(latest.plan.wait) and not (running or ended))


@router.get("/static/{file}")
def static(file: Literal["style.css", "charts.css", "icon.svg"]) -> Response:
    """The files that every page loads."""
    return Response(charts.STYLE, media_type="text/css") if file == "charts.css" else FileResponse(_STATIC / file)


@router.get("/docs")
def api_page(request: Request) -> Response:
    """Every route and model."""
    return page(request, "api", **reference.contents(request.app.openapi()))


@router.get("/", dependencies=_READ)
def home_page(request: Request, service: TheService) -> Response:
    """The clusters, each with its last epoch."""
    listed = []
    with suppress(Absent), service.database.reading() as connection:
        for cluster in clusters.every(connection):
            last = [EpochSummary(**summary) for summary in epochs.summaries(connection, cluster, limit=1)]
            zone = ZoneInfo(viewers_zone(request) or settings.current(connection, cluster).zone)
            listed.append((cluster, last[0] if last else None, zone))
    return page(request, "home", clusters=listed)


@router.get("/clusters/{name}", dependencies=_READ)
def budgets_page(request: Request, name: Name, number: Number = 1, days: Days = 7, q: Text = "") -> Response:
    """The budget tree."""
    with visiting(request, name) as visit:
        rows = budgets.rows(visit)
        shown = Slice.of([row for row in rows if q.strip().casefold() in row.budget.id.casefold()], number, _ROWS)
        tops = [row for row in rows if row.depth == 0]
        budgets.add_history(visit, [*shown.rows, *tops[:4]], days)
        return visit.page("budgets", shown=shown, tops=tops, removed=budgets.removed(visit), days=days, q=q)


@router.get("/clusters/{name}/budget", dependencies=_READ)
def budget_page(
    request: Request,
    name: Name,
    id: Text,
    foresight: Annotated[Foresight, Depends(_budget_forecast)],
    number: Number = 1,
    days: Days = 7,
) -> Response:
    """One budget, under its present id or an earlier one, or one that was removed."""
    with visiting(request, name) as visit:
        aliases = visit.settings.aliases
        rows = {row.budget.id: row for row in budgets.rows(visit)}
        present = aliases.get(id, id)
        row = rows.get(id) or next((rows[one] for one in rows if aliases.get(one, one) == present), None)
        if row is None and present not in visit.settings.retired:
            pending = " It joins at the next epoch: a change is pending." * bool(visit.settings.family(id))
            raise Refusal(404, f"The last epoch of {name} has no budget {id}.{pending}")
        id = row.budget.id if row else present
        below = [rows[child.id] for child in visit.latest.children.get(id, [])][:_ROWS]
        budgets.add_history(visit, [row, *below] if row else [], days)
        account = budgets.account(visit, id)
        items, other_items = calendar.of_budget(visit, id, _WINDOWS_OF_A_BUDGET)
        return visit.page(
            "budget",
            id=id,
            row=row,
            below=below,
            heir=visit.settings.heir(present),
            account=account,
            shown=Slice.of(account.outlays, number, _ROWS),
            items=items,
            other_items=other_items,
            paying=sum(visit.latest.jobs[job].budget == id for job in visit.latest.plan.charged),
            **foresight._asdict(),
            days=days,
        )


@router.get("/clusters/{name}/calendar", dependencies=_READ)
def calendar_page(request: Request, name: Name, number: Number = 1) -> Response:
    """Bookings, boosts and maintenance, and the limits and prices that hold now."""
    with visiting(request, name, needs_an_epoch=False) as visit:
        return visit.page("calendar", shown=Slice.of(calendar.items(visit), number, _ROWS))


@router.get("/clusters/{name}/nodes", dependencies=_READ)
def nodes_page(
    request: Request,
    name: Name,
    number: Number = 1,
    q: Text = "",
    team: Text | None = None,
    node: Text = "",
    window: Text = "",
) -> Response:
    """The map of the nodes."""
    with visiting(request, name) as visit:
        item = calendar.find(visit, window) if window else None
        tiles = nodes.tiles(visit, q, team, item.nodes if item else None)
        racks = [rack for rack in nodes.racks(tiles) if any(tile.matches for tile in rack.tiles)]
        shown = Slice.of(racks, number, _NODES_A_PAGE // max((len(rack.tiles) for rack in racks), default=1))
        found = [tile for tile in tiles.values() if tile.matches]
        hosts = compress_hosts(tile.node.id for tile in found)
        return visit.page(
            "nodes", shown=shown, found=found, hosts=hosts, q=q, team=team, item=item, chosen=tiles.get(node)
        )


@router.get("/clusters/{name}/queue", dependencies=_READ)
def queue_page(
    request: Request,
    name: Name,
    foresight: Annotated[Foresight, Depends(_queue_forecast)],
    number: Number = 1,
    q: Text = "",
    running: bool | None = None,
    ended: bool = False,
) -> Response:
    """The pending jobs, the running ones or those that have ended. A search looks among all, unless one is chosen."""
    with visiting(request, name) as visit:
        tab = "ended" if ended else "running" if running else "all" if running is None and q.strip() else "pending"
        found = queue.search(visit.latest, queue.rows(visit.latest), q)
        by_tab = {
            "all": found,
            "pending": [row for row in found if row.job.run is None],
            "running": [row for row in found if row.job.run is not None],
            "ended": [],
        }
        # The job of exactly this id comes first, wherever it is.
        exact = [row for row in found[:1] if row.job.id == q.strip() and row not in by_tab[tab][:1]]
        gone = history.last_runs(visit, [q.strip()])
        past = history.ended_runs(visit, q) if tab in ("all", "ended") else []
        values = {"tab": tab, "counts": {key: len(rows) for key, rows in by_tab.items()}, "gone": gone, "past": past}
        shown = Slice.of(exact + by_tab[tab], number, _ROWS)
        return visit.page(
            "queue", shown=shown, stops=history.last_stops(visit, shown.rows), q=q, **foresight._asdict(), **values
        )


@router.get("/clusters/{name}/job", dependencies=_READ)
def job_page(
    request: Request, name: Name, id: Text, foresight: Annotated[Foresight, Depends(_job_forecast)]
) -> Response:
    """One job: where it stands, and all that has happened to it."""
    with visiting(request, name) as visit:
        row, past = queue.row_of(visit.latest, id), history.of_job(visit, id)
        if row is None and not past.runs and not past.events:
            why = "It may have come after the last epoch, have left without running, or be too old to be kept."
            raise Refusal(404, f"{name} has no job {id}. {why}")
        job = row.job if row else past.runs[0].request if past.runs else None
        return visit.page(
            "job",
            id=id,
            row=row,
            job=job,
            past=past,
            shape=shapes.parts(job, visit.latest.snapshot.nodes) if job else [],
            warnings=[warning for warning in visit.latest.plan.warnings if named_in(warning, {id})],
            **foresight._asdict(),
        )


@router.get("/clusters/{name}/plans", dependencies=_READ)
def plans_page(request: Request, name: Name, number: Number = 1) -> Response:
    """The epochs that are kept."""
    with visiting(request, name) as visit:
        shown = Slice.of(epochs.numbers(visit.connection, visit.cluster), number, _ROWS)
        found = epochs.summaries(visit.connection, visit.cluster, _ROWS, before=shown.rows[0] + 1)
        return visit.page("plans", shown=shown, epochs=[EpochSummary(**summary) for summary in found])


@router.get("/clusters/{name}/epochs/{epoch}", dependencies=_READ)
def epoch_page(
    request: Request,
    service: TheService,
    name: Name,
    epoch: Annotated[int, PathParameter(ge=1, lt=2**62)],
    number: Number = 1,
) -> Response:
    """What one epoch did."""
    with visiting(request, name) as visit:
        stored = epochs.parsed(visit.connection, visit.cluster, epoch)
        if stored is None:
            raise Refusal(404, epochs.why_missing(visit.cluster, epoch))
        then, summary = Latest(*stored), _summary(visit, epoch)
        snapshot_url = f"{request.base_url}v1/clusters/{name}/epochs/{epoch}/snapshot"
        return visit.page(
            "epoch",
            summary=summary,
            then=then,
            shown=Slice.of(plans.actions(then), number, _ROWS),
            waits=plans.waits_by_reason(then),
            replay=plans.replay(then, summary, snapshot_url, bool(service.options.tokens)),
        )


@router.get("/clusters/{name}/ask", dependencies=_READ)
async def ask_page(request: Request, service: TheService, name: Name) -> Response:
    """A dry run of one more job."""
    form = JobForm.of(request.query_params)
    answer, faults = None, []

    def last_epoch() -> EpochSummary:
        with visiting(request, name) as visit:
            return _summary(visit, visit.cluster.last_epoch)

    last = await run_in_threadpool(last_epoch)
    if form:
        try:
            answer = await ask.answer(service, name, form, last)
        except InputError as error:
            faults = error.faults

    def render() -> Response:
        with visiting(request, name) as visit:
            return visit.page(
                "ask",
                form=form,
                answer=answer,
                faults=faults,
                gang=ask.as_a_gang(answer.row.job, visit.latest) if answer and not answer.row.job.roles else None,
                levels=ask.levels(visit.latest),
                last=last,
                age=(datetime.now(UTC) - last.now).total_seconds(),
            )

    return await run_in_threadpool(render)


def _summary(visit: Visit, number: int) -> EpochSummary:
    return EpochSummary(**epochs.summaries(visit.connection, visit.cluster, limit=1, before=number + 1)[0])
