"""Heterogeneous jobs, generic resources, shards, several partitions and segments, as they are planned."""

from collections import Counter

import pytest

from tests.slurm.saved import nodes, number, pending, planned, running, snapshot, starts

SPARE = "min_runtime=0"
SHARDED = "gpu:nvidia_a100-pcie-40gb:2(S:0),shard:nvidia_a100-pcie-40gb:16(S:0)"
FOUR_BLOCKS = "\n".join(f"BlockName=b{b} Nodes=n[{4 * b + 1}-{4 * b + 4}]" for b in range(4)) + "\nBlockSizes=4,8"


def component(record, offset):
    return record | {"job_id": 10 + offset, "het_job_id": number(10), "het_job_offset": number(offset)}


def test_a_heterogeneous_job_is_one_gang_of_roles_on_nodes_of_their_own(tmp_path):
    launcher = pending(partition="cpu", tres_per_node="", admin_comment="", priority=1, cpus=2, time_limit=number(20))
    parts = [launcher, pending(tres_per_node="gres/gpu:1"), pending(tres_per_node="gres/gpu:2", node_count=2)]
    files = {"nodes": nodes("n[1-3]") + nodes("c1", gres="", partitions=["cpu"])}
    files["jobs"] = [component(part, offset) for offset, part in enumerate(parts)]
    (job,) = snapshot(tmp_path, **files).jobs
    assert [(role.instances, role.gpus_per_instance) for role in job.roles] == [(1, 0), (1, 1), (2, 2)]
    assert (job.id, job.time_limit) == ("10", 1200)
    assert starts(planned(tmp_path, **files)) == {"10": ["c1", "n1", "n2", "n3"]}


def test_a_running_heterogeneous_job_stops_whole(tmp_path):
    parts = [component(running(0, node, comment=SPARE), offset) for offset, node in enumerate(("n1", "n2"))]
    plan = planned(tmp_path, nodes=nodes("n[1-2]"), jobs=[*parts, pending(1, account="blue")])
    assert [victim.job for victim in plan.preempt] == ["10"]


def test_scratch_space_is_counted_with_what_other_jobs_hold(tmp_path):
    theirs = running(9, "n1", tres_per_node="gres/tmp:30G", gres_detail=[f"tmp(CNT:{30 << 30})"], admin_comment="")
    asks = [pending(job, tres_per_node="gres/gpu:1,gres/tmp:30G") for job in (1, 2, 3)]
    files = {"nodes": nodes("n1", gres="gpu:4,tmp:100G") + nodes("n2"), "jobs": [theirs, *asks]}
    assert snapshot(tmp_path, **files).nodes[0].resources == {"tmp": 100 * 1024}
    assert starts(planned(tmp_path, **files)) == {"1": ["n1"], "2": ["n1"]}


def test_a_resource_that_is_not_used_up_only_chooses_nodes(tmp_path):
    cluster = nodes("n1", gres="gpu:4,gpumem:no_consume:40G") + nodes("n2", gres="gpu:4,gpumem:no_consume:80G")
    jobs = [pending(job, tres_per_node="gres/gpu:1,gres/gpumem:60G") for job in (1, 2)]
    assert starts(planned(tmp_path, nodes=cluster, jobs=jobs)) == {"1": ["n2"], "2": ["n2"]}


@pytest.mark.parametrize(
    ("asks", "started"),
    [(["a40:2"], 1), (["a40:2", "a40:2"], 1), (["a40:3", "t4:1"], 2), (["t4:2"], 0), (["a40:1,gres/gpu:t4:1"], 1)],
)
def test_each_type_on_a_node_with_two_is_counted_apart(tmp_path, asks, started):
    jobs = [pending(job, tres_per_node=f"gres/gpu:{ask}") for job, ask in enumerate(asks, 1)]
    assert len(planned(tmp_path, nodes=nodes("n1", gres="gpu:t4:1,gpu:a40:3"), jobs=jobs).start) == started


def sharing(job, shards):
    return running(job, "n1", tres_per_node=f"gres/shard:{shards}", gres_detail=[f"shard:x:{shards}({shards}/8,0/8)"])


