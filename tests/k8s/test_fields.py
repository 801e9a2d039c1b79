"""Time, users and notice, and pods of others that are in a job's way, on saved lists."""

from datetime import UTC, datetime

import pytest

from tests.k8s.builders import GATED, changed, gang, job, node, pod, pod_affinity, pods_of, racks, workload


def at(hour):
    return datetime(2026, 10, 9, hour, tzinfo=UTC)


def test_fields_of_a_waiting_job(see):
    settings = {
        "gpuplan/user": "u17",
        "gpuplan/notice": "5m",
        "gpuplan/restart-cost": "90s",
        "gpuplan/checkpoint-every": "30m",
        "gpuplan/expedite": "true",
    }
    item = pod("p", annotations=settings, preemptionPolicy="Never", activeDeadlineSeconds=7200)
    seen = see(changed(item, "metadata", creationTimestamp=at(9).isoformat()))
    assert (seen.job.user, seen.job.notice, seen.job.restart_cost, seen.job.queued_at) == ("u17", 300, 90, at(9))
    assert (seen.job.preempts, seen.job.time_limit, seen.job.expedite) == (False, 7200, False)
    assert seen.job.checkpoint_every == 1800
    assert "only an operator can expedite" in seen.warnings
    assert "gpuplan/notice: 'soon'" in see(pod("p", annotations={"gpuplan/notice": "soon"})).warnings


def test_deadline_of_a_job_counts_from_before_its_wait(see):
    owner = changed(job("j", 1), "spec", activeDeadlineSeconds=5 * 3600) | {"status": {"startTime": at(8).isoformat()}}
    (waiting,) = pods_of(owner)
    assert see(owner, waiting).job.time_limit == 5 * 3600
    started = changed(waiting, "spec", nodeName="n0") | {"status": {"startTime": at(11).isoformat()}}
    assert see(owner, started).job.time_limit == 2 * 3600


def test_latest_checkpoint_of_any_rank_counts(see):
    pods = gang("g", 3, gpus=1, nodeName="n0")
    for each, written in zip(pods, ("2026-10-09T10:00:00Z", "2026-10-09T13:00:00+02:00", "never"), strict=True):
        each["metadata"]["annotations"] = {"gpuplan/checkpointed-at": written}
    assert see(*pods).job.run.checkpointed_at == at(11)


def with_windows(text):
    return changed(node("n0"), "metadata", annotations={"gpuplan/maintenance": text})


def test_maintenance_windows_that_are_not_over(see):
    text = "2026-10-09T08:00Z/2026-10-09T09:00Z, 2026-10-09T16:00+02:00/2026-10-09 18:00"
    assert [(each.start, each.end) for each in see(with_windows(text)).nodes["n0"].maintenance] == [(at(14), at(18))]


@pytest.mark.parametrize("text", ["tuesday", "2026-10-09T14:00Z", "2026-10-09T14:00Z/2026-10-09T13:00Z"])
def test_bad_maintenance_is_a_warning(see, text):
    seen = see(with_windows(text))
    assert not seen.nodes["n0"].maintenance
    assert "gpuplan/maintenance of n0 is ignored" in seen.warnings


def test_pod_without_gpus_is_waited_for_but_a_daemon_is_there_for_good(see):
    def reason(owner):
        other = pod("other", 0, resources={"cpu": "60"}, nodeName="n0", schedulerName="x", owner=owner)
        (wait,) = see(other, *gang("g", 2, gpus=1, resources={"cpu": "3"})).plan().wait
        return wait.reason

    assert reason(workload("apps/v1", "DaemonSet", "d", {})) == "impossible"
    assert reason(workload("apps/v1", "ReplicaSet", "r", {})) != "impossible"


@pytest.mark.parametrize(
    ("asked", "granted", "reason", "held"),
    [("2", "8", None, 8), ("8", "2", "Deferred", 8), ("99", "2", "Infeasible", 2)],
)
def test_pod_that_is_being_resized_holds_the_larger_size(see, asked, granted, reason, held):
    report = {"name": "main", "allocatedResources": {"cpu": granted}, "resources": {"requests": {"cpu": granted}}}
    conditions = [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []
    status = {"containerStatuses": [report], "conditions": conditions}
    assert see(pod("p", resources={"cpu": asked}, nodeName="n0") | {"status": status}).job.cpus_per_instance == held


def test_nominated_pod_without_gpus_holds_its_cpus(see):
    nominee = pod("db", 0, resources={"cpu": "60"}, schedulerName="x") | {"status": {"nominatedNodeName": "n0"}}
    assert not see(nominee, pod("p", resources={"cpu": "8"})).starts()


def test_affinity_to_another_workload_chooses_the_nodes(see):
    database = pod("db", 0, labels={"app": "db"}, nodeName="r1n0", schedulerName="x")
    seen = see(*racks(2, 2), database, pod("p", affinity=pod_affinity("podAffinity", "rack", app="db")))
    assert seen.eligible == ["r1n0", "r1n1"]


def test_spread_constraints_are_kept_behind_a_gate(see):
    def spread(key):
        rule = {"topologyKey": key, "maxSkew": 1, "labelSelector": {"matchLabels": {"app": "x"}}}
        return {"gpus": 1, "labels": {"app": "x"}, "topologySpreadConstraints": [rule]} | GATED

    def seen(*pods):
        return see(*racks(2, 2), *pods, options=["--gates"])

    placed = pod("q", 0, labels={"app": "x"}, nodeName="r0n0", schedulerName="x")
    assert seen(placed, pod("p", **spread("rack"))).eligible == ["r1n0", "r1n1"]
    assert sorted(name[:2] for name in seen(*gang("g", 4, **spread("rack"))).starts()["a/gang/g"]) == [
        "r0",
        "r0",
        "r1",
        "r1",
    ]
    assert seen(*gang("g", 4, **spread("kubernetes.io/hostname"))).job.distinct_nodes


def test_jobs_that_require_each_others_rack_start_one_after_the_other(see):
    options = {"labels": {"app": "x"}, "affinity": pod_affinity("podAffinity", "rack", app="x")}
    first, second = gang("first", 2, **options), gang("second", 2, **options)
    seen = see(*racks(4, 4), *first, *second)
    assert list(seen.jobs) == ["a/gang/first"]
    assert "requires the rack of a/gang/first" in seen.warnings
    placed = [changed(each, "spec", nodeName=f"r1n{i}") for i, each in enumerate(first)]
    assert sorted(see(*racks(4, 4), *placed, *second).starts()["a/gang/second"]) == ["r1n2", "r1n3"]


def test_job_whose_host_port_is_taken_everywhere_waits_and_is_not_impossible(see):
    def ported(name, gpus, **spec):
        container = {"resources": {"limits": {"nvidia.com/gpu": gpus}}, "ports": [{"hostPort": 80}]}
        return pod(name, containers=[container], **spec)

    seen = see(ported("other", 0, nodeName="n0", schedulerName="x"), ported("p", 1))
    assert (
        "waits for other pods to end: no node that it may use has room for a 1-GPU pod, host port 80" in seen.warnings
    )
