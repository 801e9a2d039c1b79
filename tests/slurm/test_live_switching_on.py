"""What a site meets when it switches gpuplan on and goes back: Slurm's default timings, an epilog and CPU jobs."""

import shlex
import subprocess
from contextlib import contextmanager

import pytest

from gpuplan.api.adapters.slurm.act.cluster import SlurmCluster
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.slurm.site_files import write_site_files
from tests.service.servers import GPUPLAN, environment
from tests.slurm.lab import Lab, until
from tests.slurm.live import SPARE, WHOLE, adapter, funded, gpuplan, mark, stamp

pytestmark = pytest.mark.slurm

SETTINGS = """\
SchedulerParameters=extra_constraints
PartitionName=mixed Nodes=n1,c1
PartitionName=whole Nodes=n2 OverSubscribe=EXCLUSIVE
PartitionName=sized Nodes=n1 DefCpuPerGPU=4 DefMemPerGPU=15000
"""
UNTIL_TOLD = "until [ -e /lab/out/$SLURM_JOB_ID ]; do sleep .2; done"


@pytest.fixture(scope="module")
def _site(needs_slurm, tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("site"), blocks=1, size=4, block_sizes=4, accounting=True, quick=False)
    conf = lab.folder / "etc/slurm.conf"
    conf.write_text(conf.read_text() + SETTINGS)
    with lab:
        lab.run("sacctmgr -i add account red,blue fairshare=50")
        lab.run("sacctmgr -i add user alice account=red,blue defaultaccount=red")
        yield lab


@pytest.fixture
def lab(_site):
    _site.clear()
    return _site


@pytest.fixture
def planning(lab, service, settings, tmp_path):
    """The command, with its default interval."""
    return lambda *options: adapter(lab, service, settings.name, tmp_path / "log", "--interval", "10", *options)


def keep_only(lab, count):
    lab.run(f"scontrol update NodeName=n[{count + 1}-4] State=DRAIN Reason=test")


def finish(lab, job):
    (lab.folder / "out" / str(lab.job(job)["job_id"])).touch()


def trapping(lab, options, code):
    """A job that exits with this code when it is warned."""
    script = f"trap 'exit {code}' USR1; touch /lab/out/ready-$SLURM_JOB_ID; while :; do sleep .2; done"
    return lab.submit(f"{WHOLE} {SPARE} --signal=B:USR1@60 {options}", script)


def is_ready(lab, job):
    return (lab.folder / f"out/ready-{lab.job(job)['job_id']}").exists()


def test_a_job_that_exits_on_its_warning_never_looks_finished_even_if_the_adapter_is_away(lab, epoch):
    keep_only(lab, 3)
    victims = [trapping(lab, "", 0), trapping(lab, "", 143), f"{trapping(lab, '--array=7', 0)}_7"]
    dependents = [lab.submit(f"-p cpu --dependency=afterok:{victim}") for victim in victims]
    epoch()
    until(lambda: all(is_ready(lab, victim) for victim in victims))
    lab.submit(f"-A blue -N3 {WHOLE} {funded()}")
    epoch(stop_wait=0)
    until(lambda: all(lab.state(victim) == "PENDING" for victim in victims))
    probe = lab.submit("-p cpu")
    until(lambda: lab.nodes(probe))
    assert [lab.job(job)["dependency"] for job in dependents] == [f"afterok:{job}(unfulfilled)" for job in victims]
    assert [lab.job(victim)["priority"]["number"] for victim in victims] == [0] * 3


def test_a_task_is_not_signalled_if_its_exit_code_would_stay_with_its_array(lab, epoch):
    keep_only(lab, 1)
    array = trapping(lab, "--array=1", 143)
    lab.submit(f"-p cpu --dependency=afterok:{array}")
    epoch()
    until(lambda: is_ready(lab, f"{array}_1"))
    lab.submit(f"-A blue {WHOLE} {funded()}")
    epoch(stop_wait=0)
    probe = lab.submit("-p cpu")
    until(lambda: lab.nodes(probe))
    assert (lab.state(f"{array}_1"), mark(lab, f"{array}_1").reason) == ("RUNNING", "warned")


