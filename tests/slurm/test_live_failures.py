"""The adapter killed, the service down, and the cluster changing under a plan, on real Slurm."""

import itertools
import json
import shlex
import socket
import subprocess
import time
from dataclasses import replace

import pytest

from gpuplan.api.adapters.loop import Loop
from gpuplan.api.adapters.slurm.act.cluster import SlurmCluster
from gpuplan.api.adapters.slurm.act.lease import Lease
from gpuplan.api.adapters.slurm.jobs.admin_comment import read_stamp
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.client import Client
from tests.service.servers import GPUPLAN, environment, serve
from tests.slurm.lab import until
from tests.slurm.live import ROUNDING, adapter, gpuplan

pytestmark = pytest.mark.slurm
FUNDED = "--gres=gpu:4 --comment min_runtime=1h"


class Killed(BaseException):
    pass


class Mortal(Slurm):
    """Dies instead of making its next change once it has made `changes`."""

    def __init__(self, prefix, changes):
        super().__init__(prefix)
        self._left = changes

    def run(self, *words):
        if words[1] in ("update", "release", "requeuehold", "uhold"):
            self._left -= 1
            if self._left < 0:
                raise Killed
        return super().run(*words)


def contest(lab, epoch, script="sleep 600"):
    """A spare job fills the only two nodes, and a funded gang wants them."""
    lab.run("scontrol update NodeName=n[3-16] State=DRAIN Reason=test")
    victim = lab.submit("-N2 --gres=gpu:4", script)
    epoch()
    return victim, lab.submit(f"-A blue -N2 {FUNDED}")


def assert_settled(lab, victim, gang):
    assert lab.nodes(gang) == ["n1", "n2"]
    mark = read_stamp(lab.job(gang)["admin_comment"]).mark
    assert (mark.phase, mark.failures) == ("running", 0)
    assert (mark.protected_until - mark.since).total_seconds() > 3500
    loser = lab.job(victim)
    assert (loser["state"], loser["state_reason"], loser["restart_cnt"]) == ("PENDING", "JobHeldUser", 1)
    assert (read_stamp(loser["admin_comment"]).mark.phase, loser["excluded_nodes"]) == ("waiting", "")


def test_killed_before_each_change_in_turn_the_next_adapter_strands_nothing(lab, epoch):
    for changes in itertools.count(1):
        lab.clear()
        victim, gang = contest(lab, epoch)
        try:
            epoch(Mortal(lab.prefix, changes))
            break
        except Killed:
            epoch()
            epoch()
        assert_settled(lab, victim, gang)
    # The claim, the victim's mark, its requeue, the pin, the release, its priority and the read-back.
    assert changes == 7


def test_the_command_survives_kill_9_while_its_victim_exits(lab, epoch, service, settings, tmp_path):
    victim, gang = contest(lab, epoch, "trap '' TERM; sleep 600")
    command = [*GPUPLAN, "slurm", "run", "--apply", "--interval", "0.2", "--service", service]
    command += ["--cluster", settings.name, "--prefix", shlex.join(lab.prefix)]
    with (tmp_path / "log").open("w") as log:
        with subprocess.Popen(command, env=environment(), stderr=log) as first:
            try:
                until(lambda: lab.state(victim) != "RUNNING")
            finally:
                first.kill()
        rival = lab.submit(f"-A red {FUNDED}")
        with subprocess.Popen(command, env=environment(), stderr=log) as second:
            try:
                until(lambda: not lab.job(victim)["excluded_nodes"] and "running:" in lab.job(gang)["admin_comment"])
            finally:
                second.terminate()
    assert second.returncode == 0, (tmp_path / "log").read_text()
    assert_settled(lab, victim, gang)
    assert lab.state(rival) == "PENDING"


def test_with_the_service_down_or_the_plan_too_old_nothing_is_touched(lab, epoch, settings, caplog):
    victim, gang = contest(lab, epoch)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with Client(f"http://127.0.0.1:{deaf.getsockname()[1]}") as client:
            assert Loop(SlurmCluster(Slurm(lab.prefix)), client, settings).epoch() is None
    assert "No answer from the service" in caplog.text
    assert epoch(max_plan_age=1e-6) is None
    assert "the plan is stale" in caplog.text
    assert (lab.state(victim), lab.state(gang)) == ("RUNNING", "PENDING")


