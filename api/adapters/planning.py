"""Where the loop's plans come from: the service or, while that is away, what the operator has chosen."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from datetime import datetime

from gpuplan.api.adapters.cluster import HasOwnScheduler, Observation
from gpuplan.api.adapters.service import Service
from gpuplan.api.adapters.standalone import Planner, Standalone
from gpuplan.api.adapters.steps import Steps
from gpuplan.api.client import Client, ServiceError
from gpuplan.models.schema import Plan, Policy

log = logging.getLogger(__name__)


class Planning:
    """One cluster's plans."""

    def __init__(self, steps: Steps, client: Client, planner: Planner | None) -> None:
        self._steps = steps
        self._settings = settings = steps.settings
        self._service = Service(client, settings)
        self._standalone = Standalone(planner, settings) if planner and settings.without_service == "plan" else None
        self._away_since: float | None = None
        self._ask_again_at = 0.0
        self._whole: Plan | None = None
        self._sent: Observation | None = None

    @property
    def policy(self) -> Policy:
        """As far as it is known."""
        return self._service.stored.policy if self._service.stored else self._settings.policy or Policy()

    def dry_run(self, seen: Observation) -> Plan:
        """Raises `ServiceError`."""
        return self._service.plan(seen, ())

    def plan(self, seen: Observation, *, whole: bool) -> Plan | None:
        """None if there is no plan to be had; the log says why. It may have only its steps, if not `whole`."""
        asked_at = time.monotonic()
        if self._standalone is None or asked_at >= self._ask_again_at:
            try:
                return self._from_service(seen, whole=whole)
            except ServiceError as error:
                if not self._go_on_without_service(error, asked_at) or self._standalone is None:
                    return None
            # A service that hangs may hold the loop up for only a quarter of the time.
            self._ask_again_at = time.monotonic() + 3 * (time.monotonic() - asked_at)
        self._whole = self._standalone.plan(seen, self._service.stored)
        return self._whole

    def whole_plan(self) -> Plan:
        """The last plan, with every job's reason. Raises `ServiceError`."""
        return self._whole or self._keep(self._service.last_plan())

    def expected_starts(self, plan: Plan) -> Mapping[str, datetime]:
        """Of the plan's waiting jobs, where the service has forecast them."""
        return self._service.expected_starts(plan) if self._away_since is None else {}

    def took_back(self, planned: Observation) -> bool:
        """A plan made while another scheduler was starting jobs is not acted on. The next one is."""
        if not (planned.handed_over and isinstance(self._steps.cluster, HasOwnScheduler)):
            return False
        log.warning("taking the queue back from the cluster's own scheduler")
        self._steps.cluster.take_back()
        return True

    def _from_service(self, seen: Observation, *, whole: bool) -> Plan:
        ended = self._steps.endings.untold()
        plan = self._service.plan(seen, ended, whole=whole)
        self._whole, self._sent = None, seen
        if whole:
            self._keep(plan)
        self._steps.endings.told(ended)
        if self._away_since is not None:
            log.warning("the service is back after %.0f s, and makes the plans", time.monotonic() - self._away_since)
            self._away_since = None
        return plan

    def _keep(self, whole: Plan) -> Plan:
        """Only a whole plan has the budgets' use, from which the adapter would go on."""
        self._whole = whole
        if self._standalone and self._sent:
            self._standalone.follow(whole, self._sent)
        return whole

    def _go_on_without_service(self, error: ServiceError, asked_at: float) -> bool:
        """Do what the operator has chosen, and say so in every epoch. Returns whether the adapter is to plan."""
        self._away_since = asked_at if self._away_since is None else self._away_since
        away, settings, cluster = time.monotonic() - self._away_since, self._settings, self._steps.cluster
        if away >= settings.service_grace and self._standalone:
            log.critical("NO SERVICE for %.0f s, so the adapter plans by itself: %s", away, error)
            return True
        hands_over = away >= settings.service_grace and settings.without_service == "hand-over"
        if hands_over and isinstance(cluster, HasOwnScheduler):
            log.critical("NO SERVICE for %.0f s, so the cluster's own scheduler has the queue: %s", away, error)
            cluster.hand_over()
            return False
        log.error("no plan, so nothing is started or stopped: %s", error)
        return False
