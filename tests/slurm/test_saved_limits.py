"""The site's limits, licences and reservations, as they are planned."""

from datetime import UTC, datetime

import pytest

from gpuplan.api.adapters.slurm.read.accounts import parse_accounts
from gpuplan.api.adapters.slurm.read.limits import parse_spent
from gpuplan.api.adapters.slurm.read.state import Site
from gpuplan.api.adapters.slurm.translate.observe import observe
from tests.slurm.saved import NOW, invoke, nodes, number, pending, planned, running, snapshot, starts, state

SPARE = "min_runtime=0"


def associations(column="GrpJobs", root="", school="", red="", ann=""):
    """red spends the share of the account above it, and keeps its own limits."""
    rows = [f"root|||1|{root}", f"school||root|1|{school}", f"red||school|parent|{red}", f"red|ann||1|{ann}"]
    return "\n".join([f"Account|User|ParentName|Share|{column}", *rows, "blue||root|1|"])


def qos(column, value, name="normal", flags=""):
    return f"Name|Flags|{column}\n{name}|{flags}|{value}"


def ask(job, **fields):
    return pending(job, **{"cpus": 4, "memory_per_node": 1024, "time_limit": number(60)} | fields)


@pytest.mark.parametrize(
    ("site", "started", "named"),
    [
        ({"qos": qos("MaxTRESPU", "gres/gpu=12")}, 2, "QOS normal MaxTRESPU gres/gpu=12 for ann"),
        ({"qos": qos("MaxJobsPA", "2")}, 1, "QOS normal MaxJobsPA=2 for red"),
        ({"qos": qos("GrpTRES", "gres/gpu:gb200=4")}, 0, "QOS normal GrpTRES gres/gpu:gb200=4"),
        ({"qos": qos("GrpJobs", "3", "own"), "partitions": "PartitionName=nvl QoS=own"}, 2, "QOS own GrpJobs=3"),
        ({"accounts": associations("GrpTRES", red="gres/gpu=8")}, 1, "account red GrpTRES gres/gpu=8"),
        ({"accounts": associations(root="2")}, 1, "account root GrpJobs=2"),
        ({"accounts": associations("MaxJobs", red="1", ann="3")}, 2, "user ann in red MaxJobs=3"),
        # What a snapshot cannot say exactly.
        ({"qos": qos("MaxTRESPU", "cpu=13")}, 2, "QOS normal MaxTRESPU cpu=13 for ann"),
        ({"qos": qos("GrpTRES", "mem=1G")}, 0, "QOS normal GrpTRES mem=1024M"),
        ({"accounts": associations("GrpTRESRunMins", school="gres/gpu=480")}, 1, "GrpTRESRunMins gres/gpu=480"),
        ({"qos": qos("MaxWall", "00:30:00")}, 0, "QOS normal MaxWall=30m"),
        ({"qos": qos("MaxTRESPerNode", "gres/gpu=2")}, 0, "QOS normal MaxTRESPerNode gres/gpu=2"),
        ({"qos": qos("MinTRES", "gres/gpu=8")}, 0, "QOS normal MinTRES gres/gpu=8"),
        ({"partitions": "PartitionName=nvl MaxTime=00:59:00"}, 0, "partition nvl MaxTime=59m"),
        ({"partitions": "PartitionName=nvl MinNodes=2"}, 0, "partition nvl MinNodes node=2"),
    ],
)
def test_no_more_start_than_a_limit_allows_nobody_else_is_stopped_and_the_rest_name_it(tmp_path, site, started, named):
    asked = {
        "gres_detail": ["gpu:gb200:4(IDX:0-3)"],
        "tres_per_node": "gres/gpu:gb200:4",
        "cpus": 4,
        "memory_per_node": 1024,
    }
    own = running(10, "n1", time_limit=number(60), **asked)
    others = [
        running(10 + n, f"n{n}", account="blue", user_name="bo", qos="free", partition="x", comment=SPARE)
        for n in range(2, 9)
    ]
    if "root GrpJobs" in named:
        others = []
    queue = [ask(job, tres_per_node="gres/gpu:gb200:4") for job in (1, 2, 3, 4)]
    plan = planned(tmp_path, jobs=[own, *others, *queue], **site)
    assert (len(plan.start), len(plan.preempt)) == (started, started if others else 0)
    assert {(wait.reason, named in wait.message, wait.reservation) for wait in plan.wait} == {("limit", True, None)}


