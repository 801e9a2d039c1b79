"""The loop that every adapter runs: read, plan, warn and stop victims, wait, start, read back."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from gpuplan.api.adapters.cluster import Cluster, ClusterError, HasOwnScheduler, Observation
from gpuplan.api.adapters.execution import carry_out, finish_moves
from gpuplan.api.adapters.explanations import explanations
from gpuplan.api.adapters.intents import intents
from gpuplan.api.adapters.recovery import recover
from gpuplan.api.adapters.service import Service
from gpuplan.api.adapters.settings import Settings
from gpuplan.api.adapters.standalone import Planner, Standalone
from gpuplan.api.adapters.steps import Steps
from gpuplan.api.client import Client, ServiceError
from gpuplan.models.reading import compress_hosts
from gpuplan.models.schema import Plan, Policy
from gpuplan.planner.carry.handover import Handover

log = logging.getLogger(__name__)


class Loop:
    """Holds nothing that a restart would miss: progress is in the cluster, and usage at the service."""

    def __init__(
        self,
        cluster: Cluster,
        client: Client,
        settings: Settings,
        halt: threading.Event | None = None,
        planner: Planner | None = None,
    ) -> None:
        """`planner` makes the plans while the service is away. With none, the adapter waits for it."""
        self._cluster = cluster
        self._service = Service(client, settings)
        self._settings = settings
        self._steps = Steps(cluster, settings, halt or threading.Event())
        self._standalone = Standalone(planner, settings) if planner and settings.without_service == "plan" else None
        self._away_since: float | None = None
        self._said: set[str] = set()

    def run(self) -> None:
        """Plan epoch after epoch until halted."""
        while not self._steps.halt.is_set():
            plan = None
            try:
                plan = self.epoch()
            except Exception:
                # Nothing starts while the adapter is away, and whatever caused this may soon leave the queue.
                log.exception("the epoch failed; the next one picks up from here")
            self._steps.halt.wait(self._pause_after(plan))

    def epoch(self) -> Plan | None:
        """Returns the epoch's plan, or None if it had no usable one; the log says why."""
        try:
            return self._apply() if self._settings.apply else self._watch()
        except ServiceError as error:
            log.error("no plan, so nothing is started or stopped: %s", error)
        except ClusterError as error:
            log.error("the cluster did not answer; the next epoch picks up from here: %s", error)
        return None

    def _pause_after(self, plan: Plan | None) -> float:
        """The next epoch comes early if a promised date or the end of a notice does."""
        if plan is None:
            return self._settings.interval
        dates = [wait.reservation.start_by for wait in plan.wait if wait.reservation]
        dates += Handover(plan).put_off.values()
        soon = ((date - datetime.now(UTC)).total_seconds() for date in dates)
        return min([self._settings.interval, *(max(seconds, self._settings.poll) for seconds in soon)])

    def _watch(self) -> Plan:
        seen = self._cluster.read()
        plan = self._service.plan(seen, ())
        _log_counts(plan, logging.INFO)
        self._say_once([*seen.warnings, *plan.warnings], _would_do(plan, seen))
        return plan

    def _apply(self) -> Plan | None:
        if not self._cluster.leading():
            log.info("another adapter leads this cluster: standing by")
            return None
        read_at, planned = self._settle()
        if any(planned.mark(job.id).moving for job in planned.jobs):
            log.info("no plan until the moves under way have finished")
            return None
        asked_at = time.monotonic()
        try:
            plan = self._from_service(planned)
        except ServiceError as error:
            if not self._go_on_without_service(error, asked_at) or self._standalone is None:
                return None
            # A service that hangs has used up the time for which the reading was good.
            read_at, planned = time.monotonic(), self._steps.read()
            plan = self._standalone.plan(planned, self._service.stored)
        if self._cluster_was_taken_back(planned):
            return plan
        return plan if self._carry_out(plan, planned, read_at) else None

    def _carry_out(self, plan: Plan, planned: Observation, read_at: float) -> bool:
        """Returns whether the plan was still good to act on."""
        acts = plan.acts
        _log_counts(plan, logging.INFO if acts else logging.DEBUG)
        self._say_once([*planned.warnings, *plan.warnings], ())
        seen = self._steps.read() if acts else planned
        age = time.monotonic() - read_at
        if age > self._settings.max_plan_age:
            log.error("the plan is stale, so nothing is done: it is %.1f s old, over --max-plan-age", age)
            return False
        if not self._cluster.leading():
            return False
        stored = self._service.stored
        policy = stored.policy if stored else self._settings.policy or Policy()
        carry_out(self._steps, seen, plan, intents(plan, planned, seen), policy)
        expected = self._service.expected_starts(plan) if self._away_since is None else {}
        self._steps.record(explanations(plan, seen, expected))
        return True

    def _settle(self) -> tuple[float, Observation]:
        """Read the cluster, and again after each kind of unfinished business."""
        read_at, seen = time.monotonic(), self._steps.read()
        if self._cluster.tend():
            read_at, seen = time.monotonic(), self._steps.read()
        for finish in (recover, finish_moves):
            if finish(self._steps, seen):
                read_at, seen = time.monotonic(), self._steps.read()
        return read_at, seen

    def _from_service(self, seen: Observation) -> Plan:
        ended = self._steps.endings.untold()
        plan = self._service.plan(seen, ended)
        self._steps.endings.told(ended)
        if self._standalone:
            self._standalone.follow(plan, seen)
        if self._away_since is not None:
            log.warning("the service is back after %.0f s, and makes the plans", time.monotonic() - self._away_since)
            self._away_since = None
        return plan

    def _go_on_without_service(self, error: ServiceError, asked_at: float) -> bool:
        """Do what the operator has chosen, and say so in every epoch. Returns whether the adapter is to plan."""
        self._away_since = asked_at if self._away_since is None else self._away_since
        away, settings = time.monotonic() - self._away_since, self._settings
        if away >= settings.service_grace and self._standalone:
            log.critical("NO SERVICE for %.0f s, so the adapter plans by itself: %s", away, error)
            return True
        hands_over = away >= settings.service_grace and settings.without_service == "hand-over"
        if hands_over and isinstance(self._cluster, HasOwnScheduler):
            log.critical("NO SERVICE for %.0f s, so the cluster's own scheduler has the queue: %s", away, error)
            self._cluster.hand_over()
            return False
        log.error("no plan, so nothing is started or stopped: %s", error)
        return False

    def _cluster_was_taken_back(self, planned: Observation) -> bool:
        """A plan made while another scheduler was starting jobs is not acted on. The next one is."""
        if not (planned.handed_over and isinstance(self._cluster, HasOwnScheduler)):
            return False
        log.warning("taking the queue back from the cluster's own scheduler")
        self._cluster.take_back()
        return True

    def _say_once(self, warnings: Sequence[str], notes: Iterable[str]) -> None:
        """Log what the last epoch did not."""
        lines = dict.fromkeys(warnings, logging.WARNING) | dict.fromkeys(notes, logging.INFO)
        for line, level in lines.items():
            if line not in self._said:
                log.log(level, "%s", line)
        self._said = set(lines)


def _log_counts(plan: Plan, level: int) -> None:
    counts = len(plan.start), len(plan.preempt), len(plan.migrate), len(plan.wait)
    log.log(level, "plan: %d to start, %d to preempt, %d to move, %d waiting (%s)", *counts, plan.solver.status)


def _would_do(plan: Plan, seen: Observation) -> Iterable[str]:
    for notice in plan.notify:
        yield f"would warn {notice.job}: {notice.message}"
    for victim in plan.preempt:
        yield f"would stop {victim.job} ({victim.reason}): {victim.message}"
    for move in plan.migrate:
        yield f"would move {move.job} to {compress_hosts(move.nodes)}"
    for start in plan.start:
        yield f"would start {start.job} on {compress_hosts(start.nodes)}"
    for wait in plan.wait:
        yield f"{wait.job} would wait ({wait.reason}): {wait.message}"
    for job_id, why in seen.unplannable.items():
        yield f"{job_id} cannot be planned: {why}"
