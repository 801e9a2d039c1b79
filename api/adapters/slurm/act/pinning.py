"""The changes to a waiting job that leave Slurm no other way to run it than the plan's."""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.api.adapters.slurm.jobs.gpus import total_gpus, types_asked
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.records import JobRecord, NodeRecord
from gpuplan.models.reading import compress_hosts


def pin_fields(job: JobRecord, chosen: Sequence[str], nodes: Sequence[NodeRecord]) -> list[str]:
    """For `scontrol update`. Block topology refuses required nodes for a job with segments, but takes excluded ones."""
    partitions, own = set(job.partition.split(",")), set(chosen)
    others = [node.name for node in nodes if node.name not in own and not partitions.isdisjoint(node.partitions)]
    return [f"ExcNodeList={compress_hosts(others)}", *_even_spread(job, len(chosen))]


def _even_spread(job: JobRecord, instances: int) -> list[str]:
    """Left to itself, Slurm splits 6 GPUs as 4 and 2 where the plan has 3 and 3, and tasks likewise."""
    fields = []
    each, odd = divmod(total_gpus(job), instances)
    if each and not odd:
        if not tres.gpus(job.tres_per_node):
            gpus = ":".join(["gres/gpu", *types_asked(job), str(each)])
            fields.append(f"TresPerNode={','.join(filter(None, (gpus, job.tres_per_node)))}")
        if job.tres_per_job and 0 < job.segment < instances:
            # Slurm 24.11 looks for the whole total in each segment, and so never places the job.
            fields.append("TresPerJob=")
    if job.tasks > instances and job.tasks % instances == 0 and not (job.tasks_per_node or job.tasks_per_tres):
        fields.append(f"TasksPerNode={job.tasks // instances}")
    if fields and instances > 1:
        return [f"NumNodes={instances}", *fields]
    # Under block topology, Slurm gives a job such as `-N 2-8` only its fewest nodes.
    return [f"NumNodes={instances}-{instances}"] if job.fewest_nodes < instances <= job.max_nodes else []
