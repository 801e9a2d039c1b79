"""What an operator expects of a planned cluster, on a real API server with the real service."""

import signal
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from gpuplan.models.schema import Budget
from tests.k8s.builders import TRAINER, funded, gang, job, node, pod
from tests.k8s.kubelet import path
from tests.k8s.lab import Killed, condition
from tests.service.servers import wait_until

pytestmark = pytest.mark.k8s


def interleaved(one, other):
    return [each for pair in zip(one, other, strict=True) for each in pair]


def two_gangs(**spec):
    """Each needs the whole cluster, and finishes only once all its pods run."""
    work = {"lab/seconds": "0.2", "lab/peers": "4"}
    return interleaved(*(gang(name, 4, {"job-name": name}, annotations=work, **spec) for name in ("x", "y")))


def test_two_gangs_that_deadlock_pod_by_pod_both_finish(lab):
    lab.create(*(node(f"n{i}") for i in range(4)))
    with lab.plane.component("kube-scheduler"):
        lab.create(pod("probe", gpus=0, schedulerName="default-scheduler"))
        wait_until(lambda: lab.nodes_of("probe"))
        lab.create(*two_gangs(schedulerName="default-scheduler"))
        wait_until(lambda: all(condition(each) for each in lab.pods()))
        assert (len(lab.nodes_of("x")), len(lab.nodes_of("y"))) == (2, 2)
    for each in lab.pods():
        lab.remove(each)

    lab.create(*two_gangs())
    adapter = lab.adapter()
    adapter.epoch()
    assert sorted(sum("nodeName" in each["spec"] for each in lab.pods(name)) for name in "xy") == [0, 4]
    adapter.until(lambda: Counter(each["status"]["phase"] for each in lab.pods()) == {"Succeeded": 8})


def test_segmented_job_lands_inside_its_racks(lab):
    # Racks of 3, 5 and 9 nodes, whose names interleave: only the last two hold segments of 4.
    racks = dict(enumerate("abcabcabcbcbccccc"))
    lab.create(*(node(f"n{i}", rack=rack) for i, rack in racks.items()))
    lab.create(job("moe", 12, annotations={"gpuplan/segment": "4"}))
    lab.wait_for("moe", 12)
    lab.adapter().epoch()
    index = "batch.kubernetes.io/job-completion-index"
    ranked = sorted(lab.pods("moe"), key=lambda each: int(each["metadata"]["labels"][index]))
    placed = "".join(racks[int(each["spec"]["nodeName"][1:])] for each in ranked)
    assert sorted(placed[start : start + 4] for start in (0, 4, 8)) == ["bbbb", "cccc", "cccc"]


def test_team_behind_reclaims_only_after_the_window_and_the_victim_runs_again(lab):
    lab.create(node("n0"), node("n1"), job("early", 2, annotations=funded(4)))
    first_run = {each["metadata"]["uid"] for each in lab.wait_for("early", 2)}
    adapter = lab.adapter(budgets=(Budget(id="a", share=1), Budget(id="b", share=9)))
    plan = adapter.epoch()
    lab.create(job("behind", 2, team="b", annotations=funded(60) | {"lab/seconds": "0.5"}))
    lab.wait_for("behind", 2)
    suspended_at = []
    adapter.before = lambda _, address: address.endswith("/jobs/early") and suspended_at.append(datetime.now(UTC))

    adapter.until(lambda: lab.job_ended("behind", "b"))
    assert lab.job_ended("behind", "b") == "Complete"
    assert len(suspended_at) == 2
    assert min(suspended_at) >= plan.now + timedelta(seconds=4)
    assert [reason for reason, _ in lab.events("early")].count("Preempted") == 2

    adapter.until(lambda: len(lab.nodes_of("early")) == 2)
    assert first_run.isdisjoint(each["metadata"]["uid"] for each in lab.pods("early"))
    assert lab.job_ended("early") is None
    assert adapter.scheduler.read().by_id["a/job/early"].restarts == 1


def test_drain_empties_a_node_by_itself_and_a_cordon_does_not(lab):
    lab.create(node("n0"), node("n1"), pod("short", annotations=funded(3)), pod("spare"))
    adapter = lab.adapter()
    window = {start.job: start.protected_until for start in adapter.epoch().start}["a/pod/short"]
    for name in ("n0", "n1"):
        lab.plane.kubectl("cordon", name)
    lab.create(pod("next"))
    assert not adapter.epoch().preempt
    assert len(lab.nodes_of("s")) == 2

    for name in ("n0", "n1"):
        lab.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": {"gpuplan/drain": "true"}}})
    evicted_at = {}
    adapter.before = lambda _, address: evicted_at.setdefault(address, datetime.now(UTC))
    adapter.until(lambda: not lab.pods("s"))
    assert evicted_at["/api/v1/namespaces/a/pods/short/eviction"] >= window
    adapter.epoch()
    assert not lab.nodes_of("next")


