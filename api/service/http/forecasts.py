"""Routes that forecast."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from gpuplan.api.service.access import Right
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.http.openapi import refusals, takes
from gpuplan.api.service.http.requests import Name, TheService, needs, read_body
from gpuplan.models.reading import InputError, InputFault
from gpuplan.models.schema import Snapshot
from gpuplan.models.schema.forecast import Forecast
from gpuplan.planner.forecast import read_horizon

router = APIRouter(tags=["Forecasts"], responses=refusals(401, 422, 503))

Wait = Annotated[bool, Query(description="If false, the newest forecast that is ready, or 204 before the first.")]


class Reach(BaseModel):
    """The query of a forecast."""

    model_config = ConfigDict(extra="forbid")

    horizon: str = Field("7d", description="How far to look ahead, as a duration.")


@router.post(
    "/v1/forecast",
    response_model=Forecast,
    responses=refusals(403, 413),
    openapi_extra=takes(Snapshot),
    dependencies=[needs(Right.PLAN)],
)
async def forecast_a_snapshot(request: Request, service: TheService, reach: Annotated[Reach, Query()]) -> Response:
    """What `gpuplan forecast` does. Nothing is kept. Needs the plan token."""
    try:
        horizon = read_horizon(reach.horizon)
    except ValueError as error:
        raise InputError([InputFault(str(error), ("query", "horizon"))]) from None
    forecast = await service.forecaster.of_snapshot(await read_body(request), horizon)
    return Response(forecast, media_type="application/json")


@router.get(
    "/v1/clusters/{name}/forecast",
    response_model=Forecast,
    responses={**refusals(404), 204: {"description": "No forecast is ready yet."}},
    dependencies=[needs(Right.READ)],
)
async def forecast_a_cluster(service: TheService, name: Name, wait: Wait = True) -> Response:
    """The forecast of the last epoch, helped by how long the cluster's jobs have run and when its hours were used."""
    cluster = await run_in_threadpool(service.cluster, name)
    if not cluster.last_epoch:
        if wait:
            raise Refusal(404, f"{name} has no epoch yet, so there is nothing to forecast.")
        return Response(status_code=204)
    made = await (service.forecaster.of_cluster(cluster) if wait else service.forecaster.newest(cluster))
    return Response(made.document, media_type="application/json") if made else Response(status_code=204)
