"""What every page of a cluster begins with: one view of the database, the last epoch, and perhaps its forecast."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa
from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool

from gpuplan.api.service.clusters import settings
from gpuplan.api.service.clusters.bodies import Settings
from gpuplan.api.service.core import Service
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.pages.latest import Latest
from gpuplan.api.service.pages.rendering import page
from gpuplan.api.service.workers.forecaster import Made
from gpuplan.api.store import epochs
from gpuplan.api.store.clusters import Cluster


@dataclass(frozen=True)
class Visit:
    """One request for a page of a cluster."""

    request: Request
    connection: sa.Connection
    cluster: Cluster
    latest: Latest

    @cached_property
    def settings(self) -> Settings:
        """The present ones, which may be newer than the last epoch."""
        return settings.current(self.connection, self.cluster)

    def page(self, template: str, **values: object) -> Response:
        """Render a template that extends `cluster.html`."""
        return page(self.request, template, cluster=self.cluster, latest=self.latest, **values)


@contextmanager
def visiting(request: Request, name: str) -> Iterator[Visit]:
    """Refuses a cluster that has no epoch to show."""
    with request.app.state.service.database.reading() as connection:
        cluster = settings.existing(connection, name)
        last = epochs.parsed(connection, cluster, cluster.last_epoch)
        if last is None:
            raise Refusal(404, f"{name} has no epoch yet. Its pages appear once /v1/clusters/{name}/plan is called.")
        yield Visit(request, connection, cluster, Latest(*last))


async def forecast_if(request: Request, name: str, needed: Callable[[Latest], bool], patience: float) -> Made | None:
    """The newest forecast, if the page needs one. It is waited for with no thread and no connection in hand."""

    def look() -> Cluster | None:
        with visiting(request, name) as visit:
            return visit.cluster if needed(visit.latest) else None

    service: Service = request.app.state.service
    cluster = await run_in_threadpool(look)
    return await service.forecaster.newest(cluster, patience) if cluster else None
