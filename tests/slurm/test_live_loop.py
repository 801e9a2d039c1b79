"""The loop on real Slurm: events wake it, and no job's step holds up another's."""

import socket
from contextlib import contextmanager
from dataclasses import replace

import httpx
import pytest

from gpuplan.api.adapters.loop import Loop
from gpuplan.api.adapters.slurm.act.cluster import SlurmCluster
from gpuplan.api.adapters.slurm.read import events, queue
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.steps import Steps
from tests.adapters.looping import NEVER, looping, metric
from tests.slurm.lab import until
from tests.slurm.live import WHOLE, adapter, funded, keep_only, mark

pytestmark = pytest.mark.slurm
UNRELATED = "-p hgx --gpus=1"


class Watched(Slurm):
    """Notes its commands. Slurm takes an hour to launch the jobs in `slow`."""

    def __init__(self, prefix):
        self.commands, self.slow = [], set()
        super().__init__(prefix)

    @property
    def changes(self):
        return [words for words in self.commands if words[0] in ("scontrol", "scancel") and "show" not in words]

    def _output(self, words):
        self.commands.append(words)
        if words[1:2] == ("release",) and words[2] in self.slow:
            self.run("scontrol", "update", f"JobId={words[2]}", "StartTime=now+1hour")
        return super()._output(words)


@pytest.fixture
def slurm(lab):
    return Watched(lab.prefix)


@pytest.fixture
def running(slurm, client, settings):
    @contextmanager
    def run(**changes):
        chosen = replace(settings, **{"interval": NEVER, "start_wait": NEVER} | changes)
        with looping(Loop(SlurmCluster(slurm), client, chosen)) as loop:
            until(lambda: metric(loop, "epoch_seconds_count"))
            yield loop

    return run


@pytest.mark.parametrize("source", ["hooks", "counters"])
def test_a_submission_and_an_end_each_wake_the_loop(lab, running, monkeypatch, source):
    keep_only(lab, 1)
    if source == "hooks":
        monkeypatch.setattr(events._Events, "count", lambda _: None)
    else:
        monkeypatch.setattr(events, "EVENTS_FILE", "/run/no-hooks")
    with running():
        until(lambda: source == "counters" or lab.call("sh -c 'grep -qx tail /proc/*/comm'").returncode == 0)
        first = lab.submit(WHOLE)
        until(lambda: mark(lab, first).phase == "running")
        second = lab.submit(WHOLE)
        until(lambda: mark(lab, second).reason != "queued")
        lab.run(f"scancel {first}")
        until(lambda: lab.nodes(second))


def test_a_node_that_returns_wakes_the_loop(lab, running):
    keep_only(lab, 1)
    job = lab.submit(f"-N2 {WHOLE}")
    with running():
        until(lambda: mark(lab, job).reason != "queued")
        lab.run("scontrol update NodeName=n2 State=RESUME")
        until(lambda: lab.nodes(job))


def test_other_jobs_start_while_one_moves_and_its_new_node_is_kept_for_it(lab, epoch, running):
    keep_only(lab, 2)
    mover = lab.submit(f"{WHOLE} --comment migratable=true")
    epoch()
    lab.run(f"scontrol update NodeName={lab.nodes(mover)[0]} State=DRAIN Reason=gpuplan-empty")
    (move,) = epoch(stop_wait=0).migrate
    until(lambda: lab.state(mover) == "PENDING")
    lab.run(f"scontrol update JobId={mover} StartTime=now+1hour")
    with running():
        rival, unrelated = lab.submit(WHOLE), lab.submit(UNRELATED)
        until(lambda: lab.nodes(unrelated))
        assert (lab.state(mover), mark(lab, mover).moving, lab.state(rival)) == ("PENDING", True, "PENDING")
        lab.run(f"scontrol update JobId={mover} StartTime=now")
        assert until(lambda: lab.nodes(mover)) == move.nodes


@pytest.mark.parametrize("ask", [f"-N2 {WHOLE}", f"{WHOLE} : {WHOLE}"], ids=["plain", "heterogeneous"])
def test_other_jobs_start_while_one_has_yet_to_launch_and_its_nodes_are_kept_for_it(lab, slurm, running, ask):
    keep_only(lab, 2)
    slow = lab.submit(ask)
    slurm.slow.add(slow)
    with running():
        until(lambda: ("scontrol", "release", slow) in slurm.commands)
        rival, unrelated = lab.submit(WHOLE), lab.submit(UNRELATED)
        until(lambda: lab.nodes(unrelated))
        assert (lab.state(slow), mark(lab, slow).phase, mark(lab, rival).phase) == ("PENDING", "starting", "waiting")
        lab.run(f"scontrol update JobId={slow} StartTime=now")
        until(lambda: mark(lab, slow).phase == "running")
    assert slurm.commands.count(("scontrol", "release", slow)) == 1


