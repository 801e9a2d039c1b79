"""Bad input is refused with the field's name, and the verifier names each broken rule."""

import pytest

import gpuplan
from tests.contract.clusters import at, booking, cluster, job, nodes, protected, role, running, spare, team, window

LAB = {"a": 0}
TWO = {"a": 0, "b": 0}
REFUSED = {
    "maintenance[0].end": cluster(nodes("n1", maintenance=[window(3, 1)]), LAB),
    "bookings[0].end": cluster("n1", LAB, bookings=[booking("a", "n1", 2, 2)]),
    "bookings[0].budget": cluster("n1", LAB, bookings=[booking("nobody", "n1", 1, 2)]),
    "bookings[1].nodes": cluster("n1", TWO, bookings=[booking("a", "n1", 1, 3), booking("b", "n1", 2, 4)]),
    "boosts[0].end": cluster("n1", [team("a", boosts=[window(3, 1, share=2)])]),
    "boosts[0].share": cluster("n1", [team("a", boosts=[window(1, 3, share=-2)])]),
    "budgets[0].boosts": cluster("n1", [team("a", boosts=[window(1, 3, share=2), window(2, 4, share=3)])]),
    "used_by_user": cluster("n1", [team("a", used_by_user={"ada": -1})]),
    "limits[1].id": cluster("n1", LAB, limits=[{"id": "qos"}, {"id": "qos"}]),
    "limits[0].max_jobs": cluster("n1", LAB, limits=[{"id": "qos", "max_jobs": -1}]),
    "policy.prices": cluster("n1", LAB, prices={"H100": -1}),
    "policy.floor": cluster("n1", LAB, floor=25),
    "policy.patience": cluster("n1", LAB, patience="1:30"),
    "jobs[0].time_limit": cluster("n1", LAB, job("x", "a", time_limit="-1h")),
    "jobs[0].notice": cluster("n1", LAB, job("x", "a", notice="soon")),
    "jobs[0].queued_at": cluster("n1", LAB, job("x", "a", queued_at="01/02/2027")),
    "jobs[0].instances": cluster("n1", LAB, {**job("x", "a", roles=[role("p", 1)]), "instances": 2}),
    "jobs[0].gpus_per_instance": cluster("n1", LAB, job("x", "a", roles=[])),
    "roles[1].name": cluster("n1", LAB, job("x", "a", roles=[role("p", 1), role("p", 2)])),
    "roles[0].priority": cluster("n1", LAB, job("x", "a", roles=[role("p", 1, priority=1)])),
    "run.nodes": cluster("n1", LAB, running("x", "a", "n1 n1 n1", roles=[role("p", 1), role("q", 1)])),
    "nodes[0].resources": cluster(nodes("n1", resources={"nic": 1.5}), LAB),
}


@pytest.mark.parametrize("field", REFUSED)
@pytest.mark.parametrize("call", [gpuplan.plan, gpuplan.forecast], ids=["plan", "forecast"])
def test_bad_input_is_refused_by_name(call, field):
    with pytest.raises(gpuplan.InputError) as refusal:
        call(REFUSED[field])
    assert field in str(refusal.value)


def test_new_fields_take_the_old_spellings(plan):
    machine = nodes("n1", resources={"nic": "2"}, maintenance=[{"start": "2027-03-02 1:00 PM", "end": "2027/03/03"}])
    asks = {"time_limit": "01:30:00", "notice": "PT5M", "preempts": "no", "prefer_within": "spine", "user": 7}
    done = plan(cluster(machine, LAB, job("x", "a", **asks, expedite=None), patience="2 days"))
    assert done.starts["x"].protected_until == at(1.5)


WHOLE = running("whole", "a", "n1 n2")
SPINES = [nodes("n1", labels={"spine": 1}), nodes("n2", labels={"spine": 2})]
# A rule, a snapshot whose plan is made, and the change to the snapshot after which that plan breaks the rule.
BREACHES = [
    (
        "share",
        cluster("n[1-2]", {"a": 0, "b": 100}, WHOLE, job("x", "b", 1), far_behind=1, floor=0),
        {"policy": {}},
    ),
    (
        "turn",
        cluster("n[1-2]", {"a": 0, "b": 470}, WHOLE, job("x", "b", 8, 2, waited=20)),
        {"policy": {"patience": "19h"}},
    ),
    (
        "notice",
        cluster("n1", LAB, spare("victim", "n1", notice="20m"), job("x", "a"), max_notice=0),
        {"policy": {}},
    ),
    ("maintenance", cluster("n1", LAB, job("x", "a")), {"nodes": [nodes("n1", maintenance=[window(1, 2)])]}),
    ("booking", cluster("n1", TWO, job("x", "a")), {"bookings": [booking("b", "n1", 1, 2)]}),
    ("segment", cluster(SPINES, LAB, job("x", "a", 8, 2)), {"jobs": [job("x", "a", 8, 2, within="spine")]}),
    ("segment", cluster("n1", LAB, job("x", "a", 4, 2)), {"jobs": [job("x", "a", 4, 2, distinct_domains=True)]}),
    ("capacity", cluster("n1", LAB, job("x", "a")), {"jobs": [job("x", "a", resources_per_instance={"nic": 1})]}),
    (
        "eligibility",
        cluster(
            "n[1-2]", LAB, protected("y", "a", "n1", limits=["q"]), job("x", "a", limits=["q"]), limits=[{"id": "q"}]
        ),
        {"limits": [{"id": "q", "max_jobs": 1}]},
    ),
]


@pytest.mark.parametrize(("rule", "snapshot", "change"), BREACHES, ids=[breach[0] for breach in BREACHES])
def test_the_verifier_names_the_rule(rule, snapshot, change):
    made = gpuplan.plan(snapshot, engine="greedy")
    assert rule in {fault.rule for fault in gpuplan.verify(snapshot | change, made)}