def test_gpus_that_carry_shards_are_not_given_out_whole_but_take_more_shards(tmp_path):
    cluster = nodes(
        "n1", gres=SHARDED, gres_used="gpu:nvidia_a100-pcie-40gb:0(IDX:N/A),shard:nvidia_a100-pcie-40gb:5(3/8,2/8)"
    )
    asks = [pending(job, tres_per_node=f"gres/{ask}") for job, ask in enumerate(("gpu:1", "shard:7", "shard:6"), 3)]
    assert starts(planned(tmp_path, nodes=cluster, jobs=[sharing(1, 3), sharing(2, 2), *asks])) == {"5": ["n1"]}


def test_no_gpu_is_given_out_both_whole_and_in_shards(tmp_path):
    jobs = [
        pending(1, tres_per_node="gres/gpu:2"),
        pending(2, tres_per_node="gres/shard:2"),
        pending(3, tres_per_node="gres/shard:2"),
    ]
    assert len(planned(tmp_path, nodes=nodes("n1", gres=SHARDED), jobs=jobs).start) == 1
    alone = snapshot(tmp_path, nodes=nodes("n1", gres=SHARDED), jobs=jobs[1:])
    assert [(job.gpus, job.resources_per_instance) for job in alone.jobs[:2]] == [(0, {"shard": 2})] * 2
    assert len(planned(tmp_path, nodes=nodes("n1", gres=SHARDED), jobs=jobs[1:]).start) == 2


@pytest.mark.parametrize("topology", [{}, {"topology": "BlockName=a Nodes=n[1-3]\nBlockName=b Nodes=m[1-3]"}])
def test_a_gang_starts_in_whichever_of_its_partitions_has_room_and_never_across_two(tmp_path, topology):
    cluster = nodes("n[1-3]") + nodes("m[1-3]", partitions=["public"])
    gang = pending(1, partition="nvl,public", node_count=2)
    plan = planned(tmp_path, nodes=cluster, jobs=[running(9, "n[1-2]"), running(8, "m1"), gang], **topology)
    assert (starts(plan), plan.preempt) == ({"1": ["m2", "m3"]}, [])
    assert not planned(
        tmp_path, nodes=cluster, jobs=[running(9, "n[1-2]"), running(8, "m[1-2]"), gang], **topology
    ).start


def test_two_gangs_take_two_idle_partitions_at_once(tmp_path):
    cluster = nodes("n[1-2]") + nodes("m[1-2]", partitions=["public"])
    plan = planned(tmp_path, nodes=cluster, jobs=[pending(job, partition="nvl,public", node_count=2) for job in (1, 2)])
    assert sorted(starts(plan).values()) == [["m1", "m2"], ["n1", "n2"]]


@pytest.mark.parametrize("closed", ["MaxTime=00:10:00", "AllowAccounts=blue", "DenyQos=normal", "State=DOWN"])
def test_a_partition_that_would_refuse_a_job_is_passed_over(tmp_path, closed):
    cluster = nodes("n1") + nodes("m1", partitions=["public"])
    jobs = [pending(job, partition="nvl,public", time_limit=number(60)) for job in (1, 2)]
    assert starts(planned(tmp_path, nodes=cluster, jobs=jobs, partitions=f"PartitionName=nvl {closed}")) == {
        "1": ["m1"]
    }


def blocks_used(tmp_path, flags, busy):
    gang = pending(1, node_count=6, segment_size=2, flags=flags)
    plan = planned(tmp_path, nodes=nodes("n[1-16]"), topology=FOUR_BLOCKS, jobs=[gang, running(2, busy)])
    return Counter((int(node[1:]) - 1) // 4 for start in plan.start for node in start.nodes)


def test_spread_segments_lie_in_a_block_each(tmp_path):
    assert blocks_used(tmp_path, ["SPREAD_SEGMENTS"], "n[13-16]") == {0: 2, 1: 2, 2: 2}


def test_consolidated_segments_lie_in_one_aggregate(tmp_path):
    assert blocks_used(tmp_path, ["CONSOLIDATE_SEGMENTS"], "n[1-4,15-16]") == {2: 4, 3: 2}
    assert not blocks_used(tmp_path, ["CONSOLIDATE_SEGMENTS"], "n[1-4,13-16]")


def test_a_running_job_that_keeps_other_users_out_holds_its_whole_node(tmp_path):
    alone = running(1, "n1", gres_detail=["gpu:gb200:1(IDX:0)"], shared=["user"])
    assert not planned(tmp_path, nodes=nodes("n1"), jobs=[alone, pending(2, tres_per_node="gres/gpu:1")]).start
