"""What a run holds, and how the ledger describes it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat

from gpuplan.models.costs import PriceList
from gpuplan.models.reading import compress_hosts
from gpuplan.models.schema import Instances, Job, Node

_LONGEST_HOSTS = 120
_REQUEST = {
    *("instances", "gpus_per_instance", "roles", "resources_per_instance", "gpu_types"),
    *("min_instances", "replace_lost", "segment", "within", "prefer_within", "distinct_domains"),
    *("min_runtime", "time_limit", "notice", "resumable", "priority", "submitted_at"),
}


def instances_on(job: Job) -> Iterator[tuple[str, Instances]]:
    """Each entry of a running job's nodes, with the role of the instance that lies there."""
    assert job.run is not None
    roles = (role for part, size in zip(job.parts, job.sizes(job.run), strict=True) for role in repeat(part, size))
    return zip(job.run.nodes, roles, strict=False)


def hosts_text(nodes: Iterable[str]) -> str:
    """As host ranges, or as a count where those would be too long to read."""
    names = sorted(set(nodes))
    text = compress_hosts(names)
    return text if 0 < len(text) <= _LONGEST_HOSTS else f"{len(names):,} nodes"


def request_text(job: Job) -> str:
    """What a job's page and the forecast need to know of the job once it has gone."""
    return job.model_dump_json(include=_REQUEST, exclude_defaults=True)


def read_request(job: str, text: str) -> Job:
    """The job, as far as `request_text` kept it."""
    asked = json.loads(text)
    return Job.model_validate({"id": job} | ({} if "roles" in asked else {"gpus_per_instance": 0}) | asked)


class RunPrices(PriceList):
    """Prices the time that no plan has priced: a run before the first plan that sees it as it is."""

    def __init__(self, prices: Mapping[str, float], nodes: Iterable[Node]) -> None:
        super().__init__(prices)
        self._gpu_types = {node.id: node.gpu_type for node in nodes}

    def of_run(self, job: Job) -> float:
        """The price of all that a job holds, for an hour."""
        if job.run is None:
            return 0.0
        return self.of_job(job, job.sizes(job.run), [self._gpu_types.get(node, "") for node in job.run.nodes])
