"""What a snapshot makes of Slurm's jobs."""

from datetime import UTC, datetime

import pytest

from tests.slurm.saved import NOW, allowed, invoke, nodes, number, pending, running, snapshot

BLOCKS = "BlockName=a Nodes=n[1-4]\nBlockName=b Nodes=n[5-8]\nBlockName=c Nodes=n[9-12]\nBlockSizes=4\n"
IN_SEGMENTS = {"node_count": 4, "extra": "segment=2", "tres_per_node": ""}


@pytest.mark.parametrize(
    ("asked", "instances", "gpus"),
    [
        ({"tres_per_node": "gres:gpu:2", "node_count": 3}, 3, 2),
        ({"tres_per_node": "gres/gpu"}, 1, 1),
        ({"tres_per_node": "gres/gpu:gb200:2,gres/gpu:2"}, 1, 2),
        ({"tres_per_job": "gres/gpu:8"}, 2, 4),
        ({"tres_per_job": "gres/gpu:6"}, 2, 3),
        ({"tres_per_job": "gres/gpu:7"}, 2, 4),
        ({"tres_per_job": "gres/gpu:8", "node_count": 4}, 4, 2),
        ({"tres_per_job": "gres/gpu:8", "tres_per_node": "gres/gpu:2"}, 4, 2),
        ({"tres_per_task": "cpu=2,gres/gpu=3", "tasks": 3}, 3, 3),
        ({"tres_per_task": "gres/gpu=1", "tasks": 8, "tasks_per_node": 2}, 4, 2),
        ({"tres_per_socket": "gres/gpu:2", "sockets_per_node": 2}, 1, 4),
        ({"tres_per_job": "gres/gpu:4", "cpus_per_tres": "gres/gpu:8"}, 2, 2),
        ({"tres_per_job": "gres/gpu:4", "memory_per_tres": "gres/gpu:40000"}, 4, 1),
        ({"tres_per_job": "gres/gpu:4", "cpus_per_tres": "gres/gpu:8", "extra": "one_node"}, 1, 4),
        ({"tres_per_job": "gres/gpu:4", "cpus_per_tres": "gres/gpu:99"}, 1, 4),
        ({"tasks_per_tres": 2, "tasks": 16}, 2, 4),
        ({"tres_per_node": "gres/gpu:1", "shared": ["none"]}, 1, 4),
    ],
)
def test_each_way_of_asking_for_gpus_gives_a_gang(tmp_path, asked, instances, gpus):
    (job,) = snapshot(tmp_path, jobs=[pending(**{"tres_per_node": ""} | asked)]).jobs
    assert (job.instances, job.gpus_per_instance, job.distinct_nodes) == (instances, gpus, instances > 1)


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("min_runtime=1h30m priority=2", (5400, 2, True)),
        ('{"min_runtime": 600, "resumable": false, "note": "x"}', (600, 0, False)),
        ("{min_runtime:2h}", (7200, 0, True)),
        ("ablation 3, min-runtime=01:00:00; resumable=no", (3600, 0, False)),
        ("priority: high, says Kim. budget=blue", (0, 0, True)),
        ("[1, 2]", (0, 0, True)),
    ],
)
def test_the_comment_gives_settings_but_never_the_budget(tmp_path, comment, expected):
    (job,) = snapshot(tmp_path, jobs=[pending(comment=comment)]).jobs
    assert (job.min_runtime, job.priority, job.resumable, job.budget) == (*expected, "red")


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"comment": "min_runtime=soon"}, "min_runtime='soon'"),
        ({"tres_per_node": "", "tres_per_job": "gres/gpu:a:1,gres/gpu:b:1"}, "several types"),
        ({"shared": ["topo"]}, "--exclusive=topo"),
        ({"exclusive": "TOPO"}, "--exclusive=topo"),
        ({"required_switches": 1}, "--switches"),
        ({"minimum_switches": 1}, "--switches"),
        ({"features": "[a*1&b*1]"}, "--constraint"),
        ({"node_count": 2, "required_nodes": "n1"}, "--nodelist"),
        ({"node_count": 6, "extra": "segment=6"}, "larger than its block size"),
        ({"node_count": 6, "comment": "segment=2"}, "with --segment"),
        (IN_SEGMENTS | {"tres_per_task": "gres/gpu=1", "tasks": 16}, "--gpus-per-node"),
        (IN_SEGMENTS | {"tres_per_job": "gres/gpu:14"}, "--gpus-per-node"),
        ({"node_count": 2_000_000}, "instances"),
    ],
)
def test_what_cannot_be_expressed_is_left_out_with_its_reason(tmp_path, asked, words):
    result = invoke(tmp_path, nodes=nodes(), topology=BLOCKS, jobs=[pending(1, **asked), pending(2)])
    assert result.exit_code == 0
    assert "1 is left out" in result.stderr
    assert words in result.stderr
    assert ('"id": "1"' in result.stdout, '"id": "2"' in result.stdout) == (False, True)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, "n1 n2 n3"),
        ({"partition": "nvl,big"}, "n1 n2 n3 n4"),
        ({"partition": "big,nvl", "node_count": 2}, "n1 n2 n3"),
        ({"features": "ib&(old|new)"}, "n1 n2"),
        ({"features": "old|new&ib"}, "n1 n2"),
        ({"excluded_nodes": "n[1,3]"}, "n2"),
        ({"required_nodes": "n3"}, "n3"),
    ],
)
def test_partitions_constraints_and_lists_choose_the_nodes(tmp_path, asked, expected):
    cluster = nodes("n1", features=["ib", "old"]) + nodes("n2", features="ib,new") + nodes("n3", features=["old"])
    seen = snapshot(tmp_path, nodes=cluster + nodes("n4", partitions=["big"]), jobs=[pending(**asked)])
    assert allowed(seen, seen.jobs[0]) == expected.split()


