from collections import Counter
from dataclasses import replace

import pytest

from gpuplan.api.cli import _figures
from gpuplan.models.backends import cpsat
from gpuplan.models.programme.linear import Limits
from gpuplan.models.reading import as_snapshot
from gpuplan.models.schema import Snapshot
from gpuplan.planner import epoch
from gpuplan.planner.prepare import prepare
from gpuplan.scenarios import library
from gpuplan.scenarios.bench import baseline, trials
from gpuplan.scenarios.bench.generator import by_name
from gpuplan.scenarios.bench.suite import TIME_LIMITS, Results
from gpuplan.scenarios.bench.targets import judge
from gpuplan.scenarios.bench.trials import Deadline, Growth, Race, Solve
from tests.backends.programmes import keeps
from tests.cli.running import run_json

SMALL = [f"{kind}-s{seed}" for kind in ("hgx-6", "nvl-20") for seed in range(3)]


def test_a_seed_gives_one_snapshot():
    assert by_name("nvl-72-s1") == by_name("nvl-72-s1") != by_name("nvl-72-s2")


@pytest.mark.parametrize(("name", "gpus"), [("hgx-256-s1-reserved", 2048), ("nvl-504-s1-reserved", 2016)])
def test_a_generated_cluster_is_busy_legal_and_has_live_reservations(name, gpus):
    snapshot = as_snapshot(by_name(name))
    load, domains = Counter(), {node.id: node.domain for node in snapshot.nodes}
    for job in (job for job in snapshot.jobs if job.run):
        load.update(job.run.nodes * job.gpus_per_instance)
        segment = job.segment or 1
        assert all(domains[node] == domains[job.run.nodes[i - i % segment]] for i, node in enumerate(job.run.nodes))
    queued = sum(job.instances * job.gpus_per_instance for job in snapshot.jobs if not job.run)
    assert sum(node.gpus for node in snapshot.nodes) == gpus
    assert all(load[node.id] <= node.gpus for node in snapshot.nodes)
    assert sum(0 < load[node.id] < node.gpus for node in snapshot.nodes) > 3
    assert (0.9 < load.total() / gpus < 0.96, queued >= 1.6 * gpus) == (True, True)
    problem = prepare(snapshot)
    assert (len(problem.promised), problem.warnings) == (8, [])


@pytest.mark.parametrize("name", [*SMALL, "hgx-32-s1-reserved", "starter", "mixed-fleet", *library.cases()])
def test_the_baseline_has_the_counted_models_optimum_and_a_complete_hint(name):
    snapshot = library.open_source(name).validate(Snapshot)
    rival, counted = baseline.programme_for(snapshot), epoch.programme_for(snapshot)
    assert keeps(rival, rival.hint)
    assert rival.score(rival.hint) == epoch.plan(snapshot, "greedy").solver.objective
    answer = cpsat.solve(rival, rival.hint, Limits(work=20))
    assert rival.score(answer.values) == answer.bound == cpsat.solve(counted, None, Limits()).bound


SOLVE = Solve("s", 20_016, 9, 2.0, "optimal", 1.0, 0.0, 0.4, 0.02, True, 900)
RACE = Race("s", 1024, 9, "optimal", 0.2, 99, False, 30.0, 0.5)
LIMIT = Deadline("s", "milp", 1.0, "feasible", 1.15, 0.3)
GOOD = Results("here", [SOLVE], [], [RACE], [Growth("a", "b", 0.1, 1.4)], [replace(SOLVE, peak_mib=5000)], [LIMIT])


@pytest.mark.parametrize(
    ("change", "missed"),
    [
        ({}, []),
        ({"files": [replace(SOLVE, seconds=2.1)]}, ["given snapshots"]),
        ({"seeds": [replace(SOLVE, status="feasible")]}, ["fresh seeds"]),
        ({"files": [replace(SOLVE, greedy_gap=0.04)]}, ["greedy within 3%"]),
        ({"files": [SOLVE, SOLVE, replace(SOLVE, greedy_gap=0.06)]}, ["greedy within 3%"]),
        ({"files": [replace(SOLVE, greedy_seconds=0.6)]}, ["greedy within 0.5 s"]),
        ({"files": [replace(SOLVE, peak_mib=1024)]}, ["peak memory"]),
        ({"baseline": [RACE, replace(RACE, seconds=0.31)]}, ["proof 100 times"]),
        ({"baseline": [RACE, replace(RACE, status="feasible")]}, ["proof 100 times"]),
        ({"growth": [Growth("a", "b", 0.1, 1.6)]}, ["ten times"]),
        ({"huge": [replace(SOLVE, legal=False)]}, ["a legal plan"]),
        ({"limits": [replace(LIMIT, seconds=1.25)]}, ["no limit overrun"]),
        ({"limits": [replace(LIMIT, time_limit=0.01, seconds=0.35)]}, []),
    ],
)
def test_a_target_is_missed_exactly_when_its_figure_is(change, missed):
    found = [verdict.target for verdict in judge(replace(GOOD, **change)) if not verdict.met]
    assert len(found) == len(missed)
    assert all(map(str.startswith, found, missed))


def test_the_command_measures_in_child_processes():
    report = run_json("bench", "starter", "--part", "files", "--part", "baseline")
    (solve,), (race,) = report["files"], report["baseline"]
    assert (solve["gpus"], solve["jobs"], solve["legal"], race["baseline_proved"]) == (32, 7, True, True)
    assert solve["peak_mib"] > 10
    assert report["seeds"] == []


def test_the_tables_mark_what_is_missed():
    late = [replace(LIMIT, time_limit=limit) for limit in TIME_LIMITS]
    printed = "\n".join(_figures.lines(replace(GOOD, limits=late)))
    assert all(said in printed for said in ("20,016", "> 150x", "14.0x", "!1.150", "MISSED  no limit overrun"))


def test_limits_and_growth_are_timed_on_real_plans():
    runs = trials.deadlines("starter", "milp", (1e-9, 60.0))
    assert [(run.time_limit, run.status) for run in runs] == [(1e-9, "fallback"), (60.0, "optimal")]
    assert trials.growth("hgx-2", "hgx-20").large_seconds > 0
