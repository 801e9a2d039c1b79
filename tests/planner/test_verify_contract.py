"""The rules of fairness, time and shapes, each broken on purpose.

Mostly the broken plan is the right plan of a snapshot that lacks one field, as a planner that overlooked it would make.
"""

import pytest

import gpuplan
from tests.planner.snapshots import at


def job(name, gpus=8, budget="a", on=None, minutes=600, **fields):
    made = {"id": name, "gpus_per_instance": gpus, "budget": budget, "min_runtime": "1h", **fields}
    return made | {"instances": len(on), "run": {"started_at": at(-minutes), "nodes": on}} if on else made


def cluster(*jobs, nodes=1, a=0, b=0, **more):
    """Two equal budgets, which have used these parts of what they are entitled to."""
    listed = [{"id": f"n{number + 1}", "gpus": 8} for number in range(nodes)] if isinstance(nodes, int) else nodes
    entitled = len(listed) * 8 * 168 / 2
    budgets = [{"id": name, "share": 1, "used_gpu_hours": part * entitled} for name, part in (("a", a), ("b", b))]
    return {"now": at(0), "nodes": listed, "budgets": budgets, "jobs": list(jobs), **more}


def without(document, field):
    if isinstance(document, dict):
        return {key: without(value, field) for key, value in document.items() if key != field}
    return [without(value, field) for value in document] if isinstance(document, list) else document


def nodes(*fields):
    return [{"id": f"n{number + 1}", "gpus": 8, **own} for number, own in enumerate(fields)]


def window(start, **fields):
    return {"start": at(start), "end": at(start + 300), **fields}


def booking(start, budget="b"):
    return [window(start, id="course", budget=budget, nodes=["n1"])]


def faults(snapshot, plan):
    return [str(fault) for fault in gpuplan.verify(snapshot, gpuplan.Plan.model_validate(plan))]


def assert_named(found, rule, words):
    assert [fault for fault in found if fault.startswith(f"{rule}: ") and words in fault], found


SPINES = nodes({"labels": {"spine": "x"}}, {"labels": {"spine": "y"}})
RACK = nodes({"domain": "rack"}, {"domain": "rack"})
ROLE = {"name": "worker", "gpus_per_instance": 8}
SAVES = job("saves", on=["n1"], notice="20m")
LOST_NODES = nodes({"state": "cordoned"}, {"state": "cordoned"}, {}, {})


def with_roles(*roles, **fields):
    return {"id": "gang", "roles": [ROLE | role for role in roles], **fields}


LICENCE = {"limits": [{"id": "licence", "max_jobs": 1}]}
LICENSED = {"limits": ["licence"]}
SOON = {"start_by": at(5), "nodes": ["n1", "n2"]}
ENDS_SOON = job("held", budget="b", on=["n1"], minutes=55)

