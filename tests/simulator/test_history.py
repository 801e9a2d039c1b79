"""The policy that is a trace as it really ran."""

import json

import pytest
from pytest import approx

from tests.simulator.helpers import SHARED, gpuplan, needs_shared, run

REAL = "id,team,submit,start,end,gpus,time_limit"
# b waited two hours on an idle cluster, and then ran past its limit beside c.
ROWS = "a,x,0,0,3600,8,1h b,y,60,7260,14460,8,1h c,x,7300,7300,10900,8,1h"


def test_it_keeps_the_real_waits_and_lengths_whatever_the_epoch_and_the_outages():
    figures = run(ROWS, header=REAL, nodes=2, policy="history", epoch="1h", failures=100)
    assert (figures.teams["y"].wait_max_seconds, figures.teams["x"].wait_max_seconds) == (7200, 0)
    assert (figures.teams["y"].delivered_gpu_hours, figures.timed_out, figures.failed_runs) == (16, 0, 0)
    assert (figures.finished, figures.sif) == (3, None)


def test_a_smaller_cluster_holds_nothing_back():
    figures = run(ROWS, header=REAL, nodes=1, gpus_per_node=4, policy="history")
    assert (figures.refused, figures.wait_max_seconds, figures.occupancy) == (0, 7200, approx(32 / (4 * 14460 / 3600)))


def test_the_made_up_cluster_holds_what_really_ran():
    assert run(ROWS, header=REAL, policy="history").nodes == 2


SACCT = """\
JobID|Account|State|Submit|Start|End|Timelimit|AllocTRES
1|requeued|REQUEUED|2026-05-04T00:00:00|2026-05-04T01:00:00|2026-05-04T03:00:00|03:00:00|gres/gpu=8,node=1
1|requeued|COMPLETED|2026-05-04T03:00:00|2026-05-04T08:00:00|2026-05-04T10:00:00|03:00:00|gres/gpu=8,node=1
2|resized|RESIZING|2026-05-04T00:00:00|2026-05-04T00:00:00|2026-05-04T01:00:00|12:00:00|gres/gpu=16,node=2
2|resized|COMPLETED|2026-05-04T01:00:00|2026-05-04T01:00:00|2026-05-04T10:00:00|12:00:00|gres/gpu=8,node=1
"""


def test_a_requeue_is_a_preemption_and_a_change_of_size_is_not(tmp_path):
    (trace := tmp_path / "jobs.txt").write_text(SACCT)
    results = json.loads(gpuplan("simulate", trace, "--nodes", 3, "--policy", "history,fifo", "--json").stdout)
    requeued, resized = results["history"]["teams"].values()
    assert (requeued["preemptions"], requeued["completion_mean_seconds"]) == (1, 10 * 3600)
    assert (requeued["wait_max_seconds"], requeued["first_in_line_max_seconds"]) == (3600, 5 * 3600)
    assert (resized["preemptions"], resized["completion_mean_seconds"]) == (0, 10 * 3600)
    for figures in results.values():
        assert [team["delivered_gpu_hours"] for team in figures["teams"].values()] == approx([32, 88])


def test_people_are_shown_it_unasked_and_programs_are_not(tmp_path):
    (trace := tmp_path / "jobs.txt").write_text(SACCT)
    lines = gpuplan("simulate", trace, "--by-team").stdout.splitlines()
    assert lines[0].split() == ["history", "greedy"]
    assert [line.split()[:2] for line in lines[-2:]] == [["requeued", "history"], ["requeued", "greedy"]]
    assert list(json.loads(gpuplan("simulate", trace, "--json", "--report", tmp_path / "r.html").stdout)) == ["greedy"]


@pytest.mark.parametrize("workload", ["lab", "jobs.csv"])
def test_it_is_refused_where_there_are_no_starts(workload, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs.csv").write_text("submit,duration,gpus\n0,60,1\n")
    assert "when its jobs started" in gpuplan("simulate", workload, "--policy", "history", exit_code=2).stderr


@needs_shared
def test_miras_real_mean_wait():
    trace = SHARED / "traces/mira/mira-14d.csv.gz"
    figures = json.loads(gpuplan("simulate", trace, "--nodes", 96, "--policy", "history", "--json").stdout)["history"]
    assert (figures["finished"], figures["wait_mean_seconds"] / 3600) == (2853, approx(12.3, abs=0.05))
