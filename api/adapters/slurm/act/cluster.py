"""Slurm as the loop drives it. A waiting job is held; it starts by being barred from every other node, and released."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice

from gpuplan.api.adapters.cluster import ClusterError, Observation
from gpuplan.api.adapters.marks import Mark, clock
from gpuplan.api.adapters.slurm.act import between_plans
from gpuplan.api.adapters.slurm.act.lease import Lease
from gpuplan.api.adapters.slurm.act.pinning import pin_fields
from gpuplan.api.adapters.slurm.jobs import signals
from gpuplan.api.adapters.slurm.jobs.admin_comment import Stamp, read_stamp
from gpuplan.api.adapters.slurm.jobs.submissions import Submission, submissions
from gpuplan.api.adapters.slurm.jobs.terms import moment
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.slurm.read.events import following
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.translate.observe import observe_queue
from gpuplan.models.collector import collector_paused
from gpuplan.models.schema import Job

log = logging.getLogger(__name__)

PARALLEL_CALLS = 4
CHORES_PER_EPOCH = 300
TOP_PRIORITY = 2**32 - 3
"""The highest that Slurm takes. A released job gets it, so that no job that Slurm ranks higher keeps it pending."""


class SlurmCluster:
    """A `Cluster` that `HasOwnScheduler`."""

    def __init__(
        self, slurm: Slurm, adopt: bool | None = False, min_runtime: float = 0.0, lease: Lease | None = None
    ) -> None:
        """`adopt` and `min_runtime` are as for `observe`. With a `lease`, it acts only while it holds that."""
        self._slurm = slurm
        self._adopt = adopt
        self._min_runtime = min_runtime
        self._lease = lease
        self._state = State(moment(0), [], [])
        self._jobs: dict[str, Submission] = {}
        self._arrays: dict[str, Submission] = {}
        # What has been done since the last reading: stamps by the handles of records, and holds by those of jobs.
        self._written: dict[str, Stamp] = {}
        self._held: dict[str, bool] = {}

    @collector_paused()
    def read(self) -> Observation:
        self._state = self._slurm.state()
        if read_stamp.cache_info().currsize > 3 * len(self._state.jobs):
            # Every rewrite of a stamp leaves the old one behind.
            read_stamp.cache_clear()
        queue = submissions(self._state.jobs, self._adopt)
        self._jobs = {job.handle: job for job in queue if job.managed}
        self._arrays = {str(job.lead.array_job_id): job for job in self._jobs.values() if job.lead.array_task_string}
        self._written, self._held = {}, {}
        return observe_queue(self._state, queue, self._min_runtime)

    def follow(self, ring: Callable[[], None]) -> AbstractContextManager[None]:
        return following(self._slurm, ring)

    def leading(self) -> bool:
        return self._lease is None or self._lease.held()

    def tend(self) -> bool:
        lost = [job.handle for job in self._jobs.values() if between_plans.left_when_warned(job)]
        for handle in lost:
            log.info("%s exited when it was warned: putting it back in the queue", handle)
        failed = self._each(partial(self._slurm.run, "scontrol", "requeuehold"), lost)
        due = (
            (job.handle, change)
            for job in self._jobs.values()
            if (change := between_plans.restamp(job, self._state.now))
        )
        changes = dict(islice(due, CHORES_PER_EPOCH))
        failed |= self._each(lambda handle: self._write(handle, changes[handle]), changes)
        return len(failed) < len(lost) + len(changes)

    def objection(self, job: Job, mark: Mark) -> str | None:
        """Slurm has no dry run for these steps. What it would refuse is kept out of the snapshot instead.

        In a long queue, an owner's hold may not have been read yet, and a release would lift it.
        """
        queue = self._slurm.queue
        if mark.phase != "starting" or not queue.is_long:
            return None
        read = {part.job_id: part.extra for part in self._job(job.id).parts}
        with suppress(ClusterError):
            if changed := [i for i, part in queue.named(read).items() if read.get(i, part.extra) != part.extra]:
                queue.doubt(changed[0])
                return "its owner has just changed it"
        return None

    def record(self, marks: Mapping[str, Mark]) -> set[str]:
        own = [job_id for job_id, mark in marks.items() if job_id in self._jobs or _is_personal(mark)]
        unwritten = self._each(lambda job_id: self._write_mark(job_id, marks[job_id]), own)
        self._explain_arrays({job_id: marks[job_id] for job_id in marks.keys() - set(own)})
        return unwritten

    def notify(self, job: Job, *, stop_at: datetime, message: str) -> None:
        lead = self._job(job.id).lead
        for command in signals.warning_commands(lead, job.id, self._state.site.grace(lead.partition, lead.qos)):
            self._slurm.run(*command)
        # This reaches the job's output or terminal, where it has one that listens.
        with suppress(ClusterError):
            self._slurm.run("scontrol", "notify", str(lead.job_id), f"This job stops at {clock(stop_at)}. {message}")

    def stop(self, job: Job, *, requeue: bool, message: str) -> None:
        if requeue:
            self._slurm.run("scontrol", "requeuehold", job.id)
        else:
            self._slurm.run("scancel", job.id)

    def start(self, job: Job, nodes: Sequence[str]) -> None:
        submission, left = self._job(job.id), iter(nodes)
        for part, shape in zip(submission.parts, job.parts, strict=True):
            handle = part.id if part.het_job_id else job.id
            stamp = self._stamp(submission, handle)
            if stamp.excluded is None:
                stamp = replace(stamp, excluded=part.excluded_nodes)
            self._update(handle, stamp, *pin_fields(part, list(islice(left, shape.instances)), self._state.nodes))
        self._held[job.id] = False
        self._slurm.run("scontrol", "release", job.id)
        # Slurm takes no priority for a held job. By now this one may have started, or even finished.
        with suppress(ClusterError):
            self._slurm.run("scontrol", "update", f"JobId={job.id}", f"Priority={TOP_PRIORITY}")

    def undo_start(self, job_id: str) -> None:
        job = self._job(job_id)
        self._slurm.run("scontrol", "uhold", job_id)
        self._held[job_id] = True
        if job.stamp is None:
            self._write(job_id, lambda stamp: stamp)

    def hand_over(self) -> None:
        """The stamp comes first, so that the release is never taken for an operator's."""

        def release(handle: str) -> None:
            self._write(handle, lambda stamp: replace(stamp, mark=_for_slurm(stamp.mark), handed_over=True))
            self._slurm.run("scontrol", "release", handle)

        waiting = (job for job in self._jobs.values() if job.lead.pending and not job.holds_nodes)
        self._each(release, [job.handle for job in waiting if not (job.held_by_person or job.released)])

    def take_back(self) -> None:
        def hold(handle: str) -> None:
            if not self._jobs[handle].held_by_person:
                self.undo_start(handle)
            self._write(handle, lambda stamp: replace(stamp, mark=stamp.mark.afresh(), handed_over=False))

        waiting = (job for job in self._jobs.values() if job.lead.pending)
        self._each(hold, [job.handle for job in waiting if job.stamp and job.stamp.handed_over])

    def _each(self, step: Callable[[str], object], handles: Iterable[str]) -> set[str]:
        """Take a step for each of some jobs. Returns those for which it failed."""

        def failure(handle: str) -> str | None:
            try:
                step(handle)
            except ClusterError as error:
                log.warning("%s: %s", handle, error)
                return handle
            return None

        with ThreadPoolExecutor(PARALLEL_CALLS) as pool:
            return set(filter(None, pool.map(failure, handles)))

    def _job(self, job_id: str) -> Submission:
        """A task that has no record of its own is known by its array's."""
        job = self._jobs.get(job_id) or self._arrays.get(job_id.partition("_")[0])
        if job is None:
            raise ClusterError(f"{job_id} has left the queue")
        return job

    def _stamp(self, job: Submission, handle: str) -> Stamp:
        """That of one record. All the components of a job have the same mark, and each its own list of nodes."""
        if handle in self._written:
            return self._written[handle]
        part = next((part for part in job.parts if part.id == handle), job.lead)
        shared = job.stamp or Stamp()
        stamp = read_stamp(part.admin_comment) or replace(shared, excluded=None, earlier=part.admin_comment)
        return replace(stamp, submitted=stamp.submitted or part.submit_time)

    def _update(self, handle: str, stamp: Stamp, *fields: str) -> None:
        self._slurm.run("scontrol", "update", f"JobId={handle}", *fields, f"AdminComment={stamp.encode()}")
        self._written[handle] = stamp

    def _write(self, job_id: str, change: Callable[[Stamp], Stamp]) -> None:
        """Change the stamp on each of a job's records."""
        job = self._job(job_id)
        held = self._held.get(job_id, not job.released) and not job.holds_nodes
        for part in job.parts:
            handle = part.id if part.het_job_id else job_id
            stamp = change(self._stamp(job, handle))
            if held and stamp.mark.phase == "waiting" and stamp.excluded is not None:
                # The owner may edit the list again, and Slurm would not be bound by an old plan if it took over.
                self._update(handle, replace(stamp, excluded=None), f"ExcNodeList={stamp.excluded}")
            else:
                self._update(handle, stamp)

    def _write_mark(self, job_id: str, mark: Mark) -> None:
        self._write(job_id, lambda stamp: replace(stamp, mark=mark, handed_over=False, ineligible=False))

    def _explain_arrays(self, marks: Mapping[str, Mark]) -> None:
        """Writing to one task would give it a record of its own, so waiting tasks share the mark of their first."""
        split = {handle.partition("_")[0] for handle in self._written if handle not in self._jobs}
        by_array = {job_id.partition("_")[0]: mark for job_id, mark in marks.items()}
        shared = {
            self._arrays[array].handle: by_array[array] for array in by_array.keys() & self._arrays.keys() - split
        }
        self._each(lambda handle: self._write_mark(handle, shared[handle]), shared)


def _is_personal(mark: Mark) -> bool:
    return bool(mark.phase != "waiting" or mark.nodes or mark.failures)


def _for_slurm(mark: Mark) -> Mark:
    return mark.afresh(reason="handed_over", message="The planner is away, so Slurm's own scheduler starts this job.")
