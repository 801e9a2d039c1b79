"""Slurm as the loop drives it. A waiting job is held; it starts by being barred from every other node, and released."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime

from gpuplan.api.adapters.cluster import ClusterError, Observation
from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.slurm import ownership, tres
from gpuplan.api.adapters.slurm.commands import Slurm
from gpuplan.api.adapters.slurm.demand import total_gpus
from gpuplan.api.adapters.slurm.observe import observe
from gpuplan.api.adapters.slurm.records import JobRecord
from gpuplan.api.adapters.slurm.stamp import Stamp, read_stamp
from gpuplan.models.reading import compress_hosts
from gpuplan.models.schema import Job

log = logging.getLogger(__name__)

PARALLEL_CALLS = 4


class SlurmCluster:
    def __init__(self, slurm: Slurm, adopt: bool | None = False) -> None:
        self._slurm = slurm
        self._adopt = adopt
        self._records: dict[str, JobRecord] = {}
        self._arrays: dict[str, JobRecord] = {}
        self._written: dict[str, Stamp] = {}
        self._partitions: dict[str, Sequence[str]] = {}

    def read(self) -> Observation:
        state = self._slurm.state()
        self._records = {ownership.handle_of(job): job for job in state.jobs}
        self._arrays = {str(job.array_job_id): job for job in state.jobs if job.array_task_string}
        self._partitions = {node.name: node.partitions for node in state.nodes}
        self._written = {}
        return observe(state, self._adopt)

    def leading(self) -> bool:
        return True

    def tend(self) -> bool:
        return False

    def objection(self, job: Job, mark: Mark) -> str | None:
        """Slurm has no dry run for these steps. What it would refuse is kept out of the snapshot instead."""
        return None

    def record(self, marks: Mapping[str, Mark]) -> set[str]:
        own = {job_id: mark for job_id, mark in marks.items() if job_id in self._records or _is_personal(mark)}
        with ThreadPoolExecutor(PARALLEL_CALLS) as pool:
            written = list(pool.map(self._try_to_write, own, own.values()))
        self._explain_arrays({job_id: mark for job_id, mark in marks.items() if job_id not in own})
        return {job_id for job_id, done in zip(own, written, strict=True) if not done}

    def notify(self, job: Job, *, stop_at: datetime, message: str) -> None:
        self._slurm.run("scontrol", "notify", job.id, f"This job stops at {stop_at:%F %T %Z}. {message}")

    def stop(self, job: Job, *, requeue: bool, message: str) -> None:
        if requeue:
            self._slurm.run("scontrol", "requeuehold", job.id)
        else:
            self._slurm.run("scancel", job.id)

    def start(self, job: Job, nodes: Sequence[str]) -> None:
        # Block topology refuses a list of required nodes for a job with segments, but takes a list of excluded ones.
        record, stamp, chosen = self._record(job.id), self._stamp(job.id), set(nodes)
        partitions = set(record.partition.split(","))
        others = [name for name, own in self._partitions.items() if name not in chosen and partitions & set(own)]
        if stamp.excluded is None:
            stamp = replace(stamp, excluded=record.excluded_nodes)
        self._update(job.id, stamp, f"ExcNodeList={compress_hosts(others)}", *_even_spread(record, job))
        self._slurm.run("scontrol", "release", job.id)

    def undo_start(self, job_id: str) -> None:
        record = self._record(job_id)
        self._slurm.run("scontrol", "uhold", job_id)
        if not read_stamp(record.admin_comment) and job_id not in self._written:
            self._update(job_id, self._stamp(job_id))

    def _record(self, job_id: str) -> JobRecord:
        record = self._records.get(job_id) or self._arrays.get(job_id.partition("_")[0])
        if record is None:
            raise ClusterError(f"{job_id} has left the queue")
        return record

    def _stamp(self, job_id: str) -> Stamp:
        record = self._record(job_id)
        stamp = self._written.get(job_id) or read_stamp(record.admin_comment) or Stamp(earlier=record.admin_comment)
        return replace(stamp, submitted=stamp.submitted or record.submit_time)

    def _update(self, job_id: str, stamp: Stamp, *fields: str) -> None:
        self._slurm.run("scontrol", "update", f"JobId={job_id}", *fields, f"AdminComment={stamp.encode()}")
        self._written[job_id] = stamp

    def _try_to_write(self, job_id: str, mark: Mark) -> bool:
        try:
            record, stamp = self._record(job_id), replace(self._stamp(job_id), mark=mark)
            if mark.phase == "waiting" and stamp.excluded is not None and not record.holds_nodes:
                # The owner may edit the list again, and Slurm would not be bound by an old plan if it took over.
                self._update(job_id, replace(stamp, excluded=None), f"ExcNodeList={stamp.excluded}")
            else:
                self._update(job_id, stamp)
        except ClusterError as error:
            log.warning("%s: %s", job_id, error)
            return False
        return True

    def _explain_arrays(self, marks: Mapping[str, Mark]) -> None:
        """Writing to one task would give it a record of its own, so waiting tasks share the reason of one."""
        for array, mark in {job_id.partition("_")[0]: mark for job_id, mark in marks.items()}.items():
            record = self._arrays.get(array)
            if record is None or any(job_id.startswith(f"{array}_") for job_id in self._written):
                continue
            handle = ownership.handle_of(record)
            if self._stamp(handle).mark.reason != mark.reason:
                self._try_to_write(handle, mark)


def _is_personal(mark: Mark) -> bool:
    return bool(mark.phase != "waiting" or mark.nodes or mark.failures)


def _even_spread(record: JobRecord, job: Job) -> list[str]:
    """Left to itself, Slurm splits 6 GPUs as 4 and 2 where the plan has 3 and 3, and tasks likewise."""
    fields = []
    each, odd = divmod(total_gpus(record), job.instances)
    if each and not odd:
        if not tres.gpus(record.tres_per_node):
            fields.append(f"TresPerNode=gres/gpu:{':'.join([*job.gpu_types, str(each)])}")
        if record.tres_per_job and 0 < record.segment < job.instances:
            # Slurm 24.11 looks for the whole total in each segment, and so never places the job.
            fields.append("TresPerJob=")
    if record.tasks > job.instances and record.tasks % job.instances == 0 and not record.tasks_per_node:
        fields.append(f"TasksPerNode={record.tasks // job.instances}")
    return [f"NumNodes={job.instances}", *fields] if fields and job.instances > 1 else []
