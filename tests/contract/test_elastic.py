"""Gangs that bend: sizes between a minimum and a maximum, replacements, and the first claim of a broken gang."""

import pytest

import gpuplan
from gpuplan.planner.carry.advance import advance
from gpuplan.planner.carry.handover import Handover
from tests.contract.clusters import at, booking, cluster, date, job, nodes, protected, role, running, spare, team

TEAMS = {"a": 0, "b": 0}


def elastic(on, fewest, most=None, make=protected, **more):
    """The job `train` of team a."""
    return make("train", "a", on, **more) | {"instances": most or len(on.split()), "min_instances": fewest}


def down(names, **more):
    return nodes(names, state="down", **more)


def carried_out(given, outcome):
    return advance(gpuplan.Snapshot.model_validate(given), outcome.plan)


def test_a_start_is_charged_for_all_that_it_gets_and_protected(plan):
    made = plan(cluster("n[1-3]", TEAMS, job("train", "a", 8, 8, min_instances=2)))
    assert (made.nodes("train"), made.plan.costs, made.starts["train"].protected_until) == (
        "n1 n2 n3",
        {"train": 24},
        at(2),
    )


def test_two_minimums_go_before_one_full_size(plan):
    made = plan(cluster("n[1-4]", TEAMS, *(job(name, "a", 8, 4, min_instances=2) for name in "xy")))
    assert [len(start.nodes) for start in made.starts.values()] == [2, 2]


def test_eight_workers_give_up_two_gpus_and_no_more(plan):
    made = plan(cluster("n1", TEAMS, elastic("n1 " * 8, 2, gpus=1), job("new", "b", 2)))
    assert (made.actions, len(made.resizes["train"].nodes), made.starts["new"].after) == (("new", ""), 6, ["train"])


def test_a_job_shrinks_before_another_is_stopped(plan):
    made = plan(
        cluster("n[1-4]", TEAMS, elastic("n1 n2 n3", 1, make=running), running("old", "a", "n4"), job("new", "b"))
    )
    assert (made.actions, made.resizes["train"].reason) == (("new", ""), "reclaimed")


def test_protection_covers_the_minimum(plan):
    made = plan(cluster("n[1-4]", [team("a"), team("b", share=9)], elastic("n1 n2 n3 n4", 2), job("new", "b", 8, 3)))
    assert (made.actions, made.resizes, made.dates) == (("", ""), {}, {"new": at(1)})


def test_it_shrinks_on_the_node_that_is_needed(plan):
    machines = [nodes("n1", labels={"disk": "fast"}), nodes("n[2-4]")]
    made = plan(cluster(machines, TEAMS, elastic("n1 n2 n3 n4", 3), job("new", "b", node_selector={"disk": "fast"})))
    assert made.nodes("train") == "n2 n3 n4"


def test_it_shrinks_in_the_rack_that_then_holds_a_segment(plan):
    racks = [nodes("a[1-2]", domain="a"), nodes("b[1-2]", domain="b")]
    made = plan(cluster(racks, TEAMS, elastic("a1 b1", 1), protected("x", "a", "b2"), job("new", "b", 8, 2, segment=2)))
    assert (made.nodes("train"), made.nodes("new")) == ("b1", "a1 a2")


def test_a_shrink_waits_for_the_notice_and_uses_it_up(plan):
    given = cluster("n[1-2]", TEAMS, elastic("n1 n2", 1, notice="30m"), job("new", "b"))
    made = plan(given)
    handover = Handover(made.plan)
    assert (made.resizes["train"].stop_at, handover.due_at("new"), list(handover.warnings)) == (
        at(0.5),
        at(0.5),
        ["train"],
    )
    run = carried_out(given, made).jobs[0].run
    assert (run.started_at, len(run.nodes), run.notified_at) == (at(-1), 1, None)


def test_it_is_warned_in_time_to_shrink_for_a_date(plan):
    waiting = job("new", "b", not_before=at(0.25), reservation=date(0.25, "n1"))
    made = plan(cluster("n[1-2]", TEAMS, elastic("n1 n2", 1, notice="15m"), waiting))
    assert (made.warned, made.dates, made.warnings) == ({"train": at(0.25)}, {"new": at(0.25)}, "")
    assert "train must shrink" in made.plan.notify[0].message


