"""Routes that make plans."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from gpuplan.api.service.access import Right
from gpuplan.api.service.bodies import ClusterState, Question
from gpuplan.api.service.openapi import refusals, takes
from gpuplan.api.service.requests import Name, TheService, needs, read_body, require
from gpuplan.models.reading import parse_document
from gpuplan.models.schema import Plan, Snapshot

router = APIRouter(tags=["Planning"], responses=refusals(401, 403, 413, 422, 503))


class Solve(BaseModel):
    # A misspelt `dry_run` would otherwise store an epoch.
    model_config = ConfigDict(extra="forbid")

    engine: Literal["cpsat", "milp", "greedy"] = Field("cpsat", description="The engine to plan with.")
    time_limit: float = Field(
        2.0, gt=0, allow_inf_nan=False, description="Seconds for the whole plan, cut to the service's cap."
    )


class SolveEpoch(Solve):
    dry_run: bool = Field(False, description="Store nothing. The read token is then enough.")


@router.post("/v1/plan", response_model=Plan, openapi_extra=takes(Snapshot), dependencies=[needs(Right.PLAN)])
async def plan_a_snapshot(request: Request, service: TheService, solve: Annotated[Solve, Query()]) -> Response:
    """What `gpuplan solve` does. Nothing is kept. Needs the plan token."""
    body = await read_body(request)
    with service.pool.place():
        return _json(await service.plan(body, solve.engine, solve.time_limit))


@router.post(
    "/v1/clusters/{name}/plan",
    response_model=Plan,
    responses=refusals(404, 409),
    openapi_extra=takes(ClusterState, Question),
    dependencies=[needs(Right.READ)],
)
async def take_an_epoch(
    request: Request, service: TheService, name: Name, solve: Annotated[SolveEpoch, Query()]
) -> Response:
    """Charge what has run, add usage, protection and reservations, plan, and store the epoch. Needs the plan token.

    The last request, sent again, gives the same plan and charges nothing. `Content-Location` names the stored epoch.
    A dry run may send `jobs` alone, to try them beside those of the last epoch once its plan is carried out.
    """
    require(request, Right.READ if solve.dry_run else Right.PLAN)
    body = await read_body(request)
    with service.pool.place():
        asked = await run_in_threadpool(_read, body, solve.dry_run)
        if solve.dry_run or isinstance(asked, Question):
            return _json(await service.dry_run(name, asked, solve.engine, solve.time_limit))
        stored = await service.take_epoch(name, asked, solve.engine, solve.time_limit)
    return _json(stored.plan, {"Content-Location": f"/v1/clusters/{name}/epochs/{stored.number}/plan"})


def _read(body: bytes, dry_run: bool) -> ClusterState | Question:
    document = parse_document(body)
    if dry_run and isinstance(document.value, dict) and document.value.keys() == {"jobs"}:
        return document.validate(Question)
    return document.validate(ClusterState)


def _json(content: bytes, headers: dict[str, str] | None = None) -> Response:
    return Response(content, media_type="application/json", headers=headers)
