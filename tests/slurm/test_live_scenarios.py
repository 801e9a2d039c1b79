"""Real Slurm, run by the real service."""

import logging
import time
from datetime import UTC, datetime, timedelta

import pytest

from gpuplan.api.adapters.slurm.read.commands import Slurm
from tests.slurm.lab import until
from tests.slurm.live import WHOLE, funded, keep_only, mark, plan_until

pytestmark = pytest.mark.slurm


def fall_behind(client, settings, *, ahead):
    """Spend all of one team's hours."""
    now = datetime.now(UTC)
    client.put_cluster(settings.name, budgets=[{"id": "red", "share": 50}, {"id": "blue", "share": 50}])
    spent = {"budget": ahead, "start": now - timedelta(days=5), "end": now - timedelta(hours=1), "gpu_hours": 6000}
    client.import_usage(settings.name, "past", [spent])


def test_two_gangs_that_each_need_most_of_the_cluster_both_finish(lab, epoch):
    keep_only(lab, 4)
    # Placed instance by instance, each could get two nodes and wait for a third for ever.
    gangs = [lab.submit(f"-N3 {WHOLE} {funded()}", "srun sleep 1") for _ in range(2)]
    plan = epoch()
    assert ([len(start.nodes) for start in plan.start], len(plan.wait)) == ([3], 1)
    plan_until(epoch, lambda: {lab.state(gang) for gang in gangs} == {"COMPLETED"})


def test_segments_land_inside_racks_on_exactly_the_planned_nodes(lab, epoch):
    lab.run("scontrol update NodeName=n[1,5-6,9,13-15] State=DRAIN Reason=test")
    segmented, plain = lab.submit(f"-N6 --segment=3 {WHOLE}"), lab.submit(f"-N2 {WHOLE}")
    plan = epoch()
    assert (lab.racks(segmented), lab.racks(plain)) == ([3, 3], [2])
    assert {start.job: set(start.nodes) for start in plan.start} == {j: set(lab.nodes(j)) for j in (segmented, plain)}


def test_a_job_larger_than_a_block_gets_blocks_that_slurm_accepts(lab, epoch):
    lab.run("scontrol update NodeName=n[1-2] State=DRAIN Reason=test")
    job = lab.submit(f"-N7 {WHOLE}")
    epoch()
    assert lab.racks(job) == [3, 4]
    assert set(lab.nodes(job)) < {*lab.blocks["b3"], *lab.blocks["b4"]}


def test_every_way_of_asking_for_gpus_runs_as_planned(lab, epoch):
    asks = [
        "--gpus=6",
        "--gpus=gb200:6",
        "-n6 --gpus-per-task=1 -c2",
        "-n24 --gres=gpu:2",
        "-N2 --gpus=4",
        "-N2-3 --gpus-per-node=1",
        "--gpus=1 --exclusive",
        "--gpus=1 -w n16",
        "--gpus=2 -x n[1-12] --mem-per-gpu=20G",
        "-p hgx -N2 --gres=gpu:h100:3",
        "-p nvl,hgx -C h100 --gpus=2 --cpus-per-gpu=3",
    ]
    jobs = [lab.submit(ask) for ask in asks]
    plan = epoch()
    assert {start.job: sorted(start.nodes) for start in plan.start} == {job: sorted(lab.nodes(job)) for job in jobs}
    held = [[detail.split("(")[0][-1] for detail in lab.job(job)["gres_detail"]] for job in jobs]
    assert ["".join(counts) for counts in held] == ["33", "33", "33", "22", "22", "111", "4", "1", "2", "33", "2"]
    assert [lab.job(job)["cpus"]["number"] for job in jobs[2:4]] == [12, 24]
    assert [node["cpus"]["count"] for node in lab.job(jobs[3])["job_resources"]["nodes"]["allocation"]] == [12, 12]


@pytest.mark.parametrize(
    ("ask", "gpus"),
    [
        ("--gpus=32 --segment=2", "44444444"),
        ("--gpus=gb200:12 -N4 --segment=2", "3333"),
        ("--gpus=16 --gpus-per-node=4 --segment=2", "4444"),
        ("--gpus=4 --cpus-per-gpu=8", "22"),
        ("-n4 --gpus-per-task=1 --mem-per-gpu=30G", "22"),
    ],
)
def test_a_total_of_gpus_is_spread_over_segments_and_as_far_as_cpus_and_memory_need(lab, epoch, ask, gpus):
    job = lab.submit(ask)
    (start,) = epoch().start
    assert sorted(start.nodes) == sorted(lab.nodes(job))
    assert "".join(detail.split("(")[0][-1] for detail in lab.job(job)["gres_detail"]) == gpus