def test_a_job_that_fits_a_block_is_one_segment_and_a_larger_one_gets_the_freest_blocks(tmp_path):
    asks = [pending(1, node_count=3), pending(2, node_count=7), pending(3, node_count=8, segment_size=2)]
    theirs = running(9, "n[5-6]", admin_comment="")
    seen = snapshot(tmp_path, nodes=nodes("n[1-12]"), topology=BLOCKS, jobs=[*asks, theirs])
    small, wide, segmented = seen.jobs[:3]
    assert (small.segment, wide.segment, segmented.segment) == (3, None, 2)
    assert allowed(seen, wide) == ["n1", "n2", "n3", "n4", "n9", "n10", "n11", "n12"]


def test_where_funded_work_must_go_the_planner_chooses_the_blocks(tmp_path):
    jobs = [pending(1, node_count=6), running(2, "n[1-12]", comment="min_runtime=10s")]
    seen = snapshot(tmp_path, nodes=nodes("n[1-12]"), topology=BLOCKS, jobs=jobs)
    assert (seen.jobs[1].segment, len(allowed(seen, seen.jobs[1]))) == (3, 12)


def test_a_promise_keeps_its_blocks(tmp_path):
    stamp = 'room: x gpuplan={"version":1,"nodes":"n[5-11]","start_by":"2026-09-21T15:00:00Z"}'
    seen = snapshot(
        tmp_path, nodes=nodes("n[1-12]"), topology=BLOCKS, jobs=[pending(node_count=7, admin_comment=stamp)]
    )
    (job,) = seen.jobs
    assert set(job.reservation.nodes) < set(allowed(seen, job))


def test_holds_and_dependencies_are_left_alone_and_a_begin_time_is_kept(tmp_path):
    jobs = [
        pending(1, state_reason="JobHeldAdmin"),
        pending(2, extra="segment=1 held_by_owner"),
        pending(3, dependency="afterok:9(unfulfilled)"),
        pending(4, admin_comment=""),
        pending(5, admin_comment="", comment="min_runtime=1h"),
        pending(6, eligible_time=number(NOW + 90)),
    ]
    seen = snapshot(tmp_path, jobs=jobs)
    assert {job.id: job.not_before for job in seen.jobs} == {"5": None, "6": datetime.fromtimestamp(NOW + 90, UTC)}


