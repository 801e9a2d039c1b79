from collections import Counter

import pytest

from gpuplan.scenarios.simulator.workload import lab
from gpuplan.scenarios.simulator.workload.jobs import DAY, HOUR, segment_for, shape
from gpuplan.scenarios.simulator.workload.teams import Teams
from tests.simulator.helpers import run, simulation


def watch_lab(**options):
    """Every job seen, and at each epoch the GPUs requested by team and by whether they are spare."""
    sim, jobs, requests = simulation(policy="fairtree", warmup_days=0, epoch="30m", **options), {}, []
    for _ in sim.epochs():
        requests.append(Counter())
        for task in (*sim.cluster.pending.values(), *sim.cluster.running.values()):
            jobs[task.spec.id] = task.spec
            requests[-1][task.spec.team, task.spec.spare] += task.spec.gpus * (not task.spec.debug)
    return list(jobs.values()), requests


def test_the_tree():
    teams = Teams(lab.lab_budgets())
    assert (len(teams.fraction), len(teams.children[None])) == (15, 4)
    assert (min(teams.fraction.values()), max(teams.fraction.values())) == pytest.approx((0.02, 0.35))


def test_teams_always_ask_for_twice_their_share_and_some_spare_work():
    jobs, requests = watch_lab(days=10)
    for team, fraction in Teams(lab.lab_budgets()).fraction.items():
        share = fraction * 1024
        assert all(2 * share <= asked[team, False] <= 3.5 * share for asked in requests)
        assert all(0.3 * share <= asked[team, True] <= 0.6 * share for asked in requests)
        assert max(job.gpus for job in jobs if job.team == team) <= 1.5 * share
    work = [job for job in jobs if not (job.debug or job.spare)]
    assert {job.min_runtime / HOUR for job in work} == set(range(1, 9))
    assert (min(job.gpus for job in work), max(job.gpus for job in work)) == (1, 512)
    assert all(2 * HOUR <= job.duration <= 3 * DAY for job in work)
    assert sum(job.debug for job in jobs) == pytest.approx(15 * 8 * 10, rel=0.1)


def test_on_racks_segments_reach_sixteen_nodes_and_the_control_has_the_same_jobs():
    jobs, _ = watch_lab(workload="racks", days=2)
    assert max(job.parts[0].segment for job in jobs) == 16
    assert all(part.instances % part.segment == 0 and part.gpus_per_instance <= 4 for job in jobs for part in job.parts)
    sizes = {job.id: (job.gpus, job.duration) for job in jobs}
    control = [job for job in watch_lab(workload="racks", days=2, segment=1)[0] if job.id in sizes]
    assert len(control) > 300
    assert all((job.gpus, job.duration, job.parts[0].segment) == (*sizes[job.id], 1) for job in control)


def test_a_larger_cluster_can_have_more_jobs_instead_of_larger_ones():
    few, many = (watch_lab(nodes=512, days=0.01, sizes_as_on=gpus)[0] for gpus in (None, 1024))
    assert max(job.gpus for job in many) <= 512 < max(job.gpus for job in few)
    assert len(many) > 2 * len(few)


def test_quiet_teams_go_and_come_back():
    _, requests = watch_lab(days=12, quiet=0.5, nodes=32)
    spells = ["".join("x" if asked[team, False] else " " for asked in requests) for team in lab.PROGRAMMES["language"]]
    assert any(len(spell.split()) > 1 for spell in spells)


def test_poisson_offers_the_load_asked_for():
    jobs = lab.poisson_jobs(lab.Habits(seed=1, cluster_gpus=1024, node_gpus=8), load=0.6, until=400 * DAY)
    assert sum(job.gpus * job.duration for job in jobs) / (1024 * 400 * DAY) == pytest.approx(0.6, rel=0.07)


@pytest.mark.parametrize("policy", ["greedy", "cpsat", "priority"])
def test_a_seed_decides_the_run(policy):
    def outcome(seed):
        figures = run(policy=policy, seed=seed, nodes=16, days=0.5, warmup_days=0, epoch="1h", failures=4, drains=4)
        return figures.model_dump(exclude={"cpu_seconds", "planner_cpu_seconds"})

    assert outcome(1) == outcome(1) != outcome(2)


def test_shapes_and_segments():
    assert [shape(gpus, 8) for gpus in (3, 14, 64, 11)] == [(1, 3), (2, 7), (8, 8), (11, 1)]
    assert (shape(16, 8, nodes=4), shape(16, 4, nodes=2)) == ((4, 4), (4, 4))
    assert [segment_for(instances, 16) for instances in (3, 12, 16, 24, 48, 17)] == [3, 12, 16, 8, 16, 1]