def test_jobs_that_were_spread_evenly_come_back_from_a_requeue_as_they_were(lab, epoch):
    asks = "--gpus=6", "-n6 --gpus-per-task=1 -c2", "-N4 -n8 --segment=2 --gres=gpu:4", "--gpus=16 --segment=2"
    jobs = [lab.submit(ask) for ask in asks]

    def allocations():
        return [(bool(lab.nodes(job)), lab.job(job)["tres_alloc_str"], lab.job(job)["tasks"]) for job in jobs]

    epoch()
    first = allocations()
    lab.run("scontrol update NodeName=n[1-16] State=DRAIN Reason=gpuplan-empty")
    assert len(epoch().preempt) == len(jobs)
    lab.run("scontrol update NodeName=n[1-16] State=RESUME")
    plan_until(epoch, lambda: all(map(lab.nodes, jobs)))
    assert allocations() == first


def test_a_team_that_is_behind_reclaims_only_after_the_window_and_the_victim_runs_again(lab, epoch, client, settings):
    keep_only(lab, 4)
    fall_behind(client, settings, ahead="red")
    victim = lab.submit(f"-A red -N4 {WHOLE} {funded('8s')} -x n16")
    window_ends = epoch().start[0].protected_until
    assert window_ends > datetime.now(UTC)
    behind = lab.submit(f"-A blue -N4 {WHOLE} {funded()}")

    assert not epoch().preempt
    assert lab.state(victim) == "RUNNING"
    plan_until(epoch, lambda: lab.nodes(behind))
    # A requeue sets the time of submission anew.
    assert lab.job(victim)["submit_time"]["number"] >= int(window_ends.timestamp())
    epoch()
    assert (lab.state(victim), lab.job(victim)["excluded_nodes"]) == ("PENDING", "n16")

    lab.run(f"scancel {behind}")
    plan_until(epoch, lambda: lab.nodes(victim))
    assert lab.job(victim)["restart_cnt"] == 1


def test_a_drain_empties_a_node_only_when_asked_and_once_protection_ends(lab, epoch):
    job = lab.submit(f"{WHOLE} {funded('3s')}")
    window_ends = epoch().start[0].protected_until
    (node,) = lab.nodes(job)
    lab.run(f"scontrol update NodeName={node} State=DRAIN Reason=gpuplan-empty")
    assert not epoch().preempt or datetime.now(UTC) >= window_ends
    other = lab.submit(WHOLE)
    epoch()
    (cordoned,) = lab.nodes(other)
    lab.run(f"scontrol update NodeName={cordoned} State=DRAIN Reason=fans")

    plan_until(epoch, lambda: lab.nodes(job) not in ([], [node]))
    assert lab.run(f"sinfo -h -n {node} -p nvl -o %T") == "drained"
    assert (lab.nodes(other), lab.job(other)["restart_cnt"]) == ([cordoned], 0)


def test_a_reserved_gang_starts_on_its_date_while_its_nodes_keep_working(lab, epoch, client, settings):
    keep_only(lab, 4)
    fall_behind(client, settings, ahead="red")
    lab.submit(f"-A red {WHOLE} {funded('8s')}")
    date = epoch().start[0].protected_until
    gang = lab.submit(f"-A blue -N4 {WHOLE} {funded()}")
    assert epoch().wait[0].reservation.start_by == date
    spare, long = lab.submit(f"-A red {WHOLE}"), lab.submit(f"-A red {WHOLE} {funded()}")
    epoch()
    assert (lab.state(spare), lab.state(long), mark(lab, gang).start_by) == ("RUNNING", "PENDING", date)

    time.sleep(max((date - datetime.now(UTC)).total_seconds(), 0))
    # The first epoch on or after the date is enough.
    assert [start.job for start in epoch().start] == [gang]
    assert lab.racks(gang) == [4]


def test_what_cannot_be_requeued_is_cancelled_and_its_successor_waits_for_it(lab, epoch):
    keep_only(lab, 1)
    victim = lab.submit(f"--no-requeue --comment notice=0 {WHOLE}", "trap '' TERM; sleep 600")
    epoch()
    job = lab.submit(f"{WHOLE} {funded()}")
    epoch()
    assert (lab.state(victim), lab.state(job)) == ("CANCELLED", "RUNNING")


def test_a_migratable_job_moves_off_a_draining_node(lab, epoch):
    job = lab.submit(f"-N2 {WHOLE} --comment migratable=true")
    epoch()
    node = lab.nodes(job)[0]
    lab.run(f"scontrol update NodeName={node} State=DRAIN Reason=gpuplan-empty")
    (move,) = epoch().migrate
    assert sorted(lab.nodes(job)) == sorted(move.nodes)
    assert node not in move.nodes


