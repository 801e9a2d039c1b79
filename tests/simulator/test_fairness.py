"""Users, prices, and the figures of who waits."""

import json

import pytest
from pytest import approx

from tests.simulator.helpers import first_starts, gpuplan, run, runs_of, scenario, simulation

EVEN = {"a": 1, "b": 1}
HOUR = 3600
TWO_TYPES = """
    nodes: [{id: new, gpus: 8, gpu_type: H100}, {id: old, gpus: 8, gpu_type: V100}]
    budgets: [{id: a, share: 1}, {id: b, share: 1}]
    policy: {prices: {h100: 3, V100: 0.5}}
    jobs:
"""


def test_a_team_that_is_paid_back_later_shows_it_only_day_by_day():
    # Each is owed 4 GPUs while it asks. b gets nothing on the first day, and 8 on the second.
    figures = run("x,a,0,1d,8 y,b,0,1d,8", nodes=1, policy="fifo", shares=EVEN)
    assert (figures.owed_delivered, figures.teams["b"].owed_delivered) == (1, 1)
    assert (figures.teams["a"].owed_delivered_daily, figures.teams["b"].owed_delivered_daily) == (1, 0.5)
    assert (figures.owed_delivered_daily, figures.worst_team_delivered_daily) == (approx(2 / 3), 0.5)


def test_a_first_in_line_waits_from_the_start_of_the_job_ahead_of_it():
    # a's jobs start at 10, 13 and 14 h. The first waits 9 h at the head, and the others 3 h and 1 h.
    figures = run("x,b,0,10h,8 a1,a,1h,3h,8 a2,a,1h,1h,8 a3,a,1h,1h,8", nodes=1, policy="fifo")
    a = figures.teams["a"]
    assert (a.first_in_line_max_seconds, figures.first_in_line_max_seconds) == (9 * HOUR, 9 * HOUR)
    assert (a.jobs, a.wait_max_seconds, a.wait_mean_seconds) == (3, 13 * HOUR, (9 + 12 + 13) / 3 * HOUR)
    assert (figures.wait_max_seconds, figures.teams["b"].wait_max_seconds) == (13 * HOUR, 0)


def test_the_turns_clock_jumps_back_when_the_job_ahead_ends():
    # a2 is first from 10 h, when a1 starts, until 13 h. Once a1 has ended, the rule counts from a2's arrival.
    figures = run("x,b,0,10h,8 a1,a,1h,1h,8 y,b,1h,2h,8 a2,a,2h,1h,8", nodes=1, policy="fifo")
    a = figures.teams["a"]
    assert (a.first_in_line_max_seconds, figures.turn_clock_max_seconds) == (9 * HOUR, 11 * HOUR)


def test_a_first_in_line_that_never_starts_counts():
    assert run("x,a,0,9d,8 y,b,0,1h,8", nodes=1, policy="fifo", days=2).first_in_line_max_seconds == 48 * HOUR


def test_preemptions_are_counted_by_team():
    rows = "a1,a,0,9000,8 a2,a,0,9000,8 b1,b,600,1000,8"
    teams = run(rows, nodes=2, policy="priority", shares=EVEN).teams
    assert (teams["a"].preemptions, teams["b"].preemptions) == (1, 0)


def test_a_requeued_job_is_shown_with_the_time_that_it_came_back():
    header = "id,team,submit,duration,gpus,min_runtime"
    sim = simulation("spare,t,0,9h,8,0 real,t,1h,2h,8,1h", header=header, nodes=1)
    seen = {now: {job.id: job for job in sim.camera.take().jobs} for now in sim.epochs()}
    job = seen[2 * HOUR]["spare"]
    assert (job.restarts, sim.camera.seconds(job.submitted_at), sim.camera.seconds(job.queued_at)) == (1, 0, HOUR)


