"""What fair share does beyond its rules: targets, packing, spare work, debug jobs, lags and dates."""

import pytest

from tests.contract.clusters import at, cluster, date, job, nodes, protected, running, spare, team


@pytest.mark.parametrize("choice", [{"gpu_types": ["V100"]}, {"node_selector": {"old": "yes"}}])
def test_a_target_counts_only_demand_that_could_run(plan, choice):
    machines = [nodes("h[1-4]", gpu_type="H100"), nodes("v1", 4, gpu_type="V100", labels={"old": "yes"})]
    queue = [job(f"old{n}", "a", 4, **choice) for n in range(12)]
    done = plan(cluster(machines, {"a": 0, "b": 300}, *queue, job("gang", "b", 8, 4)))
    assert (done.budgets["a"].target_gpus, done.budgets["b"].target_gpus) == (4, 32)


def test_a_target_leaves_out_demand_for_nodes_that_are_down(plan):
    machines = [nodes("h[1-2]", gpu_type="H100"), nodes("v[1-2]", gpu_type="V100", state="down")]
    done = plan(cluster(machines, {"a": 0, "b": 300}, job("x", "a", 8, 2, gpu_types=["V100"]), job("y", "b", 8, 2)))
    assert (done.budgets["a"].target_gpus, done.budgets["b"].target_gpus) == (0, 16)


@pytest.mark.parametrize("used", [0, 2000], ids=["funded", "over budget"])
@pytest.mark.parametrize("waiting", [[8], [4, 4], [1] * 8])
def test_no_job_is_stopped_so_that_its_equals_pack_better(plan, used, waiting):
    queue = [job(f"q{n}", "a", gpus, distinct_nodes=True) for n, gpus in enumerate(waiting)]
    assert plan(cluster("n1", {"a": used}, running("five", "a", "n1", 5), *queue)).stops == {}


def test_a_gang_gets_no_date_on_its_equals(plan):
    assert plan(cluster("n[1-2]", {"a": 0}, running("one", "a", "n1", 1), job("both", "a", 8, 2))).dates == {}


def loose(budget, count, waited=0):
    return [job(f"{budget}{n}", budget, 1, min_runtime=0, waited=waited - n / 10) for n in range(count)]


def test_free_room_is_split_between_spare_work_by_fraction(plan):
    done = plan(cluster("n1", [team("a", share=3), team("b")], *loose("a", 8, 1), *loose("b", 8, 9)))
    assert done.actions == ("a0 a1 a2 a3 a4 a5 b0 b1", "")


def test_free_room_goes_to_the_budget_with_the_least_spare_work_for_its_fraction(plan):
    held = running("of-a", "a", "n1", 5, min_runtime=0), running("of-b", "b", "n1", 2, min_runtime=0)
    done = plan(cluster("n1", [team("a", share=9), team("b")], *held, *loose("a", 1), *loose("b", 1, 9)))
    assert done.actions == ("a0", "")


def debug(name, budget, gpus=1):
    return job(name, budget, gpus, min_runtime="10m")


@pytest.mark.parametrize(("sibling", "starts"), [(100, "debug"), (700, "")])
def test_a_debug_job_has_a_head_start_only_while_its_leaf_has_an_assurance(plan, sibling, starts):
    tree = [team("top"), team("other"), team("new", parent="top"), team("old", sibling, parent="top")]
    held = [running(f"r{n}", "other", f"n{n}") for n in (1, 2)] + [protected("own", "new", "n3")]
    assert plan(cluster("n[1-3]", tree, *held, debug("debug", "new", 8))).actions[0] == starts


def test_a_subtree_gains_no_debug_jobs_by_splitting(plan):
    def started(leaves):
        tree = [team("top"), team("other", share=99), *(team(f"leaf{n}", parent="top") for n in range(leaves))]
        held = [running(f"r{n}", "other", f"n{n}") for n in range(1, 9)]
        tests = [debug(f"d{n}", f"leaf{n % leaves}", 8) for n in range(6)]
        return len(plan(cluster("n[1-8]", tree, *held, *tests, far_behind=1, floor=0.01)).starts)

    assert started(leaves=6) <= started(leaves=1) == 1


@pytest.mark.parametrize("used", [(0, 0), (300, 100), (100, 300), (400, 470), (470, 400)])
def test_asking_for_fewer_gpus_never_means_a_longer_wait_for_funded_work(plan, used):
    held = [running("pair", "a", "n1 n2"), running("one", "a", "n3"), protected("own", "b", "n4")]
    budgets = dict(zip("ab", used, strict=True))
    sizes = [(8, 2), (8, 1), (4, 1), (2, 1), (1, 1)]
    starts = [bool(plan(cluster("n[1-4]", budgets, *held, job("x", "b", *size))).starts) for size in sizes]
    assert starts == sorted(starts)


def test_teams_that_differ_in_use_are_told_apart_among_thousands(plan):
    teams = {f"t{n:04}": 0.2 + n / 1e5 for n in range(2000)}
    jobs = job("ahead", "t1501", waited=2), job("behind", "t1500")
    assert plan(cluster("n1", teams, *jobs)).actions == ("behind", "")


@pytest.mark.parametrize("state", ["cordoned", "draining", "down"])
@pytest.mark.parametrize("used", [0, 900], ids=["solvent", "spent since"])
def test_a_date_survives_the_loss_of_a_node_if_others_can_keep_it(plan, state, used):
    machines = [nodes("n1", state=state), nodes("n[2-3]")]
    jobs = protected("x", "a", "n2", until=1), protected("y", "a", "n3", until=0.5)
    done = plan(cluster(machines, {"a": 520, "b": used}, *jobs, job("gang", "b", 8, 2, reservation=date(1, "n1 n2"))))
    assert done.dates == {"gang": at(1)}
    assert sorted(done.waits["gang"].reservation.nodes) == ["n2", "n3"]


def test_a_date_that_has_come_survives_the_loss_of_a_node(plan):
    machines = [nodes("n1", state="down"), nodes("n[2-3]")]
    jobs = running("x", "a", "n2 n3"), job("gang", "b", 8, 2, reservation=date(0, "n1 n2"))
    assert plan(cluster(machines, {"a": 0, "b": 900}, *jobs)).actions == ("gang", "x")


def test_a_date_that_no_nodes_can_keep_is_void_with_a_warning(plan):
    machines = [nodes("n1", state="down"), nodes("n2")]
    done = plan(cluster(machines, {"a": 0}, spare("x", "n2"), job("gang", "a", 8, 2, reservation=date(1, "n1 n2"))))
    assert (done.actions, done.dates) == (("", ""), {})
    assert "gang" in done.warnings
