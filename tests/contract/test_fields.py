"""The fields that fairness reads: queued_at, preempts, expedite, limits, users and prices."""

import pytest

from tests.contract.clusters import NOW, at, cluster, job, nodes, protected, role, running, spare, team

BLOCKED = protected("held", "a", "n1")


@pytest.mark.parametrize(
    ("given", "turn"),
    [
        ({}, 24 - 10),
        ({"restarts": 2}, 24),
        ({"restarts": 2, "queued_at": at(-3)}, 24 - 3),
        ({"queued_at": at(-1)}, 24 - 1),
    ],
)
def test_queued_at_is_the_submission_only_on_a_first_run(plan, given, turn):
    done = plan(cluster("n1", {"a": 0, "b": 0}, BLOCKED, job("next", "b", waited=10, **given)))
    assert done.waits["next"].turn_at == at(turn)


@pytest.mark.parametrize("claim", [{"gpus": 1}, {"waited": 50}, {"expedite": True}, {"min_runtime": "5m"}])
def test_nothing_is_stopped_for_a_job_that_does_not_preempt(plan, claim):
    polite = job("polite", "b", preempts=False, **claim)
    done = plan(cluster("n1", {"a": 700, "b": 0}, running("spent", "a", "n1"), polite))
    assert done.actions == ("", "")
    assert done.dates == {}
    assert "preempt" in done.message("polite")


def test_a_job_that_does_not_preempt_gets_no_date_on_running_work(plan):
    done = plan(cluster("n1", {"a": 700, "b": 0}, BLOCKED, job("polite", "b", preempts=False, waited=50)))
    assert done.dates == {}


def test_a_job_that_does_not_preempt_is_funded_in_free_room(plan):
    done = plan(cluster("n[1-2]", {"a": 0}, spare("filler", "n1"), job("polite", "a", preempts=False)))
    assert (done.nodes("polite"), done.starts["polite"].protected_until) == ("n2", at(2))


def test_an_expedited_job_is_funded_and_charged_though_its_budget_is_spent(plan):
    done = plan(cluster("n1", {"a": 900, "b": 0}, job("rush", "a", expedite=True), job("fair", "b")))
    assert done.actions == ("rush", "")
    assert done.starts["rush"].protected_until == at(2)
    assert (done.plan.classes["rush"], done.plan.costs) == ("funded", {"rush": 8})


def test_an_expedited_job_goes_before_an_older_turn(plan):
    jobs = spare("filler", "n1"), job("old", "b", waited=90), job("rush", "a", expedite=True)
    assert plan(cluster("n1", {"a": 400, "b": 0}, *jobs)).actions == ("rush", "filler")


def test_an_expedited_job_need_not_be_first_in_line(plan):
    jobs = job("old", "a", waited=9, priority=5), job("rush", "a", expedite=True)
    assert plan(cluster("n1", {"a": 0}, *jobs)).actions == ("rush", "")


def test_an_expedited_job_displaces_work_within_its_share(plan):
    jobs = running("small", "b", "n1", 2), job("rush", "a", expedite=True)
    assert plan(cluster("n1", {"a": 900, "b": 0}, *jobs)).actions == ("rush", "small")


def test_an_expedited_job_waits_for_protection_with_a_date(plan):
    done = plan(cluster("n1", {"a": 0, "b": 900}, BLOCKED, job("rush", "b", expedite=True)))
    assert done.actions == ("", "")
    assert done.dates == {"rush": at(1)}


def test_a_limit_on_gpus_holds_across_budgets(plan):
    jobs = protected("first", "a", "n1", 6, limits=["ada"]), job("big", "b", 5, limits=["ada"], waited=2)
    jobs += (job("small", "b", 4, limits=["ada"]), job("other", "b", 5))
    done = plan(cluster("n[1-4]", {"a": 0, "b": 0}, *jobs, limits=[{"id": "ada", "max_gpus": 10}]))
    assert done.actions == ("other small", "")
    assert done.reason("big") == "limit"
    assert "ada" in done.message("big")


def test_a_limit_on_jobs_lets_the_oldest_start(plan):
    array = [job(f"task{n}", "a", 1, limits=["array"], waited=9 - n) for n in range(5)]
    done = plan(cluster("n1", {"a": 0}, *array, limits=[{"id": "array", "max_jobs": 2}]))
    assert done.actions == ("task0 task1", "")
    assert {wait.reason for wait in done.waits.values()} == {"limit"}


def test_every_limit_of_a_job_holds_for_spare_work_too(plan):
    caps = [{"id": "wide", "max_gpus": 100}, {"id": "narrow", "max_jobs": 1}]
    jobs = spare("first", "n1", 1, limits=["narrow"]), job("second", None, 1, limits=["wide", "narrow"])
    done = plan(cluster("n1", {}, *jobs, limits=caps))
    assert done.reason("second") == "limit"
    assert "narrow" in done.message("second")


def test_a_limit_counts_all_roles(plan):
    gang = job("gang", "a", roles=[role("x", 4), role("y", 2, 2)], limits=["cap"])
    first = protected("first", "a", "n1", 1, limits=["cap"])
    assert (
        plan(cluster("n[1-2]", {"a": 0}, first, gang, limits=[{"id": "cap", "max_gpus": 8}])).reason("gang") == "limit"
    )


def test_a_job_larger_than_its_limit_is_impossible(plan):
    done = plan(cluster("n1", {"a": 0}, job("big", "a", limits=["qos"]), limits=[{"id": "qos", "max_gpus": 4}]))
    assert done.reason("big") == "impossible"
    assert "qos" in done.message("big")


