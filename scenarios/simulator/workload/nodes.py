"""The nodes of a run: those of a cluster file, or made up to suit the settings and the trace."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from gpuplan.models.reading import InputError
from gpuplan.models.schema import Maintenance, Node, Snapshot, limits
from gpuplan.scenarios.simulator.workload.jobs import shape
from gpuplan.scenarios.traces import TraceJob


def given_nodes(cluster: Snapshot, needs_cpu_nodes: bool) -> list[Node]:
    """A snapshot's nodes, all up. Those with no GPU are left out unless a job could use them."""
    if not any(node.gpus for node in cluster.nodes):
        raise InputError("the cluster file has no node with a GPU; list some, or give --nodes instead")
    return [node.model_copy(update={"state": "up"}) for node in cluster.nodes if node.gpus or needs_cpu_nodes]


def like_nodes(counts: Mapping[str, int], gpus: int, rack_nodes: int | None) -> list[Node]:
    """So many nodes of each GPU type, all of one size."""
    count = sum(counts.values())
    if count * gpus > limits.CLUSTER_GPUS:
        raise InputError(
            f"{count:,} nodes of {gpus} GPUs are too many; give --nodes for {limits.CLUSTER_GPUS:,} at most"
        )
    blank, digits = Node.model_construct(id="", gpus=gpus), len(str(count))
    nodes: list[Node] = []
    racks = 0
    for gpu_type, of_type in counts.items():
        for index in range(of_type):
            racks += bool(rack_nodes and index % rack_nodes == 0)
            own = {"id": f"n{len(nodes) + 1:0{digits}}", "domain": f"rack{racks}" if rack_nodes else None}
            nodes.append(blank.model_copy(update=own | {"gpu_type": gpu_type}))
    return nodes


def with_maintenance(nodes: Sequence[Node], share: float, window: Maintenance) -> list[Node]:
    """The same nodes, of which the last `share` have this window too."""
    spared = len(nodes) - math.ceil(round(share * len(nodes), 6))
    closed = [node.model_copy(update={"maintenance": [*node.maintenance, window]}) for node in nodes[spared:]]
    return [*nodes[:spared], *closed]


def nodes_for_trace(rows: Sequence[TraceJob], node_gpus: int, by_starts: bool) -> dict[str, int]:
    """How many nodes of each GPU type the jobs need. A job that names no type counts for the commonest."""
    named = [job.ran_on or next(iter(job.gpu_types), None) for job in rows]
    commonest = next(iter(Counter(filter(None, named)).most_common(1)), ("", 0))[0]
    by_type = defaultdict(list)
    for job, name in zip(rows, named, strict=True):
        by_type[name or commonest].append(job)
    gpus_needed = _most_at_once if by_starts else _usual_demand
    return {
        name: max(math.ceil(gpus_needed(jobs) / node_gpus), _nodes_for_largest(jobs, node_gpus))
        for name, jobs in sorted(by_type.items())
    }


def _nodes_for_largest(rows: Sequence[TraceJob], node_gpus: int) -> int:
    shapes = {shape(job.gpus, node_gpus, job.nodes) for job in rows}
    return max(math.ceil(count / (node_gpus // size)) for count, size in shapes)


def _usual_demand(rows: Sequence[TraceJob]) -> float:
    """The GPUs that would run at once, 90% of the time that jobs arrive, if none waited."""
    submit, duration, gpus = np.array([(job.submit, job.duration, job.gpus) for job in rows]).T
    times = np.concatenate([submit, np.minimum(submit + duration, submit[-1] + 1)])
    order = np.argsort(times, kind="stable")
    demand, lasts = np.cumsum(np.concatenate([gpus, -gpus])[order])[:-1], np.diff(times[order])
    return float(np.percentile(demand, 90, weights=lasts, method="inverted_cdf"))


def _most_at_once(rows: Sequence[TraceJob]) -> float:
    """The most GPUs that really ran at once."""
    runs = [stretch for job in rows for stretch in job.stretches]
    changes = sorted([(run.start, run.gpus) for run in runs] + [(run.end, -run.gpus) for run in runs])
    return float(np.cumsum([0, *(change for _, change in changes)]).max())