def test_it_shrinks_off_a_draining_node_while_protected(plan):
    made = plan(cluster([nodes("n1", state="draining"), nodes("n[2-3]")], TEAMS, elastic("n1 n2 n3", 2)))
    assert (made.nodes("train"), made.resizes["train"].reason) == ("n2 n3", "drain")


def test_nothing_shrinks_for_others_where_nothing_is_reclaimed(plan):
    assert not plan(cluster("n[1-2]", TEAMS, elastic("n1 n2", 1), job("new", "b"), reclaim=False)).plan.acts


def test_it_grows_where_fair_share_gives_its_team_the_room(plan):
    others = [running(f"b{number}", "b", f"n{number}") for number in range(3, 9)]
    made = plan(cluster("n[1-8]", TEAMS, elastic("n1 n2", 2, 8, restart_cost="5m"), *others))
    assert (len(made.resizes["train"].nodes), made.resizes["train"].after) == (4, sorted(made.stops))


@pytest.mark.parametrize(("restart_cost", "grows"), [("1m", True), ("1h", False)])
def test_it_grows_only_if_that_pays_for_its_restart(plan, restart_cost, grows):
    on = " ".join(f"n{number}" for number in range(1, 9))
    assert plan(cluster("n[1-9]", TEAMS, elastic(on, 2, 9, restart_cost=restart_cost))).plan.acts == grows


@pytest.mark.parametrize(("hours", "grows"), [(2, False), (8, True)])
def test_a_run_that_has_been_resized_settles_before_it_grows_again(plan, hours, grows):
    assert (
        plan(cluster("n[1-2]", TEAMS, elastic("n1", 1, 2, make=running, since=-hours, run={"resizes": 1}))).plan.acts
        == grows
    )


def test_growth_keeps_to_its_type_its_level_and_its_cap(plan):
    machines = [
        nodes("a[1-4]", domain="a", gpu_type="x"),
        nodes("b1", domain="b", gpu_type="x"),
        nodes("a5", domain="a"),
    ]
    train = elastic("a1", 1, 8, within="domain")
    assert plan(cluster(machines, TEAMS, train)).nodes("train") == "a1 a2 a3 a4"
    assert len(plan(cluster(machines, [team("a", max_gpus=24)], train)).resizes["train"].nodes) == 3


def test_a_job_larger_than_its_cap_runs_within_it(plan):
    made = plan(cluster("n[1-8]", [team("a", max_gpus=24)], job("train", "a", 8, 100, min_instances=2)))
    assert len(made.starts["train"].nodes) == 3


def test_a_start_lies_as_it_prefers(plan):
    racks = [nodes("a[1-2]", domain="a"), nodes("b[1-4]", domain="b")]
    made = plan(cluster(racks, TEAMS, job("train", "a", 8, 4, min_instances=2, prefer_within=["domain"])))
    assert sorted(made.starts["train"].nodes) == ["b1", "b2", "b3", "b4"]


def test_a_date_covers_the_minimum_and_the_start_takes_more(plan):
    made = plan(
        cluster("n[1-3]", TEAMS, protected("x", "b", "n1 n2"), job("train", "a", 8, 3, min_instances=2, waited=99))
    )
    assert len(made.waits["train"].reservation.nodes) == 2
    assert "at least 2 instances of 8 GPUs" in made.message("train")
    made = plan(cluster("n[1-3]", TEAMS, job("train", "a", 8, 3, min_instances=2, reservation=date(0, "n1 n2 n3"))))
    assert (len(made.starts["train"].nodes), made.starts["train"].by, made.warnings) == (3, "date", "")


def test_a_booking_funds_the_minimum_and_the_start_fills_it(plan):
    given = cluster(
        "n[1-3]",
        {"a": 999, "b": 0},
        job("train", "a", 8, 3, min_instances=1),
        bookings=[booking("a", "n1 n2 n3", -1, 5)],
    )
    made = plan(given)
    assert (len(made.starts["train"].nodes), made.starts["train"].by) == (3, "booking")


def test_a_torn_segment_is_given_up_whole(plan):
    racks = [down("a1", domain="a"), nodes("a2", domain="a"), nodes("b[1-2]", domain="b")]
    made = plan(cluster(racks, TEAMS, elastic("a1 a2 b1 b2", 2, segment=2), job("new", "b")))
    assert (made.nodes("train"), made.resizes["train"].reason, made.starts["new"].after) == ("b1 b2", "lost", ["train"])


