"""Roles, named resources, levels of the network, and scarce nodes."""

import pytest

from tests.contract.clusters import at, cluster, job, nodes, protected, role, running, spare

LAB = {"a": 0}
TYPES = [nodes("h[1-2]", gpu_type="H100"), nodes("l[1-2]", 4, gpu_type="L4")]
TRAINER = role("trainer", 8, 2, gpu_types=["H100"])
SERVER = role("server", 4, gpu_types=["L4"])


def under(spine, names, gpus=8, rack=None, **more):
    return nodes(names, gpus, labels={"spine": spine, "rack": rack}, **more)


def places(done, name):
    """The first letters of the job's nodes, in the order of its list."""
    return "".join(node[0] for node in done.starts[name].nodes)


@pytest.mark.parametrize(("roles", "order"), [([TRAINER, SERVER], "hhl"), ([SERVER, TRAINER], "lhh")])
def test_nodes_are_listed_role_by_role(plan, roles, order):
    assert places(plan(cluster(TYPES, LAB, job("x", "a", roles=roles))), "x") == order


def test_a_role_gets_one_gpu_type(plan):
    assert plan(cluster(TYPES, LAB, job("x", "a", roles=[role("wide", 4, 5)]))).reason("x") == "impossible"


def test_two_roles_may_get_different_types(plan):
    assert places(plan(cluster(TYPES, LAB, job("x", "a", roles=[role("p", 4, 2), role("q", 4, 4)]))), "x") == "llhhhh"


def test_types_and_selector_default_to_the_jobs(plan):
    machines = [*TYPES, nodes("m1", 4, gpu_type="L4", labels={"disk": "ssd"}), nodes("k1", labels={"disk": "hdd"})]
    own = role("own", 1, gpu_types=[""], node_selector={"disk": "hdd"})
    gang = job("x", "a", roles=[role("plain", 1), own], gpu_types=["L4"], node_selector={"disk": "ssd"})
    assert places(plan(cluster(machines, LAB, gang)), "x") == "mk"


def test_roles_that_each_fit_but_not_together_are_impossible(plan):
    done = plan(cluster("n1", LAB, spare("filler", "n1"), job("x", "a", roles=[role("p", 5), role("q", 5)])))
    assert (done.actions, done.reason("x")) == (("", ""), "impossible")


def test_roles_are_packed_where_first_fit_fails(plan):
    gang = job("x", "a", roles=[role("two", 2, 2), role("three", 3, 4)])
    assert plan(cluster("n[1-2]", LAB, gang)).actions == ("x", "")


def test_a_wait_names_the_role_that_does_not_fit(plan):
    jobs = protected("held", "a", "l1 l2", 1), job("x", "a", roles=[TRAINER, SERVER], preempts=False)
    done = plan(cluster(TYPES, LAB, *jobs))
    assert done.actions == ("", "")
    assert "server" in done.message("x")


def test_roles_stop_together(plan):
    gang = running("x", "a", "h1 h2 l1", roles=[TRAINER, SERVER])
    jobs = gang, job("first", "b", 4, 2, gpu_types=["L4"]), job("second", None, gpu_types=["H100"])
    done = plan(cluster(TYPES, {"a": 700, "b": 0}, *jobs))
    assert done.actions == ("first second", "x")
    assert done.starts["second"].after == ["x"]


def test_the_loss_of_a_role_with_no_gpu_breaks_the_gang(plan):
    gang = protected("x", "a", "c1 n1", roles=[role("launcher", 0), role("worker", 8)])
    assert plan(cluster([nodes("c1", 0, state="down"), nodes("n1")], LAB, gang)).stops["x"].reason == "broken_gang"


def test_roles_move_together(plan):
    machines = [TYPES[0], nodes("l1", 4, gpu_type="L4", state="draining"), nodes("l2", 4, gpu_type="L4")]
    done = plan(cluster(machines, LAB, running("x", "a", "h1 h2 l1", roles=[TRAINER, SERVER], migratable=True)))
    assert (sorted(done.moves["x"].nodes[:2]), done.moves["x"].nodes[2]) == (["h1", "h2"], "l2")


