"""Where one right meets another, or a snapshot at its edges."""

from tests.contract.clusters import at, booking, cluster, date, job, nodes, role, running, team


def test_a_debug_job_stops_no_job_on_its_booking(plan):
    booked, debug = (
        running("booked", "a", "n1", 4, limits=["seat"]),
        job("try", "b", 1, min_runtime="10m", limits=["seat"]),
    )
    limit = {"id": "seat", "max_jobs": 1}
    done = plan(
        cluster("n[1-2]", {"a": 0, "b": 0}, booked, debug, limits=[limit], bookings=[booking("a", "n1", -1, 5)])
    )
    assert (done.actions, done.plan.solver.rights.booked_gpus) == (("", ""), 4)


def test_a_later_turn_stops_no_job_that_is_ahead_of_an_earlier_one(plan):
    ahead = running("ahead", "a", "n1", since=-60, priority=1)
    done = plan(cluster("n[1-2]", {"a": 0, "b": 0}, ahead, job("first", "a", waited=50), job("second", "b", waited=30)))
    assert (done.actions, done.plan.solver.rights.turns) == (("first", ""), [True, False])


def test_an_impossible_debug_job_takes_no_head_start_from_another(plan):
    roles = [role("leader", 0, memory_gib_per_instance=60), role("worker", 1, memory_gib_per_instance=60)]
    never, small = job("never", "a", roles=roles, waited=1, min_runtime="10m"), job("small", "a", 1, min_runtime="10m")
    done = plan(cluster([nodes("n1", memory_gib=100)], {"a": 0}, never, small))
    assert (done.reason("never"), done.starts["small"].by) == ("impossible", "debug")


def test_an_auto_segment_is_chosen_inside_the_jobs_within(plan):
    machines = [nodes("n[1-2]", domain="r", labels={"spine": "x"}), nodes("n3", domain="r", labels={"spine": "y"})]
    roles = [role("leader", 4), role("worker", 8, 3, segment="auto", distinct_nodes=True)]
    snapshot = cluster(
        [*machines, nodes("n4", 16, labels={"spine": "x"})], {"a": 0}, job("j", "a", roles=roles, within="spine")
    )
    assert plan(snapshot).actions == ("j", "")


def test_a_date_that_has_lost_a_node_comes_after_one_that_has_not(plan):
    whole, lost = job("whole", "a", 1, reservation=date(0, "n1")), job("lost", "b", 8, 2, reservation=date(0, "n1 n2"))
    done = plan(cluster("n[1-2]", {"a": 0, "b": 0}, whole, lost, bookings=[booking("a", "n2", -1, 5)]))
    assert done.actions == ("whole", "")
    assert "reservation of lost" in done.warnings


def test_a_job_whose_date_is_void_still_starts_on_its_booking(plan):
    machines, jobs = (
        [nodes("n1", state="cordoned"), nodes("n2")],
        [job(name, "a", 1, reservation=date(1, "n1")) for name in "xy"],
    )
    done = plan(cluster(machines, [team("a", share=0)], *jobs, bookings=[booking("a", "n2", -1, 5)]))
    assert [done.starts[name].by for name in "xy"] == ["date", "booking"]


def test_a_higher_priority_with_roles_clears_an_overbooked_node(plan):
    urgent = job("urgent", "a", roles=[role("leader", 0), role("worker", 1, 3)], priority=9)
    done = plan(
        cluster(
            "n1",
            {"a": 0},
            running("x", "a", "n1"),
            running("y", "a", "n1"),
            urgent,
            bookings=[booking("a", "n1", -1, 5)],
        )
    )
    assert done.actions == ("urgent", "x y")


def test_a_running_job_whose_segment_does_not_divide_it_is_not_laid_out_again(plan):
    odd = running("odd", "b", "gone1 gone2 n2", 1, since=-0.1, segment=2, min_runtime="10m")
    done = plan(cluster([nodes("n1", 3), nodes("n2", 6)], {"a": 0, "b": 0}, odd, job("large", "a", 6)))
    assert done.actions == ("", "")


def test_a_job_that_stops_nobody_keeps_free_room_from_a_lower_priority_that_can(plan):
    polite = job("polite", "a", 4, preempts=False, priority=2)
    done = plan(cluster("n1", {"a": 0}, running("idle", None, "n1", 4, min_runtime=0), polite, job("low", "a", 4)))
    assert done.actions == ("low polite", "idle")


def test_a_job_that_stops_nobody_has_no_claim_on_room_that_a_lower_priority_clears(plan):
    spare = [running(name, None, "n1", gpus, min_runtime=0) for name, gpus in (("x", 3), ("y", 1))]
    done = plan(
        cluster(
            [nodes("n1", 6)], {"a": 0}, *spare, job("polite", "a", 3, preempts=False, priority=1), job("low", "a", 4)
        )
    )
    assert "low" in done.starts


def test_a_job_that_stops_nobody_keeps_free_room_beside_another_budgets_handover(plan):
    low, polite = running("low", "b", "n1", 4, priority=-1), job("polite", "a", 1, preempts=False)
    done = plan(cluster("n1", {"a": 0, "b": 900}, low, polite, job("high", "b", 4)))
    assert done.actions == ("high polite", "low")


def test_a_turn_gets_a_date_past_an_earlier_turn_that_has_no_protection(plan):
    first = [job(name, None, expedite=True, min_runtime=length) for name, length in (("brief", 0), ("long", "3h"))]
    done = plan(cluster("n[1-2]", {"a": 0}, *first, job("next", "a", waited=300)))
    assert (done.actions, done.dates) == (("brief long", ""), {"next": at(3)})


