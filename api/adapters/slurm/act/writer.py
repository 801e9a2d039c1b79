"""Changing jobs with `scontrol`: their stamps, their holds and their nodes."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.slurm.jobs.admin_comment import Stamp, pinned_fields, read_stamp
from gpuplan.api.adapters.slurm.jobs.gpus import gres_requests, total_gpus
from gpuplan.api.adapters.slurm.jobs.submissions import Submission
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.slurm.read.notes import noted
from gpuplan.api.adapters.slurm.read.records import JobRecord

log = logging.getLogger(__name__)

PARALLEL_CALLS = 4
Change = Callable[[Stamp], Stamp]


class JobWriter:
    """Acts on the jobs of one reading, and remembers what it has done to them. Its steps may raise `ClusterError`."""

    def __init__(self, slurm: Slurm, queue: Sequence[Submission]) -> None:
        self._slurm = slurm
        self.jobs = {job.handle: job for job in queue if job.managed or job.stamp}
        self.arrays = {str(job.lead.array_job_id): job for job in self.jobs.values() if job.lead.array_task_string}
        self.written: dict[str, Stamp] = {}
        """By the handles of records."""
        self._held: dict[str, bool] = {}

    def job(self, job_id: str) -> Submission:
        """A task that has no record of its own is known by its array's."""
        job = self.jobs.get(job_id) or self.arrays.get(job_id.partition("_")[0])
        if job is None:
            raise ClusterError(f"{job_id} has left the queue")
        return job

    def stamp(self, job_id: str) -> Stamp:
        """As it is now."""
        return self._stamp(self.job(job_id), *self.records(job_id)[0])

    def records(self, job_id: str) -> list[tuple[JobRecord, str]]:
        """Each of a job's records, with what names it alone."""
        return [(part, part.id if part.het_job_id else job_id) for part in self.job(job_id).parts]

    def is_held(self, job_id: str) -> bool:
        """Whether it waits, and Slurm cannot start it."""
        job = self.job(job_id)
        return self._held.get(job_id, not job.released) and not job.holds_nodes

    def write(self, job_id: str, change: Change) -> None:
        """Change the stamp on each of a job's records. One that is held and waits gets its owner's settings back."""
        job, held = self.job(job_id), self.is_held(job_id)
        for part, handle in self.records(job_id):
            stamp, fields = change(self._stamp(job, part, handle)), []
            if held and stamp.mark.phase == "waiting":
                fields += [] if stamp.excluded is None else [f"ExcNodeList={stamp.excluded}"]
                fields += [f"Nice={part.nice or stamp.nice}"] if stamp.nice else []
                fields += stamp.size
                stamp = replace(stamp, excluded=None, nice=0, room="", size=())
            self._write_record(part, handle, stamp, *fields)

    def pin(self, job_id: str, fields: Sequence[Sequence[str]], room: str = "") -> None:
        """Give each of a held job's records its `fields`, which choose its nodes."""
        job = self.job(job_id)
        for (part, handle), own in zip(self.records(job_id), fields, strict=True):
            stamp = self._stamp(job, part, handle)
            excluded = part.excluded_nodes if stamp.excluded is None else stamp.excluded
            ranged = part.max_nodes > part.fewest_nodes and any(field.startswith("NumNodes=") for field in own)
            size = stamp.size or ((f"NumNodes={part.fewest_nodes}-{part.max_nodes}", f"NumCPUs={part.cpus}") * ranged)
            pinned = replace(stamp, excluded=excluded, nice=part.nice or stamp.nice, room=room, size=size)
            self._write_record(part, handle, pinned, *own)

    def hold(self, job_id: str) -> None:
        """As its owner would."""
        self._slurm.run("scontrol", "uhold", job_id)
        self._held[job_id] = True

    def release(self, job_id: str) -> None:
        """Slurm 24.11 cuts the tasks of a job with `--ntasks-per-gpu` at a release, so that waits to get them back."""
        fragile = [(part, handle) for part, handle in self.records(job_id) if part.tasks_per_tres]
        for part, handle in fragile:
            self.update(part, handle, "StartTime=now+60")
        self._held[job_id] = False
        self._slurm.run("scontrol", "release", job_id)
        for part, handle in fragile:
            cpus = part.tasks * max(part.cpus_per_task, 1)
            gpus = [] if any(map(tres.gpus, gres_requests(part))) else [f"TresPerJob=gres/gpu:{total_gpus(part)}"]
            delay = max(part.eligible_time - int(time.time()), 0)
            self.update(part, handle, f"NumCPUs={cpus}", *gpus, f"StartTime=now+{delay}")

    def rank(self, job_id: str, priority: int) -> None:
        """Slurm takes no priority for a held job, and a released one may have started, or even finished."""
        with suppress(ClusterError):
            self.update(self.job(job_id).lead, job_id, f"Priority={priority}")

    def update(self, part: JobRecord, handle: str, *fields: str) -> None:
        """Any update that does not repeat them cuts the tasks of a job with `--ntasks-per-gpu`."""
        tasks = [f"NumTasks={part.tasks}"] if part.tasks_per_tres else []
        self._slurm.run("scontrol", "update", f"JobId={handle}", *tasks, *fields)

    def _stamp(self, job: Submission, part: JobRecord, handle: str) -> Stamp:
        """All the components of a job have the same mark, and each its own list of nodes."""
        if handle in self.written:
            return self.written[handle]
        first = replace(job.stamp or Stamp(), earlier=part.admin_comment, **pinned_fields(part))
        stamp = read_stamp(part.admin_comment) or first
        return replace(stamp, submitted=stamp.submitted or part.submit_time)

    def _write_record(self, part: JobRecord, handle: str, stamp: Stamp, *fields: str) -> None:
        notes = [note for note in part.notes if not note.startswith(("pinned=", "size=", "tasks="))]
        notes += [f"tasks={part.tasks}"] if part.tasks_per_tres else []
        self.update(part, handle, *fields, f"AdminComment={noted(stamp.encode(), notes)}")
        self.written[handle] = stamp


def for_each(step: Callable[[str], object], handles: Iterable[str]) -> set[str]:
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
