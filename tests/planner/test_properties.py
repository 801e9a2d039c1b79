"""What holds for every plan, over seeded random snapshots."""

import random
import sys
from pathlib import Path

import pytest

import gpuplan
from gpuplan.models.schema import Job
from gpuplan.planner.carry.advance import advance
from tests.planner.rich_snapshots import elastic_snapshot, rich_snapshot
from tests.planner.snapshots import at, random_snapshot
from tests.thorough import some

TOOLS = Path(__file__).parents[3] / "shared" / "tools"
SEEDS = {"greedy": some(range(600)), "cpsat": some(range(250)), "milp": some(range(60))}
every_kind = pytest.mark.parametrize("make", [random_snapshot, rich_snapshot, elastic_snapshot])


def planned(snapshot, engine):
    plan = gpuplan.plan(snapshot, engine, time_limit=None, work_limit=1)
    assert plan.solver.status != "fallback", plan.warnings
    assert not [warning for warning in plan.warnings if "bug in gpuplan" in warning]
    return plan


def decisions(plan):
    return plan.model_dump(exclude={"solver": {"seconds"}})


# A mover on an overbooked node, and over-budget jobs that could take turns through a priority.
AWKWARD = [random_snapshot(seed, 6, 12) for seed in (30074, 34051)]


@every_kind
@pytest.mark.parametrize("engine", SEEDS)
def test_every_plan_keeps_every_rule_and_replanning_settles(engine, make):
    for seed, given in enumerate([*map(make, SEEDS[engine]), *AWKWARD]):
        snapshot = gpuplan.Snapshot.model_validate(given)
        for _ in range(6):
            plan = planned(snapshot, engine)
            assert gpuplan.verify(snapshot, plan) == [], seed
            if not plan.acts:
                break
            snapshot = advance(snapshot, plan)
        else:
            pytest.fail(f"seed {seed} is still acting")


@pytest.mark.skipif(not TOOLS.exists(), reason="the outside checker is not here")
@pytest.mark.parametrize("engine", ["greedy", "cpsat"])
def test_an_outside_reading_of_the_rules_agrees(engine, monkeypatch):
    monkeypatch.syspath_prepend(TOOLS)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    from check_plan import faults

    for seed in some(range(1000, 1200)):
        snapshot = random_snapshot(seed, most_nodes=14, most_jobs=24)
        plan = planned(snapshot, engine)
        if not keeps_a_spent_budgets_date_on_other_nodes(snapshot, plan):
            assert faults(snapshot, plan.model_dump(mode="json")) == [], seed


def keeps_a_spent_budgets_date_on_other_nodes(snapshot, plan):
    """The outside checker does not know that a date survives the loss of a node, and so funds its job still."""
    lost = {node["id"] for node in snapshot["nodes"] if node.get("state", "up") != "up"}
    spent = {row.id for row in plan.budgets if not row.solvent}
    uprooted = [job for job in snapshot["jobs"] if "reservation" in job and lost & set(job["reservation"]["nodes"])]
    return any(job.get("budget") in spent and plan.classes[job["id"]] == "funded" for job in uprooted)


@every_kind
@pytest.mark.parametrize("engine", SEEDS)
def test_the_order_of_lists_does_not_matter(engine, make):
    for seed in SEEDS[engine][::3]:
        snapshot, rng = make(seed), random.Random(seed)
        lists = {key: snapshot.get(key, []) for key in ("nodes", "budgets", "jobs", "limits")}
        shuffled = snapshot | {key: rng.sample(records, len(records)) for key, records in lists.items()}
        assert decisions(planned(shuffled, engine)) == decisions(planned(snapshot, engine)), seed


def renamed(value, names):
    if isinstance(value, dict):
        return {key: renamed(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [renamed(each, names) for each in value]
    return names.get(value, value) if isinstance(value, str) else value


def without_nodes(plan):
    actions = [[action.job for action in actions] for actions in (plan.start, plan.preempt, plan.migrate, plan.notify)]
    actions += [(action.job, len(action.nodes)) for action in (*plan.start, *plan.resize)]
    dates = {wait.job: wait.reservation.start_by for wait in plan.wait if wait.reservation}
    return actions, dates, plan.solver.model_dump(exclude={"seconds"})


@every_kind
@pytest.mark.parametrize("engine", SEEDS)
def test_the_names_of_nodes_do_not_matter(engine, make):
    for seed in SEEDS[engine][::3]:
        snapshot = make(seed)
        names = [node["id"] for node in snapshot["nodes"]]
        other = renamed(snapshot, dict(zip(names, random.Random(seed).sample(names, len(names)), strict=True)))
        assert without_nodes(planned(other, engine)) == without_nodes(planned(snapshot, engine)), seed


@pytest.mark.parametrize("engine", ["greedy", "cpsat"])
def test_only_the_order_of_priorities_counts(engine):
    for seed in range(100):
        snapshot = random_snapshot(seed)
        louder = snapshot | {
            "jobs": [job | {"priority": 7 * job.get("priority", 0) + 1000} for job in snapshot["jobs"]]
        }
        one, other = planned(snapshot, engine), planned(louder, engine)
        assert (one.start, one.migrate, one.charged) == (other.start, other.migrate, other.charged), seed


@pytest.mark.parametrize(("engine", "runs"), [("greedy", 24), ("cpsat", 2)])
def test_sif_stays_within_two_nodes_while_fillers_suffice(engine, runs):
    """COMPASS's theorem, after every arrival and departure of movable jobs."""
    checked = moved = 0
    for seed in range(runs):
        rng, count = random.Random(seed), 8 + seed % 3 * 8
        sizes = rng.choice([[1, 1, 2, 4, 8], [1, 1, 1, 1, 2, 3, 4, 5, 6, 7], [1] * 6 + [5, 5, 3, 7], [2, 4, 4]])
        snapshot = gpuplan.Snapshot.model_validate({"now": at(0), "nodes": [{"id": f"n[1-{count}]", "gpus": 8}]})
        for event in range(120):
            jobs = list(snapshot.jobs)
            if jobs and rng.random() < (0.25 if event < 70 else 0.7):
                jobs.pop(rng.randrange(len(jobs)))
            else:
                fields = {"gpus_per_instance": rng.choice(sizes), "instances": rng.choice([1, 1, 1, 2, 3])}
                jobs.append(Job(id=f"j{event}", migratable=True, **fields))
            snapshot = snapshot.model_copy(update={"jobs": jobs})
            plan = planned(snapshot, engine)
            snapshot = advance(snapshot, plan)
            running = [job.gpus_per_instance for job in snapshot.jobs if job.run for _ in job.run.nodes]
            assert not plan.preempt
            moved += len(plan.migrate)
            if running.count(1) >= sum({3: 1, 5: 3, 6: 2, 7: 1}.get(gpus, 0) for gpus in running):
                checked += 1
                assert plan.fragmentation.sif <= 2 / count, (seed, event)
    assert checked > 60 * runs
    assert moved > runs
