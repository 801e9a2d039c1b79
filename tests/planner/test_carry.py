from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner.carry.advance import advance
from gpuplan.planner.carry.handover import Handover, unblocked

NOW, EARLIER, LATER = "2026-10-09T12:00:00Z", "2026-10-09T10:00:00Z", "2026-10-09T15:00:00Z"
REPORTS = {
    "fragmentation": {"partial_nodes": 0, "inherent_partial_nodes": 0, "sif": 0, "bound_met": True},
    "solver": {"engine": "greedy", "status": "heuristic", "objective": 0, "greedy_objective": 0, "seconds": 0},
}


def snapshot(**jobs):
    listed = [{"id": name, "gpus_per_instance": 1, **fields} for name, fields in jobs.items()]
    return Snapshot.model_validate({"now": NOW, "nodes": [{"id": "n[1-2]", "gpus": 8}], "jobs": listed})


def on(node, **run):
    return {"run": {"started_at": EARLIER, "nodes": [node], **run}}


def test_every_action_is_carried_out():
    promise = {"start_by": LATER, "nodes": ["n2"]}
    before = snapshot(
        stays=on("n1"),
        stopping=on("n1", stopping=True),
        requeued=on("n1") | {"restarts": 2},
        killed=on("n1") | {"resumable": False},
        moves=on("n1", protected_until=LATER),
        starts={"reservation": {"start_by": NOW, "nodes": ["n1"]}},
        promised={},
        dropped={"reservation": promise},
    )
    actions = {
        "preempt": [
            {"job": "requeued", "reason": "reclaimed", "requeue": True},
            {"job": "killed", "reason": "reclaimed", "requeue": False},
        ],
        "migrate": [{"job": "moves", "nodes": ["n2"]}],
        "start": [{"job": "starts", "nodes": ["n1"], "protected_until": LATER}],
        "wait": [{"job": "promised", "reason": "x", "reservation": promise}, {"job": "dropped", "reason": "x"}],
    }
    after = advance(before, Plan.model_validate({"now": NOW, **actions, **REPORTS}))
    expected = snapshot(
        stays=on("n1"),
        requeued={"restarts": 3, "queued_at": NOW},
        moves=on("n2", protected_until=LATER),
        starts=on("n1", started_at=NOW, protected_until=LATER),
        promised={"reservation": promise},
        dropped={},
    )
    assert after.model_dump() == expected.model_dump()
    assert after.jobs[0] is before.jobs[0]
    assert len(before.jobs) == 8


def planned(**actions):
    return Plan.model_validate({"now": NOW, **actions, **REPORTS})


def victim(name, stop_at=NOW):
    return {"job": name, "reason": "reclaimed", "requeue": True, "stop_at": stop_at}


def start(name, *after, until=LATER):
    return {"job": name, "nodes": ["n1"], "protected_until": until, "after": list(after)}


def test_a_victim_runs_on_until_some_start_can_take_its_room():
    victims = [victim("slow", LATER), victim("idle-otherwise"), victim("needed-now")]
    starts = [start("gang", "slow", "idle-otherwise", "needed-now"), start("small", "needed-now")]
    handover = Handover(planned(preempt=victims, start=starts))
    assert (sorted(handover.put_off), list(handover.warnings)) == (["gang", "idle-otherwise", "slow"], ["slow"])


def test_a_run_begins_when_its_victims_notice_ends():
    plan = planned(preempt=[victim("slow", LATER)], start=[start("next", "slow")])
    slow, following = advance(snapshot(slow=on("n1"), next={}), plan).jobs
    assert slow.queued_at == following.run.started_at == plan.preempt[0].stop_at


def test_only_a_funded_start_holds_a_claim():
    starts = [start("protected"), start("booked", until=NOW), start("spare", until=NOW)]
    plan = planned(start=starts, classes={"booked": "funded"})
    assert [bool(Handover(plan).claim(each)) for each in plan.start] == [True, True, False]


def test_jobs_that_swap_places_go_together_once_the_victim_has_gone():
    moves = [{"job": "x", "nodes": ["n2"], "after": ["y", "victim"]}, {"job": "y", "nodes": ["n1"], "after": ["x"]}]
    arrivals = Handover(planned(migrate=moves, start=[start("free")])).arrivals
    assert [each.job for each in unblocked(arrivals, {"x", "y", "victim"}.__contains__)] == ["free"]
    assert unblocked(arrivals, {"x", "y"}.__contains__) == arrivals
