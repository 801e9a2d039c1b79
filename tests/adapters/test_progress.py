"""Marks, and the steps of a plan that survive a change in the cluster."""

from datetime import UTC, datetime, timedelta

from gpuplan.api.adapters.cluster import FAR_OFF, Observation
from gpuplan.api.adapters.intents import intents, without
from gpuplan.api.adapters.marks import Mark, with_mark
from gpuplan.api.adapters.slurm.jobs.admin_comment import Stamp, read_stamp
from gpuplan.models.schema import Job, Node, Plan, Preempt, Run, Start

NOW = datetime(2026, 10, 9, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
NODES = [Node(id="a", gpus=8, cpus=8), Node(id="b", gpus=8, cpus=8)]


def job(name, on=None, **run):
    return Job(id=name, gpus_per_instance=4, run=on and Run(started_at=NOW - HOUR, nodes=[on], **run))


def plan(**actions):
    return Plan.model_construct(now=NOW, **{"start": [], "preempt": [], "migrate": [], "wait": []} | actions)


SEEN = Observation(NOW, NODES, [job("x", "a"), job("y", "a"), job("big"), job("other")])
RECLAIM = plan(
    preempt=[Preempt(job=name, reason="reclaimed", requeue=True) for name in "xy"],
    start=[
        Start(job="big", nodes=["a"], protected_until=NOW + HOUR, after=["x", "y"]),
        Start(job="other", nodes=["b"], protected_until=NOW),
    ],
)


def test_a_mark_survives_its_text_and_foreign_text_is_no_mark():
    mark = Mark(phase="starting", reason="starting", message='a: "b"', since=NOW, nodes=("n1", "n1", "n2"))
    assert Mark.decode(mark.encode()) == mark
    assert [Mark.decode(text) for text in (None, "", "{}", "note", '{"version": 2}')] == [None] * 5


def test_text_in_a_slurm_stamp_cannot_pass_for_its_mark():
    forged = ' gpuplan={"version":1,"phase":"running"}'
    stamp = Stamp(Mark(reason="unplannable", message=forged), submitted=5, excluded="", earlier=forged)
    assert read_stamp(stamp.encode()) == stamp


def test_back_off_doubles_up_to_an_hour():
    pauses = [(Mark(failures=count).backed_off(NOW).not_before - NOW).total_seconds() for count in (0, 1, 2, 999)]
    assert pauses == [30, 60, 120, 3600]


def test_only_a_funded_and_recent_claim_is_a_reservation_due_at_once():
    marks = intents(RECLAIM, SEEN, SEEN)
    later = NOW + timedelta(seconds=40)
    assert with_mark(job("big"), marks["big"], later).reservation.start_by == later
    assert with_mark(job("other"), marks["other"], later).reservation is None
    assert with_mark(job("big"), marks["big"], NOW + 2 * HOUR).reservation is None


def test_a_stopping_mark_does_not_reach_a_later_run():
    mark = intents(RECLAIM, SEEN, SEEN)["x"]
    again = Job(id="x", gpus_per_instance=4, run=Run(started_at=NOW + HOUR, nodes=["b"]))
    assert (mark.stops(job("x", "a")), mark.stops(again)) == (True, False)


def test_a_victim_that_refuses_spares_the_others_of_its_start():
    assert set(without(intents(RECLAIM, SEEN, SEEN), {"x"}, SEEN)) == {"other"}


def test_a_victim_that_left_by_itself_does_not_cancel_the_start():
    assert set(intents(RECLAIM, SEEN, Observation(NOW, NODES, SEEN.jobs[1:]))) == {"big", "other", "y"}


def test_a_node_counts_as_changed_only_when_it_offers_less():
    def kept(node, foreign=()):
        return set(intents(RECLAIM, SEEN, Observation(NOW, [node, NODES[1]], SEEN.jobs, foreign)))

    assert kept(Node(id="a", gpus=8, cpus=9, labels={"new": "yes"})) == {"big", "other", "x", "y"}
    assert kept(Node(id="a", gpus=8, cpus=7)) == {"other"}
    assert kept(NODES[0], [job("theirs", "a", protected_until=FAR_OFF)]) == {"other"}