def test_a_job_with_roles_gets_a_date_for_all_of_them(plan):
    jobs = protected("p", "a", "h1", until=0.5), protected("q", "a", "l1 l2", 4, until=1.5)
    done = plan(cluster(TYPES, {"a": 700, "b": 0}, *jobs, job("x", "b", roles=[SERVER, TRAINER])))
    assert done.dates == {"x": at(1.5)}
    assert [node[0] for node in done.waits["x"].reservation.nodes] == ["l", "h", "h"]


def test_a_job_with_no_gpu_runs_beside_full_gpus(plan):
    jobs = protected("full", "a", "n1", cpus_per_instance=10), job("fits", "a", 0, cpus_per_instance=6, waited=1)
    done = plan(cluster(nodes("n1", cpus=16), LAB, *jobs, job("too-many", "a", 0, cpus_per_instance=6)))
    assert done.actions == ("fits", "")


def test_roles_do_not_spoil_the_bound_on_fragmentation(plan):
    gangs = [job(f"x{n}", "a", roles=[role("head", 0), role("p", 2), role("q", 1, 2)]) for n in range(6)]
    done = plan(cluster("n[1-8]", LAB, *gangs, max_avoidable_partial_nodes=0))
    assert (len(done.starts), done.plan.fragmentation.partial_nodes) == (6, 0)


def needing(name, budget="a", gpus=1, instances=1, **amounts):
    return job(name, budget, gpus, instances, resources_per_instance=amounts)


def test_a_node_has_none_of_what_it_does_not_name(plan):
    machines = [nodes("n1"), nodes("r[1-2]", resources={"nic": 2}), nodes("z1")]
    assert plan(cluster(machines, LAB, needing("x", instances=2, nic=2))).nodes("x") == "r1 r2"


def test_named_resources_run_out_before_gpus(plan):
    held = protected("held", "a", "n1", 1, resources_per_instance={"nic": 3})
    done = plan(cluster(nodes("n1", resources={"nic": 4}), LAB, held, needing("one", nic=1), needing("two", nic=2)))
    assert done.actions == ("one", "")
    assert "nic" in done.message("two")


@pytest.mark.parametrize("gpus", [0, 1])
def test_a_named_resource_is_reclaimed_from_the_job_that_holds_it(plan, gpus):
    jobs = spare("holder", "n1", gpus, resources_per_instance={"slice": 1}), spare("bystander", "n1", 1)
    done = plan(cluster(nodes("n1", resources={"slice": 1}), LAB, *jobs, needing("x", gpus=gpus, slice=1)))
    assert done.actions == ("x", "holder")
    assert done.starts["x"].after == ["holder"]


def test_a_job_with_no_gpu_is_charged_for_its_resources(plan):
    done = plan(
        cluster(nodes("n1", 0, resources={"slice": 7}), LAB, needing("x", gpus=0, slice=2), prices={"slice": 0.25})
    )
    assert done.plan.costs == {"x": 0.5}


def test_a_node_that_holds_more_of_a_resource_than_it_has_is_a_warning(plan):
    done = plan(cluster("n1", LAB, running("x", "a", "n1", 1, resources_per_instance={"nic": 1})))
    assert done.actions == ("", "")
    assert "n1" in done.warnings


@pytest.mark.parametrize(
    "asks",
    [
        {"resources_per_instance": {"warp": 1}},
        {"within": "warp"},
        {"roles": [role("p", 1), role("q", 1, resources_per_instance={"warp": 1})]},
        {"roles": [role("p", 1), role("q", 1, within="warp")]},
    ],
)
def test_what_no_node_has_is_impossible_by_name_and_holds_up_nobody(plan, asks):
    done = plan(cluster("n1", LAB, job("odd", "a", priority=9, waited=99, **asks), job("plain", "a")))
    assert (done.actions, done.reason("odd")) == (("plain", ""), "impossible")
    assert "warp" in done.message("odd")


