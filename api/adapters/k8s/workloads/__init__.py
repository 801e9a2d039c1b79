"""Which pods belong together, and how many must start. Each kind of workload has a module that reads it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import MALFORMED, fault
from gpuplan.api.adapters.k8s.objects.kinds import Reference
from gpuplan.api.adapters.k8s.objects.memo import Memo
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads import grove, jobs, jobset, leaderworkerset, marked, native, ray, unknown
from gpuplan.api.adapters.k8s.workloads.parts import Group, Lookup, Needs, Part, Unknown, by_rank


class Reader(NamedTuple):
    """How one kind of workload is read."""

    group_of: Callable[[Pod, Lookup], str | None]
    """The id of the pod's group, if it is of this kind."""
    needs: Callable[[Sequence[Pod], Lookup], Needs]


def _on_its_own(pods: Sequence[Pod], _lookup: Lookup) -> Needs:
    return Needs(Part("", pods, least=1))


# The first that knows a pod has it. A mark outranks a controller, as a gang may span several of those.
_READERS = (
    Reader(marked.group_of, marked.needs),
    Reader(native.group_of, native.needs),
    Reader(grove.group_of, grove.needs),
    Reader(jobset.group_of, jobset.needs),
    Reader(leaderworkerset.group_of, leaderworkerset.needs),
    Reader(ray.group_of, ray.needs),
    Reader(unknown.group_of, unknown.needs),
    Reader(jobs.group_of, marked.needs),
    Reader(lambda pod, _: pod.id, _on_its_own),
)
_references: WeakKeyDictionary[Pod, list[Reference]] = WeakKeyDictionary()


def references(pod: Pod) -> list[Reference]:
    """The objects that may have something to say about a pod's group."""
    if (known := _references.get(pod)) is None:
        modules = marked, native, grove, jobset, leaderworkerset, ray
        found = dict.fromkeys([*(module.reference(pod) for module in modules), pod.owner])
        known = _references[pod] = [each for each in found if each and (each.group, each.kind) in kinds.NAMED_BY_PODS]
    return known


def find_groups(managed: Sequence[Pod], others: Sequence[Pod], lookup: Lookup, memo: Memo) -> list[Group]:
    """The groups of the managed pods. They include members among the `others`, such as a leader with no gate."""
    members: defaultdict[str, list[Pod]] = defaultdict(list)
    readers: dict[str, Reader] = {}
    versions: defaultdict[str, set[object]] = defaultdict(set)

    def group_of(pod: Pod) -> tuple[str, Reader, tuple[object, ...]]:
        named = (lookup.objects.named.get(each) for each in references(pod))
        its_versions = tuple(str(each["metadata"].get("resourceVersion")) if each else None for each in named)
        return memo.get(("group of", pod, its_versions), lambda: (*_group_of(pod, lookup), its_versions))

    for pod in managed:
        group_id, reader, its_versions = group_of(pod)
        members[group_id].append(pod)
        versions[group_id].update(its_versions)
        readers.setdefault(group_id, reader)
    namespaces = {pod.namespace for pod in managed}
    for pod in others:
        if pod.namespace in namespaces and (group_id := group_of(pod)[0]) in members:
            members[group_id].append(pod)
    groups = []
    for group_id, pods in members.items():
        read = partial(_group, group_id, pods, readers[group_id], lookup)
        key = group_id, *pods, frozenset(versions[group_id]), bool(lookup.objects.hyper_nodes)
        group = memo.get(key, read)
        # Tiers come from HyperNodes and expected pods from claim templates, and no pod of the group names those.
        groups.append(read() if group.needs.expected or (lookup.objects.hyper_nodes and group.needs.spans) else group)
    return groups


def _group_of(pod: Pod, lookup: Lookup) -> tuple[str, Reader]:
    for reader in _READERS:
        try:
            if group_id := reader.group_of(pod, lookup):
                return group_id, reader
        except MALFORMED:
            # Reading its needs fails in the same way, and its owner is then told.
            return pod.id, reader
    raise AssertionError("the last reader takes every pod")


def _group(group_id: str, pods: list[Pod], reader: Reader, lookup: Lookup) -> Group:
    pods = by_rank(pods)
    live = [pod for pod in pods if pod.pending or pod.holds_room]
    named = dict.fromkeys(each for pod in live for each in references(pod))
    workloads = [lookup.objects.named[each] for each in named if each in lookup.objects.named]
    try:
        return Group(group_id, pods, (reader.needs if live else _on_its_own)(pods, lookup), workloads)
    except MALFORMED as error:
        guessed = lookup.objects.saved and isinstance(error, Unknown)
        return Group(group_id, pods, _on_its_own(pods, lookup), workloads, None if guessed else fault(error))
