"""Single steps on a cluster. A step that fails is logged and backed off; it never stops the loop."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace

from gpuplan.api.adapters.cluster import ClusterBusy, ClusterError, LiveCluster, Observation, Resizes
from gpuplan.api.adapters.endings import Endings
from gpuplan.api.adapters.marks import FIRST_PAUSE_AT_A_LIMIT, RUNS_SHORT, Mark, clock
from gpuplan.api.adapters.metrics import Metrics
from gpuplan.api.adapters.settings import Settings
from gpuplan.models.reading import format_duration
from gpuplan.models.schema import Job

log = logging.getLogger(__name__)


class Steps:
    """The cluster, as the parts of an epoch act on it."""

    def __init__(self, cluster: LiveCluster, settings: Settings) -> None:
        self.cluster, self.settings = cluster, settings
        self.endings, self.metrics = Endings(), Metrics()
        self._marks: dict[str, Mark] = {}

    def read(self) -> Observation:
        """Read the cluster, and note the runs that have ended. Until the next reading, its marks follow `record`."""
        seen = self.cluster.read()
        self.endings.note(seen)
        self._marks = dict(seen.marks)
        return replace(seen, marks=self._marks)

    def record(self, marks: Mapping[str, Mark]) -> set[str]:
        """Returns the ids whose marks could not be written."""
        unwritten = self.cluster.record(marks) if marks else set()
        if unwritten:
            log.warning("could not record progress on %s", ", ".join(sorted(unwritten)))
        self._marks.update((job_id, mark) for job_id, mark in marks.items() if job_id not in unwritten)
        self.metrics.marks.inc(len(marks) - len(unwritten))
        return unwritten

    def refuse(self, seen: Observation, marks: Mapping[str, Mark]) -> set[str]:
        """Back off the steps that the cluster objects to, and return their jobs' ids."""
        refused = {}
        for job_id, mark in marks.items():
            if why := self.cluster.objection(seen.by_id[job_id], mark):
                stop = mark.phase != "starting"
                refused[job_id] = spared(seen, job_id, mark, why) if stop else self.failed(seen, job_id, why)
        self.record(refused)
        return set(refused)

    def stop(self, seen: Observation, job: Job, mark: Mark) -> bool:
        """Stop a job whose stopping `mark` is already recorded."""
        try:
            self.cluster.stop(job, requeue=mark.requeue, message=mark.message)
        except ClusterBusy:
            raise
        except ClusterError as error:
            self.record({job.id: spared(seen, job.id, mark, str(error))})
            return False
        log.info("stopped %s (%s): %s", job.id, mark.reason, mark.message)
        return True

    def resize(self, seen: Observation, job: Job, mark: Mark) -> None:
        """Nothing is recorded first: whatever is left undone, a later plan sees."""
        assert isinstance(self.cluster, Resizes)
        try:
            self.cluster.resize(job, mark)
        except ClusterBusy:
            raise
        except ClusterError as error:
            self.record({job.id: spared(seen, job.id, mark, str(error))})
            return
        log.debug("resized %s (%s): %s", job.id, mark.reason, mark.message)
        if seen.mark(job.id).stop_at:
            # The next shrink has a notice of its own.
            self.record({job.id: mark.running_on().but(notified_at=None)})

    def start(self, seen: Observation, job: Job, mark: Mark) -> bool:
        """Start a job whose starting `mark` is already recorded."""
        try:
            self.cluster.start(job, mark.nodes)
        except ClusterBusy:
            raise
        except ClusterError as error:
            self.give_up(seen, job.id, str(error))
            return False
        return True

    def give_up(self, seen: Observation, job_id: str, why: str) -> None:
        """Take back a start that did not come off, and back the job off."""
        self.undo_start(job_id)
        self.record({job_id: _at_a_limit(seen, job_id) if job_id in seen.refused else self.failed(seen, job_id, why)})

    def undo_start(self, job_id: str) -> None:
        try:
            self.cluster.undo_start(job_id)
        except ClusterError as error:
            log.warning("%s could not be put back to wait; this is tried again: %s", job_id, error)

    def failed(self, seen: Observation, job_id: str, why: str) -> Mark:
        """The mark of a job that failed to launch."""
        mark = seen.mark(job_id).afresh(reason="launch_failed").backed_off(seen.now)
        message = f"{job_id} failed to launch ({why}). It is tried again after {clock(mark.not_before)}."
        log.warning("%s", message)
        return mark.but(message=message)

    def running(self, seen: Observation, job: Job, claim: Mark) -> Mark:
        """The mark of a job that runs by its starting mark, `claim`."""
        protected = claim.protected_until and claim.protected_until > seen.now
        words = [f"Protected until {clock(claim.protected_until)}." if protected else "Not protected."]
        if job.run and (queued_at := claim.queued_at or job.submitted_at):
            words.append(f"Waited {format_duration(round(max((job.run.started_at - queued_at).total_seconds(), 0)))}.")
        return Mark(
            phase="running",
            reason="running",
            message=" ".join(words),
            since=seen.now,
            protected_until=claim.protected_until,
            failures=claim.failures,
        )


def _at_a_limit(seen: Observation, job_id: str) -> Mark:
    """The mark of a job that the cluster holds back for a limit of which the snapshot knew nothing."""
    limit = seen.delays[job_id]
    mark = seen.mark(job_id).afresh(reason="limit", refused=limit).backed_off(seen.now, FIRST_PAUSE_AT_A_LIMIT)
    message = f"{job_id} is held back by the limit {limit}. It is tried in free room after {clock(mark.not_before)}."
    log.warning("%s", message)
    return mark.but(message=message)


def spared(seen: Observation, job_id: str, mark: Mark, why: str) -> Mark:
    """The mark of a victim that could not be stopped: plans go round it for a while."""
    left = mark.running_on().but(failures=mark.failures).backed_off(seen.now)
    if mark.reason == "broken_gang":
        log.info("%s has lost an instance, and is not stopped for that: %s", job_id, why)
        return left.but(reason=RUNS_SHORT)
    log.warning("%s cannot be stopped or resized, and is left alone until %s: %s", job_id, clock(left.not_before), why)
    return left
