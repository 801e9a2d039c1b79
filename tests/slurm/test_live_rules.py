"""The site's limits and reservations, and its operators' orders, on real Slurm with accounting."""

from contextlib import contextmanager

import pytest

from gpuplan.api.adapters.slurm.read.commands import Slurm
from tests.slurm.lab import until
from tests.slurm.live import WHOLE, funded, gpuplan, keep_only, mark, plan_until

pytestmark = pytest.mark.slurm


@contextmanager
def qos(lab, limits):
    """The QOS `capped`, which blue's jobs may ask for."""
    lab.run(f"sacctmgr -i add qos capped {limits}")
    lab.run("sacctmgr -i modify account blue set qos+=capped")
    until(lambda: lab.call("sbatch --test-only -A blue -q capped -t 1 --wrap true", user="alice").returncode == 0)
    try:
        yield
    finally:
        lab.clear()
        lab.run("sacctmgr -i delete qos capped")


def running_tasks(lab, array):
    return sorted(task for task in lab.run("squeue -h -t running -o %i").split() if task.startswith(f"{array}_"))


def test_a_capped_array_preempts_nobody_and_never_fails_to_launch(lab, epoch, caplog):
    keep_only(lab, 3)
    spare = lab.submit(f"-N2 {WHOLE}")
    epoch()
    with qos(lab, "MaxTRESPerUser=gres/gpu=4"):
        array = lab.submit(f"-A blue -q capped --gres=gpu:2 {funded()} --array=8-60")
        plans = [epoch(), epoch()]
        assert running_tasks(lab, array) == [f"{array}_8", f"{array}_9"]
        assert "QOS capped MaxTRESPU gres/gpu=4 for alice" in lab.run("squeue -h -t pending -O Admin_Comment:400")
        lab.run(f"scancel {array}_8")
        until(lambda: lab.state(f"{array}_8") == "CANCELLED")
        plans.append(epoch())
        assert running_tasks(lab, array) == [f"{array}_10", f"{array}_9"]
        assert ([plan.preempt for plan in plans], lab.job(spare)["restart_cnt"]) == ([[], [], []], 0)
    assert "failed to launch" not in caplog.text
    assert "held back" not in caplog.text


@pytest.mark.parametrize(
    ("limit", "named"),
    [("MaxTRESPerUser=cpu=3", "MaxTRESPU cpu=3"), ("GrpTRESMins=gres/gpu=0", "GrpTRESMins gres/gpu=0")],
)
def test_a_job_over_a_limit_that_no_snapshot_can_state_stops_nobody_and_names_it(lab, epoch, limit, named):
    keep_only(lab, 1)
    lab.submit(WHOLE)
    epoch()
    with qos(lab, limit):
        job = lab.submit(f"-A blue -q capped -c4 -t 5 {WHOLE} {funded()}")
        assert not epoch().preempt
        assert (mark(lab, job).reason, mark(lab, job).failures) == ("limit", 0)
        assert named in mark(lab, job).message


def test_after_slurm_has_refused_a_job_for_an_unknown_limit_neither_it_nor_its_like_is_tried(lab, epoch):
    unaware = Slurm(lab.prefix)
    unaware.site()
    with qos(lab, "MaxTRESPerUser=gres/gpu=2"):
        ask = f"-A blue -q capped {WHOLE} {funded()}"
        first = lab.submit(ask)
        epoch(unaware, start_wait=2)
        second = lab.submit(ask)
        assert not epoch(unaware).start
        for job in (first, second):
            assert (mark(lab, job).reason, lab.job(job)["state_reason"]) == ("limit", "JobHeldUser")
            assert "QOSMaxGRESPerUser" in mark(lab, job).message


@pytest.mark.parametrize(("owner", "reason"), [("Flags=MAINT Users=root", "maintenance"), ("Accounts=blue", "booked")])
def test_before_a_reservation_only_what_ends_in_time_starts_and_nobody_is_stopped_in_vain(lab, epoch, owner, reason):
    keep_only(lab, 2)
    lab.run(f"scontrol create reservation ReservationName=r StartTime=now+30minutes Duration=60 Nodes=n[1-2] {owner}")
    short, long = lab.submit(f"{WHOLE} -t 10"), lab.submit(f"-N2 {WHOLE} -t 60 {funded('5m')}")
    epoch()
    assert not epoch().preempt
    assert (lab.state(short), lab.state(long)) == ("RUNNING", "PENDING")
    assert (mark(lab, long).reason, mark(lab, long).failures) == (reason, 0)
    lab.run("scontrol delete ReservationName=r")
    epoch()
    assert lab.nodes(long)


def test_a_cpu_job_that_slurm_ranks_higher_does_not_keep_a_released_job_pending(lab, epoch):
    keep_only(lab, 2)
    holder = lab.submit("-w n1 -c16 -t 10")
    until(lambda: lab.nodes(holder))
    # Slurm keeps both nodes for this job, and the GPU job would still be running when they are free.
    ahead = lab.submit("-N2 -c16 -t 10")
    lab.run(f"scontrol update JobId={ahead} Priority=1000000")
    job = lab.submit(f"{WHOLE} -t 60")
    epoch(start_wait=5)
    assert (lab.nodes(job), lab.state(ahead)) == (["n2"], "PENDING")


def test_an_operator_starts_a_job_ahead_of_all_others(lab, epoch):
    keep_only(lab, 1)
    victim = lab.submit(f"{WHOLE} {funded('1s')}")
    epoch()
    older, chosen = lab.submit(f"-A blue {WHOLE} {funded()}"), lab.submit(WHOLE)
    assert lab.call(f"scontrol update JobId={chosen} Nice=-2000000000", user="alice").returncode
    assert "goes first" in gpuplan(lab, "start", chosen)
    assert "999999: is not in the queue" in gpuplan(lab, "start", "999999", exit_code=2)
    plan_until(epoch, lambda: not lab.nodes(victim))
    assert (lab.nodes(chosen), lab.state(older)) == (["n1"], "PENDING")


def test_an_operators_release_stands_and_a_job_taken_from_the_planner_is_not_adopted_again(lab, epoch):
    keep_only(lab, 1)
    first = lab.submit(f"{WHOLE} {funded()}")
    epoch()
    released, array = lab.submit(f"--gres=gpu:2 {funded()}"), lab.submit("--gres=gpu:2 --array=1-3")
    epoch()
    lab.run(f"scontrol release {released}")
    assert gpuplan(lab, "hand-back", f"{array}_2") == f"{array}_2: released\n"
    epoch(adopt=True)
    held = [lab.job(job)["state_reason"] == "JobHeldUser" for job in (released, f"{array}_2", f"{array}_3")]
    assert held == [False, False, True]
    lab.run(f"scancel {first}")
    until(lambda: lab.nodes(released) and lab.nodes(f"{array}_2"))
    assert epoch(adopt=True).charged == [released]
