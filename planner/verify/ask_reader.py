"""From jobs' fields to their asks. Jobs that ask in the same words are read once."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import count
from operator import itemgetter

import numpy as np

from gpuplan.models import schema
from gpuplan.planner.verify.asks import Ask, CheckedRole, Share, layout_of
from gpuplan.planner.verify.fitting import Space
from gpuplan.planner.verify.jobs import Fields
from gpuplan.planner.verify.nodes import GPU_TYPE, GPUS, Amounts, Mask, Nodes, NodeSet, Resources

_plain_fields = itemgetter(
    *("instances", "min_instances", "gpus_per_instance", "cpus_per_instance", "memory_gib_per_instance"),
    *("segment", "distinct_nodes", "distinct_domains", "within"),
)
_AUTO_SEGMENTS = (16, 8, 4, 2)


class AskReader:
    """It reads the nodes too, since only the resources that some job asks for are counted."""

    def __init__(self, snapshot: schema.Snapshot, jobs: list[Fields]) -> None:
        first_to_say: dict[Hashable, int] = {}
        firsts = list(map(first_to_say.setdefault, _words_of_all(jobs), count()))
        samples = {number: snapshot.jobs[number] for number in first_to_say.values()}
        self._resources = Resources([role for job in samples.values() for role in job.parts])
        runs = filter(None, map(itemgetter("run"), jobs))
        self.nodes = Nodes(snapshot, self._resources, in_use=set().union(*[run.nodes for run in runs]))
        self.empty = Space(self.nodes, self.nodes.has)
        self._roles: list[CheckedRole] = []
        self._matches: dict[Hashable, NodeSet] = {}
        self._labelled: dict[Hashable, Mask] = {}
        self._shares: dict[Hashable, Share] = {}
        asks = {number: self._ask(job) for number, job in samples.items()}
        self.asks = [asks[first] for first in firsts]
        """Of each of the snapshot's jobs."""
        needs = np.array([role.need for role in self._roles], dtype=float)
        self.role_needs: Amounts = needs.reshape(len(self._roles), len(self.nodes.has)).T
        """A column for each role."""

    def _ask(self, job: schema.Job) -> Ask:
        roles, needs, numbers, gpus = [], [], [], 0
        for given in job.parts:
            role = self._role(job, given)
            roles.append(role)
            needs += [role.need] * role.instances
            numbers += [len(self._roles)] * role.instances
            gpus += role.gpus * role.instances
            self._roles.append(role)
        resource = GPUS if gpus else max(map(self._first_named, roles))
        amount = sum([role.instances * role.need[resource] for role in roles])
        within = job.within
        layout = layout_of(role, within) if len(roles) == 1 else None
        share = self._share(resource, *[role.matches for role in roles if role.need[resource]])
        lies_anywhere = len(needs) == 1 and role.matches.is_all and not (within or role.within)
        elastic = any(role.fewest < role.instances for role in roles)
        return Ask(
            roles, within, len(needs), gpus, needs, tuple(numbers), share, amount, layout, lies_anywhere, elastic
        )

    def _first_named(self, role: CheckedRole) -> int:
        """The share of a job with no GPU is reckoned in a named resource, if it needs one."""
        return next((row for row in self._resources.named_rows if role.need[row]), GPUS)

    def _share(self, resource: int, *matches: NodeSet) -> Share:
        if (resource, matches) not in self._shares:
            mask = self.nodes.mask_of(())
            for each in matches:
                mask |= each.mask & self.nodes.up.mask
            share = Share(self.nodes.subset(mask), resource, float(self.nodes.has[resource][mask].sum()))
            self._shares[resource, matches] = self._shares.setdefault((resource, share.nodes), share)
        return self._shares[resource, matches]

    def _role(self, job: schema.Job, given: schema.Instances) -> CheckedRole:
        instances, segment = given.instances, given.segment
        role = CheckedRole(
            instances,
            self._resources.need(given),
            given.gpus_per_instance,
            self._match(given.gpu_types or job.gpu_types, given.node_selector or job.node_selector),
            min(segment, instances) if isinstance(segment, int) else 1,
            given.distinct_nodes,
            given.distinct_domains,
            given.within,
            given.fewest,
        )
        if segment == "auto":
            role.segment = self._auto_segment(role, job.within)
        return role

    def _auto_segment(self, role: CheckedRole, within: str | None) -> int:
        """All its instances, or else the largest usual size that divides them and fits the empty cluster.

        It divides the minimum too.
        """
        for size in (math.gcd(role.instances, role.fewest), *_AUTO_SEGMENTS):
            divides = role.instances % size == role.fewest % size == 0
            if divides and self.empty.most_segments(replace(role, segment=size), within, self.nodes.listed.mask):
                return size
        return 1

    def _match(self, gpu_types: Sequence[str], selector: dict[str, list[str]]) -> NodeSet:
        if not (gpu_types or selector):
            return self.nodes.listed
        key = tuple(gpu_types), _frozen(selector)
        if key not in self._matches:
            mask = self.nodes.listed.mask
            if gpu_types:
                mask = mask & self._with_value(GPU_TYPE, frozenset(name.lower() for name in gpu_types))
            for label, values in selector.items():
                mask = mask & self._with_value(label, frozenset(values))
            self._matches[key] = self.nodes.subset(mask)
        return self._matches[key]

    def _with_value(self, key: str, allowed: frozenset[str]) -> Mask:
        """The nodes whose GPU type, or whose label, is one of these."""
        if (key, allowed) not in self._labelled:
            nodes = self.nodes
            values = nodes.types if key == GPU_TYPE else [node.labels.get(key) for node in nodes.given]
            self._labelled[key, allowed] = np.fromiter(map(allowed.__contains__, values), bool, nodes.count)
        return self._labelled[key, allowed]


def _frozen(selector: dict[str, list[str]]) -> Hashable:
    return (*selector, *map(tuple, selector.values())) if selector else ()


def _words_of_all(jobs: list[Fields]) -> list[Hashable]:
    """For most jobs, the plain fields say all."""
    return [
        _words(job)
        if job["gpu_types"] or job["node_selector"] or job["resources_per_instance"] or job["roles"]
        else _plain_fields(job)
        for job in jobs
    ]


def _words(fields: Fields) -> Hashable:
    """All that a job or a role asks for."""
    selector, resources, roles = fields["node_selector"], fields["resources_per_instance"], fields.get("roles")
    return (
        _plain_fields(fields),
        tuple(fields["gpu_types"]),
        _frozen(selector),
        tuple(resources.items()) if resources else (),
        tuple([_words(vars(role)) for role in roles]) if roles else (),
    )