OVERLOOKED = [
    (
        "reservation",
        "filler could be in the way on n2",
        "notice",
        cluster(
            ENDS_SOON, job("gang", instances=2, reservation=SOON), job("filler", budget=None, notice="30m"), nodes=2
        ),
    ),
    (
        "reservation",
        "rival takes room under limit licence",
        "limits",
        cluster(
            ENDS_SOON,
            job("gang", instances=2, reservation=SOON, **LICENSED),
            job("rival", **LICENSED),
            nodes=nodes({}, {}, {"gpu_type": "L4"}),
            **LICENCE,
        ),
    ),
    (
        "notice",
        "a job under its cap is not warned",
        "limits",
        cluster(
            ENDS_SOON,
            job("gang", instances=2, reservation=SOON, **LICENSED),
            job("other", budget="b", on=["n3"], notice="5m", **LICENSED),
            nodes=nodes({}, {}, {"gpu_type": "L4"}),
            **LICENCE,
        ),
    ),
    (
        "capacity",
        "new takes room under limit licence without waiting",
        "limits",
        cluster(
            job("old", **LICENSED) | {"run": {"started_at": at(-9), "nodes": ["n1"], "stopping": True}},
            job("new", **LICENSED),
            nodes=2,
            **LICENCE,
        ),
    ),
    (
        "turn",
        "no nodes are kept for it",
        "queued_at",
        cluster(job("held", 1, on=["n1"]), job("old", queued_at=at(-2000), priority=1), policy={"reclaim": False}),
    ),
    ("charged", "wrong for free", "reclaim", cluster(job("free", on=["n1"], min_runtime=0), policy={"reclaim": False})),
    (
        "objective",
        "the plan is worth",
        "checkpoint_every",
        cluster(
            job("b1", budget="b", on=["n1"], minutes=610, checkpoint_every="1h"), job("j", 1, min_runtime="5m"), b=2
        ),
    ),
    (
        "turn",
        "work that must give way",
        "queued_at",
        cluster(job("held", budget="b", on=["n1"]), job("old", queued_at=at(-2000)), a=0.8),
    ),
    (
        "turn",
        "gets no date",
        "queued_at",
        cluster(job("held", on=["n1"], minutes=5), job("old", priority=1, queued_at=at(-2000))),
    ),
    ("turn", "says otherwise", "queued_at", cluster(job("held", on=["n1"]), job("old", priority=-1, queued_at=at(-5)))),
    (
        "turn",
        "work that must give way",
        "expedite",
        cluster(job("held", budget="b", on=["n1"]), job("now", expedite=True), a=2),
    ),
    (
        "no_needless_victim",
        "could have stayed",
        "preempts",
        cluster(job("spare", budget=None, on=["n1"]), job("meek", preempts=False)),
    ),
    (
        "eligibility",
        "limit qos to 16 GPUs",
        "limits",
        cluster(job("j", limits=["qos"]), job("k", limits=["qos"]), nodes=2, limits=[{"id": "qos", "max_gpus": 8}]),
    ),
    (
        "eligibility",
        "past its max_jobs",
        "limits",
        cluster(job("j", limits=["qos"]), limits=[{"id": "qos", "max_jobs": 0}]),
    ),
    (
        "charged",
        "the cost is wrong",
        "policy",
        cluster(job("j"), nodes=nodes({"gpu_type": "H"}), policy={"prices": {"h": 2}}),
    ),
    (
        "budgets",
        "the figures of a",
        "boosts",
        cluster(budgets=[{"id": "a", "share": 1, "boosts": [window(-5, share=3)]}, {"id": "b", "share": 1}]),
    ),
    ("protection", "should be protected until 12:30", "time_limit", cluster(job("j", time_limit="30m"))),
    ("notice", "when its notice ends, at 12:20", "notice", cluster(SAVES, job("urgent", priority=1))),
    ("notice", "must leave for maintenance", "notice", cluster(SAVES, nodes=nodes({"maintenance": [window(10)]}))),
    ("notice", "booking course begins", "notice", cluster(SAVES, job("class", budget="b"), b=2, bookings=booking(10))),
    (
        "notice",
        "is due at 12:10",
        "notice",
        cluster(SAVES, job("due", budget="b", not_before=at(10), reservation={"start_by": at(10), "nodes": ["n1"]})),
    ),
    (
        "maintenance",
        "could still be there",
        "maintenance",
        cluster(job("j"), nodes=nodes({"maintenance": [window(30)]})),
    ),
    (
        "maintenance",
        "could still be there",
        "by_limit",
        cluster(job("j"), nodes=nodes({"maintenance": [window(90, by_limit=True)]})),
    ),
    (
        "maintenance",
        "could still be there",
        "resumable",
        cluster(job("j", resumable=False), nodes=nodes({"maintenance": [window(90)]})),
    ),
    (
        "maintenance",
        "must leave",
        "maintenance",
        cluster(job("j", on=["n1"]), nodes=nodes({"maintenance": [window(-5)]})),
    ),
    ("booking", "booked for another budget", "bookings", cluster(job("j"), bookings=booking(30))),
    (
        "booking",
        "waits in the booking",
        "bookings",
        cluster(job("j", on=["n1"]), job("class", budget="b"), b=2, bookings=booking(-5)),
    ),
    ("booking", "is not funded there", "bookings", cluster(job("class", budget="b"), b=2, bookings=booking(-5))),
    (
        "reservation",
        "that k starts by 13:00",
        "reservation",
        cluster(
            *(
                job(name, not_before=at(60), reservation={"start_by": at(60), "nodes": [node]})
                for name, node in (("j", "n1"), ("k", "n2"))
            ),
            nodes=LOST_NODES,
        ),
    ),
    (
        "capacity",
        "overbooks n1",
        "resources_per_instance",
        cluster(job("j", 1, instances=2, resources_per_instance={"nic": 1}), nodes=nodes({"resources": {"nic": 1}})),
    ),
    (
        "segment",
        "does not lie within one spine",
        "within",
        cluster(job("j", instances=2, within="spine"), nodes=SPINES),
    ),
    (
        "segment",
        "does not lie within one spine",
        "within",
        cluster(with_roles({}, {"name": "other"}, within="spine"), nodes=SPINES),
    ),
    (
        "segment",
        "a role that does not lie within",
        "within",
        cluster(with_roles({"instances": 2, "within": "spine"}), nodes=SPINES),
    ),
    (
        "segment",
        "distinct domains",
        "distinct_domains",
        cluster(job("j", instances=2, distinct_domains=True), nodes=RACK),
    ),
    (
        "eligibility",
        "lacks its GPU type",
        "gpu_types",
        cluster(with_roles({}, {"name": "other", "gpu_types": ["H"]}), nodes=2),
    ),
]