def test_below_its_minimum_it_is_broken(plan):
    made = plan(cluster([down("n[1-2]"), nodes("n3")], TEAMS, elastic("n1 n2 n3", 2)))
    assert made.stops["train"].reason == "broken_gang"


def ray(**more):
    return job(
        "ray",
        "a",
        roles=[role("head", 0), role("workers", 8, 4, min_instances=1), role("eval", 4, 2, min_instances=1)],
        **more,
    )


def test_role_sizes_go_from_the_plan_into_the_run(plan):
    given = cluster([nodes("n[1-2]"), nodes("m1", 4)], TEAMS, ray())
    made = plan(given)
    assert made.starts["ray"].role_sizes == {"workers": 2, "eval": 1}
    assert not plan(carried_out(given, made)).plan.acts


def test_with_no_role_sizes_the_elastic_roles_are_short_the_last_first():
    run = {"started_at": at(0), "nodes": ["n1"] * 5}
    (read,) = gpuplan.Snapshot.model_validate(cluster("n1", TEAMS, ray(run=run))).jobs
    assert read.sizes(read.run) == [1, 3, 1]


def test_a_lost_head_is_replaced_and_the_workers_stay(plan):
    run = {"started_at": at(-1), "nodes": ["n1", "n2", "n3"], "role_sizes": {"head": 0, "workers": 2, "eval": 1}}
    made = plan(cluster("n[1-3]", TEAMS, ray(run=run, replace_lost=True)))
    assert (made.resizes["ray"].nodes[1:], made.resizes["ray"].role_sizes) == (
        ["n1", "n2", "n3"],
        {"workers": 2, "eval": 1},
    )


def patient(on, **more):
    return protected("train", "a", on, replace_lost=True, **more)


def test_a_replacement_takes_the_place_of_the_lost_instance(plan):
    made = plan(cluster([nodes("n[1,3-4]"), down("n2")], TEAMS, patient("n1 n2 n3"), job("new", "b", waited=99)))
    assert (made.nodes("train"), made.actions, made.plan.costs) == ("n1 n4 n3", ("", ""), {"train": 24})


def test_a_replacement_fills_a_list_that_is_short(plan):
    assert plan(cluster("n[1-3]", TEAMS, patient("n1 n2") | {"instances": 3})).nodes("train") == "n1 n2 n3"


@pytest.mark.parametrize(
    ("free", "asks"),
    [({"domain": "b"}, {"segment": 2}), ({"domain": "b"}, {"within": "domain"}), ({"gpu_type": "other"}, {})],
    ids=["segment", "level", "type"],
)
def test_a_replacement_keeps_the_jobs_shape(plan, free, asks):
    machines = [down("a1", domain="a"), nodes("a2", domain="a"), nodes("x1", **free)]
    assert (
        "No room was found for a replacement"
        in plan(cluster(machines, TEAMS, patient("a1 a2", **asks))).stops["train"].message
    )
    assert (
        plan(cluster([*machines, nodes("a3", domain="a")], TEAMS, patient("a1 a2", **asks))).nodes("train") == "a3 a2"
    )


@pytest.mark.parametrize(("other", "stopped"), [(running, "other"), (protected, "train")])
def test_a_replacement_has_the_standing_of_a_date(plan, other, stopped):
    """The other job is within its share, which only a date, a turn or a booking overrides."""
    made = plan(cluster([down("n1"), nodes("n[2-3]")], TEAMS, patient("n1 n2"), other("other", "b", "n3")))
    assert made.actions == ("", stopped)


def test_spare_work_gets_a_replacement_only_in_free_room(plan):
    machines, gang = [down("n1"), nodes("n[2-3]")], spare("gang", "n1 n2", replace_lost=True)
    assert plan(cluster(machines, TEAMS, gang)).nodes("gang") == "n3 n2"
    assert plan(cluster(machines, TEAMS, gang, running("other", "b", "n3"))).actions == ("", "gang")


