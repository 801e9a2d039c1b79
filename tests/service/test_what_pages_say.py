"""What the pages tell of stops, searches, windows and forecasts."""

import re

import pytest

from tests.service.labs import BUDGETS, Lab, ended, job, ok, window
from tests.service.servers import serve

WHOLE = ["n1", "n2"]
VICTIM, TAKER = job("victim", since=-20, on=WHOLE, notice="30m"), job("taker", "b", instances=2)


def markup(lab, path, **query):
    return lab.server.http.get(f"/clusters/{lab.name}{path}", params=query).text


def test_a_stop_after_a_notice_keeps_its_true_cause_and_its_taker_when_the_epoch_has_gone(database, tmp_path):
    with serve(tmp_path, "--database", database, "--keep-epochs", 1) as server:
        lab = Lab(server).create()
        cause = lab.epoch(0, VICTIM, TAKER)["preempt"][0]["message"]
        assert "promised" not in lab.epoch(0.5, VICTIM, TAKER)["preempt"][0]["message"]
        waiting = job("victim", instances=2, restarts=1)
        lab.epoch(0.6, waiting, job("taker", "b", since=0.5, on=WHOLE), ended=[ended("victim", 0.5)])
        text = lab.page("/job", id="victim")
        assert f"Stopped after a warning. It must leave at 9 Oct 2026, 12:30 UTC. {cause} For taker of b" in text
        assert re.findall(r"/epochs/\d|/job\?id=\w+\"", markup(lab, "/job", id="victim")) == ['/job?id=taker"'] * 2
        assert "preempted it. For taker of b" in lab.page("/queue")


@pytest.mark.parametrize(("seen_at", "reports"), [(0.25, []), (0.75, [ended("victim", 0.25, outcome="COMPLETED")])])
def test_a_job_that_finishes_during_its_notice_was_not_stopped(lab, seen_at, reports):
    lab.epoch(0, VICTIM, TAKER)
    lab.epoch(seen_at, TAKER, ended=reports)
    text = lab.page("/job", id="victim").partition("What the plans said")[0]
    assert "No plan stopped it." in text and "back into the queue" not in text


def test_room_that_is_held_under_notice_is_not_there_now(lab):
    lab.epoch(0, VICTIM, job("taker", "b"))
    text = lab.page("/ask", budget="b", gpus_per_instance=8, min_runtime="1h")
    assert "Yes, once other jobs have had their notice." in text and "Expected start: 9 Oct 2026, 12:30 UTC" in text


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"cpus_per_instance": 8, "memory_gib_per_instance": 64}, "Starts on"),
        ({"cpus_per_instance": 65}, "No, never"),
        ({"memory_gib_per_instance": 600}, "No, never"),
        ({"resources_per_instance": "nic = 2"}, "Starts on east"),
        ({"node_selector": "zone=north, zone=west"}, "Starts on west"),
        ({"node_selector": "west"}, "such as zone=east"),
        ({"gpus_per_instance": [8, 8], "node_selector": ["", "zone=east"]}, "Starts on east,west"),
        ({"time_limit": "4"}, "has no unit; write 4h"),
        ({"min_runtime": "0"}, "unprotected"),
    ],
)
def test_would_it_start_takes_all_that_a_job_asks_for(plain, asked, said):
    size = {"gpus": 8, "cpus": 64, "memory_gib": 512}
    nodes = [
        {"id": zone, "labels": {"zone": zone}, "resources": {"nic": nics}} for zone, nics in (("east", 4), ("west", 0))
    ]
    lab = Lab(plain, "asking", [node | size for node in nodes]).create()
    lab.epoch(0)
    assert said in lab.page("/ask", **{"budget": "a", "gpus_per_instance": 1} | asked)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("rain", ["Train-17", "train-2"]),
        ("TRAIN-17", ["Train-17"]),
        ("train b", ["train-2"]),
        ("юля failed", ["Зрение.1"]),
        ("зрение.", ["Зрение.1"]),
        ("%", []),
    ],
)
def test_ended_jobs_are_found_as_the_others_are(lab, text, found):
    runs = [("Train-17", "a", "bob"), ("train-2", "b", "Юля"), ("Зрение.1", "a", "Юля")]
    lab.epoch(0, *(job(name, budget, since=-1, user=user, gpus_per_instance=1) for name, budget, user in runs))
    lab.epoch(1, ended=[ended("Зрение.1", 0.5, outcome="FAILED")])
    assert sorted(re.findall(r'<a class="id"[^>]*>(.*?)</a>', markup(lab, "/queue", q=text))) == found


def test_nodes_are_listed_by_range_and_by_window_before_the_next_epoch(lab):
    lab.nodes = [{"id": "GPU[01-12]", "gpus": 8}]
    lab.epoch(0)
    ok(lab.edit("maintenance/add", **window(5, 6, nodes="GPU[03-04,09]")))
    (link,) = re.findall(r"/nodes\?window=(\w+)", markup(lab, "/calendar"))
    for query in ({"q": "gpu[03-04],gpu09"}, {"q": "maintenance"}, {"window": link}):
        text = lab.page("/nodes", **query)
        assert "3 of 12 nodes" in text and "The nodes that match GPU[03-04,09]" in text


def test_a_teams_own_booking_stays_on_its_page_and_its_charge_is_not_denied(lab):
    others = [window(hour, hour + 1, id=f"b{hour}", budget="b", nodes="n2") for hour in range(1, 30)]
    own = [window(0, 1, id="now", budget="a", nodes="n1"), window(40, 41, id="ours", budget="a", nodes="n2")]
    ok(lab.put(budgets=[BUDGETS[0] | {"used_gpu_hours": 2000}, BUDGETS[1]], bookings=[*others, *own]))
    assert lab.epoch(0, job("x"))["charged"] == ["x"]
    text = lab.page("/budget", id="a")
    assert "ours:" in text and "1 of its jobs is being charged now" in text and "no charge" not in text


def test_a_job_behind_a_down_node_is_told_the_node_and_no_date(lab):
    lab.nodes = [{"id": "n1", "gpus": 8}, {"id": "n2", "gpus": 8, "state": "down"}]
    lab.epoch(0, TAKER)
    assert "Expected start when its nodes are back n2 (down)" in lab.page("/job", id="taker")
    assert "16 Oct" not in lab.page("/queue") + lab.page("/job", id="taker")


def test_the_queue_speaks_of_no_forecast_when_nothing_waits(lab):
    lab.epoch(0, TAKER)
    assert "forecast" not in lab.page("/queue")
