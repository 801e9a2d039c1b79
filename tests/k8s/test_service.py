"""What the adapter tells the service, and what it shows of its answers, on a real API server."""

from datetime import datetime, timedelta

import pytest

from gpuplan.models.schema import Budget
from tests.k8s.builders import funded, gang, node, pod
from tests.k8s.kubelet import path
from tests.k8s.lab import condition
from tests.service.servers import wait_until

pytestmark = pytest.mark.k8s


def test_run_that_ends_between_two_epochs_is_charged_to_its_end(lab):
    lab.create(node("n0", 8), pod("short", 8, annotations=funded(600)))
    adapter = lab.adapter()
    adapter.epoch()
    started_at = adapter.scheduler.read().jobs[0].run.started_at
    ended_at = started_at + timedelta(seconds=2)
    (running,) = lab.wait_for("short", 1, "Running")
    report = {"name": "main", "state": {"terminated": {"exitCode": 0, "finishedAt": f"{ended_at:%FT%TZ}"}}}
    lab.patch(f"{path(running)}/status", {"status": {"phase": "Succeeded", "containerStatuses": [report]}})
    wait_until(lambda: adapter.scheduler.read().now > ended_at + timedelta(seconds=1))
    adapter.close()

    restarted = lab.adapter()
    (ended,) = restarted.scheduler.read().ended
    assert (ended.job.id, ended.job.run.started_at, ended.at, ended.outcome) == (
        "a/pod/short",
        started_at,
        ended_at,
        "Succeeded",
    )
    restarted.epoch()
    used = {budget.id: budget.used_gpu_hours for budget in restarted.epoch().budgets}["a"]
    # The pod's times are whole seconds, and the service counts from its plan.
    assert 8 * 1 <= used * 3600 <= 8 * 3


def behind_a_protected_job(lab, **settings):
    lab.create(node("n0"), node("n1"), pod("holder", annotations=funded(3600), activeDeadlineSeconds=3600))
    adapter = lab.adapter(**settings)
    adapter.epoch()
    lab.create(*gang("big", 2, team="b", annotations=funded(60)))
    return adapter


def test_waiting_pod_shows_its_expected_start_until_it_runs(lab):
    adapter = behind_a_protected_job(lab)
    # The holder is within its share, so there is no date. The forecast goes by the holder's time limit.
    adapter.epoch()
    adapter.client.forecast_cluster(lab.cluster)
    adapter.close()
    # A new adapter asks for the forecast at once, however long that took.
    adapter = lab.adapter()
    adapter.epoch()
    ends_at = adapter.scheduler.read().by_id["a/pod/holder"].run.started_at + timedelta(hours=1)
    for each in lab.pods("big"):
        expected = datetime.fromisoformat(each["metadata"]["annotations"]["gpuplan/expected-start"])
        assert abs(expected - ends_at) < timedelta(minutes=10)
        assert condition(each)["message"].endswith(f"Expected start: {expected:%F %T} UTC.")
    lab.remove(*lab.pods("holder"))
    adapter.until(lambda: not any("gpuplan/expected-start" in each["metadata"]["annotations"] for each in lab.pods()))
    assert len(lab.nodes_of("big")) == 2


def test_job_keeps_its_funding_and_date_when_its_namespaces_budget_is_renamed(lab):
    tree = Budget(id="a", share=1), Budget(id="b", share=9)
    adapter = behind_a_protected_job(lab, budgets=tree)
    (before,) = adapter.epoch().wait
    assert before.reservation
    budgets = Budget(id="a", share=1), Budget(id="vision", share=9)
    adapter.client.put_cluster(lab.cluster, budgets=budgets, renamed={"b": "vision"})
    adapter.close()
    plan = lab.adapter(budgets=tree).epoch()
    assert ([wait.reservation for wait in plan.wait], plan.classes["b/gang/big"]) == ([before.reservation], "funded")
    assert {budget.id for budget in plan.budgets} == {"a", "vision"}