def test_an_array_is_spelled_out_as_far_as_its_limit_and_the_cluster_allow(tmp_path):
    limited = {"array_job_id": number(1), "array_max_tasks": number(3)}
    jobs = [
        running(2, "n1", array_job_id=number(1), array_task_id=number(0)),
        pending(1, array_task_string="3-30:3%3", **limited),
        pending(7, array_job_id=number(7), array_task_string="0-999999"),
        pending(8, array_job_id=number(8), array_task_string="1,13,1..."),
    ]
    ids = [job.id for job in snapshot(tmp_path, jobs=jobs).jobs]
    assert ids == ["1_0", "1_3", "1_6", *(f"7_{task}" for task in range(16)), "8_1", "8_13"]


def test_other_peoples_work_keeps_what_it_holds(tmp_path):
    plain = running(2, "n2", tres_per_node="", gres_detail=[], admin_comment="", cpus=6, memory_per_node=1024)
    uneven = running(3, "n[3-4]", admin_comment="", gres_detail=["gpu:4(IDX:0-3)", "gpu:2(IDX:0,3)"])
    hidden = nodes("n5", gres_used="gpu:gb200:1(IDX:0),shard:(null):3(0/8,2/8,1/8,0/8)")
    seen = snapshot(tmp_path, nodes=nodes("n[1-4]") + hidden, jobs=[pending(), plain, uneven])
    assert (seen.nodes[1].cpus, seen.jobs[1].cpus_per_instance, seen.jobs[1].memory_gib_per_instance) == (16, 6, 1)
    held = [(job.gpus_per_instance, job.run.nodes, job.budget, job.run.protected_until.year) for job in seen.jobs[1:]]
    assert held == [(0, ["n2"], None, 2200), (2, ["n3", "n3", "n4"], None, 2200), (3, ["n5"], None, 2200)]


@pytest.mark.parametrize(
    "version",
    [
        {"job_state": "RUNNING", "start_time": NOW - 60, "tres_per_node": "gres:gpu:4"},
        {"job_state": ["RUNNING"], "start_time": number(NOW - 60), "tres_per_node": "gres/gpu:4"},
    ],
    ids=["23.02", "23.11"],
)
def test_a_run_on_slurm_23_holds_the_memory_that_it_was_given(tmp_path, version):
    # Six cores of two threads, one thread of each in use: 12 CPUs, and memory for 6.
    given = {"nodes": "n2", "allocated_nodes": [{"nodename": "n2", "cpus_used": 0, "memory_allocated": 6 * 4096}]}
    asked = {"cpus": number(12), "memory_per_cpu": number(4096), "threads_per_core": number(1)}
    (job,) = snapshot(tmp_path, jobs=[running(1, "n2", job_resources=given, **asked, **version)]).jobs
    assert (job.gpus_per_instance, job.cpus_per_instance, job.memory_gib_per_instance) == (4, 12, 24)
    assert job.run.started_at == datetime.fromtimestamp(NOW - 60, UTC)


def test_an_exiting_job_is_stopping_and_a_finished_one_is_gone(tmp_path):
    exiting = running(1, "n2", job_state=["CANCELLED", "COMPLETING"], gres_detail=[])
    (job,) = snapshot(tmp_path, jobs=[exiting, running(2, "n1", job_state="COMPLETED")]).jobs
    assert (job.gpus_per_instance, job.run.nodes, job.run.stopping) == (4, ["n2"], True)


def test_every_gpu_job_is_shown_until_one_has_been_handed_over(tmp_path):
    jobs = [running(1, "n1", admin_comment=""), pending(2, admin_comment="", state_reason="Priority", priority=5)]
    assert [job.budget for job in snapshot(tmp_path, jobs=jobs).jobs] == ["red", "red"]
    assert [job.budget for job in snapshot(tmp_path, "--no-adopt", jobs=jobs).jobs] == [None]