@pytest.mark.parametrize("policy", ["greedy", "fairtree"])
def test_hours_are_priced_in_the_ledger_and_in_the_figures(policy):
    sim = scenario(
        TWO_TYPES
        + """
      - {id: x, budget: a, user: ann, gpus_per_instance: 2, gpu_types: h100, min_runtime: 8h, duration: 2h}
      - {id: y, budget: b, gpus_per_instance: 8, gpu_types: v100, min_runtime: 8h, duration: 4h}
        """,
        policy=policy,
    )
    figures = sim.run().figures
    a, b = sim.camera.take().budgets
    assert (a.used_gpu_hours, a.used_by_user, b.used_gpu_hours) == (12, {"ann": 12}, 16)
    assert (figures.teams["a"].gpu_hours_by_user, figures.teams["b"].delivered_gpu_hours) == ({"ann": 12}, 16)
    assert figures.occupancy == (2 * 2 + 8 * 4) / (16 * 4)


def test_a_team_is_owed_no_more_than_the_type_that_it_asks_for_holds():
    job = "      - {id: y%d, budget: b, gpus_per_instance: 8, gpu_types: v100, min_runtime: 1h, duration: 1h}\n"
    figures = scenario(TWO_TYPES + job % 1 + job % 2 + job % 3, policy="fifo").run().figures
    assert (figures.teams["b"].owed_gpu_hours, figures.owed_delivered) == (12, 1)


def test_users_take_turns_when_the_policy_says_so():
    rows = "a1,t,0,1h,8,ann a2,t,1,1h,8,ann a3,t,2,1h,8,ann b1,t,3,1h,8,bob"
    options = {"header": "id,team,submit,duration,gpus,user", "nodes": 1}
    assert first_starts(rows, **options)["b1"] == 3 * HOUR
    assert first_starts(rows, **options, fair_between_users=True)["b1"] == HOUR


def test_a_boost_raises_what_a_team_is_owed_while_it_lasts():
    figures, _ = runs_of(
        scenario(
            """
            nodes: [{id: n, gpus: 8}]
            budgets:
              - {id: a, share: 1, boosts: [{start: 2026-01-01T01:00:00Z, end: 2026-01-01T02:00:00Z, share: 3}]}
              - {id: b, share: 1}
            jobs: [{id: x, budget: a, gpus_per_instance: 8, min_runtime: 1h, duration: 3h}]
            """,
            policy="fifo",
        )
    )
    assert (figures.teams["a"].owed_gpu_hours, figures.teams["a"].fraction) == (4 + 6 + 4, 0.5)


SACCT = """\
JobID|Account|User|State|Submit|Start|End|AllocTRES|ReqTRES
1|a|ann|COMPLETED|2026-03-02T00:00:00|2026-03-02T00:00:00|2026-03-02T02:00:00|{new}|gres/gpu:h100=8
2|b|bob|COMPLETED|2026-03-02T00:00:00|2026-03-02T00:00:00|2026-03-02T02:00:00|{old}|gres/gpu:v100=4
"""


@pytest.mark.parametrize(
    ("billing", "options", "hours"),
    [((240, 40), (), (48, 8)), ((240, 40), ("--price", "H100=2"), (32, 8)), ((64, 16), (), (16, 8))],
    ids=["billed", "given", "billed by CPUs alone"],
)
def test_types_users_and_prices_come_from_a_trace(tmp_path, billing, options, hours):
    new = f"billing={billing[0]},cpu=64,gres/gpu:h100=8,gres/gpu=8,node=1"
    old = f"billing={billing[1]},cpu=16,gres/gpu:v100=4,gres/gpu=4,node=1"
    (trace := tmp_path / "jobs.txt").write_text(SACCT.format(new=new, old=old))
    result = gpuplan("simulate", trace, "--json", *options)
    teams = json.loads(result.stdout)["greedy"]["teams"]
    assert "(1 h100, 1 v100)" in result.stderr
    assert (teams["a"]["gpu_hours_by_user"]["ann"], teams["b"]["gpu_hours_by_user"]["bob"]) == hours
