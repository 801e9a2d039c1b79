"""Single steps on a cluster. A step that fails is logged and backed off; it never stops the loop."""

from __future__ import annotations

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass

from gpuplan.api.adapters.cluster import Cluster, ClusterError, Observation
from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.settings import Settings
from gpuplan.models.schema import Job

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Steps:
    cluster: Cluster
    settings: Settings
    halt: threading.Event

    def record(self, marks: Mapping[str, Mark]) -> set[str]:
        """Returns the ids whose marks could not be written."""
        unwritten = self.cluster.record(marks) if marks else set()
        if unwritten:
            log.warning("could not record progress on %s", ", ".join(sorted(unwritten)))
        return unwritten

    def refuse(self, seen: Observation, marks: Mapping[str, Mark]) -> set[str]:
        """Back off the steps that the cluster objects to, and return their jobs' ids."""
        refused = {}
        for job_id, mark in marks.items():
            if why := self.cluster.objection(seen.by_id[job_id], mark):
                stop = mark.phase == "stopping"
                refused[job_id] = _spared(seen, job_id, mark, why) if stop else self.failed(seen, job_id, why)
        self.record(refused)
        return set(refused)

    def stop(self, seen: Observation, job: Job, mark: Mark) -> bool:
        """Stop a job whose stopping `mark` is already recorded."""
        try:
            self.cluster.stop(job, requeue=mark.requeue, message=mark.message)
        except ClusterError as error:
            self.record({job.id: _spared(seen, job.id, mark, str(error))})
            return False
        log.info("stopped %s (%s): %s", job.id, mark.reason, mark.message)
        return True

    def start(self, seen: Observation, job: Job, mark: Mark) -> bool:
        """Start a job whose starting `mark` is already recorded."""
        try:
            self.cluster.start(job, mark.nodes)
        except ClusterError as error:
            self.give_up(seen, job.id, str(error))
            return False
        return True

    def give_up(self, seen: Observation, job_id: str, why: str) -> None:
        self.undo_start(job_id)
        self.record({job_id: self.failed(seen, job_id, why)})

    def undo_start(self, job_id: str) -> None:
        try:
            self.cluster.undo_start(job_id)
        except ClusterError as error:
            log.warning("%s could not be put back to wait; this is tried again: %s", job_id, error)

    def failed(self, seen: Observation, job_id: str, why: str) -> Mark:
        mark = Mark(reason="launch_failed", failures=seen.mark(job_id).failures).backed_off(seen.now)
        message = f"{job_id} failed to launch ({why}). It is tried again after {_clock(mark)}."
        log.warning("%s", message)
        return mark.but(message=message)

    def running(self, seen: Observation, claim: Mark) -> Mark:
        protected = claim.protected_until and claim.protected_until > seen.now
        return Mark(
            phase="running",
            reason="running",
            message=f"Protected until {claim.protected_until:%F %T %Z}." if protected else "Not protected.",
            since=seen.now,
            protected_until=claim.protected_until,
            failures=claim.failures,
        )


def _spared(seen: Observation, job_id: str, mark: Mark, why: str) -> Mark:
    spared = Mark(phase="running", since=mark.since, protected_until=mark.protected_until, failures=mark.failures)
    spared = spared.backed_off(seen.now)
    log.warning("%s cannot be stopped, and is left alone until %s: %s", job_id, _clock(spared), why)
    return spared


def _clock(mark: Mark) -> str:
    return f"{mark.not_before:%F %T %Z}"
