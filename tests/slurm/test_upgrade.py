"""What the first release wrote on jobs is read as it was meant."""

from datetime import UTC, datetime

from gpuplan.api.adapters.slurm.jobs.admin_comment import read_stamp
from gpuplan.api.adapters.slurm.translate.observe import observe
from tests.slurm.saved import NOW, allowed, nodes, pending, running, state

# As that release's code encoded them. NOW is 14:13:20.
STAMPS = {
    "running": 'running: Protected until then. gpuplan={"version":1,"phase":"running","since":"2026-09-21T14:13:10Z",'
    '"protected_until":"2026-09-21T15:13:20Z","submitted":1789990000,"excluded":""}',
    "promised": 'reserved: It is promised n2. gpuplan={"version":1,"nodes":"n[2-3]","start_by":"2026-09-21T15:13:20Z",'
    '"submitted":1789990000,"earlier":"ticket 7"}',
    "failed": 'launch_failed: x gpuplan={"version":1,"failures":2,"not_before":"2026-09-21T14:13:30Z",'
    '"submitted":1789990000}',
    "starting": 'starting:  gpuplan={"version":1,"phase":"starting","since":"2026-09-21T14:13:10Z","nodes":"n4",'
    '"protected_until":"2026-09-21T15:13:20Z","submitted":1789990000,"excluded":"n8"}',
    "stopping": 'reclaimed: y gpuplan={"version":1,"phase":"stopping","since":"2026-09-21T14:13:10Z",'
    '"protected_until":"2026-09-21T14:13:10Z","submitted":1789990000,"excluded":""}',
}


def at(offset):
    return datetime.fromtimestamp(NOW + offset, UTC)


def test_each_stamp_is_written_again_as_it_was():
    assert [read_stamp(text).encode() for text in STAMPS.values()] == list(STAMPS.values())


def test_protection_dates_back_offs_and_half_done_steps_carry_over():
    jobs = [
        running(1, "n1", admin_comment=STAMPS["running"]),
        pending(2, admin_comment=STAMPS["promised"], node_count=2),
        pending(3, admin_comment=STAMPS["failed"]),
        pending(4, admin_comment=STAMPS["starting"], priority=5, excluded_nodes="n[1-3,5-8]"),
        running(5, "n5", admin_comment=STAMPS["stopping"]),
    ]
    seen = observe(state(nodes(), jobs), adopt=False)
    snapshot = seen.snapshot()
    job = {job.id: job for job in snapshot.jobs}

    assert {one.submitted_at for one in snapshot.jobs} == {at(-10_000)}
    assert job["1"].run.protected_until == at(3600)
    assert (job["2"].reservation.start_by, job["2"].reservation.nodes) == (at(3600), ["n2", "n3"])
    assert job["3"].not_before == at(10)
    assert (seen.launching, job["4"].reservation.nodes, len(allowed(snapshot, job["4"]))) == ({"4"}, ["n4"], 7)
    assert seen.mark("5").stops(job["5"])
