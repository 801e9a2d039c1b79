"""The seven behaviours, on snapshots small enough to work out by hand. Every engine shows them."""

import pytest

import gpuplan
from tests.planner.snapshots import at


def job(name, gpus, budget="lab", on=None, protected=False, **fields):
    made = {"id": name, "gpus_per_instance": gpus, "budget": budget, "min_runtime": "1h", **fields}
    if on:
        made |= {"instances": len(on), "run": {"started_at": at(-10 if protected else -600), "nodes": on}}
    return made


@pytest.fixture(params=["greedy", "cpsat", "milp"])
def plan(request):
    def solve(nodes, *jobs, used=None, gpus=8, **policy):
        nodes = [{"id": f"n[1-{nodes}]", "gpus": gpus}] if isinstance(nodes, int) else nodes
        budgets = [{"id": name, "share": 1, "used_gpu_hours": hours} for name, hours in (used or {"lab": 0}).items()]
        snapshot = {"now": at(0), "nodes": nodes, "budgets": budgets, "jobs": list(jobs), "policy": policy}
        made = gpuplan.plan(snapshot, request.param, time_limit=None, work_limit=1)
        assert made.solver.status != "fallback"
        return made

    return solve


def acts(plan):
    return tuple(" ".join(action.job for action in actions) for actions in (plan.start, plan.preempt, plan.migrate))


def test_an_empty_cluster_scores_nothing(plan):
    assert plan(2).solver.objective == 0


@pytest.mark.parametrize(("a", "b", "winner"), [(100, 101, "b1"), (101, 100, "a1")])
def test_the_budget_further_behind_wins_however_slightly(plan, a, b, winner):
    assert acts(plan(1, job("b1", 8, "a"), job("a1", 8, "b"), used={"a": a, "b": b}))[0] == winner


def test_being_behind_counts_even_when_both_targets_are_met(plan):
    nodes = [{"id": "h", "gpus": 8, "gpu_type": "H"}, {"id": "a[1-9]", "gpus": 8, "gpu_type": "A"}]
    jobs = [job(name, 8, name, gpu_types=["H"]) for name in ("ahead", "behind")]
    assert acts(plan(nodes, *jobs, used={"ahead": 3000, "behind": 2000}))[0] == "behind"


def test_equal_budgets_end_with_equal_halves(plan):
    jobs = [job(f"a{n}", 8, "a", on=[f"n{n}"]) for n in range(1, 5)] + [job(f"b{n}", 8, "b") for n in range(4)]
    assert [row.planned_gpus for row in plan(4, *jobs, used={"a": 0, "b": 0}).budgets] == [16, 16]


def test_one_funded_gpu_outranks_a_large_over_budget_gang(plan):
    gang = job("gang", 8, "spent", on=[f"n{n}" for n in range(1, 33)])
    assert acts(plan(32, gang, job("one", 1), used={"lab": 0, "spent": 10**6})) == ("one", "gang", "")


def test_over_budget_work_outranks_spare_work(plan):
    jobs = job("spare", 8, None, on=["n1"]), job("over", 1)
    assert acts(plan(1, *jobs, used={"lab": 10**6})) == ("over", "spare", "")


def test_spare_work_preempts_nothing(plan):
    assert acts(plan(32, job("small", 1, None, on=["n1"]), job("large", 8, None, instances=32))) == ("", "", "")


def test_equals_do_not_displace_each_other_but_for_a_turn(plan):
    jobs = job("old", 8, on=["n1"]), job("new", 8, submitted_at=at(-9999))
    assert acts(plan(1, *jobs, patience="7d")) == ("", "", "")
    assert acts(plan(1, *jobs)) == ("new", "old", "")


def test_a_higher_priority_goes_first_though_it_is_smaller(plan):
    assert acts(plan(1, job("large", 8), job("urgent", 1, priority=1)))[0] == "urgent"
    assert acts(plan(1, job("large", 8, on=["n1"]), job("urgent", 1, priority=1)))[:2] == ("urgent", "large")


def test_a_higher_priority_displaces_its_own_budget_and_no_other(plan):
    jobs = job("own", 8, "a", on=["n1"]), job("other", 8, "b", on=["n2"]), job("urgent", 8, "a", priority=5)
    assert acts(plan(2, *jobs, used={"a": 0, "b": 0})) == ("urgent", "own", "")


def test_more_gpus_at_work_come_before_age_and_age_before_the_name(plan):
    assert acts(plan(1, job("small", 5, None, submitted_at=at(-99)), job("large", 8, None)))[0] == "large"
    assert acts(plan(1, job("a", 8), job("b", 8, submitted_at=at(-99), min_runtime="3h")))[0] == "b"


def test_debug_jobs_jump_the_queue_only_within_the_allowance(plan):
    holders = [job(f"h{n}", 4, "behind", on=[f"n{n}"]) for n in range(2, 5)]
    running = job("running", 4, "ahead", on=["n1"], protected=True, min_runtime="15m")
    debug = [job(f"d{n}", 4, "ahead", min_runtime="10m") for n in range(3)]
    assert acts(plan(4, *holders, running, *debug, gpus=4, used={"ahead": 1300, "behind": 0}))[0] == "d0"


def test_a_move_comes_before_a_preemption(plan):
    jobs = job("a", 4, None, on=["n1"], migratable=True), job("b", 4, None, on=["n2"]), job("whole", 8)
    assert acts(plan(2, *jobs)) == ("whole", "", "a")