def test_spare_work_that_has_yet_to_launch_gives_way_without_a_restart(lab, slurm, running):
    keep_only(lab, 1)
    spare = lab.submit(WHOLE)
    slurm.slow.add(spare)
    with running():
        until(lambda: ("scontrol", "release", spare) in slurm.commands)
        heir = lab.submit(f"{WHOLE} {funded()}")
        until(lambda: lab.nodes(heir))
    job = lab.job(spare)
    assert (job["priority"]["number"], job["restart_cnt"], mark(lab, spare).failures) == (0, 0, 0)


def test_an_epoch_in_which_nothing_has_happened_changes_no_job(lab, slurm, running):
    keep_only(lab, 2)
    jobs = [lab.submit(f"-A {team} -t 600 {WHOLE} {funded()}") for team in ("red", "blue") * 4]
    with running(interval=0.2) as loop:
        until(lambda: all(mark(lab, job).phase == "running" or mark(lab, job).expected_start for job in jobs))

        def changes_in_ten_epochs():
            slurm.commands.clear()
            epochs = metric(loop, "epoch_seconds_count")
            until(lambda: metric(loop, "epoch_seconds_count") > epochs + 10)
            return slurm.changes

        changes_in_ten_epochs()
        assert changes_in_ten_epochs() == []


def test_of_a_long_queue_only_what_has_changed_is_read_whole(lab, slurm, monkeypatch):
    monkeypatch.setattr(queue, "SHORT_QUEUE", 2)
    monkeypatch.setattr(queue, "CHECKS_A_SECOND", 1e-9)
    plain = [lab.submit(WHOLE) for _ in range(14)]
    array, het = lab.submit(f"{WHOLE} --array=1-5"), lab.submit(f"{WHOLE} : {WHOLE}")
    slurm.jobs()
    for command in (
        f"scontrol update JobId={plain[0]} Comment='a|\nb'",
        f"scontrol update JobId={plain[0]} Comment='a|\nc'",
        f"scontrol update JobId={plain[1]} TimeLimit=5",
        f"scontrol update JobId={plain[2]} Gres=gpu:2",
        f"scontrol hold {plain[3]}",
        f"scancel {plain[4]}",
        f"scontrol update JobId={array}_2 Nice=7",
        f"scontrol update JobId={het}+1 TimeLimit=9",
        "setpriv --reuid alice --regid alice --clear-groups sbatch --gpus=1 --wrap true",
    ):
        lab.run(command)
        slurm.commands.clear()
        assert slurm.jobs() == Slurm(lab.prefix).jobs(), command
        assert [words[-1].startswith("--jobs=") for words in slurm.commands if "--json" in words] == [True]


def test_in_a_long_queue_an_owners_hold_is_never_lifted_by_a_start(lab, slurm, client, settings, monkeypatch):
    monkeypatch.setattr(queue, "SHORT_QUEUE", 0)
    monkeypatch.setattr(queue, "CHECKS_A_SECOND", 1e-9)
    job, *_ = (lab.submit(ask) for ask in (WHOLE, *[f"--hold {WHOLE}"] * 4))
    slurm.jobs()
    lab.run(f"scontrol hold {job}", user="alice")
    Loop(SlurmCluster(slurm), client, settings).epoch()
    assert (lab.state(job), "held_by_owner" in lab.job(job)["comment"]) == ("PENDING", True)


def test_a_run_has_slurms_own_end_while_the_controllers_epilog_lasts(lab, slurm, epoch, settings):
    job, steps = lab.submit(WHOLE), Steps(SlurmCluster(slurm), settings)
    epoch()
    steps.read()
    hook = lab.folder / "etc/gpuplan-event.sh"
    shipped = hook.read_text()
    hook.write_text("#!/bin/sh\nuntil [ -e /run/go-on ]; do sleep .1; done\n")
    try:
        lab.run(f"scancel {job}")
        until(lambda: job in steps.read().ends)
    finally:
        lab.run("touch /run/go-on")
        until(lambda: lab.state(job) == "CANCELLED")
        hook.write_text(shipped)
    (ended,) = (each for each in steps.endings.untold() if each.job.id == job)
    assert ended.at.timestamp() == lab.job(job)["end_time"]["number"]


def test_the_command_serves_its_metrics(lab, service, settings, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    job = lab.submit(WHOLE)
    with adapter(lab, service, settings.name, tmp_path / "log", "--metrics", str(port)):
        until(lambda: mark(lab, job).phase == "running")
        lines = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text.splitlines()
    values = {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}
    assert values["gpuplan_adapter_start_delay_seconds_count"] == 1
    delay = values["gpuplan_adapter_start_delay_seconds_sum"]
    assert values["gpuplan_adapter_idle_gpu_seconds_total"] >= 3.9 * delay > 0
