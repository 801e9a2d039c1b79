"""Which jobs ask for the same. A long queue has few distinct requests, so each is examined only once."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from operator import itemgetter

from gpuplan.models import schema

# Fields are read from a record's `vars`, all in one call: that is several times as fast as one attribute at a time.
_SCALARS = itemgetter(
    "gpus_per_instance",
    "instances",
    "min_instances",
    "cpus_per_instance",
    "memory_gib_per_instance",
    "segment",
    "distinct_nodes",
    "distinct_domains",
    "within",
)
_COLLECTIONS = itemgetter("prefer_within", "gpu_types", "node_selector", "resources_per_instance")


def request_of(part: schema.Instances) -> Hashable:
    """Everything that a job or a role says about its instances, as a key."""
    stated = vars(part)
    request: tuple[Hashable, ...] = _SCALARS(stated)
    preferred, gpu_types, selector, named = _COLLECTIONS(stated)
    if preferred or gpu_types or selector or named:
        request += tuple(preferred), nodes_asked(gpu_types, selector), tuple(named.items())
    if roles := stated.get("roles"):
        request += tuple([(role.name, request_of(role)) for role in roles])
    return request


def nodes_asked(gpu_types: Sequence[str], selector: Mapping[str, Sequence[str]]) -> Hashable:
    """Types and a selector, as a key."""
    key: tuple[Hashable, ...] = tuple(gpu_types)
    for label, values in selector.items():
        key += ((label, *values),)
    return key


class Requests:
    """The distinct requests among some jobs. Waiting jobs' are kept apart, as they may get simpler shapes."""

    def __init__(self, jobs: Sequence[schema.Job]) -> None:
        numbers: dict[Hashable, int] = {}
        self.numbers = [numbers.setdefault((job.run is None, request_of(job)), len(numbers)) for job in jobs]
        """For each job, the place of its request in `samples`."""
        self.samples = list(dict(zip(self.numbers, jobs, strict=True)).values())
        """One job for each request."""
        self.parts = [part for job in self.samples for part in job.roles or (job,)]
        """The samples' roles, and the samples that have none."""