def test_within_takes_one_value_and_no_node_without_the_label(plan):
    machines = [nodes("n[1-3]"), under("s1", "a[1-2]"), under("s2", "b[1-3]")]
    assert places(plan(cluster(machines, LAB, job("x", "a", 8, 3, within="spine"))), "x") == "bbb"


def test_within_a_domain(plan):
    machines = [nodes("a[1-2]", domain="a"), nodes("b[1-3]", domain="b"), nodes("n[1-3]")]
    assert places(plan(cluster(machines, LAB, job("x", "a", 8, 3, within="domain"))), "x") == "bbb"


SPINES = [under("s1", "a[1-2]"), under("s2", "b[1-2]")]


def test_within_on_a_role_binds_only_that_role(plan):
    gang = job("x", "a", roles=[role("p", 8, 2, within="spine"), role("q", 8, 2, within="spine")])
    assert places(plan(cluster(SPINES, LAB, gang)), "x") in ("aabb", "bbaa")


def test_within_on_a_job_binds_all_roles(plan):
    machines = [*SPINES, under("s2", "c1", 0, cpus=64, resources={"disk": 1})]
    gang = job("x", "a", within="spine", roles=[role("p", 8, 2), role("q", 0, resources_per_instance={"disk": 1})])
    assert places(plan(cluster(machines, LAB, gang)), "x") == "bbc"


def test_a_job_that_no_spine_holds_is_impossible_and_names_the_level(plan):
    done = plan(cluster(SPINES, LAB, job("x", "a", within="spine", roles=[role("p", 8, 2), role("q", 1)])))
    assert done.reason("x") == "impossible"
    assert "spine" in done.message("x")


def test_a_wait_names_the_level_that_does_not_fit(plan):
    done = plan(cluster(SPINES, LAB, protected("held", "a", "a1 b1"), job("x", "a", 8, 2, within="spine")))
    assert "spine" in done.message("x")


def test_within_reclaims_in_the_cheapest_spine_only(plan):
    jobs = spare("p", "a1"), spare("q", "a2"), spare("r", "b1"), job("x", "a", 8, 2, within="spine")
    assert plan(cluster(SPINES, LAB, *jobs)).actions == ("x", "r")


def test_a_date_lies_within_one_spine(plan):
    ends = {"a1": 0.25, "a2": 1.75, "b1": 0.5, "b2": 1}
    held = [protected(name, "a", name, until=until) for name, until in ends.items()]
    done = plan(cluster(SPINES, {"a": 700, "b": 0}, *held, job("x", "b", 8, 2, within="spine")))
    assert done.dates == {"x": at(1)}


def test_a_move_keeps_within(plan):
    machines = [under("s1", "a1", state="draining"), under("s1", "a2"), SPINES[1]]
    done = plan(cluster(machines, LAB, running("x", "a", "a1 a2", within="spine", migratable=True)))
    assert sorted(done.moves["x"].nodes) == ["b1", "b2"]


def test_a_preference_spans_as_few_values_as_the_free_room_allows(plan):
    machines = [under("s1", "a[1-2]"), under("s2", "b[1-4]"), under("s3", "c[1-2]"), under("s4", "d[1-3]")]
    assert set(places(plan(cluster(machines, LAB, job("x", "a", 8, 7, prefer_within=["spine"]))), "x")) == {"b", "d"}


@pytest.mark.parametrize(("keys", "where"), [(["spine", "rack"], {"b", "c"}), (["rack", "spine"], {"d", "e"})])
def test_the_first_preference_matters_most(plan, keys, where):
    machines = [under("s1", "a1", rack="r1"), under("s1", "b[1-2]", rack="r2"), under("s1", "c[1-2]", rack="r3")]
    machines += [under("s2", "d[1-2]", rack="r4"), under("s3", "e[1-2]", rack="r4")]
    assert set(places(plan(cluster(machines, LAB, job("x", "a", 8, 4, prefer_within=keys))), "x")) == where


