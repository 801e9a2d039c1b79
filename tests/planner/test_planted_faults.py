"""Faults planted in the preparation that all engines share. The verifier, which reads for itself, sees them."""

from dataclasses import replace

import pytest

import gpuplan
from gpuplan.planner.epoch import quick_plan
from gpuplan.planner.prepare import budgets, shares, targets, turns
from gpuplan.planner.prepare.jobs import JobReader
from gpuplan.planner.prepare.shapes import ShapeReader
from tests.planner.snapshots import at


def job(name, gpus=4, budget="fresh", on=None, **fields):
    made = {"id": name, "gpus_per_instance": gpus, "budget": budget, "min_runtime": "1h", **fields}
    return made | {"run": {"started_at": at(-500), "nodes": [on]}} if on else made


def two_nodes(*jobs, other_used=9999):
    """They have no domain in common."""
    teams = [{"id": "fresh", "share": 1}, {"id": "other", "share": 1, "used_gpu_hours": other_used}]
    nodes = [{"id": "n[1-2]", "gpus": 4, "cpus": 8}]
    return gpuplan.Snapshot.model_validate({"now": at(0), "nodes": nodes, "budgets": teams, "jobs": list(jobs)})


def after(monkeypatch, owner, name, spoil):
    """Let a step do its work, and then spoil what it returns or, if that is nothing, its first argument."""
    step = getattr(owner, name)

    def spoiled(*arguments, **options):
        result = step(*arguments, **options)
        spoil(arguments[0] if result is None else result)
        return result

    monkeypatch.setattr(owner, name, spoiled)


def call_all_solvent(tree):
    for budget in tree:
        budget.solvent = True


def swap_targets(problem):
    one, other = problem.budgets
    one.target_gpus, other.target_gpus = other.target_gpus, one.target_gpus


def forget_segments(shape):
    for role in shape.roles:
        role.segment = 1


def forget_the_cpus_in_use(jobs):
    for each in jobs:
        if each.running:
            (role,) = each.shape.roles
            each.shape = replace(each.shape, roles=(replace(role, need=(role.gpus, 0)),))


def bring_turns_forward(problem):
    for each in problem.startable:
        each.turn_at = each.turn_at and each.turn_at - 3600


def forget_shares(problem):
    for each in problem.running:
        each.within_share = False


def broken_rules(snapshot):
    return {fault.rule for fault in gpuplan.verify(snapshot, quick_plan(snapshot, explained=True))}


HUNGRY = [job(f"hungry{number}", 1, on=f"n{number}", cpus_per_instance=8) for number in (1, 2)]
QUEUE = two_nodes(job("j"), job("k"), job("over", budget="other"))
MODEST = two_nodes(job("modest", budget="other", on="n1"), job("gang", instances=2), other_used=500)
PLANTED = {
    "class": (budgets, "read_budgets", call_all_solvent, two_nodes(job("over", budget="other")), "protection"),
    "target": (targets, "set_targets", swap_targets, QUEUE, "budgets"),
    "shape": (ShapeReader, "shape", forget_segments, two_nodes(job("pair", instances=2, segment=2)), "segment"),
    "load": (
        JobReader,
        "read_all",
        forget_the_cpus_in_use,
        two_nodes(*HUNGRY, job("small", 1, cpus_per_instance=1)),
        "capacity",
    ),
    "turn": (turns, "set_turns", bring_turns_forward, QUEUE, "turn"),
    "share": (shares, "mark_running_jobs", forget_shares, MODEST, "share"),
}


@pytest.mark.parametrize(("owner", "step", "spoil", "snapshot", "rule"), PLANTED.values(), ids=PLANTED)
def test_a_fault_in_preparation_is_caught(monkeypatch, owner, step, spoil, snapshot, rule):
    assert broken_rules(snapshot) == set()
    after(monkeypatch, owner, step, spoil)
    assert rule in broken_rules(snapshot)
