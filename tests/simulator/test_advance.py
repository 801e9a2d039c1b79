from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner.advance import advance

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
