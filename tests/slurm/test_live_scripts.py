"""Job scripts that know nothing of the planner, on real Slurm with accounting."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from gpuplan.api.adapters.loop import Loop
from gpuplan.api.adapters.slurm.act.cluster import SlurmCluster
from gpuplan.api.adapters.slurm.jobs.terms import SiteTerms
from gpuplan.api.adapters.slurm.read.commands import Slurm
from tests.slurm.lab import until
from tests.slurm.live import ROUNDING, SPARE, WHOLE, gpuplan, keep_only, mark, plan_until

pytestmark = pytest.mark.slurm
HOUR = 3600


def used(plan, budget):
    return next(report.used_gpu_hours for report in plan.budgets if report.id == budget)


def test_a_plain_script_is_protected_and_charged_to_its_end_at_the_sites_price(lab, epoch):
    keep_only(lab, 1)
    with lab.changed("PartitionName=nvl", TRESBillingWeights=("gres/gpu=3", "")):
        job = lab.submit(f"{WHOLE} -t 30", "sleep 3")
        first = epoch(min_runtime=HOUR)
        rival = lab.submit(f"-A blue {WHOLE}")
        assert (first.start[0].protected_until - first.now, first.costs) == (timedelta(minutes=30), {job: 12})
        assert not epoch(min_runtime=HOUR).preempt
        until(lambda: lab.state(job) == "COMPLETED")
        time.sleep(1)
        last = epoch(min_runtime=HOUR)
    ran = lab.job(job)["end_time"]["number"] - lab.job(job)["start_time"]["number"]
    assert used(last, "red") == pytest.approx(12 * ran / HOUR, abs=ROUNDING)
    assert lab.nodes(rival)


def test_a_signal_arrives_before_the_requeue_and_a_job_that_exits_on_it_runs_again(lab, epoch):
    keep_only(lab, 2)
    log = lab.folder / "spool/signals"
    log.touch()
    log.chmod(0o666)
    trap = "trap 'date +%s.%N >>/lab/spool/signals; {}' USR1; echo >>/lab/spool/signals; while :; do sleep .1; done"
    stays, leaves = (lab.submit(f"{WHOLE} {SPARE} --signal=B:USR1@4", trap.format(then)) for then in (":", "exit"))
    epoch()
    until(lambda: log.read_text() == "\n\n")
    gang = lab.submit(f"-A blue -N2 {WHOLE}")

    epoch(min_runtime=HOUR)
    assert (lab.state(stays), mark(lab, stays).reason, lab.state(gang)) == ("RUNNING", "warned", "PENDING")
    plan_until(lambda: epoch(min_runtime=HOUR), lambda: lab.nodes(gang))

    signalled = [float(line) for line in log.read_text().split()]
    assert len(signalled) == 2
    # A requeue sets the time of submission anew, to the whole second.
    assert lab.job(stays)["submit_time"]["number"] + 1 >= min(signalled) + 3.8
    assert [(lab.state(job), lab.job(job)["restart_cnt"]) for job in (stays, leaves)] == [("PENDING", 1)] * 2


def test_a_heterogeneous_job_starts_as_planned_and_stops_whole(lab, epoch):
    keep_only(lab, 3)
    job = lab.submit(f"-p cpu -c2 {SPARE} : -p nvl --gres=gpu:1 : -p nvl -N2 --gres=gpu:2")
    parts = [str(int(job) + offset) for offset in range(3)]
    (start,) = epoch().start
    assert [sorted(lab.nodes(part)) for part in parts] == [["c1"], start.nodes[1:2], sorted(start.nodes[2:])]

    gang = lab.submit(f"-A blue -N3 {WHOLE}")
    assert [victim.job for victim in epoch(min_runtime=HOUR).preempt] == [job]
    assert lab.nodes(gang)
    epoch()
    assert {(lab.job(part)["state_reason"], lab.job(part)["excluded_nodes"]) for part in parts} == {("JobHeldUser", "")}


def test_scratch_space_shards_and_licences_are_given_out_as_far_as_they_go(lab, epoch):
    lab.run("scontrol update NodeName=h2 State=DRAIN Reason=test")
    scratch = [lab.submit("-p hgx --gres=gpu:1,tmp:60G") for _ in range(2)]
    shards = [lab.submit("-p hgx --gres=shard:2") for _ in range(2)]
    licensed = [lab.submit("--gpus=1 -L solver") for _ in range(3)]
    epoch()
    plan = epoch()
    jobs = *scratch, *shards, *licensed
    assert [bool(lab.nodes(job)) for job in jobs] == [True, False, True, True, True, True, False]
    assert {mark(lab, job).failures for job in jobs} == {0}
    assert "licence solver" in next(wait.message for wait in plan.wait if wait.job == licensed[2])


def test_a_job_that_names_two_partitions_starts_in_the_one_with_room(lab, epoch):
    keep_only(lab, 1)
    job = lab.submit("-p nvl,hgx -N2 --gres=gpu:2")
    epoch()
    assert (lab.nodes(job), lab.job(job)["partition"]) == (["h1", "h2"], "hgx")


def test_squeue_shows_the_expected_start_of_a_job_and_of_an_array(lab, client, settings):
    keep_only(lab, 1)
    loop = Loop(SlurmCluster(Slurm(lab.prefix), chosen=SiteTerms(HOUR)), client, settings)
    first = lab.submit(f"{WHOLE} -t 20")
    loop.epoch()
    waiting = lab.submit(f"{WHOLE} -t 20"), lab.submit(f"{WHOLE} -t 20 --array=1-3")

    def shown():
        return lab.run("squeue -h -t pending -O Admin_Comment:70").count("Expected to start at 2")

    plan_until(loop.epoch, lambda: shown() == 2)
    ends = datetime.fromtimestamp(lab.job(first)["end_time"]["number"], UTC)
    starts = [mark(lab, job).expected_start for job in waiting]
    assert ends - timedelta(minutes=1) <= starts[0] < starts[1] <= ends + timedelta(hours=2)


def test_a_job_queues_from_the_end_of_its_owners_hold(lab, epoch):
    keep_only(lab, 1)
    job = lab.submit(f"--hold -N2 {WHOLE}")
    epoch()
    released = datetime.now(UTC)
    lab.run(f"scontrol release {job}", user="alice")
    epoch()
    (seen,) = SlurmCluster(Slurm(lab.prefix)).read().planner_jobs()
    assert seen.submitted_at < released <= seen.queued_at


def test_past_usage_is_imported_once_and_leaves_out_what_the_ledger_has(lab, epoch, service, settings):
    lab.run("sacctmgr -i add account past")
    lab.run("sacctmgr -i add user alice account=past")
    try:
        theirs, ours, going = (lab.submit(f"-A past {WHOLE}", f"sleep {seconds}") for seconds in (2, 2, 600))
        gpuplan(lab, "hand-back", theirs)
        epoch()
        until(
            lambda: lab.run(f"sacct -nX -j {theirs},{ours},{going} -o state").split() == [*["COMPLETED"] * 2, "RUNNING"]
        )
        for _ in range(2):
            said = gpuplan(lab, "import-usage", "--service", service, "--cluster", settings.name)
        seconds = int(lab.run(f"sacct -nX -j {theirs} -o elapsedraw"))
        assert said.startswith("Imported ")
        assert used(epoch(), "past") == pytest.approx(4 * seconds / HOUR, abs=ROUNDING)
    finally:
        lab.clear()
        lab.run("sacctmgr -i delete user alice account=past")
        lab.run("sacctmgr -i delete account past")


def test_waiting_jobs_keep_their_funding_and_date_when_their_budget_is_renamed(lab, epoch, client, settings):
    keep_only(lab, 2)
    lab.submit(f"{WHOLE} -t 30")
    epoch(min_runtime=HOUR)
    gang = lab.submit(f"-A blue -N2 {WHOLE}")
    before = epoch(min_runtime=HOUR).wait[0].reservation
    client.put_cluster(
        settings.name, budgets=[{"id": "red", "share": 50}, {"id": "navy", "share": 50}], renamed={"blue": "navy"}
    )

    after = epoch(min_runtime=HOUR)
    assert before is not None
    assert (after.classes[gang], after.wait[0].reservation, mark(lab, gang).start_by) == (
        "funded",
        before,
        before.start_by,
    )
    lab.run("scancel --state=running --user=alice")
    plan_until(lambda: epoch(min_runtime=HOUR), lambda: lab.nodes(gang))
    time.sleep(1)
    last = epoch(min_runtime=HOUR)
    assert ({report.id for report in last.budgets}, used(last, "navy") > 0) == ({"red", "navy"}, True)
