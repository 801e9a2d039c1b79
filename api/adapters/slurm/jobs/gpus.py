"""The GPUs that a job asks for, in any of Slurm's ways."""

from __future__ import annotations

from math import ceil

from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.records import JobRecord


def gres_requests(job: JobRecord) -> tuple[str, ...]:
    """For the job, for each node, for each socket and for each task."""
    return job.tres_per_job, job.tres_per_node, job.tres_per_socket, job.tres_per_task


def asks_for_gpus(job: JobRecord) -> bool:
    """Whole ones. A running job that was given some counts too."""
    if tres.gpus(job.tres_per_node) or job.tasks_per_tres:
        return True
    return any(map(tres.gpus, (*gres_requests(job), job.tres_req_str, *job.gres_detail)))


def asks_for_shards(job: JobRecord) -> bool:
    """Parts of a GPU: shards, or its time by MPS."""
    return any(gres.amount and gres.name in tres.SHARED for text in gres_requests(job) for gres in tres.entries(text))


def total_gpus(job: JobRecord) -> int:
    """0 unless the job asks for its GPUs as a whole, or by the task."""
    by_tasks = ceil(job.tasks / job.tasks_per_tres) if job.tasks_per_tres else 0
    return tres.gpus(job.tres_per_job) or tres.gpus(job.tres_per_task) * max(job.tasks, 1) or by_tasks


def types_asked(job: JobRecord) -> list[str]:
    """The types of GPU that a job names."""
    return sorted({kind for text in gres_requests(job) for kind in tres.gpus_by_type(text) if kind})
