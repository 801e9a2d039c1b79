"""What is refused, what never is, and what a field is taken to mean."""

import pickle
from datetime import UTC, datetime

import jsonschema
import numpy as np
import pytest
from pydantic import ValidationError

import gpuplan
from gpuplan.models.reading import InputError
from gpuplan.models.schema import Job, Node, Snapshot
from tests.input.samples import FULL, JSON, changed, fault, faults, read

LEAST = {
    "now": "2026-10-09T12:00:00Z",
    "nodes": [{"id": "n", "gpus": 8}],
    "budgets": [{"id": "b", "share": 1}],
    "jobs": [{"id": "j", "gpus_per_instance": 1}],
}


def test_a_snapshot_is_in_plain_units():
    snapshot = read(FULL)
    assert [node.id for node in snapshot.nodes] == ["gb01", "gb02", "gb03", "h1", "l1", "l2"]
    assert snapshot.jobs[0].reservation.nodes == ["gb01", "gb02"]
    assert (snapshot.jobs[0].min_runtime, snapshot.policy.lookback) == (28_800, 604_800)
    assert '"now":"2026-10-09T12:00:00Z"' in snapshot.model_dump_json()
    assert read(snapshot.model_dump_json()).model_dump() == snapshot.model_dump()


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("nodes.1.state", " DRAINING"),
        ("nodes.1.gpus", "8"),
        ("nodes.1.gpus", np.int64(8)),
        ("nodes.1.memory_gib", "1.9005e3"),
        ("nodes.0.gpu_type", "GB200 "),
        ("budgets.0.share", "60%"),
        ("jobs.0.segment", "2"),
        ("jobs.0.gpu_types", "GB200"),
        ("jobs.0.distinct_nodes", "Yes"),
        ("jobs.0.distinct_nodes", 1),
        ("jobs.0.reservation.nodes", "gb01,gb02"),
        ("jobs.1.run.started_at", "2026-10-09 11:30"),
    ],
)
def test_another_spelling_means_the_same(place, value):
    assert read(changed(place, value)) == read(FULL)


def test_a_null_is_an_absent_field_but_turns_the_sif_bound_off():
    nulls = {
        "nodes": [dict.fromkeys(Node.model_fields) | LEAST["nodes"][0]],
        "jobs": [dict.fromkeys(Job.model_fields) | LEAST["jobs"][0]],
        "policy": {"lookback": None, "weights": None},
    }
    assert read(LEAST | nulls).model_dump() == read(LEAST).model_dump()
    assert read(LEAST).policy.max_avoidable_partial_nodes == 2
    assert read(changed("policy.max_avoidable_partial_nodes", None)).policy.max_avoidable_partial_nodes is None


def test_a_time_with_no_offset_takes_that_of_now():
    data = changed("now", "2026-10-09T14:00:00+02:00", changed("jobs.1.run.started_at", "2026-10-09T13:30:00"))
    assert read(data) == read(FULL)
    assert Job(id=1, gpus_per_instance=1, not_before="2026-10-09T13:30").not_before.hour == 13


def test_labels_and_selectors_are_text():
    snapshot = read(changed("nodes.1.labels", {"ib": True, 3: 4}, changed("jobs.0.node_selector", {"ib": True})))
    assert (snapshot.nodes[3].labels, snapshot.jobs[0].node_selector) == ({"ib": "true", "3": "4"}, {"ib": ["true"]})


@pytest.mark.parametrize(
    ("place", "value", "said"),
    [
        ("nodes.1.gpus", True, "true is not a number"),
        ("nodes.1.gpus", 7.5, "7.5 is not a whole number"),
        ("nodes.1.gpus", -1, "-1 is too small; write 0 or more"),
        ("nodes.1.gpus", 2000, "write at most 1,024"),
        ("nodes.1.gpus", None, "is missing"),
        ("nodes.1.cpus", float("nan"), "NaN is not a number"),
        ("nodes.1.cpus", float("inf"), "too large"),
        ("nodes.1.memory_gib", "1,5", "separators"),
        ("nodes.1.state", "idle", "write up, cordoned, draining or down"),
        ("nodes.1.id", "gb02", '"gb02" is already the id of nodes[0]'),
        ("nodes.1.id", "h[1,1]", '"h1" is already the id of nodes[1]'),
        ("nodes.1.id", "h\ud800", "surrogate"),
        ("nodes.1.labels", ["a"], "not a mapping"),
        ("nodes.1.gputype", "A", "did you mean gpu_type?"),
        ("budgets.2.id", "language", "already the id of budgets[0]"),
        ("budgets.2.share", "-1%", "too small"),
        ("budgets.2.used_gpu_hours", 1e300, "too large"),
        ("budgets.1.parent", "langage", "did you mean 'language'?"),
        ("budgets.0.parent", "pretraining", "cycle language -> pretraining -> language"),
        ("jobs", {"a": {}}, "not a list"),
        ("jobs.2", "sweep", "not a mapping"),
        ("jobs.2.id", "arm", "already the id of jobs[1]"),
        ("jobs.2.id", " ", "is empty"),
        ("jobs.2.id", "a\0", "NUL"),
        ("jobs.2.instances", 0, "write 1 or more"),
        ("jobs.2.segment", "rack", "write auto or a whole number"),
        ("jobs.2.resumable", "maybe", "write true or false"),
        ("jobs.2.team", "x", "did you mean budget?"),
        ("jobs.2.minRuntime", 1, "did you mean min_runtime?"),
        ("jobs.1.run.nodes", ["gb[01-02]"], "names 2 nodes, but instances is 1"),
        ("jobs.1.run.started_at", "9999-01-01", "too far off"),
        ("policy.lookback", "99999d", "too long"),
        ("policy.weights.colour", 1, "unknown field"),
        ("now", "0001-01-01", "too long ago"),
        ("version", 2, "write 1"),
    ],
)
def test_a_fault_has_its_path_value_and_remedy(place, value, said):
    found = fault(changed(place, value, changed("policy.weights", {}, changed("bookings", []))))
    assert ".".join(map(str, found.location)) == place
    assert said in str(found)


