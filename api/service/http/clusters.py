"""Routes that read and delete named clusters, and mend their ledgers."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool

from gpuplan.api.service import logs
from gpuplan.api.service.access import Right
from gpuplan.api.service.clusters import clock, settings
from gpuplan.api.service.clusters.versions import ClusterInfo, Settings
from gpuplan.api.service.http.openapi import refusals, takes
from gpuplan.api.service.http.requests import Name, TheService, needs, read_body
from gpuplan.api.service.managing import imports
from gpuplan.api.service.managing.imports import Imported, UsageImport
from gpuplan.api.store import clusters
from gpuplan.api.store.database import Absent

router = APIRouter(prefix="/v1/clusters", tags=["Clusters"], responses=refusals(401, 403, 404, 422, 503))
_READ, _ADMIN = [needs(Right.READ)], [needs(Right.ADMIN)]

Limit = Annotated[int, Query(ge=1, le=1000, description="The most to return.")]
Before = Annotated[int | None, Query(ge=1, lt=2**31, description="Only those numbered below this.")]


@router.get("", dependencies=_READ)
def list_clusters(service: TheService) -> list[ClusterInfo]:
    """Every named cluster."""
    with suppress(Absent), service.database.reading() as connection:
        return [settings.info(connection, cluster) for cluster in clusters.every(connection)]
    return []


@router.get("/{name}", dependencies=_READ)
def get_a_cluster(service: TheService, name: Name) -> ClusterInfo:
    """Its present settings. The answer can be edited and sent back with PUT."""
    with service.database.reading() as connection:
        return settings.info(connection, settings.existing(connection, name))


@router.delete("/{name}", status_code=204, dependencies=_ADMIN)
def delete_a_cluster(service: TheService, name: Name) -> None:
    """Its settings, epochs and ledger go with it, for good. Needs the admin token."""
    with service.database.writing(create=False) as connection:
        cluster = settings.existing(connection, name, lock=True)
        clusters.delete(connection, cluster)
    service.forecaster.forget(cluster)
    with suppress(KeyError):
        service.metrics.epoch_stored.remove(name)
    logs.info("cluster deleted", cluster=name)


@router.delete("/{name}/epochs/future", dependencies=_ADMIN)
def take_back_future_epochs(service: TheService, name: Name) -> ClusterInfo:
    """Undo the epochs that lie after the service's clock, with all that they charged. Needs the admin token."""
    info = clock.take_back_the_future(service.database, name)
    service.forecaster.forget(service.cluster(name))
    logs.info("future epochs taken back", cluster=name)
    return info


@router.get("/{name}/history", dependencies=_READ)
def list_past_settings(service: TheService, name: Name, limit: Limit = 100, before: Before = None) -> list[Settings]:
    """Every version of the settings, newest first."""
    with service.database.reading() as connection:
        return settings.history(connection, settings.existing(connection, name), limit, before)


@router.put("/{name}/imports/{label}", responses=refusals(413), openapi_extra=takes(UsageImport), dependencies=_ADMIN)
async def import_past_usage(request: Request, service: TheService, name: Name, label: Name) -> Imported:
    """Add usage to the ledger, in place of any earlier import with this label. Needs the admin token."""
    return await run_in_threadpool(imports.import_usage, service.database, name, label, await read_body(request))
