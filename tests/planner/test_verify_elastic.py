"""The verifier sees what is wrong with a resize."""

import pytest

import gpuplan
from gpuplan.models.schema import Preempt, Resize, Start
from tests.contract.clusters import at, cluster, job, nodes, protected

TEAMS = {"a": 0, "b": 0}
MACHINES = [nodes("n[1-4]"), nodes("x1", gpu_type="x")]


def train(on, **more):
    return protected("train", "a", on) | {"instances": 4, "min_instances": 2} | more


def faults(given, **spoiled):
    return " ".join(map(str, gpuplan.verify(given, gpuplan.plan(given, "greedy").model_copy(update=spoiled))))


def resize(on, reason="grown", **more):
    return [Resize(job="train", nodes=on.split(), reason=reason, **more)]


@pytest.mark.parametrize(
    ("spoiled", "said"),
    [
        (resize("n1"), "not a size that it runs on"),
        (resize("n1 n2 n3 n4 x1"), "not a size that it runs on"),
        (resize("n2 n3 n4"), "does not keep exactly the instances"),
        (resize("n1 n2 n3 x1"), "more than one GPU type"),
        (resize("n1 n2 n3 n3"), "overbooks n3"),
        (resize("n1 n2 n3"), "is resized to what it holds"),
        (resize("n1 n2 n4", "reclaimed"), "both gives up sound instances and gains others"),
        (resize("n1 n2", "reclaimed"), "could have stayed"),
        (resize("n1 n2 n3 n4", "drain"), "should be grown"),
        ([], "is left short"),
    ],
)
def test_a_wrong_resize(spoiled, said):
    assert said in faults(cluster(MACHINES, TEAMS, train("n1 n2 n3")), resize=spoiled)


def test_a_shrink_with_no_notice_or_that_nobody_waits_for():
    given = cluster("n[1-3]", TEAMS, train("n1 n2 n3", notice="5m"), job("new", "b"))
    assert "when its notice ends" in faults(given, resize=resize("n1 n2", "reclaimed"))
    assert "without waiting" in faults(given, start=[Start(job="new", nodes=["n3"], protected_until=at(2))])


def test_a_loss_that_is_overlooked_or_not_made_good():
    machines = [nodes("n1", state="down"), nodes("n[2-3]")]
    assert "must be resized" in faults(cluster(machines, TEAMS, train("n1 n2 n3")), resize=[])
    stopped = [Preempt(job="train", reason="broken_gang", requeue=True)]
    assert "room to replace" in faults(
        cluster(machines, TEAMS, train("n1 n2", replace_lost=True)), resize=[], preempt=stopped
    )
    assert "is below its minimum" in faults(
        cluster(machines, TEAMS, train("n1 n2")), resize=resize("n3 n2"), preempt=[]
    )


def test_a_broken_gangs_room_that_is_given_away():
    given = cluster(
        [nodes("n1", state="down"), nodes("n[2-3]")], TEAMS, protected("gang", "a", "n1 n2"), job("new", "b")
    )
    taken = [Start(job="new", nodes=["n2"], protected_until=at(2), after=["gang"])]
    assert "kept for the broken gang" in faults(given, start=taken, wait=[])
