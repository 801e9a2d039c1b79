"""Each reason for a wait, with a message that gives the cause."""

import re
from pathlib import Path

import pytest

from tests.contract.clusters import at, booking, cluster, date, job, nodes, protected, running, spare, team, window

LAB, TWO = {"a": 0}, {"a": 100, "b": 0}
X = job("x", "a")
HELD = protected("held", "a", "n1")
# Each case is a snapshot in which x waits, and words that its message must hold.
CASES = {
    "impossible": (cluster("n1", LAB, job("x", "a", 9)), "9 GPUs"),
    "promised": (cluster("n1", {"a": 700, "b": 0}, HELD, job("x", "b")), "10:00"),
    "not_before": (cluster("n1", LAB, job("x", "a", not_before=at(2))), "11:00"),
    "max_gpus": (cluster("n[1-2]", [team("a", max_gpus=12)], HELD, X), "12"),
    "limit": (
        cluster(
            "n[1-2]", LAB, {**HELD, "limits": ["qos"]}, {**X, "limits": ["qos"]}, limits=[{"id": "qos", "max_jobs": 1}]
        ),
        "qos",
    ),
    "reserved": (cluster("n[1-2]", TWO, HELD, job("gang", "b", 8, 2, reservation=date(1, "n1 n2")), X), "gang"),
    "maintenance": (cluster(nodes("n1", maintenance=[window(1, 3)]), LAB, X), "10:00"),
    "booked": (cluster("n1", TWO, X, bookings=[booking("b", "n1", 1, 3)]), "10:00"),
    "nodes_unavailable": (cluster(nodes("n1", state="cordoned"), LAB, X), "not up"),
    "spare": (cluster("n1", LAB, spare("filler", "n1"), job("x", "a", min_runtime=0)), "min_runtime"),
    "over_budget": (cluster("n1", {"a": 700, "b": 0}, running("paid", "b", "n1"), X), "700"),
    "no_room": (cluster("n1", LAB, spare("filler", "n1"), X, reclaim=False), "preempts nothing"),
    "protected": (cluster("n1", LAB, running("foreign", None, "n1", run={"protected_until": at(900)}), X), "protected"),
    "fair_share": (cluster("n1", {"a": 470, "b": 0}, running("worthier", "b", "n1"), X), "turn"),
}


@pytest.mark.parametrize("reason", CASES)
def test_a_wait_gives_its_reason(plan, reason):
    snapshot, words = CASES[reason]
    done = plan(snapshot)
    assert done.reason("x") == reason
    assert words in done.message("x")


def test_no_job_is_held_back_for_the_bound_on_fragmentation(plan):
    # The sixes are worth the most, and x would fill one of their nodes if its instances did not have to lie apart.
    jobs = job("sixes", "a", 6, 2), job("four", "a", 4), job("x", None, 1, 2, distinct_nodes=True)
    jobs += job("fours", "b", 4, 2), job("seven", "b", 7), job("three", "b", 3)
    done = plan(cluster("n[1-2]", {"a": 0, "b": 300}, *jobs, max_avoidable_partial_nodes=0, far_behind=1, floor=0))
    assert "x" in done.starts or sum(row.planned_gpus for row in done.budgets.values()) > 14
    assert done.plan.fragmentation.pools[0].allowed == done.plan.fragmentation.partial_nodes - (
        done.plan.fragmentation.inherent_partial_nodes
    )


def test_the_documented_reasons_are_those_tested():
    page = (Path(__file__).parents[2] / "docs" / "plan.md").read_text()
    section = page.partition("## Why a job waits")[2].partition("\n## ")[0]
    assert set(re.findall(r"^`(\w+)` \|", section, re.MULTILINE)) == set(CASES)
