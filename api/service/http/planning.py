"""Routes that make plans."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from gpuplan.api.service.access import Right
from gpuplan.api.service.clusters.bodies import Changes, ClusterState, Question
from gpuplan.api.service.http.openapi import refusals, takes
from gpuplan.api.service.http.requests import Name, TheService, needs, read_body, require
from gpuplan.api.service.workers.orders import Order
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
    answer: Literal["plan", "steps"] = Field(
        "plan", description="`steps` leaves out the budgets, the charges, and the waits that hold no date."
    )


@router.post("/v1/plan", response_model=Plan, openapi_extra=takes(Snapshot), dependencies=[needs(Right.PLAN)])
async def plan_a_snapshot(request: Request, service: TheService, solve: Annotated[Solve, Query()]) -> Response:
    """What `gpuplan solve` does. Nothing is kept. Needs the plan token."""
    body = await read_body(request)
    with service.pool.place():
        return _json((await service.plan(Order(body, solve.engine, solve.time_limit))).plan)


@router.post(
    "/v1/clusters/{name}/plan",
    response_model=Plan,
    responses=refusals(404, 409),
    openapi_extra=takes(ClusterState, Changes, Question),
    dependencies=[needs(Right.READ)],
)
async def take_an_epoch(
    request: Request, service: TheService, name: Name, solve: Annotated[SolveEpoch, Query()]
) -> Response:
    """Charge what has run, add usage, protection and reservations, plan, and store the epoch. Needs the plan token.

    The last request, sent again, gives the same plan and charges nothing. `Content-Location` names the stored epoch.
    `State-Tag` names its nodes and jobs, so that the next request need send only what has changed `since`.
    A dry run may send `jobs` alone, to try them beside those of the last epoch once its plan is carried out.
    """
    require(request, Right.READ if solve.dry_run else Right.PLAN)
    body = await read_body(request)
    order = Order(body, solve.engine, solve.time_limit, name, solve.dry_run, solve.answer == "steps")
    with service.pool.place():
        if solve.dry_run:
            return _json((await service.plan(order)).plan)
        taken = await service.take_epoch(name, order)
    stored_at = f"/v1/clusters/{name}/epochs/{taken.number}/plan"
    return _json(taken.plan, {"Content-Location": stored_at, "State-Tag": taken.tag})


def _json(content: bytes, headers: dict[str, str] | None = None) -> Response:
    return Response(content, media_type="application/json", headers=headers)
