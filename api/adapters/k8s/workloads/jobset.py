"""JobSets, and so Kubeflow's TrainJobs, each of which runs as a JobSet of its own name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads import jobs
from gpuplan.api.adapters.k8s.workloads.parts import (
    GANG_SIZE,
    INDEXES,
    MOST_EXPECTED,
    Lookup,
    Needs,
    Part,
    Span,
    count,
    expected_like,
    group_id,
    grouped,
    setting,
    succeeded,
)

NAME = "jobset.sigs.k8s.io/jobset-name"
REPLICATED_JOB = "jobset.sigs.k8s.io/replicatedjob-name"
_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
# With this, node selectors keep the Jobs apart, and all pods are created at once.
_BY_NODE_SELECTOR = "alpha.jobset.sigs.k8s.io/node-selector"


class _Child(NamedTuple):
    """One of a JobSet's Jobs."""

    job: Reference
    spec: Json
    late: bool = False
    """It is created once other Jobs are ready."""
    role: str = ""


def reference(pod: Pod) -> Reference | None:
    """The pod's JobSet."""
    return kinds.JOB_SET.named(pod.namespace, name) if (name := pod.tag(NAME)) else None


def group_of(pod: Pod, lookup: Lookup) -> str | None:
    """Jobs that wait for others to complete, as trainers do for an initializer, are a gang of their own."""
    named = reference(pod)
    if named is None or jobs.is_sweep(lookup.field(pod.owner, "spec")):
        return None
    stage = _stages(lookup.field(named, "spec")).get(_role(pod), 1)
    return group_id(pod, "jobset", named.name) + (f"/{stage}" if stage > 1 else "")


def needs(pods: Sequence[Pod], lookup: Lookup) -> Needs:
    """All the pods of all its Jobs. Room is planned for those that appear only once a leader has its node."""
    live = [pod for pod in pods if pod.live]
    if size := setting(live, (), GANG_SIZE):
        return Needs(Part("", pods, count(size, GANG_SIZE), jobs.done(pods, lookup)))
    by_job = grouped(pods, lambda pod: pod.owner)
    children = _children(pods, lookup)
    if sum(jobs.size(child.spec) for child in children) > MOST_EXPECTED + len(pods):
        raise Unplannable(f"more than {MOST_EXPECTED:,} of its pods do not exist")
    parts, spans, expected = [], [], []
    for child in children:
        own = by_job.get(child.job, [])
        done = max(succeeded(own, own or pods), jobs.ended(child.job, lookup))
        absent = _expected(child, own, live[0], lookup) if live and not done else []
        parts.append(Part(child.job.name, [*own, *absent], jobs.size(child.spec), done))
        expected += absent
        if level := _exclusive_level(own):
            spans.append(Span(frozenset([*own, *absent]), level, exclusive=True))
    runs_on = bool(children) and all(jobs.indexes_fail_alone(child.spec) for child in children)
    return Needs(Part("", [*pods, *expected], 1, parts=parts), runs_on=runs_on, spans=spans, expected=expected)


def _role(pod: Pod) -> str:
    """The pod's ReplicatedJob. Its Job is called JOBSET-ROLE-INDEX."""
    job = pod.owner.name if pod.owner else ""
    return pod.tag(REPLICATED_JOB) or job.removeprefix(f"{pod.tag(NAME)}-").rpartition("-")[0]


def _stages(spec: Json) -> dict[str, int]:
    """For each ReplicatedJob, 1 and the number of others that must complete one after the other before it."""
    stages: dict[str, int] = {}
    for role in spec.get("replicatedJobs") or []:
        after = (stages.get(each["name"], 1) + (each["status"] == "Complete") for each in role.get("dependsOn") or [])
        stages[role["name"]] = max(after, default=1)
    return stages


def _children(pods: Sequence[Pod], lookup: Lookup) -> list[_Child]:
    """The Jobs of these pods' stage."""
    named = next(filter(None, map(reference, pods)))
    if named not in lookup.objects.named:
        return _children_by_label(pods, named, lookup)
    spec = lookup.spec(named)
    stages = _stages(spec)
    stage = stages.get(_role(pods[0]), 1)
    in_order = (spec.get("startupPolicy") or {}).get("startupPolicyOrder") == "InOrder"
    children = []
    for position, role in enumerate(spec.get("replicatedJobs") or []):
        job_spec = role["template"].get("spec") or {}
        if stages[role["name"]] != stage or jobs.is_sweep(job_spec):
            continue
        late = (in_order and position > 0) or any(stages.get(d["name"]) == stage for d in role.get("dependsOn") or [])
        for index in range(min(count(role.get("replicas", 1), "replicas", 0), MOST_EXPECTED)):
            job = kinds.JOB.named(named.namespace, f"{named.name}-{role['name']}-{index}")
            children.append(_Child(job, job_spec, late, role["name"]))
    return children


def _children_by_label(pods: Sequence[Pod], named: Reference, lookup: Lookup) -> list[_Child]:
    """Without the JobSet itself, its pods' labels say how many Jobs it has."""
    owners = list(dict.fromkeys(pod.owner for pod in pods if pod.owner))
    total = setting(pods, (), "jobset.sigs.k8s.io/global-replicas")
    if total and len(owners) < count(total, "jobset.sigs.k8s.io/global-replicas"):
        raise Unplannable(f"only {len(owners)} of its {total} Jobs have pods, and its JobSet is not found")
    if not total and not lookup.objects.saved:
        lookup.spec(named)
    return [_Child(owner, lookup.spec(owner)) for owner in owners]


def _exclusive_level(pods: Sequence[Pod]) -> str | None:
    if any(_BY_NODE_SELECTOR in pod.annotations for pod in pods):
        return None
    return setting(pods, (), _EXCLUSIVE)


def _expected(child: _Child, own: Sequence[Pod], any_member: Pod, lookup: Lookup) -> list[Pod]:
    """The pods of a Job that do not exist because they wait for its leader's node, or for other Jobs to be ready."""
    live = [pod for pod in own if pod.live]
    if live and (child.late or _exclusive_level(live)):
        model = live[0]
    elif child.late:
        model = lookup.from_template(child.spec["template"], any_member)
    else:
        return []
    present = {pod.tag(*INDEXES) for pod in live}
    absent = [str(index) for index in range(jobs.size(child.spec)) if str(index) not in present]
    absent = absent[len(absent) - max(0, jobs.size(child.spec) - len(live)) :]
    role = {REPLICATED_JOB: child.role} if child.role else {}
    return [expected_like(model, f"{child.job.name}-{i}", child.job, role | {INDEXES[0]: i}) for i in absent]