def test_running_work_over_a_limit_stays(plan):
    jobs = [running(name, "a", "n1", 4, limits=["cap"]) for name in ("one", "two")]
    assert plan(cluster("n1", {"a": 0}, *jobs, limits=[{"id": "cap", "max_gpus": 2}])).actions == ("", "")


def test_a_limit_holds_against_a_turn_and_an_operator(plan):
    jobs = protected("first", "b", "n1", limits=["cap"]), spare("filler", "n2")
    jobs += (job("rush", "a", limits=["cap"], expedite=True, waited=60),)
    done = plan(cluster("n[1-2]", {"a": 0, "b": 0}, *jobs, limits=[{"id": "cap", "max_jobs": 1}]))
    assert done.actions == ("", "")


def test_an_unknown_limit_is_a_warning(plan):
    done = plan(cluster("n1", {"a": 0}, job("x", "a", limits=["retired"])))
    assert done.actions == ("x", "")
    assert "retired" in done.warnings


FLEET = [nodes("b1", 4, gpu_type="B200", resources={"nic": 2, "scratch": 50}), nodes("l1", 8, gpu_type="L4")]


def test_prices_set_the_default_capacity(plan):
    # A day of 4 GPUs at 5, 8 at the default of 1, and 2 NICs at 0.25. Scratch space is free.
    done = plan(cluster(FLEET, {"a": 0, "b": 0}, capacity=None, lookback="1d", prices={"b200": 5, "nic": 0.25}))
    assert done.budgets["a"].entitled_gpu_hours == 24 * 28.5 / 2


def test_a_job_costs_what_its_nodes_and_resources_do(plan):
    trainer = role("trainer", 2, gpu_types=["B200"], resources_per_instance={"nic": 2, "scratch": 9})
    jobs = job("mixed", "a", roles=[trainer, role("rollout", 1, 3, gpu_types=["L4"])]), job("free", None, 1)
    done = plan(cluster(FLEET, {"a": 0}, *jobs, prices={"B200": 5, "L4": 0.5, "nic": 0.25}))
    assert done.plan.costs == {"mixed": 2 * 5 + 2 * 0.25 + 3 * 0.5}
    assert done.plan.charged == ["mixed"]


def test_max_gpus_stays_plain_gpus(plan):
    done = plan(cluster(FLEET, [team("a", max_gpus=4)], job("x", "a", 4, gpu_types=["B200"]), prices={"B200": 5}))
    assert done.plan.costs == {"x": 20}


def test_the_plan_gives_solvency_and_classes(plan):
    jobs = job("paid", "a", 1), job("unpaid", "b", 1), job("loose", "a", 1, min_runtime=0), spare("stray", "n1", 1)
    done = plan(cluster("n1", {"a": 100, "b": 600}, *jobs))
    assert done.plan.classes == {"paid": "funded", "unpaid": "over_budget", "loose": "spare", "stray": "spare"}
    assert (done.budgets["a"].solvent, done.budgets["b"].solvent) == (True, False)
    assert done.starts["unpaid"].protected_until == NOW


def lab(**used):
    return [team("lab", sum(used.values()), used_by_user=used)]


@pytest.mark.parametrize(("fair", "first"), [(True, "light"), (False, "heavy")])
def test_the_user_who_has_used_less_goes_first_if_the_policy_says_so(plan, fair, first):
    jobs = job("heavy", "lab", user="ada", waited=3), job("light", "lab", user="bo")
    assert plan(cluster("n1", lab(ada=200, bo=20), *jobs, fair_between_users=fair)).actions == (first, "")


def test_the_user_who_holds_less_goes_first(plan):
    jobs = protected("has", "lab", "n1", user="ada"), job("more", "lab", user="ada", waited=3)
    done = plan(cluster("n[1-2]", lab(ada=50, bo=50), *jobs, job("first", "lab", user="bo"), fair_between_users=True))
    assert done.actions == ("first", "")


def test_two_users_split_an_empty_cluster(plan):
    jobs = [
        job(f"{user}{n}", "lab", 2, user=user, waited=age - n) for user, age in (("a", 9), ("b", 4)) for n in range(4)
    ]
    assert plan(cluster("n1", lab(), *jobs, fair_between_users=True)).actions == ("a0 a1 b0 b1", "")


@pytest.mark.parametrize(("fair", "actions"), [(True, ("", "")), (False, ("urgent", "steady"))])
def test_a_priority_displaces_another_user_only_where_users_are_not_told_apart(plan, fair, actions):
    jobs = running("steady", "lab", "n1", user="bo"), job("urgent", "lab", user="ada", priority=9)
    assert plan(cluster("n1", lab(ada=50, bo=50), *jobs, fair_between_users=fair)).actions == actions


def test_a_priority_displaces_the_users_own_job(plan):
    jobs = running("own", "lab", "n1", user="ada"), running("other", "lab", "n2", user="bo", priority=-5, since=-3)
    urgent = job("urgent", "lab", user="ada", priority=9)
    done = plan(cluster("n[1-2]", lab(ada=50, bo=50), *jobs, urgent, fair_between_users=True))
    assert done.actions == ("urgent", "own")


def test_within_a_leaf_priority_then_age_then_id_decide(plan):
    jobs = job("d", "a", 2, priority=1), job("c", "a", 2, waited=1), job("b", "a", 2), job("a", "a", 2)
    assert plan(cluster(nodes("n1", 6), {"a": 0}, *jobs)).actions == ("a c d", "")