def test_a_fraction_beside_a_percentage_is_not_guessed_at():
    assert fault(changed("budgets.0.share", "60%", changed("budgets.2.share", 0.4))).path == "budgets[2].share"


def test_a_misspelt_field_is_one_fault():
    assert fault(JSON.replace('"share": 40', '"shares": 40')).message.endswith("did you mean share?")


def test_every_fault_is_reported_at_once():
    data = FULL
    wrong = {"now": "soon", "nodes.1.gpus": -1, "nodes.1.id": "gb01", "budgets.0.parent": "language"}
    wrong |= {"jobs.1.priority": "high", "jobs.1.run.nodes": ["a", "b"], "jobs.2.id": "moe", "policy.x": 1}
    for place, value in wrong.items():
        data = changed(place, value, data)
    assert {".".join(map(str, found.location)) for found in faults(data)} == set(wrong)


def test_a_fault_deep_in_a_long_list_has_its_index():
    jobs = [{"id": index, "gpus_per_instance": -1 if index == 777 else 1} for index in range(1000)]
    assert fault(changed("jobs", jobs)).path == "jobs[777].gpus_per_instance"


def test_a_message_cannot_steer_a_terminal_and_crosses_processes():
    error = InputError(faults(changed("jobs.0.\x1b[2J\n", "\x9b31m\u202e" * 99)), "\x1b")
    assert str(error).isprintable()
    assert len(str(error)) < 700
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("jobs.2.gpus_per_instance", 4096),
        ("jobs.2.budget", "gone"),
        ("jobs.2.budget", "language"),
        ("jobs.2.priority", 2**70),
        ("jobs.2.min_runtime", 2**32 * 60),
        ("jobs.0.segment", 99),
        ("jobs.0.reservation.nodes", ["gone[1-5]"]),
        ("jobs.1.gpus_per_instance", 64),
        ("jobs.1.instances", 3),
        ("jobs.1.run.nodes", []),
        ("jobs.1.run.nodes", ["unlisted"]),
        ("jobs.1.run.started_at", "2027-01-01"),
        ("jobs.1.run.protected_until", "9999-12-31T23:59:59Z"),
        ("jobs.0.submitted_at", "0001-01-01T00:00:00Z"),
        ("nodes.0.gpus", 0),
        ("nodes", []),
    ],
)
def test_what_a_live_cluster_gets_into_is_planned(place, value):
    plan = gpuplan.plan(changed(place, value), time_limit=None, work_limit=1)
    assert plan.solver.status != "fallback"
    assert sorted(action.job for action in (*plan.start, *plan.wait)) == ["learner", "moe", "sweep"]


def test_instances_pass_through_and_are_frozen():
    job, now = Job(id="j", gpus_per_instance=1), datetime(2026, 10, 9, tzinfo=UTC)
    nodes = [Node(id="n[1-2]", gpus=8)]
    snapshot = Snapshot(now=now, nodes=nodes, jobs=[job])
    assert (snapshot.jobs[0] is job, len(snapshot.nodes), len(nodes)) == (True, 2, 1)
    assert read(snapshot) is snapshot
    with pytest.raises(ValidationError, match="frozen"):
        job.instances = 2
    with pytest.raises(ValidationError, match="already the id"):
        Snapshot(now=now, nodes=[], jobs=[job, job])


def test_the_json_schema_agrees():
    validator = jsonschema.Draft202012Validator(Snapshot.model_json_schema())
    validator.validate(FULL)
    validator.validate(read(FULL).model_dump(mode="json"))
    for place, value in {"nodes.0.gpus": -1, "nodes.0.state": "idle", "jobs.0.segment": 0, "jobs.0.x": 1}.items():
        assert not validator.is_valid(changed(place, value)), place
