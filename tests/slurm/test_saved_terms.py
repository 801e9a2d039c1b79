"""What plain job scripts get: protection, time limits, notice, prices, and their place in the queue."""

from datetime import UTC, datetime

import pytest

from tests.slurm.saved import NOW, invoke, nodes, number, pending, planned, running, snapshot, starts


def at(offset):
    return datetime.fromtimestamp(NOW + offset, UTC)


def test_the_default_protection_is_cut_by_the_time_limit_and_yields_to_the_comment(tmp_path):
    jobs = [running(1, "n1"), pending(2, time_limit=number(30)), pending(3, comment="min_runtime=0")]
    seen = snapshot(tmp_path, "--min-runtime", "2h", jobs=jobs)
    assert [(job.min_runtime, job.time_limit, job.user) for job in seen.jobs] == [
        (7200, None, "ann"),
        (1800, 1800, "ann"),
        (0, None, "ann"),
    ]
    assert {job.min_runtime for job in snapshot(tmp_path, jobs=jobs).jobs} == {0}


def test_a_bad_default_protection_is_refused(tmp_path):
    result = invoke(tmp_path, "--min-runtime", "soon", nodes=nodes())
    assert (result.exit_code, "'soon' is not a duration" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("asked", "notice"),
    [
        ({}, 0),
        ({"extra": "segment=1 signal=B:USR1@300"}, 300),
        ({"extra": "signal=10"}, 60),
        ({"extra": "signal=NONESUCH@60"}, 0),
        ({"submit_line": "sbatch --signal=R:TERM@90 train.sh"}, 90),
        ({"submit_line": "sbatch --wrap tool --signal=1@5"}, 0),
        ({"partition": "gentle"}, 120),
        ({"qos": "slow", "partition": "gentle", "extra": "signal=USR1@30"}, 600),
        ({"qos": "slow", "comment": "notice=1m"}, 60),
    ],
)
def test_notice_is_the_longest_of_the_signal_and_the_grace_times(tmp_path, asked, notice):
    site = {"partitions": "PartitionName=gentle GraceTime=120", "qos": "Name|GraceTime\nslow|00:10:00"}
    assert snapshot(tmp_path, jobs=[running(1, "n1", **asked)], **site).jobs[0].notice == notice


def test_a_job_queues_from_when_it_became_eligible_or_was_requeued_and_keeps_its_age(tmp_path):
    requeued = f'x: y gpuplan={{"version":1,"submitted":{NOW - 9000}}}'
    jobs = [pending(1), pending(2, eligible_time=number(NOW - 60)), pending(3, restart_cnt=1, admin_comment=requeued)]
    assert [(job.submitted_at, job.queued_at) for job in snapshot(tmp_path, jobs=jobs).jobs] == [
        (at(-600), at(-600)),
        (at(-600), at(-60)),
        (at(-9000), at(-600)),
    ]


def test_an_arrays_tasks_start_in_their_order(tmp_path):
    plan = planned(tmp_path, nodes=nodes("n[1-3]"), jobs=[pending(7, array_job_id=7, array_task_string="8-120")])
    assert set(starts(plan)) == {"7_8", "7_9", "7_10"}


def test_only_a_nice_that_no_owner_can_set_expedites(tmp_path):
    jobs = [pending(1, nice=-2_000_000_000), pending(2, nice=-100, comment="expedite=true priority=2000000000")]
    assert [job.expedite for job in snapshot(tmp_path, jobs=jobs).jobs] == [True, False]


def test_a_run_past_its_limit_is_exiting_unless_the_partition_allows_over_time(tmp_path):
    late = [running(1, "n1", time_limit=number(1), start_time=number(NOW - 90))]
    for setting, exiting in (("NONE", True), ("5", False), ("UNLIMITED", False)):
        seen = snapshot(tmp_path, jobs=late, partitions=f"PartitionName=nvl OverTimeLimit={setting}")
        assert seen.jobs[0].exiting(seen.now) == exiting


def test_without_reclaiming_short_jobs_fill_in_before_a_date_from_time_limits(tmp_path):
    theirs = running(1, "n1", time_limit=number(61))
    gang = pending(2, account="blue", node_count=2, time_limit=number(600))
    jobs = [theirs, gang, pending(3, time_limit=number(120)), pending(4, time_limit=number(30))]
    config = "{budgets: [{id: red, share: 1}, {id: blue, share: 9}], policy: {reclaim: false}}"
    plan = planned(tmp_path, nodes=nodes("n[1-2]"), jobs=jobs, config=config)
    assert starts(plan) == {"4": ["n2"]}
    assert next(wait for wait in plan.wait if wait.job == "2").reservation.start_by == at(3600)


def test_billing_weights_are_prices_and_the_policy_has_the_last_word(tmp_path):
    cluster = nodes("n1") + nodes("h1", gres="gpu:h100:8,tmp:2T", partitions=["hgx", "cheap"])
    partitions = (
        "PartitionName=nvl TRESBillingWeights=CPU=1.0,Mem=0.25G,GRES/gpu=2,GRES/gpu:gb200=3\n"
        "PartitionName=hgx TRESBillingWeights=gres/gpu=2,gres/tmp=1G\n"
        "PartitionName=cheap TRESBillingWeights=gres/gpu=0.5\n"
    )
    prices = snapshot(tmp_path, nodes=cluster, partitions=partitions).policy.prices
    assert prices == {"gb200": 5, "h100": 2, "tmp": 1 / 1024}
    assert "bill h100 from 0.5 to 2" in invoke(tmp_path, nodes=cluster, partitions=partitions).stderr
    configured = snapshot(tmp_path, nodes=cluster, partitions=partitions, config="policy: {prices: {GB200: 1}}")
    assert configured.policy.prices == {"GB200": 1, "h100": 2, "tmp": 1 / 1024}


def test_gpus_with_no_type_are_priced_by_their_partition(tmp_path):
    cluster = nodes("a1", gres="gpu:4", partitions=["old"]) + nodes("b1", gres="gpu:4", partitions=["new"])
    partitions = "PartitionName=old TRESBillingWeights=gres/gpu=1\nPartitionName=new TRESBillingWeights=gres/gpu=4"
    plan = planned(
        tmp_path, nodes=cluster, partitions=partitions, jobs=[pending(1, partition="old"), pending(2, partition="new")]
    )
    assert plan.costs == {"1": 4, "2": 16}


def test_a_comment_gives_the_period_of_checkpoints(tmp_path):
    (job,) = snapshot(tmp_path, jobs=[running(1, "n1", comment="checkpoint_every=30m restart_cost=2m")]).jobs
    assert (job.checkpoint_every, job.restart_cost) == (1800, 120)