def test_an_array_starts_task_by_task_within_its_limit(lab, epoch):
    array = lab.submit("--gpus=1 --array=0-40:10%2")
    epoch()
    epoch()
    assert sorted(lab.run("squeue -h -t running -o %i").split()) == [f"{array}_0", f"{array}_10"]
    lab.run(f"scancel {array}_0")
    plan_until(epoch, lambda: lab.nodes(f"{array}_20"))
    assert len(lab.run("squeue -h -t pending").splitlines()) == 1


def test_waiting_jobs_say_why_and_held_ones_are_left_alone(lab, epoch):
    keep_only(lab, 1)
    first = lab.submit(WHOLE)
    epoch()
    crowded, array = lab.submit(WHOLE), lab.submit(f"{WHOLE} --array=1-3")
    odd = lab.submit(f"-N2 --contiguous {WHOLE}")
    typo = lab.submit(f"{WHOLE} --comment 'min_runtime=$(soon)'")
    alone = [lab.submit(f"-p hgx --gpus=1 {how}") for how in ("--hold", f"-d afterok:{first}", "")]
    lab.run(f"scontrol hold {alone[2]}")

    plan = epoch()

    shown = dict(line.split(None, 1) for line in lab.run("squeue -h -O JobArrayID:20,Admin_Comment:600").splitlines())
    assert shown[crowded].startswith(next(f"{w.reason}: {w.message}" for w in plan.wait if w.job == crowded))
    assert shown[f"{array}_[1-3]"].startswith(plan.wait[-1].reason)
    assert shown[odd].startswith("unplannable: The planner cannot place --contiguous")
    assert shown[typo].startswith("unplannable: In its comment, min_runtime='$(soon)'")
    assert {(lab.state(job), mark(lab, job).reason) for job in alone} == {("PENDING", "queued")}


def test_a_job_that_slurm_will_not_launch_backs_off(lab, epoch):
    keep_only(lab, 1)
    refused = lab.submit(f"{WHOLE} {funded()}")
    slurm = Slurm(lab.prefix)
    slurm.site()
    with lab.changed("PartitionName=nvl", State=("DOWN", "UP")):
        epoch(slurm, start_wait=2)
    other = lab.submit(WHOLE)
    epoch()
    assert (lab.job(refused)["state_reason"], lab.job(refused)["excluded_nodes"]) == ("JobHeldUser", "")
    assert (mark(lab, refused).reason, mark(lab, refused).failures) == ("launch_failed", 1)
    assert "PartitionDown" in mark(lab, refused).message
    assert lab.state(other) == "RUNNING"


def test_a_job_that_slurm_requeues_by_itself_is_held_again(lab, epoch):
    job = lab.submit(f"{WHOLE} {funded()}")
    epoch()
    lab.run(f"scontrol update NodeName={lab.nodes(job)[0]} State=DOWN Reason=failed")
    until(lambda: lab.state(job) == "PENDING")
    assert lab.job(job)["priority"]["number"] > 0
    epoch()
    assert (lab.job(job)["state_reason"], lab.job(job)["excluded_nodes"]) == ("JobHeldUser", "")


def test_watching_reports_and_changes_nothing(lab, epoch, client, settings, caplog):
    job = lab.submit(f"-N2 {WHOLE}")
    before = lab.job(job)
    with caplog.at_level(logging.INFO):
        epoch(apply=False)
    assert f"would start {job} on n" in caplog.text
    assert lab.job(job) == before | {"last_sched_evaluation": lab.job(job)["last_sched_evaluation"]}
    assert client.cluster(settings.name)["last_epoch"] == 0


def test_adopting_takes_over_slurms_own_jobs_but_not_what_an_operator_holds(lab, epoch):
    keep_only(lab, 1)
    running, waiting, held = (lab.submit(ask) for ask in (WHOLE, f"{WHOLE} {funded()}", f"{WHOLE} {funded()}"))
    for job in (running, waiting, held):
        lab.run(f"scontrol update JobId={job} AdminComment=")
        lab.run(f"scontrol release {job}")
        until(lambda: lab.nodes(running))
    lab.run(f"scontrol hold {held}")

    assert not epoch(adopt=False).preempt
    assert [lab.job(job)["admin_comment"] for job in (running, waiting)] == ["", ""]
    plan_until(lambda: epoch(adopt=True), lambda: lab.nodes(waiting))
    assert (lab.state(running), lab.job(running)["restart_cnt"]) == ("PENDING", 1)
    assert (lab.job(held)["state_reason"], lab.job(held)["admin_comment"]) == ("JobHeldAdmin", "")