@pytest.mark.parametrize(("rule", "words", "field", "snapshot"), OVERLOOKED)
def test_a_plan_that_overlooks_a_field(rule, words, field, snapshot):
    assert faults(snapshot, gpuplan.plan(snapshot, "greedy")) == []
    assert_named(faults(snapshot, gpuplan.plan(without(snapshot, field), "greedy")), rule, words)


def decided(snapshot, start=(), preempt=(), dates=(), **solver):
    """The snapshot's plan with other decisions. Starts are funded, and `start` and `dates` give each job's nodes."""
    plan, start, dates = gpuplan.plan(snapshot, "greedy").model_dump(), dict(start), dict(dates)
    waiting = [job["id"] for job in snapshot["jobs"] if "run" not in job and job["id"] not in start]
    plan["start"] = [
        {"job": name, "nodes": on, "protected_until": at(60), "after": list(preempt)} for name, on in start.items()
    ]
    plan["preempt"] = [{"job": name, "reason": "reclaimed", "requeue": True} for name in preempt]
    plan["wait"] = [{"job": name, "reason": "fair_share"} for name in waiting]
    for wait in plan["wait"]:
        wait["reservation"] = (wait["job"] in dates and {"start_by": at(60), "nodes": dates[wait["job"]]}) or None
    plan["solver"] |= solver
    return plan


B1, B2 = (job(f"b{number}", budget="b", on=[f"n{number}"]) for number in (1, 2))
FRESH = [job(f"b{number}", budget="b", on=[f"n{number}"], minutes=5) for number in (1, 2)]
OWN = job("own", on=["n2"], minutes=5)
MOVER = job("mover", on=["n2"], migratable=True)
WRONG_DECISIONS = [
    ("share", "small waits within its share, though", cluster(B1, B2, job("small", 1), nodes=2), {}),
    ("share", "small waits within its share with no date", cluster(*FRESH, job("small", 1), nodes=2), {}),
    (
        "share",
        "take its leaf below its floor",
        cluster(B1, B2, job("j", instances=2), nodes=2),
        {"start": {"j": ["n1", "n2"]}, "preempt": ["b1", "b2"]},
    ),
    (
        "priority",
        "high waits, though only lower priorities",
        cluster(job("low-a", 4, on=["n1"]), job("low-b", 3, on=["n1"]), job("high", priority=1)),
        {},
    ),
    (
        "priority",
        "high is put back by later",
        cluster(job("low", 4, on=["n1"], minutes=5), job("later", 4), job("high", priority=1), a=0.95),
        {"start": {"later": ["n1"]}},
    ),
    (
        "priority",
        "b1 is stopped, though b2 is like it",
        cluster(B1 | {"priority": 1}, B2, job("j"), nodes=2),
        {"start": {"j": ["n1"]}, "preempt": ["b1"]},
    ),
    (
        "reservation",
        "where a notice could make it late",
        cluster(SAVES, job("due", reservation={"start_by": at(0), "nodes": ["n2"]}), nodes=2),
        {"start": {"due": ["n1"]}, "preempt": ["saves"]},
    ),
    ("rights", "share_gpus is 0, and the plan says 8", cluster(job("j"), nodes=2), {}),
    ("share", "is promised the room of b1", cluster(B1, OWN, job("j"), nodes=2), {"dates": {"j": ["n1"]}}),
    (
        "no_needless_victim",
        "first could have stayed",
        cluster(job("first", on=["n1"], minutes=3000, priority=1), job("old", queued_at=at(-2000))),
        {"start": {"old": ["n1"]}, "preempt": ["first"]},
    ),
    ("funded_first", "j is funded and waits", cluster(B1, job("j"), a=0.99, b=1.04), {}),
    ("funded_first", "j is funded and waits", cluster(B1, job("j"), a=0.96, b=1.01), {}),
    ("gang", "is given 1 of its 2", cluster(with_roles({}, {"name": "other"}), nodes=2), {"start": {"gang": ["n1"]}}),
]


