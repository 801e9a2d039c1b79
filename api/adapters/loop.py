"""The loop that every adapter runs: read, plan, stop victims, wait, start, read back."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from gpuplan.api.adapters.cluster import Cluster, ClusterError, Observation
from gpuplan.api.adapters.execution import carry_out, finish_moves
from gpuplan.api.adapters.intents import explanations, intents
from gpuplan.api.adapters.recovery import recover
from gpuplan.api.adapters.settings import Settings
from gpuplan.api.adapters.steps import Steps
from gpuplan.api.client import Client, ServiceError
from gpuplan.models.reading import compress_hosts
from gpuplan.models.schema import Budget, Plan

log = logging.getLogger(__name__)


class Loop:
    """Holds nothing that a restart would miss: progress is in the cluster, and usage at the service."""

    def __init__(self, cluster: Cluster, client: Client, settings: Settings, halt: threading.Event | None = None):
        self._cluster = cluster
        self._client = client
        self._settings = settings
        self._steps = Steps(cluster, settings, halt or threading.Event())
        self._budgets_sent: Sequence[Budget] | None = None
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

    def _pause_after(self, plan: Plan | None) -> float:
        """The next epoch comes early if a promised date does."""
        dates = [wait.reservation.start_by for wait in plan.wait if wait.reservation] if plan else []
        soon = ((date - datetime.now(UTC)).total_seconds() for date in dates)
        return min([self._settings.interval, *(max(seconds, self._settings.poll) for seconds in soon)])

    def epoch(self) -> Plan | None:
        """Returns the epoch's plan, or None if it had no usable one; the log says why."""
        try:
            return self._apply() if self._settings.apply else self._watch()
        except ServiceError as error:
            # The service may come back with an empty database.
            self._budgets_sent = None
            log.error("no plan, so nothing is started or stopped: %s", error)
        except ClusterError as error:
            log.error("the cluster did not answer; the next epoch picks up from here: %s", error)
        return None

    def _watch(self) -> Plan:
        seen = self._cluster.read()
        plan = self._plan(seen)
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
        plan = self._plan(planned)
        self._say_once([*planned.warnings, *plan.warnings], ())
        acts = bool(plan.start or plan.preempt or plan.migrate)
        seen = self._cluster.read() if acts else planned
        age = time.monotonic() - read_at
        if age > self._settings.max_plan_age:
            log.error("the plan is stale, so nothing is done: it is %.1f s old, over --max-plan-age", age)
            return None
        if not self._cluster.leading():
            return None
        carry_out(self._steps, seen, intents(plan, planned, seen))
        self._steps.record(explanations(plan, seen))
        return plan

    def _settle(self) -> tuple[float, Observation]:
        """Read the cluster, and again after each kind of unfinished business."""
        read_at, seen = time.monotonic(), self._cluster.read()
        if self._cluster.tend():
            read_at, seen = time.monotonic(), self._cluster.read()
        for finish in (recover, finish_moves):
            if finish(self._steps, seen):
                read_at, seen = time.monotonic(), self._cluster.read()
        return read_at, seen

    def _plan(self, seen: Observation) -> Plan:
        settings = self._settings
        self._send_budgets(seen)
        plan = self._client.plan_cluster(
            settings.name,
            now=seen.now,
            nodes=list(seen.nodes),
            jobs=seen.planner_jobs(),
            engine=settings.engine,
            time_limit=settings.time_limit,
            dry_run=not settings.apply,
        )
        log.log(
            logging.INFO if not settings.apply or plan.start or plan.preempt or plan.migrate else logging.DEBUG,
            "plan: %d to start, %d to preempt, %d to move, %d waiting (%s)",
            *(len(plan.start), len(plan.preempt), len(plan.migrate), len(plan.wait)),
            plan.solver.status,
        )
        return plan

    def _send_budgets(self, seen: Observation) -> None:
        """A tree or policy that the adapter does not have keeps its value at the service."""
        settings = self._settings
        budgets = list(seen.budgets if settings.budgets is None else settings.budgets)
        if budgets == self._budgets_sent:
            return
        try:
            if settings.apply or not self._in_use():
                self._client.put_cluster(settings.name, budgets=budgets or None, policy=settings.policy)
        except ServiceError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            log.warning("this token may not change budgets, so those at the service stay: %s", error)
        self._budgets_sent = budgets

    def _in_use(self) -> bool:
        """Whether plans have been stored under this name: a watcher must not change what another adapter applies."""
        try:
            return bool(self._client.cluster(self._settings.name).get("last_epoch"))
        except ServiceError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return False

    def _say_once(self, warnings: Sequence[str], notes: Iterable[str]) -> None:
        """Log what the last epoch did not."""
        lines = dict.fromkeys(warnings, logging.WARNING) | dict.fromkeys(notes, logging.INFO)
        for line, level in lines.items():
            if line not in self._said:
                log.log(level, "%s", line)
        self._said = set(lines)


def _would_do(plan: Plan, seen: Observation) -> Iterable[str]:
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