def test_reserved_gang_starts_on_time(lab):
    lab.create(node("n0"), node("n1"))
    adapter = lab.adapter(budgets=(Budget(id="a", share=1), Budget(id="b", share=9)))
    # The window is real time, and a cold service must not use it up.
    adapter.epoch()
    lab.create(pod("holder", annotations=funded(6)))
    adapter.epoch()
    lab.create(*gang("big", 2, team="b", annotations=funded(60)))
    (wait,) = adapter.epoch().wait
    promised = wait.reservation.start_by
    assert f"{promised:%H:%M}" in lab.reason("big")
    # The first would hold a promised node past the date. The second can be evicted in time, so it may use it.
    lab.create(pod("long", annotations=funded(3600)), pod("filler"))
    adapter.epoch()
    assert (len(lab.nodes_of("long")), len(lab.nodes_of("filler"))) == (0, 1)

    while not (plan := adapter.epoch()).start:
        assert plan.now < promised
        assert [wait.reservation.start_by for wait in plan.wait if wait.job == "b/gang/big"] == [promised]
    assert plan.now >= promised
    assert sorted(lab.nodes_of("big")) == sorted(wait.reservation.nodes)


def test_kill_9_in_mid_plan_strands_nothing(lab):
    lab.create(node("n0"), node("n1"), *gang("victim", 2, annotations={"lab/lingers": "yes"}))
    first = lab.command("--apply", "--lease-seconds=3")
    lab.wait_for("victim", 2, "Running")
    lab.create(*gang("heir", 2, team="b", annotations=funded(60)))
    wait_until(lambda: not lab.nodes_of("victim"))
    first.kill()
    first.wait()
    assert not lab.nodes_of("heir")

    # While no adapter runs the room comes free, and a rival appears.
    for each in lab.pods("victim"):
        lab.remove(each)
    lab.create(*gang("rival", 2, annotations=funded(600)))
    second = lab.command("--apply", "--lease-seconds=3")
    lab.wait_for("heir", 2, "Running")
    second.send_signal(signal.SIGTERM)
    assert second.wait(60) == 0
    assert not lab.nodes_of("rival")
    assert "Traceback" not in first.log.read_text() + second.log.read_text()


def kill_at(adapter, step):
    """Dies in place of its write number `step`. Reasons, and making a ConfigMap, are not counted."""
    steps = []

    def before(_, address):
        if not address.endswith(("/events", "/status", "/configmaps")):
            steps.append(address)
        if len(steps) > step:
            raise Killed

    adapter.before = before


def test_killed_at_any_write_a_restart_finishes_the_plan(lab):
    lab.create(node("n0"), node("n1"), node("cpu", gpus=0))
    outcomes = set()
    for step in range(50):
        lab.create(*gang("victim", 2))
        doomed = lab.adapter(engine="greedy")
        doomed.epoch()
        labels = {"gpuplan/gang": "heir", "gpuplan/gang-size": "3"}
        sizes = enumerate((4, 4, 0))
        lab.create(*(pod(f"heir-{i}", gpus, "b", labels, funded(60)) for i, gpus in sizes))
        kill_at(doomed, step)
        try:
            doomed.epoch()
            break
        except Killed:
            doomed.close()
        outcomes.add((len(lab.nodes_of("victim")), len(lab.nodes_of("heir"))))

        restarted = lab.adapter(engine="greedy")
        restarted.until(lambda: len(lab.nodes_of("heir")) == 3)
        assert sorted(lab.nodes_of("heir")) == ["cpu", "n0", "n1"]
        assert not lab.pods("victim")
        plan = restarted.epoch()
        assert not (plan.start or plan.preempt or plan.wait)
        assert restarted.scheduler.read().mark("b/gang/heir").phase == "running"
        restarted.close()
        for each in lab.pods():
            lab.remove(each)
    assert outcomes == {(2, 0), (1, 0), (0, 0), (0, 1), (0, 2), (0, 3)}


def test_restart_long_after_finishes_a_half_bound_gang_that_would_not_come_back(lab):
    lab.create(node("n0"), node("n1"), *gang("g", 2))
    lab.adapter().die_before("g-1/binding")
    late = lab.adapter(max_plan_age=1e-6)
    late.epoch()
    late.close()
    lab.adapter().epoch()
    assert sorted(lab.nodes_of("g")) == ["n0", "n1"]


def test_restart_long_after_undoes_a_half_bound_gang(lab):
    lab.create(node("n0"), node("n1"), *gang("g", 2, owner=TRAINER))
    doomed = lab.adapter()
    doomed.die_before("g-1/binding")
    lab.adapter(max_plan_age=1e-6).epoch()
    assert [each["metadata"]["name"] for each in lab.wait_for("g", 1)] == ["g-1"]
    assert not lab.nodes_of("g")


def test_restart_long_after_finishes_a_half_evicted_gang(lab):
    lab.create(node("n0"), node("n1"), *gang("victim", 2))
    doomed = lab.adapter()
    doomed.epoch()
    (heir,) = lab.create(pod("heir", team="b", annotations=funded(60)))
    doomed.die_before("victim-1/eviction")
    lab.wait_for("victim", 1)
    lab.http.delete(path(heir))
    late = lab.adapter(max_plan_age=1e-6)
    late.epoch()
    late.close()
    lab.adapter().epoch()
    assert not lab.nodes_of("victim")
