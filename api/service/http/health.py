"""Routes for whatever watches the service."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from pydantic import BaseModel

from gpuplan.api.service.access import Right
from gpuplan.api.service.http.openapi import refusals
from gpuplan.api.service.http.requests import TheService, needs
from gpuplan.api.store import clusters
from gpuplan.api.store.database import Absent

router = APIRouter(tags=["Health"])


class Health(BaseModel):
    """The server is answering."""

    status: Literal["ok"] = "ok"


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def check_health() -> Health:
    """Needs no token, no worker and no database, so it answers under any load."""
    return Health()


@router.get("/readyz", responses=refusals(503))
def check_readiness(service: TheService) -> Health:
    """Needs no token. It is refused while the database takes no write, so that no epoch could be stored."""
    with suppress(Absent), service.database.writing(create=False) as connection:
        clusters.try_a_write(connection)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse, responses=refusals(401), dependencies=[needs(Right.READ)])
async def read_metrics(service: TheService) -> Response:
    """This replica's counters, for Prometheus."""
    return Response(generate_latest(service.metrics.registry), media_type="text/plain; version=0.0.4")
