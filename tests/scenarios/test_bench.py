from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from gpuplan.api.cli import _figures, bench
from gpuplan.models.backends import cpsat
from gpuplan.models.programme.build import build
from gpuplan.models.programme.linear import Limits
from gpuplan.models.programme.rights import holding, levels
from gpuplan.models.reading import as_snapshot
from gpuplan.models.schema import Snapshot
from gpuplan.planner import epoch
from gpuplan.planner.engines.greedy import greedy
from gpuplan.planner.prepare import prepare
from gpuplan.scenarios import library
from gpuplan.scenarios.bench import baseline, suite, trials
from gpuplan.scenarios.bench.generator import by_name, is_generated
from gpuplan.scenarios.bench.suite import TIME_LIMITS, Results
from gpuplan.scenarios.bench.trials import Deadline, Foresight, Growth, Race, Solve, Solvers
from tests.backends.programmes import keeps
from tests.cli.running import run_json

SMALL = [f"{kind}-s{seed}" for kind in ("hgx-6", "nvl-20") for seed in range(3)]
RIGID_CASES = [
    name
    for name in library.cases()
    if not any(job.elastic for job in library.open_source(name).validate(Snapshot).jobs)
]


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


@pytest.mark.parametrize(
    "name",
    ["pods-500", "partitions-500", "outage-500", "users-500", "spines-648", "nvl-720-rules", "pods-500-s2-rules"],
)
def test_the_other_kinds_are_as_full_as_they_say_and_hold_nothing_odd(name):
    snapshot = as_snapshot(by_name(name))
    gpus = sum(node.gpus for node in snapshot.nodes)
    busy = sum(job.gpus for job in snapshot.jobs if job.run) / gpus
    assert busy == 0 if name.startswith("outage") else 0.85 < busy < 0.97
    assert sum(job.gpus for job in snapshot.jobs) >= 2 * gpus
    plan = epoch.plan(snapshot, "greedy")
    assert list(plan.warnings) == []
    assert [stop for stop in plan.preempt if stop.reason != "reclaimed"] == []


@pytest.mark.parametrize("name", [*SMALL, "hgx-32-s1-reserved", "starter", "mixed-fleet", *RIGID_CASES])
def test_the_baseline_has_the_counted_models_optimum_and_a_complete_hint(name):
    snapshot = library.open_source(name).validate(Snapshot)
    start = greedy(epoch.problem_of(snapshot)).state
    rival, (model, goals) = baseline.programme_for(start), build(start.problem, start.where)
    counted = holding(model.programme, goals, levels(start.score().rights))
    # The baseline is spared the bound on fragmentation.
    counted.rows = [row for row in counted.rows if not row.name.startswith("sif[")]
    assert keeps(rival, rival.hint)
    assert rival.score(rival.hint) == epoch.plan(snapshot, "greedy").solver.objective
    answer = cpsat.solve(rival, rival.hint, Limits(work=20))
    assert rival.score(answer.values) == answer.bound == cpsat.solve(counted, None, Limits()).bound


SOLVE = Solve("s", 20_016, 9, 2.0, "optimal", 1.0, 0.0, 0.4, 0.02, True, 500)
RACE = Race("s", 1024, 9, "optimal", 0.2, 99, False, 30.0, 0.5)
LIMIT = Deadline("s", "milp", 1.0, "feasible", 1.15, 0.3)
GROWTH = Growth("pods-2000-s1", "pods-20000-s1", 0.1, 1.1, 500)
PLAIN, ROLES = replace(SOLVE, snapshot="nvl-5004-s1", seconds=0.4), replace(SOLVE, snapshot="spines-5004-s1")
HUGE = replace(SOLVE, time_limit=20.0, seconds=19.0, peak_mib=5000)
SOLVERS = Solvers("s", 30.0, "optimal", 3.0, 0.0, "optimal", 1.0, True)
FORESIGHT = Foresight("s", 1024, 1.9, 0.1, 0.01)
GOOD = Results(
    "here",
    files=[SOLVE],
    baseline=[RACE],
    growth=[Growth("a", "b", 0.1, 1.4, 900), GROWTH],
    huge=[replace(HUGE, time_limit=2.0, status="fallback"), HUGE],
    limits=[LIMIT],
    untidy=[replace(SOLVE, gpus=6_212), replace(SOLVE, gpus=20_000, time_limit=10.0, seconds=9.0)],
    rules=[replace(SOLVE, time_limit=1.0)],
    roles=[PLAIN, ROLES],
    milp=[SOLVERS],
    forecast=[FORESIGHT],
)


def test_the_command_measures_in_child_processes():
    report = run_json("bench", "starter", "--part", "files", "--part", "baseline")
    (solve,), (race,) = report["files"], report["baseline"]
    assert (solve["gpus"], solve["jobs"], solve["legal"], race["baseline_proved"]) == (32, 7, True, True)
    assert solve["peak_mib"] > 10
    assert report["seeds"] == []


def test_a_whole_run_asks_for_snapshots_that_exist(monkeypatch):
    def pretend(result):
        def trial(name, *_):
            assert is_generated(name) or name in library.examples()
            return [replace(result, snapshot=name)] if result is LIMIT else replace(result, snapshot=name)

        return trial

    monkeypatch.setattr(suite, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    monkeypatch.setattr(trials, "growth", lambda small, large: replace(GROWTH, small=small, large=large))
    monkeypatch.setattr(trials, "solve", lambda name, limit: replace(pretend(SOLVE)(name), time_limit=limit))
    others = {"race": RACE, "deadlines": LIMIT, "solvers": SOLVERS, "foresight": FORESIGHT}
    for name, result in others.items():
        monkeypatch.setattr(trials, name, pretend(result))
    parts = bench.command.params[1].type.choices
    results = suite.run(["starter"], parts, 2, 1.0, lambda step: None)
    assert all(getattr(results, part) for part in parts)
    assert (len(results.untidy), len(results.baseline)) == (5 * 3 * 2, 1 + 5)


def test_the_tables_show_each_figure():
    late = [replace(LIMIT, time_limit=limit) for limit in TIME_LIMITS]
    printed = "\n".join(_figures.lines(replace(GOOD, limits=late)))
    assert all(said in printed for said in ("20,016", "> 150x", "14.0x", "1.150"))
    written = list(_figures.markdown(replace(GOOD, limits=late)))
    assert written[0] == "## Results" and "| s | 1,024 | 1.900 | 0.100 | 19.0 | 190.0 |" in written


def test_a_row_shows_the_worst_of_its_seeds():
    seeds = [replace(SOLVE, snapshot="pods-9-s1"), replace(SOLVE, snapshot="pods-9-s2", status="feasible", gap=0.5)]
    *_, row = (line for line in _figures.markdown(Results("here", untidy=seeds)) if "pods" in line)
    assert row == "| pods-9 | 20,016 | 9 | 2 | 1/2 | 1.000 | 50.00% | 0.400 | 2.00% | 500 |"


def test_the_solvers_and_the_forecast_are_measured_on_real_plans():
    solvers = trials.solvers("starter", 60)
    assert (solvers.status, solvers.cpsat_status, solvers.agree) == ("optimal", "optimal", True)
    assert trials.foresight("starter", 60, 1).plans > 0


def test_limits_and_growth_are_timed_on_real_plans():
    runs = trials.deadlines("starter", "milp", (1e-9, 60.0))
    assert [(run.time_limit, run.status) for run in runs] == [(1e-9, "fallback"), (60.0, "optimal")]
    assert trials.growth("hgx-2", "hgx-20").large_seconds > 0
