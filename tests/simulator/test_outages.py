import pytest

from gpuplan.scenarios.simulator.workload.settings import BASELINES
from tests.simulator.helpers import run, simulation


@pytest.mark.parametrize("workload", ["lab", "racks"])
@pytest.mark.parametrize("policy", ["greedy", "cpsat", *BASELINES])
def test_every_policy_lives_through_a_bad_day(policy, workload):
    trouble = {"failures": 12, "drains": 12, "repair": "1h", "non_resumable": 0.2, "migratable": 0.5}
    sim = simulation(workload=workload, policy=policy, nodes=36, days=1, warmup_days=0, epoch="1h", **trouble)

    def books_balance(sim):
        cluster = sim.cluster
        held = sum(
            len(t.nodes) * t.spec.parts[0].gpus_per_instance for t in (cluster.running | cluster.pending).values()
        )
        assert held == (cluster.size - cluster.free).sum() == sim.meter.busy + sim.meter.half_started
        assert not any(cluster.tenants[at] for at, node in enumerate(cluster.nodes) if node.state == "down")

    figures = sim.run(books_balance).figures
    assert figures.failed_runs > 0 and figures.drains > 0 and figures.finished > 0
    assert 0 < figures.goodput < figures.occupancy <= 1


@pytest.mark.parametrize("epoch", ["5m", "events"])
@pytest.mark.parametrize(("policy", "hours"), [("greedy", 2), ("fifo", 10)])
def test_a_drain_waits_for_protection_or_under_fifo_for_the_job(policy, hours, epoch):
    sim = simulation("a,t,0,10h,8", nodes=1, policy=policy, min_runtime="2h", epoch=epoch, repair="3h")
    for now in sim.epochs():
        if sim.cluster.pending and now == 0:
            sim.scheduler.decide()
            sim.cluster.drain(0)
    assert list(sim.meter.series["drain"]) == [hours * 3600]
    assert sim.meter.counts["finished"] == 1


def test_a_node_under_repair_is_not_counted_as_idle():
    figures = run("a,t,0,5d,8", nodes=1, policy="fifo", epoch="events", failures=2, repair="2h")
    assert figures.failed_runs > 3 and figures.occupancy == 1
    assert figures.days * 24 == pytest.approx(5 * 24 + figures.failed_runs * (2 + 5 / 60))