def test_a_warned_job_that_its_owner_cancels_stays_cancelled(lab, epoch):
    keep_only(lab, 1)
    victim = lab.submit(f"{WHOLE} --comment notice=10m")
    epoch()
    lab.submit(f"-A blue {WHOLE} {funded()}")
    epoch(stop_wait=0)
    assert mark(lab, victim).reason == "warned"
    lab.run(f"scancel {victim}", user="alice")
    assert until(lambda: "COMPLETING" not in (state := lab.state(victim)) and state) == "CANCELLED"


def test_an_interactive_job_is_told_on_its_terminal_minutes_before_it_goes(lab, planning, tmp_path):
    keep_only(lab, 1)
    terminal = tmp_path / "terminal"
    with planning(), lab.spawn(f"salloc {WHOLE} sleep 600", terminal) as session:
        try:
            until(lambda: "Granted" in terminal.read_text())
            heir = lab.submit(f"-A blue --gpus=1 {funded()}")
            until(lambda: "This job is cancelled at" in terminal.read_text())
            assert heir in terminal.read_text().partition("cancelled at")[2]
            warned = mark(lab, lab.run("squeue -h -t running -o %i"))
            assert (warned.stop_at - warned.since).total_seconds() > 295
        finally:
            lab.run("scancel --user=alice")
            session.kill()


@pytest.mark.parametrize("terms", [funded(), SPARE], ids=["funded", "spare"])
def test_cpu_jobs_do_not_overtake_a_gpu_job_that_waits_for_their_cpus(lab, planning, terms):
    keep_only(lab, 1)
    array = lab.submit("-c4 -t 5 --array=1-12", UNTIL_TOLD)
    until(lambda: lab.nodes(f"{array}_4"))
    with planning():
        job = lab.submit(f"{WHOLE} -c12 -t 10 --nice=5 {terms}")
        until(lambda: lab.job(job)["priority"]["number"])
        for task in (1, 2, 3):
            finish(lab, f"{array}_{task}")
            until(lambda: lab.state(f"{array}_{task}") == "COMPLETED")  # noqa: B023
        until(lambda: mark(lab, job).phase == "running")
    assert lab.state(f"{array}_5") == "PENDING"
    assert stamp(lab, job).nice == 5


def test_room_is_kept_only_while_the_job_is_to_have_it(lab, planning):
    keep_only(lab, 1)
    cpu = lab.submit("-c16 -t 5")
    until(lambda: lab.nodes(cpu))
    with planning():
        job = lab.submit(f"{WHOLE} -x n4 {funded()}")
        until(lambda: lab.job(job)["priority"]["number"])
        lab.run(f"scontrol hold {job}", user="alice")
        until(lambda: lab.job(job)["excluded_nodes"] == "n4")
        lab.run(f"scontrol release {job}", user="alice")
        until(lambda: lab.job(job)["priority"]["number"])
        lab.run("scontrol update NodeName=n2 State=RESUME")
        assert until(lambda: lab.nodes(job)) == ["n2"]


def test_whole_nodes_are_planned_and_charged_only_where_they_come_with_gpus(lab, planning, client, settings):
    with_gpus = [lab.submit(ask) for ask in ("--exclusive -x n[1-2]", "-p whole", "-p mixed --exclusive -w n1")]
    without = lab.submit("-p mixed --exclusive")
    assert {lab.job(job)["state_reason"] for job in with_gpus} == {"JobHeldUser"}
    with planning("--min-runtime", "1h"):
        until(lambda: all(mark(lab, job).phase == "running" for job in with_gpus))
        assert until(lambda: lab.nodes(without)) == ["c1"]
    assert client.last_plan(settings.name).costs == dict.fromkeys(with_gpus, 4)
    lab.clear()
    ends = {run.job.id: (run.job.gpus, run.at.timestamp()) for run in SlurmCluster(Slurm(lab.prefix)).read().ended}
    assert [ends.get(job) for job in with_gpus] == [(4, lab.job(job)["end_time"]["number"]) for job in with_gpus]
    assert without not in ends


def test_after_going_back_a_job_whose_node_fails_runs_elsewhere_and_nothing_is_left_on_it(lab, epoch):
    keep_only(lab, 3)
    job = lab.submit(f"{WHOLE} -x n3 --nice=9 --comment mine --signal=USR1@30")
    own = lab.submit(f"{WHOLE} --hold --comment mine")
    epoch()
    (node,) = lab.nodes(job)
    lab.plug_in(installed=False)
    try:
        gpuplan(lab, "hand-back")
        lab.run(f"scontrol update NodeName={node} State=DOWN Reason=test")
        until(lambda: lab.job(job)["excluded_nodes"] == "n3")
        left = [[lab.job(each)[key] for key in ("admin_comment", "comment", "extra", "nice")] for each in (job, own)]
        assert left == [["", "mine", "", 9], ["", "mine", "", 0]]
        assert lab.job(job)["priority"]["number"] < 10**6
        lab.run(f"scontrol update JobId={job} StartTime=now")
        assert until(lambda: lab.nodes(job)) != [node]
    finally:
        lab.plug_in()


