"""Each rule, broken on purpose in an otherwise legal plan."""

import pytest

import gpuplan
from tests.planner.snapshots import at


def running(node, minutes=600):
    return {"started_at": at(-minutes), "nodes": [node]}


LAB = {"budget": "lab", "min_runtime": "1h"}
SNAPSHOT = {
    "now": at(0),
    "nodes": [
        {"id": "a[1-2]", "gpus": 4, "domain": "a"},
        {"id": "b[1-3]", "gpus": 4, "domain": "b"},
        {"id": "cordoned", "gpus": 4, "state": "cordoned"},
        {"id": "draining", "gpus": 4, "state": "draining"},
    ],
    "budgets": [{"id": "lab", "share": 1}],
    "jobs": [
        {"id": "held", "gpus_per_instance": 4, "run": running("b1", 10), **LAB},
        {"id": "spare", "gpus_per_instance": 4, "run": running("a1")},
        {"id": "idler", "gpus_per_instance": 4, "run": running("b2") | {"protected_until": at(9999)}},
        {"id": "drained", "gpus_per_instance": 4, "run": running("draining")},
        {"id": "pair", "gpus_per_instance": 4, "instances": 2, "segment": 2, **LAB},
        {"id": "due", "gpus_per_instance": 4, "reservation": {"start_by": at(0), "nodes": ["b3"]}, **LAB},
    ],
}


def start(plan, name):
    return next(action for action in plan["start"] if action["job"] == name)


def unstart(plan, name):
    plan["start"].remove(start(plan, name))
    plan["wait"].append({"job": name, "reason": "fair_share"})


def unpreempt(plan, name):
    plan["preempt"] = [action for action in plan["preempt"] if action["job"] != name]


BREAKS = [
    ("gang", lambda plan: start(plan, "pair").update(nodes=["a1"])),
    ("gang", lambda plan: plan["start"].pop()),
    ("capacity", lambda plan: unpreempt(plan, "spare")),
    ("capacity", lambda plan: start(plan, "pair").update(after=[])),
    ("eligibility", lambda plan: start(plan, "due").update(nodes=["cordoned"])),
    ("eligibility", lambda plan: start(plan, "due").update(nodes=["nowhere"])),
    ("segment", lambda plan: start(plan, "pair").update(nodes=["a1", "b3"])),
    ("protection", lambda plan: plan["preempt"].append({"job": "held", "reason": "reclaimed", "requeue": True})),
    ("protection", lambda plan: plan["migrate"].append({"job": "held", "nodes": ["a2"]})),
    ("protection", lambda plan: start(plan, "pair").update(protected_until=at(61))),
    ("drain", lambda plan: unpreempt(plan, "drained")),
    ("reservation", lambda plan: unstart(plan, "due")),
    ("sif", lambda plan: plan["fragmentation"].update(partial_nodes=1)),
    ("no_needless_victim", lambda plan: unstart(plan, "pair")),
    ("no_idle_room", lambda plan: unstart(plan, "pair")),
    ("funded_first", lambda plan: (unstart(plan, "pair"), unpreempt(plan, "spare"))),
    ("charged", lambda plan: plan["charged"].append("idler")),
    ("budgets", lambda plan: plan["budgets"][0].update(planned_gpus=0)),
    ("objective", lambda plan: plan["solver"].update(objective=plan["solver"]["objective"] + 1)),
    ("objective", lambda plan: plan["solver"].update(status="optimal")),
]


@pytest.mark.parametrize(("rule", "damage"), BREAKS)
def test_a_broken_rule_is_named(rule, damage):
    plan = gpuplan.plan(SNAPSHOT, "greedy").model_dump()
    damage(plan)
    assert rule in {fault.rule for fault in gpuplan.verify(SNAPSHOT, gpuplan.Plan.model_validate(plan))}


def test_more_partial_nodes_than_the_plan_allows():
    jobs = [{"id": f"j{n}", "gpus_per_instance": 4, "run": running(f"n{n}")} for n in range(1, 5)]
    snapshot = {"now": at(0), "nodes": [{"id": "n[1-4]", "gpus": 8}], "jobs": jobs}
    plan = gpuplan.plan(snapshot, "greedy").model_dump()
    plan["fragmentation"]["pools"][0]["allowed"] = 3
    (fault,) = gpuplan.verify(snapshot, gpuplan.Plan.model_validate(plan))
    assert str(fault) == "sif: the pool of 8-GPU nodes has 4 avoidable partial nodes, and 3 are allowed"


MISNAMED = [
    ("takes as pending what is not: held", lambda plan: plan["wait"].append({"job": "held", "reason": "fair_share"})),
    ("two decisions for due", lambda plan: plan["wait"].append({"job": "due", "reason": "fair_share"})),
    ("neither starts nor keeps waiting pair", lambda plan: start(plan, "pair").update(job="due")),
    ("takes as running what is not: due", lambda plan: plan["migrate"].append({"job": "due", "nodes": ["a1"]})),
    ("takes as running what is not: due", lambda plan: plan["notify"].append({"job": "due", "stop_at": at(5)})),
    ("two decisions for spare", lambda plan: plan["migrate"].append({"job": "spare", "nodes": ["b3"]})),
    ("has no node nowhere", lambda plan: plan["migrate"].append({"job": "held", "nodes": ["nowhere"]})),
    ("another moment", lambda plan: plan.update(now=at(1))),
]


@pytest.mark.parametrize(("words", "damage"), MISNAMED)
def test_a_plan_that_does_not_belong_to_its_snapshot(words, damage):
    plan = gpuplan.plan(SNAPSHOT, "greedy").model_dump()
    damage(plan)
    assert any(words in fault.message for fault in gpuplan.verify(SNAPSHOT, gpuplan.Plan.model_validate(plan)))
