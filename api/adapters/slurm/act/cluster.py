"""Slurm as the loop drives it. A waiting job is held; it starts by being barred from every other node, and released."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice

from gpuplan.api.adapters.cluster import ClusterError, Observation
from gpuplan.api.adapters.marks import Mark, clock
from gpuplan.api.adapters.slurm.act import between_plans, cpu_jobs, hand_over
from gpuplan.api.adapters.slurm.act.lease import Lease
from gpuplan.api.adapters.slurm.act.pinning import pin_fields
from gpuplan.api.adapters.slurm.act.writer import JobWriter, for_each
from gpuplan.api.adapters.slurm.jobs import signals
from gpuplan.api.adapters.slurm.jobs.admin_comment import read_stamp
from gpuplan.api.adapters.slurm.jobs.dependencies import Dependencies
from gpuplan.api.adapters.slurm.jobs.submissions import submissions
from gpuplan.api.adapters.slurm.jobs.terms import SiteTerms, moment
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.slurm.read.events import following
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.translate.exclusive import with_gpus_implied
from gpuplan.api.adapters.slurm.translate.observe import observe_queue
from gpuplan.models.collector import collector_paused
from gpuplan.models.reading import compress_hosts, expand_hosts
from gpuplan.models.schema import Job

log = logging.getLogger(__name__)

TOP_PRIORITY = 2**32 - 3
"""The highest that Slurm takes. A started job gets it, so that no job that Slurm ranks higher keeps it pending."""


class SlurmCluster:
    """A `Cluster` that `HasOwnScheduler`."""

    def __init__(
        self, slurm: Slurm, adopt: bool | None = False, chosen: SiteTerms | None = None, lease: Lease | None = None
    ) -> None:
        """`adopt` is as for `submissions`. With a `lease`, it acts only while it holds that."""
        self._slurm = slurm
        self._adopt = adopt
        self._chosen = chosen or SiteTerms()
        self._lease = lease
        self._state = State(moment(0), [], [])
        self._seen = Observation(moment(0), [], [])
        self._writer = JobWriter(slurm, [])
        self._contested: set[str] = set()
        self._marks: dict[str, Mark] = {}
        """With those written since the last reading."""

    @collector_paused()
    def read(self) -> Observation:
        self._state = state = with_gpus_implied(self._slurm.state())
        if read_stamp.cache_info().currsize > 3 * len(state.jobs):
            # Every rewrite of a stamp leaves the old one behind.
            read_stamp.cache_clear()
        queue = submissions(state.jobs, self._adopt)
        self._seen = seen = observe_queue(state, queue, self._chosen)
        self._writer, self._marks = JobWriter(self._slurm, queue), dict(seen.marks)
        self._contested = cpu_jobs.contested_nodes(seen, queue, state.nodes)
        return seen

    def follow(self, ring: Callable[[], None]) -> AbstractContextManager[None]:
        return following(self._slurm, ring)

    def leading(self) -> bool:
        return self._lease is None or self._lease.held()

    def tend(self) -> bool:
        return between_plans.tend(self._slurm, self._writer, self._state) or self._keep_rooms()

    def objection(self, job: Job, mark: Mark) -> str | None:
        """Slurm has no dry run for these steps. What it would refuse is kept out of the snapshot instead."""
        return None

    def record(self, marks: Mapping[str, Mark]) -> set[str]:
        own = [job_id for job_id, mark in marks.items() if job_id in self._writer.jobs or _is_personal(mark)]
        unwritten = for_each(lambda job_id: self._write_mark(job_id, marks[job_id]), own)
        self._explain_arrays({job_id: marks[job_id] for job_id in marks.keys() - set(own)})
        self._marks.update((job_id, mark) for job_id, mark in marks.items() if job_id not in unwritten)
        if any(mark.phase == "waiting" or mark.after for mark in marks.values()):
            self._keep_rooms()
        return unwritten

    def notify(self, job: Job, *, stop_at: datetime, message: str) -> None:
        lead, site = self._writer.job(job.id).lead, self._state.site
        commands = signals.warning_commands(lead, job.id, site.grace(lead.partition, lead.qos))
        # Only the hook keeps an exit on the signal from counting as the end. An array remembers its exit code anyway.
        dependents = Dependencies(self._state.jobs).on(lead) if commands else set()
        if "array" in dependents or (dependents and not (site.has_hooks and job.resumable)):
            log.warning("%s gets no signal: if it exited, the jobs that wait for it would take it as finished", job.id)
            commands = []
        for command in commands:
            self._slurm.run(*command)
        fate = "goes back to the queue" if job.resumable else "is cancelled"
        self._tell(job, f"This job {fate} at {clock(stop_at)}. {message}")

    def stop(self, job: Job, *, requeue: bool, message: str) -> None:
        if requeue:
            self._slurm.run("scontrol", "requeuehold", job.id)
        else:
            self._tell(job, f"This job is cancelled now. {message}")
            self._slurm.run("scancel", job.id)

    def start(self, job: Job, nodes: Sequence[str]) -> None:
        writer = self._writer
        if not writer.is_held(job.id) and writer.stamp(job.id).room == compress_hosts(nodes):
            writer.write(job.id, lambda stamp: replace(stamp, room=""))
        else:
            self._release_onto(job, nodes)
        writer.rank(job.id, TOP_PRIORITY)
        self._marks.pop(job.id, None)

    def undo_start(self, job_id: str) -> None:
        self._writer.hold(job_id)
        if self._writer.job(job_id).stamp is None:
            self._writer.write(job_id, lambda stamp: stamp)

    def hand_over(self) -> None:
        hand_over.hand_over(self._writer)

    def take_back(self) -> None:
        hand_over.take_back(self._writer)

    def _tell(self, job: Job, words: str) -> None:
        """This reaches the job's output or terminal, where it has one that listens."""
        with suppress(ClusterError):
            self._slurm.run("scontrol", "notify", str(self._writer.job(job.id).lead.job_id), words)

    def _release_onto(self, job: Job, nodes: Sequence[str], room: str = "") -> None:
        writer, left = self._writer, iter(nodes)
        if not writer.is_held(job.id):
            writer.hold(job.id)
        parts = zip(writer.job(job.id).parts, job.parts, strict=True)
        fields = [pin_fields(part, list(islice(left, shape.instances)), self._state.nodes) for part, shape in parts]
        writer.pin(job.id, fields, room)
        writer.release(job.id)

    def _keep_rooms(self) -> bool:
        """Release the jobs for which Slurm is to keep room, and hold those for which it no longer is."""
        writer = self._writer
        keeping = {job_id for job_id, job in writer.jobs.items() if job.keeps_room} | writer.written.keys()
        known = (job_id for job_id in keeping if job_id in self._seen.by_id and not writer.is_held(job_id))
        kept = {job_id: room for job_id in known if (room := writer.stamp(job_id).room)}
        nodes_kept = (node for room in kept.values() for node in expand_hosts(room))
        wanted = cpu_jobs.rooms_to_keep(self._seen, self._marks, self._contested, nodes_kept)
        # One whose start is under way is left to that.
        over = [job_id for job_id in kept if job_id not in wanted and not _is_starting(self._marks.get(job_id))]
        due = [job_id for job_id, nodes in wanted.items() if kept.get(job_id) != compress_hosts(nodes)]

        def keep(job_id: str) -> None:
            self._release_onto(self._seen.by_id[job_id], wanted[job_id], compress_hosts(wanted[job_id]))
            writer.rank(job_id, TOP_PRIORITY - 1)

        def give_up(job_id: str) -> None:
            writer.hold(job_id)
            writer.write(job_id, lambda stamp: replace(stamp, room=""))

        return len(for_each(give_up, over) | for_each(keep, due)) < len(over) + len(due)

    def _write_mark(self, job_id: str, mark: Mark) -> None:
        self._writer.write(job_id, partial(between_plans.marked, mark))

    def _explain_arrays(self, marks: Mapping[str, Mark]) -> None:
        """Writing to one task would give it a record of its own, so waiting tasks share the mark of their first."""
        writer = self._writer
        split = {handle.partition("_")[0] for handle in writer.written if handle not in writer.jobs}
        by_array = {job_id.partition("_")[0]: mark for job_id, mark in marks.items()}
        shared = {
            writer.arrays[array].handle: by_array[array] for array in by_array.keys() & writer.arrays.keys() - split
        }
        for_each(lambda handle: self._write_mark(handle, shared[handle]), shared)


def _is_personal(mark: Mark) -> bool:
    return bool(mark.phase != "waiting" or mark.nodes or mark.failures)


def _is_starting(mark: Mark | None) -> bool:
    return mark is not None and mark.phase == "starting" and not mark.after
