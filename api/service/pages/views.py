"""The pages' routes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from gpuplan.api.service import settings
from gpuplan.api.service.access import Right
from gpuplan.api.service.bodies import EpochSummary, Question
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.pages import budgets, jobs, latest, nodes, reference
from gpuplan.api.service.pages.latest import Latest
from gpuplan.api.service.pages.rendering import Slice, page
from gpuplan.api.service.requests import Name, TheService, needs
from gpuplan.api.store import clusters, epochs
from gpuplan.api.store.clusters import Cluster
from gpuplan.api.store.database import Absent
from gpuplan.models.reading import Document, InputError
from gpuplan.models.schema import Plan
from gpuplan.scenarios.reports import charts

router = APIRouter(include_in_schema=False)
_READ = [needs(Right.READ)]
_STATIC = Path(__file__).parent / "static"
_ROWS = 100
_NODES_A_PAGE = 6000
_ASKED = ("budget", "instances", "gpus_per_instance", "min_runtime", "segment", "gpu_types")

Number = Annotated[int, Query(alias="page", ge=1, le=10**6)]
Days = Annotated[int, Query(ge=1, le=90)]


@dataclass(frozen=True)
class _Visit:
    request: Request
    connection: sa.Connection
    cluster: Cluster
    latest: Latest

    def page(self, template: str, **values: object) -> Response:
        return page(self.request, template, cluster=self.cluster, latest=self.latest, **values)


@contextmanager
def _visit(request: Request, name: str) -> Iterator[_Visit]:
    with request.app.state.service.database.reading() as connection:
        cluster = settings.existing(connection, name)
        last = latest.load(connection, cluster)
        if last is None:
            raise Refusal(404, f"{name} has no epoch yet. Its pages appear once /v1/clusters/{name}/plan is called.")
        yield _Visit(request, connection, cluster, last)


@router.get("/static/{file}")
def static(file: Literal["style.css", "charts.css", "icon.svg"]) -> Response:
    if file == "charts.css":
        return Response(charts.STYLE, media_type="text/css")
    return FileResponse(_STATIC / file)


@router.get("/docs")
def api_page(request: Request) -> Response:
    return page(request, "api", **reference.contents(request.app.openapi()))


@router.get("/", dependencies=_READ)
def home_page(request: Request, service: TheService) -> Response:
    listed = []
    with suppress(Absent), service.database.reading() as connection:
        for cluster in clusters.every(connection):
            last = [EpochSummary(**summary) for summary in epochs.summaries(connection, cluster, limit=1)]
            listed.append((cluster.name, last[0] if last else None))
    return page(request, "home", clusters=listed)


@router.get("/clusters/{name}", dependencies=_READ)
def budgets_page(request: Request, name: Name, number: Number = 1, days: Days = 7, q: str = "") -> Response:
    with _visit(request, name) as visit:
        rows = budgets.rows(visit.latest, set(visit.cluster.recall().spent))
        shown = Slice.of([row for row in rows if q.strip().casefold() in row.budget.id.casefold()], number, _ROWS)
        largest = [row for row in rows if row.depth == 0][:4]
        budgets.add_history(visit.connection, visit.cluster, visit.latest, [*shown.rows, *largest], days)
        return visit.page("budgets", shown=shown, largest=largest, days=days, q=q)


@router.get("/clusters/{name}/budget", dependencies=_READ)
def budget_page(request: Request, name: Name, id: str, number: Number = 1, days: Days = 7) -> Response:
    with _visit(request, name) as visit:
        rows = budgets.rows(visit.latest, set(visit.cluster.recall().spent))
        row = next((row for row in rows if row.budget.id == id), None)
        if row is None:
            raise Refusal(404, f"The last epoch of {name} has no budget {id}.")
        budgets.add_history(visit.connection, visit.cluster, visit.latest, [row], days)
        current = settings.current(visit.connection, visit.cluster)
        outlays = budgets.outlays(visit.connection, visit.cluster, visit.latest, current, id)
        return visit.page("budget", row=row, outlays=outlays, shown=Slice.of(outlays, number, _ROWS), days=days)


@router.get("/clusters/{name}/nodes", dependencies=_READ)
def nodes_page(
    request: Request, name: Name, number: Number = 1, q: str = "", team: str | None = None, node: str = ""
) -> Response:
    with _visit(request, name) as visit:
        tiles = nodes.tiles(visit.latest, q, team)
        racks = [rack for rack in nodes.racks(tiles) if any(tile.matches for tile in rack.tiles)]
        shown = Slice.of(racks, number, _NODES_A_PAGE // max((len(rack.tiles) for rack in racks), default=1))
        found = sum(tile.matches for tile in tiles.values())
        values = {"q": q, "team": team, "chosen": tiles.get(node), "legend": nodes.legend(visit.latest)}
        return visit.page("nodes", shown=shown, found=found, **values)


@router.get("/clusters/{name}/queue", dependencies=_READ)
def queue_page(request: Request, name: Name, number: Number = 1, q: str = "", running: bool = False) -> Response:
    with _visit(request, name) as visit:
        shown = Slice.of(jobs.rows(visit.latest, q, running), number, _ROWS)
        elsewhere = len(jobs.rows(visit.latest, q, not running)) if q else 0
        return visit.page("queue", shown=shown, q=q, running=running, elsewhere=elsewhere)


@router.get("/clusters/{name}/plans", dependencies=_READ)
def plans_page(request: Request, name: Name, number: Number = 1) -> Response:
    with _visit(request, name) as visit:
        shown = Slice.of(epochs.numbers(visit.connection, visit.cluster), number, _ROWS)
        found = epochs.summaries(visit.connection, visit.cluster, _ROWS, before=shown.rows[0] + 1)
        return visit.page("plans", shown=shown, epochs=[EpochSummary(**summary) for summary in found])


@router.get("/clusters/{name}/ask", dependencies=_READ)
async def ask_page(request: Request, service: TheService, name: Name) -> Response:
    """A dry run of one more job."""
    form = {key: request.query_params.get(key, "").strip() for key in _ASKED}
    values: dict[str, object] = {"form": form, "answer": None, "faults": []}
    if any(form.values()):
        try:
            job = {"id": "your job"} | {key: text for key, text in form.items() if text}
            question = Document({"jobs": [job]}).validate(Question)
            with service.pool.place():
                plan = Plan.model_validate_json(await service.dry_run(name, question, "cpsat", 2.0))
            values["answer"] = next(jobs.pending({job["id"]: question.jobs[0]}, plan))
        except InputError as error:
            values["faults"] = error.faults

    def render() -> Response:
        with _visit(request, name) as visit:
            return visit.page("ask", **values)

    return await run_in_threadpool(render)
