"""What every page of a cluster begins with: one view of the database, the last epoch, and perhaps its forecast."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool

from gpuplan.api.service.access import Caller, Right
from gpuplan.api.service.clusters import settings
from gpuplan.api.service.clusters.versions import Settings
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.pages.latest import Latest
from gpuplan.api.service.pages.rendering import page, viewers_zone
from gpuplan.api.service.workers.forecaster import Forecaster, Made, is_soon_forecast
from gpuplan.api.store import epochs
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.planner.carry.merging import Merger

_PATIENCE = 10.0


@dataclass(frozen=True)
class Visit:
    """One request for a page of a cluster."""

    request: Request
    connection: sa.Connection
    cluster: StoredCluster
    latest: Latest

    @cached_property
    def settings(self) -> Settings:
        """The present ones, which may be newer than the last epoch."""
        return settings.current(self.connection, self.cluster)

    @cached_property
    def zone(self) -> ZoneInfo:
        """The viewer's own, or else the cluster's."""
        return ZoneInfo(viewers_zone(self.request) or self.settings.zone)

    @cached_property
    def ahead(self) -> Merger:
        """The nodes and bookings as the next epoch will have them, so that whoever has just booked sees it."""
        return settings.ahead(self.connection, self.cluster, self.latest.snapshot, self.settings)

    @cached_property
    def managed(self) -> set[str]:
        """The budgets that the viewer may change."""
        caller: Caller = self.request.state.caller
        present = {budget.id for budget in self.settings.budgets}
        if caller.right is Right.ADMIN:
            return present
        if caller.budget not in present or not caller.edits(self.cluster.name):
            return set()
        return (self.settings.family(caller.budget) & present) - {caller.budget}

    def page(self, template: str, **values: object) -> Response:
        """Render a template that extends `cluster.html`."""
        kept = epochs.numbers(self.connection, self.cluster)
        shared = {"cluster": self.cluster, "latest": self.latest, "settings": self.settings, "zone": self.zone}
        is_admin = self.request.state.caller.right is Right.ADMIN
        return page(self.request, template, **shared, kept=kept, managed=self.managed, is_admin=is_admin, **values)


@contextmanager
def visiting(request: Request, name: str, needs_an_epoch: bool = True) -> Iterator[Visit]:
    """Refuses a cluster that has no epoch, or else shows it as empty."""
    with request.app.state.service.database.reading() as connection:
        cluster = settings.existing(connection, name)
        last = epochs.parsed(connection, cluster, cluster.last_epoch)
        if last is None and needs_an_epoch:
            raise Refusal(404, f"{name} has no epoch yet. Its pages appear once /v1/clusters/{name}/plan is called.")
        yield Visit(request, connection, cluster, Latest(*last) if last else Latest.empty())


class Foresight(NamedTuple):
    """The newest forecast that is ready, and whether a newer one is being made."""

    made: Made | None = None
    coming: bool = False


async def forecast_if(request: Request, name: str, needed: Callable[[Latest], bool]) -> Foresight:
    """If the page needs one. It is waited for with no thread and no connection in hand."""

    def look() -> tuple[StoredCluster | None, bool]:
        with visiting(request, name) as visit:
            return visit.cluster if needed(visit.latest) else None, is_soon_forecast(visit.latest.snapshot)

    forecaster: Forecaster = request.app.state.service.forecaster
    cluster, soon = await run_in_threadpool(look)
    if cluster is None:
        return Foresight()
    made = await forecaster.newest(cluster, _PATIENCE if soon else 0.0)
    return Foresight(made, forecaster.is_coming(cluster))