def test_jobs_that_are_not_the_planners_count_against_a_limit(tmp_path):
    plain = running(9, "n1", tres_per_node="", gres_detail=[], admin_comment="")
    plan = planned(tmp_path, jobs=[plain, ask(1), ask(2)], qos=qos("MaxJobsPU", "2"))
    assert set(starts(plan)) == {"1"}


def test_a_job_past_its_time_limit_counts_until_slurm_has_ended_it(tmp_path):
    late = running(9, "n1", time_limit=number(1), start_time=number(NOW - 70))
    assert not planned(tmp_path, jobs=[late, ask(1)], qos=qos("MaxJobsPU", "1")).start


@pytest.mark.parametrize(("flags", "started"), [("", 2), ("OverPartQOS", 3)])
def test_the_first_to_set_a_limit_decides_it(tmp_path, flags, started):
    site = {"partitions": "PartitionName=nvl QoS=own", "accounts": associations("MaxJobs", ann="1")}
    site["qos"] = qos("MaxJobsPU", "3", flags=flags) + "\nown||2"
    assert len(planned(tmp_path, jobs=[ask(job) for job in (1, 2, 3, 4)], **site).start) == started


def test_limits_hold_under_configured_budgets_too(tmp_path):
    site = {"accounts": associations(red="1"), "config": "budgets: [{id: red, share: 1}]"}
    assert len(planned(tmp_path, jobs=[ask(1), ask(2)], **site).start) == 1


def test_a_job_that_slurm_says_is_over_a_limit_stops_nobody(tmp_path):
    over = ask(1, admin_comment="", priority=5, state_reason="AssocGrpBillingMinutes")
    plan = planned(tmp_path, nodes=nodes("n1"), jobs=[running(2, "n1", admin_comment="", comment=SPARE), over])
    assert (plan.preempt, plan.wait[0].reason, "AssocGrpBillingMinutes" in plan.wait[0].message) == ([], "limit", True)


@pytest.mark.parametrize(
    ("asks", "started"),
    [
        (["solver"] * 3, 2),
        (["solver:2", "solver:1"], 1),
        (["solver:3"], 0),
        (["solver:3|mesh"], 1),
        (["solver,mesh:2"], 0),
    ],
)
def test_no_more_licences_are_taken_than_are_free(tmp_path, asks, started):
    licenses = "LicenseName=solver\n    Total=5 Used=2 Free=3 Reserved=1\nLicenseName=mesh Total=1 Used=0 Free=1"
    plan = planned(tmp_path, licenses=licenses, jobs=[ask(job, licenses=names) for job, names in enumerate(asks, 1)])
    assert len(plan.start) == started
    assert all(wait.reason == "limit" and "licence" in wait.message for wait in plan.wait)


def test_nobody_is_stopped_for_a_licence_whose_count_is_not_known(tmp_path):
    jobs = [running(2, "n1", comment=SPARE), ask(1, licenses="solver")]
    assert not planned(tmp_path, nodes=nodes("n1"), jobs=jobs).preempt
    assert "No count is known" in invoke(tmp_path, nodes=nodes("n1"), jobs=jobs).stderr


ASSOC_MGR = """\
ClusterName=lab Account=red UserName= Partition= Priority=0 ID=3
    GrpSubmitJobs=N(0) GrpWall=N(0.00)
    GrpTRESMins=cpu=N(70),gres/gpu=1000(800)
ClusterName=lab Account=red UserName=ann(1000) Partition= Priority=0 ID=6
    GrpSubmitJobs=N(0) GrpWall=60(12.50)
QOS=normal(1)
    GrpTRESMins=cpu=500(3),gres/gpu=N(0)
"""