def test_a_booking_stops_no_higher_priority_of_its_own_budget(plan):
    high, low = running("high", "a", "n1 n2", priority=1), job("low", "a", 2)
    assert plan(cluster("n[1-2]", {"a": 0}, high, low, bookings=[booking("a", "n1", -1, 5)])).actions == ("", "")


def test_a_mover_whose_roles_change_places_waits_on_an_overbooked_node(plan):
    roles = [role("leader", 2, cpus_per_instance=1), role("worker", 2, 5, cpus_per_instance=1)]
    gang = running("gang", None, "gone n1 n1 n2 n3 n3", roles=roles, migratable=True, min_runtime=0)
    leaving = running("leaving", None, "n1", 2, cpus_per_instance=16, run={"stopping": True}, min_runtime=0)
    done = plan(cluster([nodes("n1", cpus=16), nodes("n2", state="draining"), nodes("n3")], {}, gang, leaving))
    assert done.moves["gang"].after == ["leaving"]


def test_a_job_with_no_protection_keeps_its_date_on_the_nodes_that_another_wants(plan):
    machines = [nodes("n0", 16, state="down"), nodes("n1", 4), nodes("n2", 3)]
    wide = job("wide", "a", 1, 6, reservation=date(5, "n0 n0 n1 n2 n2 n2"))
    brief = job("brief", None, 4, expedite=True, min_runtime=0, reservation=date(1.5, "n0"))
    assert plan(cluster(machines, {"a": 0}, wide, brief)).starts["brief"].by == "date"


def test_an_expedited_job_that_cannot_fit_the_up_nodes_is_not_first_in_line(plan):
    gang = job("gang", "a", roles=[role("leader", 6), role("worker", 8)], expedite=True, waited=8)
    done = plan(
        cluster([nodes("n1"), nodes("n2", state="down")], {"a": 0}, gang, job("small", "a", 1, waited=5), patience=0)
    )
    assert done.plan.solver.rights.turns == [False, True]


def test_a_job_that_stops_nobody_has_no_claim_on_a_cap_that_a_lower_priority_clears(plan):
    idle, low = running("idle", None, "n1", min_runtime=0, limits=["seat"]), job("low", "a", 2, limits=["seat"])
    polite = job("polite", "a", 4, preempts=False, priority=9, limits=["seat"])
    done = plan(cluster("n[1-2]", {"a": 0}, idle, low, polite, limits=[{"id": "seat", "max_jobs": 1}]))
    assert done.actions == ("low", "idle")


def test_another_budgets_turn_keeps_no_room_that_its_victim_could_have_back(plan):
    old = running("old", "a", "gone n1 n2 n2", 2, user="v")
    higher = job("higher", "a", roles=[role("leader", 0), role("worker", 1, 2)], user="v", priority=1)
    budgets, others = [team("a", max_gpus=12), team("b", 900)], [job("equal", "a", 4), job("turn", "b", 4, waited=333)]
    done = plan(cluster([nodes("n[1-3]", 4)], budgets, old, higher, *others, fair_between_users=True))
    assert "higher" in done.starts


def test_a_debug_job_whose_roles_fit_no_one_spine_is_counted_alike_by_the_verifier(plan):
    machines = [nodes(name, 4, labels={"spine": spine}) for name, spine in (("n1", "y"), ("n3", "x"))]
    gang = job(
        "gang", "a", roles=[role("leader", 1), role("worker", 1, 5)], within="spine", min_runtime="10m", waited=7
    )
    down = nodes("n2", 4, labels={"spine": "y"}, state="down")
    assert plan(cluster([*machines, down], {"a": 0}, gang, job("small", "a", 2, min_runtime="10m"))).actions == (
        "small",
        "",
    )


def test_two_users_each_hand_over_to_a_higher_priority_under_one_cap(plan):
    low = [running("u-low", "a", "n1", 4, user="u"), running("w-low", "a", "n2", user="w")]
    high = [job("u-high", "a", 1, user="u", priority=1), job("w-high", "a", user="w", priority=1)]
    done = plan(cluster("n[1-3]", [team("a", max_gpus=12)], *low, *high, fair_between_users=True))
    assert done.actions == ("u-high w-high", "u-low w-low")


def test_a_job_that_stops_nobody_keeps_what_one_victim_left_over_when_another_goes(plan):
    wide, small = running("wide", None, "n1 n2", 6, min_runtime=0), running("small", None, "n2", 2, min_runtime=0)
    jobs = job("whole", "a", waited=2), job("polite", "a", 6, preempts=False, waited=1), job("last", "b", 2)
    done = plan(cluster("n[1-2]", {"a": 0, "b": 0}, wide, small, *jobs))
    assert {"whole", "last"} <= done.starts.keys()


def test_a_share_does_not_count_on_a_start_that_takes_its_victims_place_under_a_cap(plan):
    licensed = {"limits": ["licence"]}
    held = running("low", "b", "x1", 1, **licensed), running("high", "b", "x2", 1, priority=3, **licensed)
    waiting = job("other", "a", 3, **licensed), job("next", "b", priority=3, **licensed)
    done = plan(cluster("n[1-2]", {"a": 0, "b": 0}, *held, *waiting, limits=[{"id": "licence", "max_jobs": 2}]))
    assert done.starts


def test_a_large_division_has_an_eighth_of_its_share_for_debug_jobs(plan):
    tree = [team("top"), team("rest", 1000), *(team(name, parent="top") for name in "abc")]
    full = running("full", "rest", " ".join(f"n{number}" for number in range(1, 30)))
    waiting = [job(name, name, min_runtime="10m") for name in "abc"]
    assert plan(cluster("n[1-32]", tree, full, *waiting)).plan.solver.rights.debug_jobs == 2