def test_a_preference_on_a_job_draws_its_roles_together(plan):
    machines = [*SPINES, under("s3", "c[1-3]")]
    gang = job("x", "a", prefer_within=["spine"], roles=[role("p", 8, 2), role("q", 4)])
    assert places(plan(cluster(machines, LAB, gang)), "x") == "ccc"


def test_a_preference_on_a_role_draws_that_role_together(plan):
    machines = [under("s1", "a1"), under("s2", "b[1-2]"), under("s3", "c1")]
    gang = job("x", "a", roles=[role("p", 8, 2), role("q", 8, 2, prefer_within=["spine"])])
    assert places(plan(cluster(machines, LAB, gang)), "x")[2:] == "bb"


def test_nobody_is_stopped_or_kept_waiting_for_a_preference(plan):
    done = plan(cluster(SPINES, LAB, spare("filler", "a1 b1"), job("x", "a", 8, 2, prefer_within=["spine", "warp"])))
    assert (done.actions, done.nodes("x")) == (("x", ""), "a2 b2")


RACKS = [nodes("a[1-4]", 4, domain="a"), nodes("b[1-2]", 4, domain="b")]


def test_distinct_domains_puts_one_segment_in_each(plan):
    done = plan(cluster(RACKS, LAB, job("x", "a", 4, 4, segment=2, distinct_domains=True)))
    assert places(done, "x") in ("aabb", "bbaa")


def test_distinct_domains_without_segments_spreads_instances(plan):
    assert sorted(places(plan(cluster(RACKS, LAB, job("x", "a", 1, 2, distinct_domains=True))), "x")) == ["a", "b"]


def test_more_segments_than_domains_is_impossible(plan):
    assert plan(cluster(RACKS, LAB, job("x", "a", 4, 6, segment=2, distinct_domains=True))).reason("x") == "impossible"


def test_a_role_has_its_own_segments_and_distinct_nodes(plan):
    gang = job("x", "a", roles=[role("spread", 1, 2, distinct_nodes=True), role("tight", 4, 4, segment=4)])
    done = plan(cluster(RACKS, LAB, gang))
    assert done.starts["x"].nodes[:2] in (["b1", "b2"], ["b2", "b1"])


SCARCE = [
    ({"gpu_type": "B200"}, {"gpu_types": ["B200"]}),
    ({"labels": {"disk": "big"}}, {"node_selector": {"disk": "big"}}),
    ({"resources": {"nic": 1}}, {"resources_per_instance": {"nic": 1}}),
]


@pytest.mark.parametrize(("offers", "asks"), SCARCE)
@pytest.mark.parametrize("rare", ["a1", "z1"])
def test_a_job_that_may_go_anywhere_leaves_a_scarce_node_to_a_waiting_one(plan, offers, asks, rare):
    jobs = job("any", "a", waited=5, priority=1), job("picky", "a", **asks)
    done = plan(cluster([nodes(rare, **offers), nodes("n1")], LAB, *jobs))
    assert (done.nodes("any"), done.nodes("picky")) == ("n1", rare)


@pytest.mark.parametrize(("offers", "asks"), SCARCE[:2])
@pytest.mark.parametrize("rare", "az")
def test_it_also_leaves_what_running_jobs_ask_for(plan, offers, asks, rare):
    machines = [nodes(f"{rare}[1-2]", **offers), nodes("n[1-2]")]
    done = plan(cluster(machines, LAB, protected("picky", "a", f"{rare}1", 4, **asks), job("any", "a", 4)))
    assert places(done, "any") == "n"


def test_it_takes_a_scarce_node_rather_than_wait(plan):
    jobs = protected("picky", "a", "b1", gpu_types=["B200"]), protected("other", "a", "n1"), job("any", "a")
    assert plan(cluster([nodes("b[1-2]", gpu_type="B200"), nodes("n1")], LAB, *jobs)).nodes("any") == "b2"
