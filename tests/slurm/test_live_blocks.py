"""Whatever the snapshot allows a job, real Slurm's block rules accept."""

import random
from dataclasses import replace
from itertools import islice

import pytest

from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.slurm.read.records import JobRecord
from gpuplan.api.adapters.slurm.translate.observe import observe
from tests.slurm.lab import Lab

pytestmark = pytest.mark.slurm
BLOCKS, SIZE = 7, 4
ALL = {f"n{number}" for number in range(1, BLOCKS * SIZE + 1)}


def accepted(lab, nodes, segment=0):
    options = f"-N{len(nodes)} --gres=gpu:4 --exclude={','.join(ALL - set(nodes))}" + f" --segment={segment}" * bool(
        segment
    )
    return lab.call(f"sbatch --test-only {options} --wrap true").returncode == 0


def random_placement(job, nodes, rng):
    """Any that keeps the snapshot's rules, and as scattered as chance makes it."""
    allowed = [node for node in nodes if node.state == "up" and job.node_selector.keys() <= node.labels.keys()]
    rng.shuffle(allowed)
    segments, filling = [], {}
    for node in allowed:
        filling.setdefault(node.domain, []).append(node.id)
        if len(filling[node.domain]) == (job.segment or 1):
            segments += filling.pop(node.domain)
    return segments[: job.instances] if len(segments) >= job.instances else None


def cases(state, rng):
    """Jobs of every size, among drained nodes and funded work that differ each time."""
    while True:
        closed, busy = rng.sample(sorted(ALL), rng.randrange(5)), rng.sample(sorted(ALL), rng.choice((0, 6, 20)))
        nodes = [node._replace(state=("DRAIN",)) if node.name in closed else node for node in state.nodes]
        common = {"partition": "nvl", "account": "red", "tres_per_node": "gres/gpu:4", "comment": "min_runtime=1"}
        running = [
            JobRecord(job_id=100 + n, job_state=["RUNNING"], nodes=node, **common) for n, node in enumerate(busy)
        ]
        size = rng.randint(2, 20)
        segment = rng.choice([0, 0, 0, *(s for s in (2, 3, 4) if size % s == 0)])
        asked = JobRecord(job_id=1, job_state=["PENDING"], node_count=size, notes=(f"segment={segment}",), **common)
        seen = observe(replace(state, nodes=nodes, jobs=[*running, asked]), adopt=True)
        if "1" in seen.by_id and (placement := random_placement(seen.by_id["1"], seen.nodes, rng)):
            yield placement, segment


@pytest.mark.parametrize("block_sizes", ["4", "4,8", "4,16", "4,8,16", "2,4,8"])
def test_slurm_accepts_every_placement_that_the_snapshot_allows(needs_slurm, tmp_path, block_sizes):
    with Lab(tmp_path, blocks=BLOCKS, size=SIZE, block_sizes=block_sizes, planner=False) as lab:
        assert not accepted(lab, ["n1", "n5", "n9", "n13", "n17"])
        tried = list(islice(cases(Slurm(lab.prefix).state(), random.Random(block_sizes)), 120))
        assert [case for case in tried if not accepted(lab, *case)] == []
    assert sum(len(nodes) > SIZE and not segment for nodes, segment in tried) > 25