@contextmanager
def watchdog(lab):
    command = [*GPUPLAN, "slurm", "watchdog", "--grace", "0.5", "--prefix", shlex.join(lab.prefix)]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as process:
        try:
            process.stderr.readline()
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def test_if_the_adapter_dies_slurm_gets_the_queue_and_the_next_adapter_takes_it_back(lab, service, settings, planning):
    keep_only(lab, 2)
    command = [*GPUPLAN, "slurm", "run", "--apply", "--service", service, "--cluster", settings.name]
    first, large = lab.submit(WHOLE), lab.submit(f"-N3 {WHOLE} --nice=99")
    with subprocess.Popen([*command, "--prefix", shlex.join(lab.prefix)], env=environment()) as doomed:
        try:
            until(lambda: lab.nodes(first))
            with watchdog(lab):
                assert lab.job(large)["state_reason"] == "JobHeldUser"
                doomed.kill()
                doomed.wait()
                second, own = lab.submit(WHOLE), lab.submit(f"--hold {WHOLE}")
                until(lambda: lab.nodes(second))
                assert (mark(lab, large).reason, lab.job(own)["priority"]["number"]) == ("handed_over", 0)
                with planning():
                    until(lambda: mark(lab, second).phase == "running" and not lab.job(large)["priority"]["number"])
        finally:
            doomed.kill()


def test_an_adapter_that_starts_while_the_database_is_down_knows_the_tree_and_stops_nobody(
    lab, epoch, client, settings
):
    keep_only(lab, 2)
    lab.run("sacctmgr -i modify account blue set grptres=gres/gpu=8")
    try:
        epoch()
        tree = client.cluster(settings.name)["budgets"]
        spare = lab.submit(f"{WHOLE} {SPARE}")
        with lab.without_database():
            epoch()
            assert lab.nodes(spare)
            lab.submit(f"-A blue -N2 {WHOLE} {funded()}")
            assert not epoch().preempt
            assert client.cluster(settings.name)["budgets"] == tree
        assert epoch().preempt
    finally:
        lab.run("sacctmgr -i modify account blue set grptres=gres/gpu=-1")


def test_each_link_of_a_chain_is_released_before_slurm_has_checked_its_dependency(lab, epoch):
    first = lab.submit(f"{WHOLE} -J chain", "true")
    second = lab.submit(f"{WHOLE} -J chain --dependency=afterok:{first}", "true")
    third = lab.submit(f"{WHOLE} -J chain --dependency=singleton", "true")
    for link in (first, second, third):
        assert [start.job for start in epoch(start_wait=3).start] == [link]
        until(lambda: lab.state(link) == "COMPLETED")  # noqa: B023


def test_the_shipped_unit_begins_without_preemption_which_goes_with_its_line(lab, service, client, settings, tmp_path):
    write_site_files(tmp_path)
    config = tmp_path / "slurm.yml"
    (command,) = (line for line in (tmp_path / "gpuplan-slurm.service").read_text().splitlines() if "ExecStart" in line)
    shipped = command.replace("/etc/gpuplan", str(tmp_path)).split()[2:]
    first = config.read_text()

    def reclaims(text, options=shipped):
        config.write_text(text)
        gpuplan(lab, *options, "--once", "--service", service, "--cluster", settings.name)
        return client.cluster(settings.name)["policy"]["reclaim"]

    assert [reclaims(first), reclaims(first.rpartition("policy")[0])] == [False, True]
    assert [reclaims(first), reclaims(first, ["run", "--apply"])] == [False, True]


def test_extra_is_left_to_the_site(lab, epoch):
    jobs = [
        lab.submit(ask) for ask in ("-N1 --gpus=1", "--gpus=1 --signal=USR1@30", "--hold --gpus=1", "--signal=USR1@30")
    ]
    lab.run(f"scontrol release {jobs[2]}", user="alice")
    epoch()
    until(lambda: all(map(lab.nodes, jobs)))
    assert {(lab.job(job)["extra"], lab.job(job)["comment"].strip()) for job in jobs} == {("", "")}


