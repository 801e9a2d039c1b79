import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from gpuplan.scenarios.sweep import store
from gpuplan.scenarios.sweep.grid import grid, parse_axes
from tests.simulator.helpers import gpuplan

SHORT = ("lab", "--nodes", "16", "--days", "0.5", "--warmup-days", "0", "--epoch", "30m")
BIN = Path(sys.executable).parent


def sweep(folder, *options, **expected):
    return gpuplan("sweep", *options, "--results", folder, "--json", **expected)


def outcomes(result):
    return [(row["settings"], row["occupancy"], row["finished"]) for row in json.loads(result.stdout)]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def process(*command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as running:
        try:
            yield running
        finally:
            running.kill()


def test_the_grid_is_every_combination():
    axes = parse_axes(["lookback=1d,7d", "max-min-runtime=2h", "shares.post-training=1,2"])
    points = [point.settings for point in grid({"workload": "lab", "shares": {"data": 9}}, axes)]
    assert [(s.lookback / 86400, s.shares["post-training"]) for s in points] == [(1, 1), (1, 2), (7, 1), (7, 2)]
    assert {(s.max_min_runtime, s.shares["data"]) for s in points} == {(7200, 9)}


@pytest.mark.parametrize(
    ("vary", "message"),
    [("lookbak=1d", "lookback"), ("lookback=1d,soon", "soon"), ("lookback", "no values"), ("cluster=a", "cannot be")],
)
def test_a_bad_axis_is_refused_before_anything_runs(tmp_path, vary, message):
    assert message in sweep(tmp_path, *SHORT, "--vary", vary, exit_code=2).stderr
    assert not list(tmp_path.iterdir())


def test_an_axis_may_be_spelled_as_its_option_and_may_set_one_price():
    axes = parse_axes([" --Max-Min-Runtime = 1h , 2h,", "prices.H100=2"])
    assert [(point.settings.max_min_runtime, point.settings.prices) for point in grid({"workload": "lab"}, axes)] == [
        (3600, {"H100": 2}),
        (7200, {"H100": 2}),
    ]


def test_a_local_cluster_gives_what_one_process_gives(tmp_path):
    options = (*SHORT, "--vary", "max-min-runtime=30m,8h", "--seeds", 2)
    alone = outcomes(sweep(tmp_path / "a", *options, "--workers", 1))
    assert len({occupancy for _, occupancy, _ in alone}) == 4
    assert outcomes(sweep(tmp_path / "b", *options, "--workers", 2)) == alone


def test_a_scheduler_and_two_workers_need_no_copy_of_the_trace(tmp_path):
    from distributed import Client

    (trace := tmp_path / "jobs.csv").write_text("submit,duration,gpus\n0,1h,8\n0,1h,8\n")
    found, loopback = tmp_path / "scheduler.json", ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        stack.enter_context(process(BIN / "dask", "scheduler", *loopback, "--port", 0, "--scheduler-file", found))
        wait_for(lambda: found.exists() and found.read_text().endswith("}"))
        address = json.loads(found.read_text())["address"]
        for _ in range(2):
            stack.enter_context(process(BIN / "dask", "worker", address, *loopback, "--nthreads", 1, "--no-nanny"))
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)
            options = (trace.name, "--policy", "fifo", "--vary", "nodes=1,2,4,8", "--scheduler", address)
            result = sweep(tmp_path / "runs", *options)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 4
    assert [occupancy for _, occupancy, _ in outcomes(result)] == [1, 1, 0.5, 0.25]


def test_an_interrupted_sweep_keeps_its_finished_runs(tmp_path):
    options = ("lab", "--policy", "fifo", "--nodes", "16", "--vary", "days=1,2,3000", "--workers", "1")
    with process(BIN / "gpuplan", "sweep", *options, "--results", tmp_path) as running:
        wait_for(lambda: len(list(tmp_path.glob("*.json"))) == 2)
        running.send_signal(signal.SIGKILL)
    kept = sweep(tmp_path, *options, "--kept")
    assert [row["days"] for row in json.loads(kept.stdout)] == [1, 2]
    assert "Missing runs: 1" in kept.stderr
    resumed = sweep(tmp_path, *(option.replace("3000", "3") for option in options))
    assert "2 of 3 runs" in resumed.stderr
    assert json.loads(resumed.stdout)[:2] == json.loads(kept.stdout)


def test_a_run_is_made_again_if_its_trace_or_its_code_changed_or_its_file_is_damaged(tmp_path, monkeypatch):
    (trace := tmp_path / "jobs.csv").write_text("submit,duration,gpus\n0,1h,8\n")

    def kept():
        return "1 of 1: " not in sweep(tmp_path / "runs", trace, "--policy", "fifo").stderr

    assert (kept(), kept()) == (False, True)
    next((tmp_path / "runs").iterdir()).write_text("{")
    assert (kept(), kept()) == (False, True)
    trace.write_text("submit,duration,gpus\n0,2h,8\n")
    assert (kept(), kept()) == (False, True)
    monkeypatch.setattr(store, "_code", lambda: "next release")
    assert (kept(), kept()) == (False, True)


def test_a_run_that_fails_does_not_stop_the_others(tmp_path):
    result = sweep(tmp_path, *SHORT, "--policy", "fifo", "--vary", "segment=1,4", "--workers", 1, exit_code=1)
    assert len(outcomes(result)) == 1 and "segment=4" in result.stderr