@pytest.mark.parametrize(("rule", "words", "snapshot", "decisions"), WRONG_DECISIONS)
def test_a_wrong_decision(rule, words, snapshot, decisions):
    assert faults(snapshot, gpuplan.plan(snapshot, "greedy")) == []
    assert_named(faults(snapshot, decided(snapshot, **decisions)), rule, words)


def test_between_two_leaves_at_the_line_being_funded_gives_no_right():
    snapshot = cluster(B1, job("j"), a=0.99, b=1.01)
    assert not [fault for fault in faults(snapshot, decided(snapshot)) if fault.startswith("funded_first")]


def test_a_job_within_its_share_is_not_stopped_for_a_move():
    snapshot = cluster(B1, MOVER, nodes=2)
    plan = decided(snapshot, preempt=["b1"]) | {"migrate": [{"job": "mover", "nodes": ["n1"], "after": ["b1"]}]}
    assert_named(faults(snapshot, plan), "share", "b1 is reclaimed to make way for a move")


@pytest.mark.parametrize("reason", ["limit", "maintenance", "booked"])
def test_a_reason_that_cannot_be_true(reason):
    snapshot = cluster(job("held", on=["n1"]), job("next"))
    plan = gpuplan.plan(snapshot, "greedy").model_dump()
    plan["wait"][0]["reason"] = reason
    assert faults(snapshot, plan) == [f"waits: next waits as {reason}, and the snapshot has nothing of the kind"]


@pytest.mark.parametrize("allowed", [2, 0])
@pytest.mark.parametrize("gpus", [8, 3])
def test_an_idle_cluster_that_is_called_optimal(gpus, allowed):
    """All its figures agree with each other, so only the idle room gives it away."""
    snapshot = cluster(job("j", gpus, None, instances=2, distinct_nodes=True), nodes=4)
    plan = gpuplan.plan(snapshot | {"jobs": []}, time_limit=None).model_dump()
    plan |= {"wait": [{"job": "j", "reason": "fragmentation"}], "classes": {"j": "spare"}}
    plan["fragmentation"]["pools"][0]["allowed"] = allowed
    assert plan["solver"]["status"] == "optimal"
    assert faults(snapshot, plan) == ["no_idle_room: j waits, though it fits the free GPUs"]


def test_a_run_with_no_nodes_left_is_a_broken_gang():
    snapshot = cluster(job("lost") | {"run": {"started_at": at(-5), "nodes": []}})
    assert faults(snapshot, gpuplan.plan(snapshot, "greedy")) == []
    assert_named(faults(snapshot, decided(snapshot)), "drain", "lost has lost an instance")


def test_only_a_checkpoint_within_the_hour_may_be_waited_for():
    snapshot = cluster(*FRESH, job("small", 1), nodes=2)
    plan = gpuplan.plan(snapshot, "greedy").model_dump()
    plan["wait"][0]["for_checkpoint"] = True
    assert_named(faults(snapshot, plan), "reservation", "small may not wait")


def test_nothing_may_start_on_nodes_that_are_kept_for_a_turn():
    jobs = job("held", 1, on=["n1"]), job("old", queued_at=at(-2000), priority=1), job("small", 1)
    snapshot = cluster(*jobs, policy={"reclaim": False})
    plan = decided(snapshot, start={"small": ["n1"]})
    plan["wait"][0]["kept_nodes"] = ["n1"]
    assert_named(faults(snapshot, plan), "turn", "small takes room that is kept")