def test_a_drained_job_moves_if_it_can(plan):
    nodes = [{"id": "n1", "gpus": 8, "state": "draining"}, {"id": "n2", "gpus": 8}]
    assert acts(plan(nodes, job("a", 8, on=["n1"], migratable=True), job("b", 8))) == ("", "", "a")


def test_the_least_work_is_disturbed(plan):
    jobs = job("pair", 8, None, on=["n1", "n2"]), job("single", 8, None, on=["n3"]), job("new", 8)
    assert acts(plan(3, *jobs)) == ("new", "single", "")


@pytest.mark.parametrize("fragile", ["a", "b"])
def test_a_resumable_victim_comes_first_within_a_budget(plan, fragile):
    jobs = [job(name, 8, "ahead", on=[node], resumable=name != fragile) for name, node in (("a", "n1"), ("b", "n2"))]
    victim = acts(plan(2, *jobs, job("new", 8), used={"lab": 0, "ahead": 9999}))[1]
    assert victim == {"a": "b", "b": "a"}[fragile]


def test_not_being_resumable_buys_nothing_across_budgets(plan):
    jobs = job("fragile", 8, "a", on=["n1"], resumable=False), job("sturdy", 8, "b", on=["n2"]), job("new", 8)
    assert acts(plan(2, *jobs, used={"lab": 0, "a": 3000, "b": 2900}))[1] == "fragile"


def test_a_gang_is_promised_the_earliest_date_among_like_nodes(plan):
    held = [job(f"h{n}", 8, "other", on=[f"n{n}"], protected=True, min_runtime=f"{5 - n}h") for n in range(1, 5)]
    (wait,) = plan(4, *held, job("gang", 8, instances=2), used={"lab": 0, "other": 1000}).wait
    assert (wait.reservation.start_by.isoformat(), wait.reservation.nodes) == (at(110), ["n3", "n4"])
    assert "promised n[3-4] at 13:50 UTC" in wait.message


def test_a_budget_with_no_room_in_its_target_gets_no_reservation(plan):
    (wait,) = plan(1, job("held", 8, on=["n1"], protected=True), job("next", 8)).wait
    assert (wait.reason, wait.reservation) == ("protected", None)


def test_small_jobs_leave_whole_racks_whole(plan):
    nodes = [{"id": f"{rack}[01-18]", "gpus": 4, "domain": rack} for rack in "abc"]
    jobs = job("held", 4, on=["b01"], protected=True), job("one", 4), job("eight", 4, instances=8, segment=8)
    assert {node[0] for start in plan(nodes, *jobs).start for node in start.nodes} == {"b"}


def test_fillers_take_a_slots_vacancy_before_a_filler_node(plan):
    jobs = job("anchor", 5, on=["n2"], protected=True), job("fillers", 1, on=["n1"] * 6, protected=True), job("new", 1)
    assert plan(3, *jobs).start[0].nodes == ["n2"]


@pytest.mark.parametrize("choice", [{"gpu_types": ["A"]}, {"node_selector": {"zone": "a"}}])
@pytest.mark.parametrize("scarce", ["n1", "n2"])
def test_a_job_that_needs_a_label_starts_where_one_that_needs_a_type_would(plan, choice, scarce):
    nodes = [{"id": name, "gpus": 8, "gpu_type": "B", "labels": {"zone": "b"}} for name in ("n1", "n2")]
    for node in nodes:
        if node["id"] == scarce:
            node |= {"gpu_type": "A"} if "gpu_types" in choice else {"labels": {"zone": "a"}}
    made = plan(nodes, job("anywhere", 8, submitted_at=at(-60)), job("choosy", 8, **choice))
    assert acts(made)[0] == "anywhere choosy"
    assert made.start[1].nodes == [scarce]


def test_each_impossible_job_hears_its_own_cause(plan):
    waits = plan(1, job("a", 1, node_selector={"zone": "north"}), job("b", 1, node_selector={"zone": "south"})).wait
    assert [wait.message.split()[-1] for wait in waits] == ["zone=north.", "zone=south."]


def test_a_gang_is_promised_protected_room_though_it_would_fit_in_place_of_its_own_team(plan):
    own = [job(f"own{n}", 8, on=[f"n{n}"]) for n in (1, 2)]
    borrowed = job("borrowed", 8, "ahead", on=["n3", "n4"], protected=True)
    jobs, used = (*own, borrowed, job("gang", 8, instances=2)), {"lab": 0, "ahead": 2000}
    (wait,) = plan(4, *jobs, used=used, far_behind=1, floor=0).wait
    assert (wait.reservation.start_by.isoformat(), wait.reservation.nodes) == (at(50), ["n3", "n4"])
    # With the rule `share` on, that room is within the other team's share.
    assert plan(4, *jobs, used=used).wait[0].reservation is None


def test_a_debug_job_does_not_wait_for_its_own_budgets_priorities(plan):
    jobs = job("important", 8, on=["n1"], priority=9), job("debug", 8, min_runtime="10m")
    assert acts(plan(1, *jobs)) == ("debug", "important", "")


@pytest.mark.parametrize(
    ("resource", "field"), [("cpus", "cpus_per_instance"), ("memory_gib", "memory_gib_per_instance")]
)
def test_a_job_short_of_cpus_or_memory_does_not_block_a_leaner_one(plan, resource, field):
    nodes = [{"id": "n1", "gpus": 8, resource: 64}]
    jobs = [job("kept", 4, on=["n1"], protected=True, **{field: 48}), job("spare", 4, None, on=["n1"])]
    jobs += [job("heavy", 2, priority=9, **{field: 32}), job("lean", 2, **{field: 16})]
    assert acts(plan(nodes, *jobs, used={"lab": 10**6})) == ("lean", "spare", "")
