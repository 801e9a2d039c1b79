"""A wait's message names its true cause, and what would end it."""

import pytest

import gpuplan
from gpuplan.models.schema import Plan
from tests.contract.clusters import at, booking, cluster, job, nodes, protected, running, spare, window

LAB, TWO, SPENT = {"a": 0}, {"a": 100, "b": 0}, {"a": 700, "b": 0}
X = job("x", "a")
FOREIGN = running("foreign", None, "n1", run={"protected_until": at(900)})
# Each case is a snapshot in which x waits, words that its message holds, and words that would be untrue.
CASES = {
    "its own budget": (cluster("n1", LAB, running("mine", "a", "n1"), X), "its own budget's jobs", "other budgets"),
    "a node that is down": (cluster(nodes("n1", state="down"), LAB, X), "n1 (down)", "turn"),
    "a window": (cluster(nodes("n1", maintenance=[window(1, 3)]), LAB, X), "min_runtime of at most 1h", "turn"),
    "another's booking": (cluster("n1", TWO, X, bookings=[booking("b", "n1", 1, 3)]), "at most 1h", "turn"),
    "its own booking": (
        cluster("n1", SPENT, running("paid", "b", "n1"), X, bookings=[booking("a", "n1", 1, 3)]),
        "begins at 10:00",
        "holds n1",
    ),
    "work that is never reclaimed": (cluster("n1", LAB, FOREIGN, X), "too long for a date", "turn"),
    "no time limits": (cluster("n1", LAB, spare("filler", "n1"), X, reclaim=False), "no time_limit", "turn"),
    "other unfunded work": (
        cluster("n1", {"a": 900, "b": 700}, running("theirs", "b", "n1"), X, capacity=100),
        "the unfunded work in its way",
        "goes first",
    ),
    "a protection": (cluster("n1", {"b": 700, "a": 0}, protected("held", "b", "n1"), X), "protection of held", "turn"),
    "CPUs": (
        cluster(
            nodes("n1", cpus=8),
            LAB,
            {**FOREIGN, "gpus_per_instance": 1, "cpus_per_instance": 8},
            job("x", "a", 1, cpus_per_instance=1),
        ),
        "has the GPUs, but not enough CPUs",
        "1 CPUs",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_wait_names_its_true_cause(case):
    snapshot, true, untrue = CASES[case]
    plan = gpuplan.plan(snapshot, "greedy")
    (message,) = (wait.message for wait in plan.wait if wait.job == "x")
    assert true in message
    assert untrue not in message


def test_a_plan_is_written_as_its_schema_would_write_it():
    """Its records are made without validation, so a field that the writer forgets would be missing."""
    jobs = spare("filler", "n1"), protected("held", "b", "n2"), X, job("gang", "a", 8, 2)
    plan = gpuplan.plan(cluster("n[1-2]", {"b": 700, "a": 0}, *jobs), "greedy")
    assert plan.wait
    assert Plan.model_validate_json(plan.model_dump_json()) == plan