@pytest.mark.parametrize("option", ["-I5", "-I"])
def test_an_immediate_allocation_gets_free_gpus_and_its_wait_is_in_the_accounts(lab, planning, option):
    with planning():
        warm_up = lab.submit("--gpus=1")
        until(lambda: mark(lab, warm_up).phase == "running")
        lab.run(f"salloc {option} {WHOLE} true", user="alice")
        lab.run(f"scancel {warm_up}")
    until(lambda: "Waited " in lab.run(f"sacct -XPn -j {warm_up} -o AdminComment"))


@pytest.mark.parametrize(("ask", "gpus"), [("--gpus=4", 4), ("-n6 -c2", 3), ("-N2 --gres=gpu:2", 4)])
@pytest.mark.parametrize("by", ["plan", "hand-back"])
def test_tasks_for_each_gpu_are_what_slurm_alone_gives(lab, epoch, ask, gpus, by):
    job = lab.submit(
        f"{ask} --ntasks-per-gpu=2", "env -u SLURM_TRES_PER_TASK srun echo >/lab/out/tasks-$SLURM_JOB_ID; sleep 600"
    )
    assert epoch() if by == "plan" else gpuplan(lab, "hand-back")
    lines = lab.folder / f"out/tasks-{job}"
    until(lambda: lines.exists() and lines.read_text() == "\n" * 2 * gpus, 20)
    assert f"gres/gpu={gpus}" in lab.job(job)["tres_alloc_str"]


def test_jobs_get_the_partitions_defaults_for_each_gpu(lab, epoch):
    jobs = [lab.submit("-p sized --gres=gpu:1") for _ in range(3)] + [
        lab.submit("-p sized --gres=gpu:1 -c1 --mem=19000")
    ]
    epoch()
    assert all(map(lab.nodes, jobs))


def test_no_job_is_sent_to_a_node_in_its_epilog(lab, epoch):
    ending = lab.submit("--gpus=1")
    epoch()
    (node,) = lab.nodes(ending)
    lab.run("touch /run/slow-epilog")
    try:
        lab.run(f"scancel {ending}")
        job = lab.submit("--gpus=1")
        epoch()
        assert lab.nodes(job) not in ([], [node])
    finally:
        lab.run("rm /run/slow-epilog")


def test_a_range_starts_as_large_as_it_can_and_with_no_kill_outlives_a_node(lab, epoch):
    keep_only(lab, 3)
    job = lab.submit(f"-N2-8 --no-kill {WHOLE} {funded()}")
    epoch()
    assert lab.nodes(job) == ["n1", "n2", "n3"]
    lab.run("scontrol update NodeName=n3 State=DOWN Reason=test")
    plan = epoch()
    assert (plan.preempt, plan.costs, lab.nodes(job)) == ([], {job: 8}, ["n1", "n2"])
    lab.run(f"scontrol requeue {job}")
    until(lambda: lab.state(job) == "PENDING")
    epoch()
    (again,) = SlurmCluster(Slurm(lab.prefix)).read().jobs
    assert (again.min_instances, again.instances, again.cpus_per_instance) == (2, 4, 1)


def test_jobs_that_use_mps_are_planned_and_share_one_gpu(needs_slurm, tmp_path, service, settings):
    lab = Lab(tmp_path, blocks=1, size=1, block_sizes=1)
    for name in ("slurm.conf", "gres.conf"):
        conf = tmp_path / "etc" / name
        conf.write_text(
            conf.read_text()
            .replace("shard:32", "mps:800")
            .replace("shard Count=32", "mps Count=800")
            .replace("shard", "mps")
        )
    with lab:
        lab.run("scontrol update NodeName=h2 State=DRAIN Reason=test")
        whole, *parts = [lab.submit(f"-p hgx --gres={ask}") for ask in ("gpu:7", "mps:40", "mps:40", "mps:40")]
        assert {lab.job(job)["state_reason"] for job in parts} == {"JobHeldUser"}
        with adapter(lab, service, settings.name, tmp_path / "adapter.log"):
            until(lambda: all(map(lab.nodes, (whole, *parts[:2]))) and mark(lab, parts[2]).reason != "queued")
        assert (mark(lab, parts[2]).phase, mark(lab, parts[2]).failures) == ("waiting", 0)
