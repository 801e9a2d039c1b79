"""The shipped plugins and the reading of a live cluster, on real Slurm."""

import json

import pytest

from gpuplan.api.adapters.slurm.act.cluster import SlurmCluster
from gpuplan.api.adapters.slurm.read.commands import Slurm
from tests.slurm.lab import Lab, until
from tests.slurm.live import gpuplan

pytestmark = pytest.mark.slurm


def read(lab):
    return SlurmCluster(Slurm(lab.prefix)).read()


def test_gpu_jobs_are_held_and_others_run(lab):
    asks = "--gres=gpu", "--gpus=2", "--gpus-per-node=gb200:1", "-n2 --gpus-per-task=1"
    held = [lab.submit(ask) for ask in asks]
    plain = lab.submit("-n1")
    until(lambda: lab.nodes(plain))
    assert {lab.job(job)["state_reason"] for job in held} == {"JobHeldUser"}
    assert [(job.id, job.gpus_per_instance) for job in read(lab).jobs] == list(zip(held, (1, 2, 1, 2), strict=True))


def test_a_limit_on_nodes_is_kept_even_if_the_job_then_cannot_run(lab):
    for ask in ("--gpus=6", "-N1 --gpus=6", "-n1 --gpus=6", "-N2 --gpus=12", "-N1-4 --gpus=12"):
        lab.submit(ask)
    assert [(job.instances, job.gpus_per_instance) for job in read(lab).jobs] == [
        (2, 3),
        (1, 6),
        (1, 6),
        (2, 6),
        (3, 4),
    ]


def test_an_owner_lifts_their_hold_from_a_job_with_no_comment(lab):
    job = lab.submit("--hold --gres=gpu:4")
    lab.run(f"scontrol release {job}", user="alice")
    assert [job.id for job in read(lab).jobs] == [job]


def test_an_owner_lifts_only_their_own_hold(lab):
    job = lab.submit("--hold -N4 --segment=2 --gres=gpu:4")
    assert read(lab).jobs == []
    lab.run(f"scontrol release {job}", user="alice")
    assert lab.job(job)["priority"]["number"] == 0
    assert [(job.instances, job.segment) for job in read(lab).jobs] == [(4, 2)]
    lab.run(f"scontrol hold {job}", user="alice")
    assert read(lab).jobs == []


def test_an_owner_cannot_get_round_the_planner(lab):
    job, plain = lab.submit("--gpus=1"), lab.submit("--hold -n1")
    for change in ("Priority=1", "Nice=10", "Extra=x", "Partition=hgx", "StartTime=now"):
        lab.call(f"scontrol update JobId={job} {change}", user="alice")
        assert lab.job(job)["priority"]["number"] == 0, change
    assert lab.call(f"scontrol update JobId={job} AdminComment=mine", user="alice").returncode
    assert lab.call(f"scontrol update JobId={plain} Gres=gpu:1", user="alice").returncode


def test_a_pilot_partition_is_held_and_cannot_be_entered_from_another(needs_slurm, tmp_path):
    pilot = Lab(tmp_path, blocks=1, size=2, block_sizes=2)
    plugin = tmp_path / "etc/job_submit.lua"
    plugin.write_text(plugin.read_text().replace("PARTITIONS = {}", "PARTITIONS = { nvl = true }"))
    with pilot:
        inside, outside = pilot.submit("--gpus=1"), pilot.submit("--gpus=1 -p hgx --begin now+1hour")
        assert [job.id for job in read(pilot).jobs] == [inside]
        assert pilot.call(f"scontrol update JobId={outside} Partition=nvl", user="alice").returncode


def test_on_cores_of_two_threads_a_job_is_planned_with_what_slurm_then_gives_it(needs_slurm, tmp_path):
    asks = [
        "-c3",
        "-n3 -c3",
        "-n4 --hint=nomultithread",
        "-c3 --threads-per-core=1 --mem-per-cpu=2G",
        "--cpus-per-gpu=3 --hint=nomultithread",
        "-n4 --ntasks-per-core=1",
        "-n2 -c3 --ntasks-per-core=1",
    ]
    with Lab(tmp_path, blocks=1, size=len(asks), block_sizes=len(asks), threads=2) as smt:

        def amounts():
            jobs = {job.id: (job.cpus_per_instance, job.memory_gib_per_instance) for job in read(smt).jobs}
            return {ask: jobs.get(job) for ask, job in zip(asks, ids, strict=True)}

        ids = [smt.submit(f"-N1 --gres=gpu:1 {ask}") for ask in asks]
        planned = amounts()
        smt.run(f"scontrol release {','.join(ids)}")
        until(lambda: all(map(smt.nodes, ids)))
        assert amounts() == planned
        smt.run(f"scontrol requeuehold {','.join(ids)}")
        until(lambda: {smt.state(job) for job in ids} == {"PENDING"})
        assert amounts() == planned
    assert planned["-n4 --hint=nomultithread"] == (8, 4000 / 1024)


def test_the_live_snapshot_has_racks_accounts_and_other_peoples_work(lab):
    lab.run("scontrol update NodeName=n2 State=DRAIN Reason=fans")
    lab.run("scontrol update NodeName=n3 State=DRAIN Reason='gpuplan-empty: firmware'")
    plain, foreign = lab.submit("-w n1 -c6 --mem=10G"), lab.submit("-w n5 --gpus=3 -c2")
    lab.run(f"scontrol update JobId={foreign} AdminComment=")
    lab.run(f"scontrol release {foreign}")
    until(lambda: lab.nodes(plain) and lab.nodes(foreign))
    lab.submit("-A blue -N2 --gres=gpu:4 -c3 --mem=2G --comment 'min_runtime=2h' -t 90 --nice=7")

    snapshot = json.loads(gpuplan(lab, "snapshot"))

    nodes = {node["id"]: node for node in snapshot["nodes"]}
    assert (nodes["n1"]["cpus"], nodes["n1"]["memory_gib"], nodes["n1"]["domain"]) == (16, 62.5, "b1")
    assert (nodes["n2"]["state"], nodes["n3"]["state"]) == ("cordoned", "draining")
    assert (nodes["h1"]["gpus"], nodes["h1"]["gpu_type"], nodes["h1"].get("domain")) == (8, "h100", None)
    assert snapshot["budgets"] == [{"id": "blue", "share": 50}, {"id": "red", "share": 50}]
    ours, without_gpus, theirs = snapshot["jobs"]
    assert [without_gpus[key] for key in ("id", "cpus_per_instance", "memory_gib_per_instance")] == [plain, 6, 10]
    asked = "budget", "segment", "cpus_per_instance", "memory_gib_per_instance", "min_runtime", "priority"
    assert [ours[key] for key in asked] == ["blue", 2, 3, 2, 5400, -7]
    assert (theirs["id"], theirs["gpus_per_instance"], theirs.get("budget")) == (foreign, 3, None)
    assert theirs["run"]["protected_until"].startswith("2200")


def test_handing_back_releases_all_but_what_a_person_holds(lab):
    job, array, own = lab.submit("--gpus=4"), lab.submit("--gpus=1 --array=1-3"), lab.submit("--hold --gpus=4")
    assert len(gpuplan(lab, "hand-back").splitlines()) == 3
    until(lambda: all(map(lab.nodes, (job, f"{array}_1", f"{array}_2", f"{array}_3"))))
    assert lab.job(own)["state_reason"] == "JobHeldUser"
    lab.run(f"scontrol release {own}", user="alice")
    until(lambda: lab.nodes(own))
    assert read(lab).jobs == []
    assert gpuplan(lab, "hand-back") == ""