def test_two_gangs_do_not_get_one_node(plan):
    other = protected("other", "b", "n3 n4", replace_lost=True)
    made = plan(cluster([down("n[1,3]"), nodes("n[2,4-5]")], TEAMS, patient("n1 n2"), other))
    assert (len(made.resizes), len(made.stops)) == (1, 1)


def test_a_broken_gang_keeps_its_room_until_it_has_started_again(plan):
    machines, rival = [down("n1"), nodes("n[2-4]")], job("rival", "b", 8, 2, waited=99)
    gang = protected("gang", "a", "n1 n2 n3")
    given = cluster(machines, TEAMS, gang, rival)
    made = plan(given)
    claim = made.stops["gang"].reservation
    assert (made.reason("rival"), claim.start_by, sorted(claim.nodes)) == ("reserved", at(0), ["n2", "n3", "n4"])
    exiting = gang | {"run": gang["run"] | {"stopping": True}, "reservation": claim}
    assert plan(cluster(machines, TEAMS, exiting, rival)).actions == ("", "")
    assert plan(carried_out(given, made)).actions == ("gang", "")


def test_a_job_that_the_first_claim_keeps_out_is_told_so_beside_its_date(plan):
    rival = job("rival", "b", reservation={"start_by": at(1), "nodes": ["n4"]})
    holders = protected("gang", "a", "n1 n2"), protected("other", "a", "n4", until=1)
    wait = plan(cluster([down("n1"), nodes("n[2-4]")], TEAMS, *holders, rival)).waits["rival"]
    assert (wait.reason, wait.reservation.nodes) == ("reserved", ["n4"])
    assert "kept for gang" in wait.message
    assert "It is promised n4" in wait.message


def test_a_broken_gang_with_no_room_now_is_promised_the_first_that_there_is(plan):
    machines = [down("n1"), nodes("n[2-3]")]
    made = plan(
        cluster(machines, TEAMS, protected("gang", "a", "n1 n2"), protected("x", "b", "n3", until=1.5), job("y", "b"))
    )
    assert (made.stops["gang"].reservation.start_by, made.reason("y")) == (at(1.5), "reserved")


@pytest.mark.parametrize(
    "gang",
    [
        running("gang", "a", "n1 n2"),
        protected("gang", "a", "n1 n2", resumable=False),
        protected("gang", "a", "n1 n2 n3"),
    ],
    ids=["unprotected", "ends", "would not fit"],
)
def test_other_broken_gangs_keep_nothing(plan, gang):
    assert plan(cluster([down("n1"), nodes("n[2-3]")], TEAMS, gang, job("new", "b", 8, 2))).actions == ("new", "gang")


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"instances": 4, "min_instances": 5}, "min_instances: 5 is above instances, which is 4"),
        ({"instances": 16, "min_instances": 6, "segment": 4}, "is no whole number of segments of 4; write 4 or 8"),
        ({"roles": [role("w", 8, 4, min_instances=1, segment=2)]}, r"roles\[0\].min_instances.*write 2"),
        ({"roles": [role("w", 8, 4)], "min_instances": 2}, "stands beside roles"),
        (
            {"roles": [role("w", 8, 4)], "run": {"started_at": at(0), "nodes": "n1", "role_sizes": {"x": 1}}},
            "is not the name",
        ),
        (
            {"roles": [role("w", 8, 4)], "run": {"started_at": at(0), "nodes": "n1", "role_sizes": {"w": 2}}},
            "nodes names 1",
        ),
    ],
)
def test_a_size_that_cannot_be_is_refused(fields, said):
    given = job("train", "a", **fields) if "roles" in fields else job("train", "a") | fields
    with pytest.raises(gpuplan.InputError, match=said):
        gpuplan.plan(cluster("n1", TEAMS, given))


def test_a_job_that_asks_for_a_million_instances_is_planned():
    many = [job(f"j{number}", "a", 1, 1_000_000, min_instances=1) for number in range(3)]
    assert sum(len(start.nodes) for start in gpuplan.plan(cluster("n[1-2]", TEAMS, *many)).start) == 16


@pytest.mark.parametrize("distinct_nodes", [False, True])
def test_a_run_that_overfills_its_own_node_does_not_grow(plan, distinct_nodes):
    made = plan(cluster("n[1-3]", TEAMS, elastic("n1 n1", 1, 3, distinct_nodes=distinct_nodes)))
    assert made.resizes == {}
