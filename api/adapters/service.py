"""The loop's side of its talk with the service: settings, epochs and expected starts."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from http import HTTPStatus
from typing import Any

from pydantic import ValidationError

from gpuplan.api.adapters.cluster import Ended, Observation
from gpuplan.api.adapters.settings import Settings, StoredSettings
from gpuplan.api.client import Client, EndedRun, ServiceError
from gpuplan.models.schema import Budget, Plan

log = logging.getLogger(__name__)

REFRESH_SECONDS = 60.0
"""How long the service's settings and its forecast are used before they are asked for again."""


class Service:
    """One named cluster at the service."""

    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._budgets_sent: Sequence[Budget] | None = None
        self._stored_until = self._forecast_until = -math.inf
        self._eager_until = -math.inf
        self._expected: Mapping[str, datetime] = {}
        self._waiting: set[str] = set()
        self.stored: StoredSettings | None = None
        """As last read. None until the service has answered."""

    def plan(self, seen: Observation, ended: Sequence[Ended], *, whole: bool = False) -> Plan:
        """Take an epoch, or a dry run if the adapter only watches. Raises `ServiceError`.

        An epoch gives only its steps, unless the `whole` plan is asked for.
        """
        settings = self._settings
        try:
            self.send_budgets(seen.budgets)
            if settings.apply and time.monotonic() > self._stored_until:
                self._read_settings()
            return self._client.plan_cluster(
                settings.name,
                now=seen.now,
                nodes=list(seen.nodes),
                jobs=seen.planner_jobs(),
                ended=_reports(ended, seen),
                limits=seen.limits,
                bookings=seen.bookings,
                prices=seen.prices,
                engine=settings.engine,
                time_limit=settings.time_limit,
                dry_run=not settings.apply,
                only_changes=True,
                only_steps=settings.apply and not whole,
            )
        except ServiceError:
            # The service may come back with an empty database.
            self._budgets_sent = None
            raise

    def last_plan(self) -> Plan:
        """The whole plan of the last epoch. Raises `ServiceError`."""
        return self._client.last_plan(self._settings.name)

    def expected_starts(self, plan: Plan) -> Mapping[str, datetime]:
        """The forecast's start for each waiting job. It only informs, so a failure leaves the last one in use."""
        now, waiting = time.monotonic(), {wait.job for wait in plan.wait}
        # The service makes a forecast only when it is asked for one, so a newcomer's comes with a later answer.
        if waiting - self._waiting:
            self._eager_until = now + REFRESH_SECONDS
        self._waiting = waiting
        eager = now < self._eager_until and waiting - self._expected.keys()
        if waiting and (eager or now > self._forecast_until):
            self._forecast_until = now + REFRESH_SECONDS
            try:
                self._expected = self._client.expected_starts(self._settings.name)
            except ServiceError as error:
                log.warning("no forecast, so expected starts stay as they are: %s", error)
        return self._expected

    def _read_settings(self) -> None:
        try:
            self.stored = StoredSettings.model_validate(self._cluster())
        except ValidationError as error:
            log.warning("the service's settings cannot be read, so none are kept for planning without it: %s", error)
        self._stored_until = time.monotonic() + REFRESH_SECONDS

    def send_budgets(self, reported: Sequence[Budget]) -> None:
        """`reported` is the cluster's own tree. A tree that the adapter lacks stays as the service has it."""
        settings = self._settings
        budgets = list(reported if settings.budgets is None else settings.budgets)
        if budgets == self._budgets_sent:
            return
        try:
            # A watcher must not change what another adapter applies.
            if settings.apply or not self._cluster().get("last_epoch"):
                policy = settings.policy.model_dump(mode="json", exclude_unset=True) if settings.policy else {}
                self._client.put_cluster(settings.name, budgets=budgets or None, policy=policy, from_cluster=True)
        except ServiceError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            log.warning("this token may not change budgets, so those at the service stay: %s", error)
        self._budgets_sent, self._stored_until = budgets, -math.inf

    def _cluster(self) -> dict[str, Any]:
        """Empty if the service has no such cluster yet."""
        try:
            return self._client.cluster(self._settings.name)
        except ServiceError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return {}


def _reports(ended: Sequence[Ended], seen: Observation) -> list[EndedRun]:
    """Each has all that the service needs to charge a run that it never saw."""
    gpu_types = {node.id: node.gpu_type for node in seen.nodes}
    return [
        EndedRun(
            job=job.id,
            started_at=job.run.started_at,
            ended_at=max(at, job.run.started_at),
            outcome=outcome,
            budget=job.budget,
            user=job.user,
            gpus=job.gpus,
            gpu_type=next(filter(None, map(gpu_types.get, job.run.nodes)), ""),
            usage_factor=job.usage_factor,
            min_runtime=job.min_runtime,
        )
        for job, at, outcome in ended
        if job.run
    ]