@pytest.mark.parametrize("event", ["scancel {gang}", "scontrol update NodeName=n1 State=DRAIN Reason=fans"])
def test_no_victim_dies_for_a_start_that_the_cluster_has_overtaken(lab, epoch, client, monkeypatch, event):
    victim, gang = contest(lab, epoch)
    plan_cluster = client.plan_cluster

    def overtaken(*arguments, **options):
        plan = plan_cluster(*arguments, **options)
        lab.run(event.format(gang=gang))
        return plan

    monkeypatch.setattr(client, "plan_cluster", overtaken)
    assert [preempt.job for preempt in epoch().preempt] == [victim]
    assert lab.state(victim) == "RUNNING"


def test_a_second_adapter_is_refused_while_the_first_lives(lab, service, settings, tmp_path):
    def comment():
        return json.loads(lab.run("scontrol --json show node c1"))["nodes"][0]["comment"]

    second = "run", "--apply", "--once", "--service", service, "--cluster", f"{settings.name}-other"
    with lab.changed("NodeName=c1", Comment=("'new fans'", "")):
        with adapter(lab, service, settings.name, tmp_path / "log") as first:
            until(lambda: "applying plans" in (tmp_path / "log").read_text())
            assert f"process {first.pid} on {socket.gethostname()}" in gpuplan(lab, *second, exit_code=2)
            job = lab.submit(FUNDED)
            until(lambda: lab.nodes(job))
        assert comment() == "new fans"
        lease = Lease(Slurm(lab.prefix), 60)
        for seconds_left, free in ((60, False), (-1, True)):
            lab.run(f"scontrol update NodeName=c1 Comment=gpuplan-lease=elsewhere:1:{int(time.time()) + seconds_left}")
            assert lease.held() == free


def test_with_the_service_killed_the_adapter_plans_by_itself_and_the_ledger_catches_up(lab, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log, options = tmp_path / "log", ("--service-grace", "1", "--min-runtime", "1h")
    with serve(tmp_path, "--port", port) as server, adapter(lab, server.url, "lab", log, *options):
        before = lab.submit("--gpus=1")
        until(lambda: lab.nodes(before))
        server.process.kill()
        server.process.wait()

        during = lab.submit("-A blue --gres=gpu:4", "sleep 2")
        until(lambda: lab.state(during) == "COMPLETED")
        assert "CRITICAL NO SERVICE" in log.read_text()

        server.start()
        until(lambda: "the service is back" in log.read_text())
        epoch = server.http.get("/v1/clusters/lab").json()["last_epoch"]
        plan = server.http.get(f"/v1/clusters/lab/epochs/{epoch}/plan").json()
    seconds = lab.job(during)["end_time"]["number"] - lab.job(during)["start_time"]["number"]
    used = {budget["id"]: budget["used_gpu_hours"] for budget in plan["budgets"]}
    assert (used["blue"], plan["charged"]) == (pytest.approx(4 * seconds / 3600, abs=ROUNDING), [before])


def test_with_the_service_away_the_queue_can_go_to_slurm_and_is_taken_back(lab, epoch, settings, caplog):
    lab.run("scontrol update NodeName=n[2-16] State=DRAIN Reason=test")
    first, second, own = (
        lab.submit(FUNDED),
        lab.submit(f"{FUNDED} --nice=9 --array=1-2"),
        lab.submit(f"--hold {FUNDED}"),
    )
    chosen = replace(settings, without_service="hand-over", service_grace=0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with Client(f"http://127.0.0.1:{deaf.getsockname()[1]}") as client:
            for _ in range(2):
                Loop(SlurmCluster(Slurm(lab.prefix)), client, chosen).epoch()
                until(lambda: lab.nodes(first))
    assert "the cluster's own scheduler has the queue" in caplog.text
    assert [lab.job(job)["priority"]["number"] > 0 for job in (second, own)] == [True, False]

    epoch()
    plan = epoch()
    assert (plan.charged, lab.job(second)["state_reason"]) == ([first], "JobHeldUser")
    assert {wait.job for wait in plan.wait} == {f"{second}_1", f"{second}_2"}
