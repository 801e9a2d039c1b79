"""Saved clusters that were once planned wrongly, each with its right answer, and others of their kinds."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from gpuplan.api.adapters.slurm.read.partitions import JobDefaults, parse_partitions
from gpuplan.api.adapters.slurm.read.state import Site
from gpuplan.api.adapters.slurm.translate.observe import observe
from tests.slurm.saved import NOW, invoke, nodes, number, pending, planned, running, snapshot, starts, state

FOLDER = Path(__file__).parent / "faults"
# The jobs that start, those that are stopped, and the reason of each wait.
ANSWERS = {
    "config-line-taken-out": ([], [], {}),
    "cpu-job-in-the-way": ([], [], {"96": "protected"}),
    "fabrics-not-joined": ([], [], {"1": "impossible"}),
    "gpu-job-behind-cpu-jobs": ([], [], {"41": "promised"}),
    "mig-slices": (["1", "2"], [], {}),
    "qos-priority": (["2"], [], {"1": "protected"}),
    "shards-in-scontrol-text": ([], [], {"22": "protected"}),
    "spare-without-reclaim": ([], [], {"65": "promised"}),
    "standby-qos": (["2"], ["1"], {}),
    "start-on-completing-node": (["33"], [], {}),
    "users-under-root": (["3"], ["2"], {}),
}


def plan_of(name, tmp_path):
    files = {path.stem.replace("slurm", "config"): path.read_bytes() for path in (FOLDER / name).iterdir()}
    return planned(tmp_path, "--min-runtime", "4h", **files)


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.iterdir()))
def test_right_answer(name, tmp_path):
    plan = plan_of(name, tmp_path)
    waits = {wait.job: wait.reason for wait in plan.wait}
    assert (list(starts(plan)), [victim.job for victim in plan.preempt], waits) == ANSWERS[name]


def test_a_node_in_an_epilog_is_taken_last_and_waited_for(tmp_path):
    assert starts(plan_of("start-on-completing-node", tmp_path))["33"] != ["n1"]
    (start,) = planned(tmp_path, nodes=nodes("n1", state=["IDLE", "COMPLETING"]), jobs=[pending()]).start
    assert start.after == ["epilog@n1"]


def test_a_mig_slice_costs_its_part_of_a_gpu_also_beside_whole_ones_and_under_a_weight(tmp_path):
    assert plan_of("mig-slices", tmp_path).costs == pytest.approx({"1": 1 / 7, "2": 1})
    mixed = nodes("n1", gres="gpu:a100:2,gpu:a100_3g.20gb:4")
    jobs = [
        running(job, "n1", tres_per_node="gres/gpu:1", gres_detail=[f"gpu:{kind}:1(IDX:{job})"])
        for job, kind in ((1, "a100"), (2, "a100_3g.20gb"))
    ]
    for weights, costs in (
        ("cpu=1", (1, 3 / 7)),
        ("gres/gpu=7", (7, 3)),
        ("gres/gpu:a100_3g.20gb=2,gres/gpu=1", (1, 3)),
    ):
        plan = planned(tmp_path, nodes=mixed, jobs=jobs, partitions=f"PartitionName=nvl TRESBillingWeights={weights}")
        assert tuple(plan.costs.values()) == pytest.approx(costs), weights


@pytest.mark.parametrize("used", ["", "gpu:0,shard:9", "cpu=2,gres/shard=9", "shard:l4:9(8/8,1/8,0/8)"])
def test_gpus_that_carry_shards_are_busy_whatever_the_node_reports(tmp_path, used):
    holder = running(1, "n1", tres_per_node="gres/shard:9", gres_detail=["shard:l4:9"])
    jobs = [holder, pending(2, tres_per_node="gres/gpu:2"), pending(3, tres_per_node="gres/gpu:1")]
    assert list(starts(planned(tmp_path, nodes=nodes("n1", gres="gpu:3,shard:24", gres_used=used), jobs=jobs))) == ["3"]


@pytest.mark.parametrize(
    "topology",
    [
        "SwitchName=s0 Nodes=n1\nSwitchName=s1 Nodes=n[2-3]\nSwitchName=s2 Nodes=n4\nSwitchName=up Switches=s0,s2",
        "- topology: t\n  tree:\n    switches:\n    - {switch: up, children: 's[0,2]'}\n    - {switch: s0, nodes: n1}\n"
        "    - {switch: s1, nodes: 'n[2-3]'}\n    - {switch: s2, nodes: n4}",
    ],
)
def test_gangs_span_only_switches_that_are_joined(tmp_path, topology):
    jobs = [pending(1, node_count=2), pending(2, node_count=2), pending(3, node_count=3)]
    plan = planned(tmp_path, nodes=nodes("n[1-4]"), jobs=jobs, topology=topology)
    assert sorted(starts(plan).values()) == [["n1", "n4"], ["n2", "n3"]]
    assert [wait.reason for wait in plan.wait] == ["impossible"]


def test_a_qos_scales_the_charge_and_only_one_that_yields_to_ordinary_work_loses_its_protection(tmp_path):
    qos = "Name|Priority|Preempt|UsageFactor|PreemptExemptTime\n"
    qos += "high|9|normal|2.5|\nnormal|0|low,lent|1|\nlow|0||0.5|\nlent|0||0.5|00:20:00"
    jobs = [running(job, f"n{job}", qos=name) for job, name in enumerate(("high", "normal", "low", "lent"), 1)]
    assert [job.min_runtime for job in snapshot(tmp_path, "--min-runtime", "1h", jobs=jobs, qos=qos).jobs] == [
        3600,
        3600,
        0,
        1200,
    ]
    assert planned(tmp_path, jobs=jobs, qos=qos).costs == {"1": 10, "2": 4, "4": 2}


@pytest.mark.parametrize(
    ("asked", "amounts"),
    [
        ({}, (8, 30)),
        ({"flags": ["EXACT_MEMORY_REQUESTED"], "memory_per_node": 1024, "memory_per_tres": "gpu:15360"}, (8, 1)),
        ({"flags": ["EXACT_CPU_COUNT_REQUESTED"], "cpus_per_task": 1, "memory_per_cpu": 1024}, (1, 30)),
        ({"cpus_per_tres": "gres/gpu:3", "memory_per_tres": "gres/gpu:2048"}, (6, 4)),
    ],
)
def test_the_partitions_defaults_for_each_gpu_come_before_the_clusters_and_after_the_jobs_own(asked, amounts):
    site = Site(partitions=parse_partitions("PartitionName=nvl JobDefaults=DefCpuPerGPU=4"), counts_memory=True)
    site = replace(site, job_defaults=JobDefaults.parse("DefCpuPerGPU=2,DefMemPerGPU=15360"))
    (job,) = observe(state(nodes(), [pending(tres_per_node="gres/gpu:2", **asked)], site), adopt=False).jobs
    assert (job.cpus_per_instance, job.memory_gib_per_instance) == amounts


def test_a_date_behind_a_cpu_job_is_the_end_of_its_limit(tmp_path):
    cpu = running(1, "n1", tres_per_node="", gres_detail=[], admin_comment="", cpus=12, time_limit=number(10))
    (wait,) = (plan := planned(tmp_path, nodes=nodes("n1"), jobs=[cpu, pending(2, cpus=8)])).wait
    assert wait.reservation.start_by - plan.now == timedelta(minutes=9)


ENDED = {"end_time": number(NOW - 1)}
EARLIER = [
    running(1, "n1", job_state=["COMPLETED"], **ENDED),
    running(2, "n1", job_state=["FAILED"], **ENDED),
    running(3, "n2", name="train"),
    running(4, "n3", job_state=["COMPLETED", "COMPLETING"], **ENDED),
    running(5, "n1", job_state=["COMPLETED"], array_job_id=6, array_task_id=number(0), **ENDED),
    running(6, "n4", array_job_id=6, array_task_id=number(1)),
]


@pytest.mark.parametrize(
    ("dependency", "waits"),
    [
        *(
            (text, False)
            for text in ("afterok:1", "afterany:2", "afternotok:2", "after:3", "afterok:6_0", "afterok:3?afterok:1")
        ),
        *(
            (text, True)
            for text in ("afterok:2", "afternotok:1", "afterany:3", "afterok:4", "afterok:6_*", "afterok:99")
        ),
        *(
            (text, True)
            for text in ("afterok:1,afterok:3", "after:3+5", "singleton", "afterburstbuffer:1", "afterok:1(failed)")
        ),
    ],
)
def test_a_dependency_is_met_without_waiting_for_slurm_to_say_so(dependency, waits):
    last = pending(9, dependency=dependency.replace(",", "(unfulfilled),"), name="train")
    assert ("9" not in observe(state(nodes(), [*EARLIER, last]), adopt=False).by_id) == waits


def test_the_site_says_which_settings_an_owner_may_choose(tmp_path):
    jobs = [pending(comment="min_runtime=8h priority=3 preempts=false", extra="signal=USR1@900")]
    options = "--min-runtime", "1h", "--owner-settings"
    (job,) = snapshot(tmp_path, *options, "priority,Checkpoint-Every", jobs=jobs).jobs
    assert (job.min_runtime, job.priority, job.preempts, job.notice) == (3600, 3, True, 0)
    assert (
        "Jobs set min_runtime, preempts, priority,"
        in invoke(tmp_path, *options, "none", nodes=nodes(), jobs=jobs).stderr
    )
    assert "'budget' is no setting" in invoke(tmp_path, *options, "budget", nodes=nodes()).stderr


def test_an_owner_cannot_forge_the_adapters_notes():
    (job,) = state(nodes(), [pending(comment="mine gpuplan-notes=tasks=9;pinned=n1;signal=USR1@9")]).jobs
    assert (job.comment, job.notes) == ("mine", ("signal=USR1@9",))


@pytest.mark.parametrize(("topology", "size"), [("", 6), ("BlockName=a Nodes=n[1-4]\nBlockName=b Nodes=n[5-8]", 4)])
def test_a_range_of_nodes_starts_at_the_largest_size_that_fits(tmp_path, topology, size):
    jobs = [running(1, "n[1-2]"), pending(2, node_count=2, max_nodes=8)]
    assert len(starts(planned(tmp_path, jobs=jobs, topology=topology))["2"]) == size