@pytest.mark.parametrize(("enforces", "allowed_jobs"), [({"limits"}, 1), ({"limits", "safe"}, 0)])
def test_spent_minutes_keep_a_job_out_early_only_where_slurm_wants_it_to_be_able_to_finish(enforces, allowed_jobs):
    spent = parse_spent(ASSOC_MGR)
    assert spent == {("account red", "gres/gpu"): 800, ("user ann in red", "jobs"): 12.5, ("QOS normal", "cpu"): 3}
    site = Site(
        accounts=parse_accounts(associations("GrpTRESMins", red="gres/gpu=1000")), spent=spent, enforces=enforces
    )
    (limit,) = observe(state(nodes(), [ask(1)], site), adopt=False).limits
    assert limit.max_jobs == allowed_jobs


def reservation(**fields):
    return {
        "name": "r",
        "start_time": number(NOW + 1800),
        "end_time": number(NOW + 7200),
        "node_list": "n[1-2]",
    } | fields


@pytest.mark.parametrize("fields", [{"flags": ["MAINT"], "accounts": "red"}, {"users": "bo"}, {"accounts": "red,blue"}])
def test_a_reservation_is_a_window_that_only_a_job_that_ends_in_time_starts_before(tmp_path, fields):
    files = {"nodes": nodes("n[1-2]"), "reservations": [reservation(**fields)]}
    (window,) = snapshot(tmp_path, **files).nodes[0].maintenance
    assert (window.start, window.by_limit) == (datetime.fromtimestamp(NOW + 1800, UTC), True)
    plan = planned(tmp_path, jobs=[ask(1), ask(2, time_limit=number(20))], **files)
    assert (set(starts(plan)), plan.wait[0].reason) == ({"2"}, "maintenance")


def test_one_accounts_reservation_is_a_booking_that_no_job_runs_into(tmp_path):
    files = {"nodes": nodes("n[1-3]"), "reservations": [reservation(accounts="blue")]}
    files["jobs"] = [ask(1), ask(2), ask(3, time_limit=number(20)), ask(4, node_count=2)]
    assert [(one.id, one.budget, one.nodes) for one in snapshot(tmp_path, **files).bookings] == [
        ("r", "blue", ["n1", "n2"])
    ]
    started = starts(planned(tmp_path, **files))
    assert (set(started), started["1"]) == ({"1", "3"}, ["n3"])
    assert "4 is left out: Its time limit runs into the reservation r" in invoke(tmp_path, **files).stderr


@pytest.mark.parametrize("begins", [-10, 10])
def test_as_in_slurm_nobody_is_stopped_or_warned_for_a_reservation(tmp_path, begins):
    ignoring = reservation(start_time=number(NOW + begins), flags=["MAINT", "IGNORE_JOBS"])
    jobs = [running(2, "n[1-2]", comment=SPARE, extra="signal=USR1@600"), ask(1)]
    plan = planned(tmp_path, nodes=nodes("n[1-2]"), reservations=[ignoring], jobs=jobs)
    assert (plan.start, plan.preempt, plan.notify) == ([], [], [])


def test_reservations_that_are_over_or_overlap_or_take_only_cores_refuse_nothing(tmp_path):
    odd = [reservation(name="a", accounts="red"), reservation(name="b", accounts="blue")]
    odd += [
        reservation(name="c", end_time=number(NOW - 1)),
        reservation(name="d", core_specializations=[{"core": "0"}]),
    ]
    seen = snapshot(tmp_path, reservations=odd)
    assert ([booking.id for booking in seen.bookings], seen.nodes[0].maintenance) == (["a"], [])
    assert "d takes only some cores" in invoke(tmp_path, nodes=nodes(), reservations=odd).stderr
