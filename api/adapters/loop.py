"""The loop that every adapter runs. An event wakes it; it reads, plans, takes the steps that are ready, and sleeps."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime

from gpuplan.api.adapters.alarm import Alarm
from gpuplan.api.adapters.arrivals import Arrivals
from gpuplan.api.adapters.cluster import ClusterError, LiveCluster, Observation
from gpuplan.api.adapters.execution import carry_out
from gpuplan.api.adapters.explanations import Explainer, Explanations, explanations, promises_changed
from gpuplan.api.adapters.intents import intents
from gpuplan.api.adapters.planning import Planning
from gpuplan.api.adapters.recovery import recover
from gpuplan.api.adapters.settings import Settings
from gpuplan.api.adapters.standalone import Planner
from gpuplan.api.adapters.steps import Steps
from gpuplan.api.client import Client, ServiceError
from gpuplan.models.collector import collector_paused
from gpuplan.models.reading import compress_hosts
from gpuplan.models.schema import Plan
from gpuplan.planner.carry.handover import Handover

log = logging.getLogger(__name__)

LONGEST_POLL = 2.0


@dataclass(frozen=True)
class _Epoch:
    planned: Observation
    plan: Plan
    stands_until: float
    """By the wall clock, if nothing happens."""


class Loop:
    """Holds nothing that a restart would miss: progress is in the cluster, and usage at the service."""

    def __init__(
        self, cluster: LiveCluster, client: Client, settings: Settings, planner: Planner | None = None
    ) -> None:
        """`planner` makes the plans while the service is away. With none, the adapter waits for it."""
        self._cluster = cluster
        self._settings = settings
        self._steps = Steps(cluster, settings)
        self._planning = Planning(self._steps, client, planner)
        self._arrivals = Arrivals(self._steps)
        self._explainer = Explainer(self._steps)
        self._alarm = Alarm()
        self._halted = False
        self._last: _Epoch | None = None
        self._event_at = 0.0
        self._poll = settings.poll
        self._said: set[str] = set()
        self.metrics = self._steps.metrics

    def run(self) -> None:
        """Plan after each event, and at least once an interval, until halted."""
        with self._cluster.follow(self._alarm.ring) if self._settings.apply else nullcontext():
            pause = 0.0
            while True:
                self._event_at = self._alarm.wait(pause) or time.time()
                if self._halted:
                    return
                try:
                    plan = self._attempt(self._turn)
                except Exception:
                    # Nothing starts while the adapter is away, and whatever caused this may soon leave the queue.
                    log.exception("the epoch failed; the next one picks up from here")
                    plan = None
                self._last = self._last if plan else None
                pause = self._pause()

    def halt(self) -> None:
        """End `run` or `epoch` once the steps in hand are taken. A signal handler may call this."""
        self._halted = True
        self._alarm.ring()

    def epoch(self) -> Plan | None:
        """Make one plan, and see its starts through. None if there was no usable plan; the log says why."""
        self._event_at = time.time()
        return self._attempt(self._single_epoch)

    def _attempt(self, apply: Callable[[], Plan | None]) -> Plan | None:
        try:
            if not self._settings.apply:
                return self._watch()
            if self._cluster.leading():
                return apply()
            log.info("another adapter leads this cluster: standing by")
        except ServiceError as error:
            log.error("no plan, so nothing is started or stopped: %s", error)
        except ClusterError as error:
            log.error("the cluster did not answer; the next epoch picks up from here: %s", error)
        return None

    @collector_paused()
    def _turn(self) -> Plan | None:
        """Returns the plan that is in force."""
        began, seen = time.monotonic(), self._carry_on()
        last, urgent, reading = self._last, False, time.monotonic() - began
        if last is None or time.time() >= last.stands_until or seen.differs_from(last.planned):
            if (taken := self._take_epoch(seen, whole=False)) is None:
                return None
            last, seen = taken
            self.metrics.epoch_seconds.observe(time.monotonic() - began)
            urgent = promises_changed(last.plan, seen)
        if urgent or time.monotonic() >= self._explainer.due_at:
            self._explain(seen, reading)
        return last.plan

    def _single_epoch(self) -> Plan | None:
        if (taken := self._take_epoch(self._carry_on(), whole=True)) is None:
            return None
        last, seen = taken
        arrivals, deadline = self._arrivals, time.monotonic() + self._settings.stop_wait
        while arrivals.launched or (arrivals.waiting and time.monotonic() < deadline):
            self._event_at = self._alarm.wait(self._next_poll()) or time.time()
            if self._halted or not self._cluster.leading():
                return last.plan
            seen = self._steps.read()
            arrivals.read_back(seen)
            arrivals.launch(seen, self._event_at)
        if arrivals.waiting:
            log.info("still waiting for room to be freed: %s", ", ".join(sorted(arrivals.waiting)))
        self._explain(seen)
        return last.plan

    def _carry_on(self) -> Observation:
        """Read the cluster, and take each step that needs no new plan."""
        seen = self._steps.read()
        if self._cluster.tend():
            seen = self._steps.read()
        launching = set(self._arrivals.launched)
        self._arrivals.read_back(seen)
        given_up = seen.launching & launching - self._arrivals.launched
        if recover(self._steps, seen, launching) or given_up:
            seen = self._steps.read()
        self._arrivals.launch(seen, self._event_at)
        return seen

    def _take_epoch(self, planned: Observation, *, whole: bool) -> tuple[_Epoch, Observation] | None:
        """Plan, and take the steps that are ready. Returns the epoch, and the reading that they were taken on."""
        steps, arrivals = self._steps, self._arrivals
        shown = arrivals.as_planned(planned)
        if (plan := self._planning.plan(shown, whole=whole)) is None:
            return None
        if self._planning.took_back(planned):
            self._last = _Epoch(planned, plan, stands_until=0)
            return self._last, planned
        changed = plan.acts if self._last is None else planned.differs_from(self._last.planned)
        _log_counts(plan, shown, logging.INFO if plan.acts and changed else logging.DEBUG)
        self._say_once([*planned.warnings, *plan.warnings], ())
        seen = steps.read() if plan.acts else planned
        if (age := time.time() - planned.now.timestamp()) > self._settings.max_plan_age:
            log.error("the plan is stale, so nothing is done: it is %.1f s old, over --max-plan-age", age)
            return None
        if not self._cluster.leading():
            return None
        marks = intents(plan, planned, seen, arrivals.not_arrived(planned))
        arrivals.withdraw(seen, {victim.job for victim in plan.preempt} - Handover(plan).put_off.keys())
        arrivals.expect(planned, carry_out(steps, seen, plan, marks, self._planning.policy))
        arrivals.launch(seen, self._event_at)
        self._explainer.note(changed=changed)
        if changed:
            self._poll = self._settings.poll
        dates = [date.timestamp() for date in _dates(plan, seen) if date > plan.now]
        overtaken = seen is not planned and seen.differs_from(planned)
        self._last = _Epoch(planned, plan, 0 if overtaken else min([time.time() + self._settings.interval, *dates]))
        return self._last, seen

    def _explain(self, seen: Observation, reading: float = 0) -> None:
        def compare() -> Explanations:
            plan = self._planning.whole_plan()
            return explanations(plan, seen, self._planning.expected_starts(plan))

        try:
            self._explainer.explain(compare, lambda: self._alarm.rung, reading)
        except ServiceError as error:
            log.warning("the waiting jobs keep their old reasons: %s", error)

    def _pause(self) -> float:
        """Until the next plan or the next explanations are due. No event need tell that a job has begun to run."""
        if self._last is None:
            return self._settings.interval
        pauses = [self._last.stands_until - time.time(), self._explainer.due_at - time.monotonic()]
        return min([*pauses, self._next_poll()] if self._arrivals.launched or self._arrivals.waiting else pauses)

    def _next_poll(self) -> float:
        """Reading a large cluster is work for its controller too."""
        pause, self._poll = self._poll, min(self._poll * 1.5, LONGEST_POLL)
        return pause

    def _watch(self) -> Plan:
        seen = self._cluster.read()
        plan = self._planning.dry_run(seen)
        _log_counts(plan, seen, logging.INFO)
        self._say_once([*seen.warnings, *plan.warnings], _would_do(plan, seen))
        return plan

    def _say_once(self, warnings: Sequence[str], notes: Iterable[str]) -> None:
        """Log what the last epoch did not."""
        lines = dict.fromkeys(warnings, logging.WARNING) | dict.fromkeys(notes, logging.INFO)
        for line, level in lines.items():
            if line not in self._said:
                log.log(level, "%s", line)
        self._said = set(lines)


def _dates(plan: Plan, seen: Observation) -> Iterator[datetime]:
    """The times at which a plan may differ though nothing has happened."""
    yield from (wait.reservation.start_by for wait in plan.wait if wait.reservation)
    yield from Handover(plan).put_off.values()
    yield from (job.not_before for job in seen.jobs if job.not_before)
    yield from (mark.not_before for mark in seen.marks.values() if mark.not_before)


def _log_counts(plan: Plan, seen: Observation, level: int) -> None:
    waiting = sum(job.run is None for job in seen.jobs) - len(plan.start)
    resizes = f" {len(plan.resize)} to resize," if plan.resize else ""
    counts = len(plan.start), len(plan.preempt), len(plan.migrate), resizes, waiting
    log.log(level, "plan: %d to start, %d to preempt, %d to move,%s %d waiting (%s)", *counts, plan.solver.status)


def _would_do(plan: Plan, seen: Observation) -> Iterable[str]:
    for notice in plan.notify:
        yield f"would warn {notice.job}: {notice.message}"
    for victim in plan.preempt:
        yield f"would stop {victim.job} ({victim.reason}): {victim.message}"
    for move in plan.migrate:
        yield f"would move {move.job} to {compress_hosts(move.nodes)}"
    for resize in plan.resize:
        yield f"would resize {resize.job} ({resize.reason}): {resize.message}"
    for start in plan.start:
        yield f"would start {start.job} on {compress_hosts(start.nodes)}"
    for wait in plan.wait:
        yield f"{wait.job} would wait ({wait.reason}): {wait.message}"
    for job_id, why in seen.unplannable.items():
        yield f"{job_id} cannot be planned: {why}"
