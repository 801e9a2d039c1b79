"""What schedulers' records do to a job: suspend it, resize it, chain it, and run it while the clocks change."""

import json

import pytest

from gpuplan.models.reading import InputError
from gpuplan.scenarios.traces import parse_trace, read_trace, same_names
from gpuplan.scenarios.traces.clusters import read_cluster, read_quotas
from tests.simulator.helpers import SHARED, gpuplan, needs_shared

HOUR = 3600
DAY = "2026-05-04T"
T0 = 1_777_852_800  # that day's midnight


def sacct(*rows):
    """Each row is a mapping of columns. Times of day are on `DAY`."""
    usual = {"JobID": "1", "Account": "ice", "State": "COMPLETED", "AllocTRES": "gres/gpu=4,node=1"}
    full = [usual | row for row in rows]
    timed = [{name: DAY + v + ":00" if len(v) == 5 and ":" in v else v for name, v in row.items()} for row in full]
    return "\n".join("|".join(row) for row in (timed[0], *(row.values() for row in timed)))


def held(job, origin=T0):
    return [((each.start - origin) / HOUR, (each.end - origin) / HOUR, each.gpus) for each in job.stretches]


def gpu_hours(job):
    assert sum(each.gpu_seconds for each in job.stretches) == pytest.approx(job.gpus * job.duration)
    return job.gpus * job.duration / HOUR


def sacct_json(**time):
    tres = [{"type": "gres", "name": "gpu", "count": 4.0}, {"type": "mem", "count": 2048}]
    job = {"job_id": 1, "user": "ann", "state": {"current": ["COMPLETED"]}, "tres": {"allocated": tres}}
    return json.dumps({"jobs": [job | {"time": time}]})


TEN_HOURS = {"Submit": "08:00", "Start": "08:00", "End": "18:00"}


@pytest.mark.parametrize(
    "text",
    [
        sacct(TEN_HOURS | {"Suspended": "08:00:00"}),
        sacct(TEN_HOURS | {"Elapsed": "02:00:00"}),
        sacct(TEN_HOURS | {"Elapsed": "02:00:00", "Suspended": "08:00:00"}),
        sacct_json(submission=T0 + 8 * HOUR, start=T0 + 8 * HOUR, end=T0 + 18 * HOUR, suspended=8 * HOUR),
        f"submit,start,end,suspended,gpus\n{DAY}08:00,{DAY}08:00,{DAY}18:00,8h,4",
    ],
    ids=range(5),
)
def test_suspended_time_is_not_work(text):
    (job,) = parse_trace(text).jobs
    assert (gpu_hours(job), held(job)) == (8, [(8, 9, 4), (17, 18, 4)])


@pytest.mark.parametrize("state", ["RESIZING", "REQUEUED", "PREEMPTED", "NODE_FAIL"])
@pytest.mark.parametrize("second_submit", ["08:00", "09:00"])
def test_runs_of_unlike_sizes_keep_their_gpu_hours(state, second_submit):
    first = {"State": state, "Submit": "08:00", "Start": "08:00", "End": "09:00", "AllocTRES": "gres/gpu=16,node=2"}
    second = {"Submit": second_submit, "Start": "09:00", "End": "18:00", "AllocTRES": "gres/gpu=8,node=1"}
    trace = parse_trace(sacct(*(row | {"Timelimit": "10:00:00"} for row in (second, first))))
    (job,) = trace.jobs
    assert (gpu_hours(job), job.gpus, job.nodes, held(job)) == (88, 8, 1, [(8, 9, 16), (9, 18, 8)])
    assert (job.submit, job.time_limit) == (T0 + 8 * HOUR, 11 * HOUR)
    assert any("made up for jobs that were resized (1)" in note for note in trace.notes)


@pytest.mark.parametrize(
    ("text", "ready"),
    [
        (sacct({"Submit": "00:00", "Eligible": "12:00", "Start": "13:00", "End": "14:00"}), 12),
        (sacct({"Submit": "00:00", "Eligible": "Unknown", "Start": "13:00", "End": "14:00"}), 0),
        (sacct({"Submit": "00:00", "Eligible": "13:30", "Start": "13:00", "End": "14:00"}), 13),
        (sacct({"Submit": "00:00", "Eligible": "12:00", "Start": "13:00", "End": "14:00"}).split("\n")[1], 12),
        (sacct_json(submission=T0, eligible=T0 + 12 * HOUR, start=T0 + 13 * HOUR, elapsed=HOUR), 12),
        (f"submit,eligible,start,end,gpus\n{DAY}00:00,{DAY}12:00,{DAY}13:00,{DAY}14:00,4", 12),
    ],
    ids=range(6),
)
def test_a_chained_job_waits_from_when_it_became_eligible(text, ready):
    (job,) = parse_trace(text).jobs
    assert ((job.submit - T0) / HOUR, held(job)) == (ready, [(13, 14, 4)])


def lives(form, *rows, **options):
    """Each job's wait and length in minutes. A row is its submit, start and end."""
    named = [{"JobID": str(n), "Submit": a, "Start": b, "End": c} for n, (a, b, c) in enumerate(rows)]
    lines = "".join(f"{n},{','.join(row)},4\n" for n, row in enumerate(rows))
    trace = parse_trace(sacct(*named) if form == "sacct" else f"id,submit,start,end,gpus\n{lines}", **options)
    return [((job.start - job.submit) / 60, job.duration / 60) for job in sorted(trace.jobs, key=lambda job: job.id)]


@pytest.mark.parametrize("form", ["sacct", "csv"])
@pytest.mark.parametrize(
    ("night", "hour", "spring"),
    [("2025-10-26", "02", "2026-03-29"), ("2025-10-26", "01", "2026-03-29"), ("2025-11-02", "01", "2026-03-08")],
    ids=["Berlin", "London", "New York"],
)
def test_one_job_that_ends_before_it_starts_tells_the_clock_of_all(form, night, hour, spring):
    def at(time, day=night):
        return f"{day}T{time}:00"

    assert lives(
        form,
        (at(f"{hour}:44"), at(f"{hour}:45"), at(f"{hour}:15")),
        (at(f"{hour}:50"), at(f"{hour}:10"), at(f"{hour}:20")),
        (at("00:00"), at("00:00"), at("06:00")),
        (at("00:00"), at("06:00"), at("07:00")),
        (at("00:00", spring), at("00:00", spring), at("06:00", spring)),
    ) == [(1, 30), (20, 10), (0, 420), (420, 60), (0, 300)]


@pytest.mark.parametrize("form", ["sacct", "csv"])
def test_a_named_zone_settles_what_no_job_shows(form):
    night = ("2025-10-26T00:00:00", "2025-10-26T00:00:00", "2025-10-26T06:00:00")
    assert (lives(form, night), lives(form, night, timezone="Europe/Berlin")) == ([(0, 360)], [(0, 420)])
    assert lives(form, [f"{time}Z" for time in night], timezone="Europe/Berlin") == [(0, 360)]
    with pytest.raises(InputError, match="no time zone"):
        lives(form, night, timezone="Berlin")


def test_elapsed_shows_the_change_too():
    row = {"Submit": "2026-03-29T00:00:00", "Start": "2026-03-29T00:00:00", "End": "2026-03-29T06:00:00"}
    (job,) = parse_trace(sacct(row | {"Elapsed": "05:00:00"})).jobs
    assert held(job, job.submit) == [(0, 5, 4)]


def test_on_any_other_night_an_end_before_the_start_is_a_bad_row():
    good, bad = (
        {"Submit": "00:00", "Start": "00:00", "End": "06:00"},
        {"Submit": "02:44", "Start": "02:45", "End": "02:15"},
    )
    trace = parse_trace(sacct(good, bad | {"JobID": "2"}))
    assert ([job.duration for job in trace.jobs], list(trace.skipped)) == ([6 * HOUR], ["ran for no time"])


def test_names_that_differ_in_case_are_one_team(tmp_path):
    (jobs := tmp_path / "jobs.csv").write_text(
        "team,submit,duration,gpus\nVISION,0,1h,1\nvision,0,1h,2\nvision,0,1h,1\n"
    )
    (quotas := tmp_path / "quotas.csv").write_text("team,share\nVision,3\n")
    found = json.loads(gpuplan("simulate", jobs, "--quotas", quotas, "--policy", "fifo", "--json").stdout)["fifo"]
    assert [team["delivered_gpu_hours"] for team in found["teams"].values()] == [4]
    assert any("VISION as vision" in note for note in found["notes"])
    assert same_names(["a", "B", "c"], ["A", "a", "b"]) == {"a": "a", "B": "b", "c": "c"}


def test_users_cpus_memory_and_types():
    tres = "billing=40,cpu=32,gres/gpu:a100=4,gres/gpu=4,mem=1.50T,node=2"
    (job,) = parse_trace(sacct(TEN_HOURS | {"User": "ann", "AllocTRES": tres})).jobs
    assert (job.user, job.cpus, job.memory_gib, job.ran_on, job.gpu_types, job.billing) == (
        "ann",
        32,
        1536,
        "a100",
        (),
        40,
    )
    (job,) = parse_trace(sacct_json(submission=T0, start=T0, elapsed=1)).jobs
    assert (job.team, job.user, job.memory_gib) == ("ann", "ann", 2)
    header = "team;user;submit;duration;gpus;cpus;Memory (MiB);resources;notice;Checkpoint every (min)"
    (job,) = parse_trace(f"{header}\na;ann;0;60;1;2,5;512;nic=2|scratch=100;2m;30").jobs
    assert (job.user, job.cpus, job.memory_gib, job.notice, job.checkpoint_every) == ("ann", 2.5, 0.5, 120, 1800)
    assert (job.resources, job.stretches) == ((("nic", 2), ("scratch", 100)), ())


def test_a_table_of_nodes_gives_cpus_memory_and_prices(tmp_path):
    (path := tmp_path / "nodes.csv").write_text("node;gpus;gpu_type;cpu_milli;memory_gib;price\na;8;H100;64000;;2,5\n")
    cluster = read_cluster(str(path))
    assert (cluster.nodes[0].cpus, cluster.nodes[0].memory_gib, cluster.policy.prices) == (64, None, {"h100": 2.5})
    path.write_text(path.read_text() + "b;8;h100;;;3\n")
    with pytest.raises(InputError, match=r"line 3: .* another price"):
        read_cluster(str(path))


@pytest.mark.parametrize(
    ("read", "text", "said"),
    [
        (read_quotas, "team,share\nvision,1\nVISION,2", 'line 3: "VISION" is given twice'),
        (read_quotas, "team,share\n,1", "line 2: .* is no team"),
        (read_cluster, "node,gpus,cpus\n\na,8,many", 'line 3: .*"many" is not a number'),
    ],
)
def test_a_fault_in_a_table_of_nodes_or_shares_names_its_line(tmp_path, read, text, said):
    (path := tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=said):
        read(str(path))


def test_an_unreadable_extra_costs_a_note_and_a_broken_name_its_row():
    trace = parse_trace("submit,duration,gpus,cpus\n0,60,1,#DIV/0!")
    assert (trace.jobs[0].cpus, trace.notes) == (None, ['An unreadable cpus is left out: "#DIV/0!" is not a number.'])
    trace = parse_trace(sacct(TEN_HOURS, TEN_HOURS | {"JobID": "2", "Account": "a\ud800"}))
    assert (len(trace.jobs), list(trace.skipped)) == (1, ["a name holds a NUL or a broken character"])


def pbs(hour, kind, job, *fields, **times):
    """A line written at this hour of `DAY` in UTC, by a server whose clock is 6 hours behind."""
    told = [f"{name}={T0 + round(at * HOUR)}" for name, at in times.items()]
    return f"05/04/2026 {hour - 6:02}:00:00;{kind};{job};user=ann group=staff {' '.join([*told, *fields])}\n"


GPUS = "Resource_List.ngpus=4"


def test_pbs_reads_a_job_whole():
    asked = (
        'account="Deep Ice" project=_pbs_project_default jobname="a; user=b" Resource_List.mem=64gb',
        "Resource_List.select=2:ncpus=8:ngpus=4:gpu_type=A100+ncpus=1 Resource_List.walltime=48:00:00",
    )
    times = {"ctime": 6, "qtime": 6, "etime": 7, "start": 8}
    text = pbs(6, "Q", "1.s", *asked) + pbs(8, "S", "1.s", *asked, **times) + pbs(9, "L", "license")
    trace = parse_trace(text + pbs(10, "E", "1.s", *asked, "resources_used.walltime=01:59:40", **times, end=10))
    (job,) = trace.jobs
    assert (trace.format, job.team, job.user, job.submit - T0, held(job)) == (
        "pbs",
        "Deep Ice",
        "ann",
        7 * HOUR,
        [(8, 10, 8)],
    )
    assert (job.nodes, job.cpus, job.memory_gib, job.time_limit, job.gpu_types) == (3, 17, 64, 48 * HOUR, ("a100",))


@pytest.mark.parametrize(
    ("lines", "stretches"),
    [
        ([pbs(10, "E", 1, GPUS, start=8, end=10)] * 2, [(8, 10, 4)]),
        ([pbs(10, "E", 1, "exec_vnode=(a:ngpus=1)+(b:ngpus=3)", start=8, end=10)], [(8, 10, 4)]),
        ([pbs(12, "E", 1, GPUS, start=11, end=12), pbs(9, "R", 1, GPUS, start=8, end=9)], [(8, 9, 4), (11, 12, 4)]),
        ([pbs(18, "E", 1, GPUS, "resources_used.walltime=02:00:00", start=8, end=18)], [(8, 9, 4), (17, 18, 4)]),
        (
            [pbs(8, "S", 1, GPUS, start=8), pbs(10, "z", 1), pbs(15, "r", 1), pbs(16, "E", 1, GPUS, start=8, end=16)],
            [(8, 10, 4), (15, 16, 4)],
        ),
        (
            [
                pbs(8, "S", 1, GPUS, start=8),
                pbs(9, "u", 1, GPUS, start=8),
                pbs(9, "c", 1, "Resource_List.ngpus=2", start=8),
                pbs(12, "e", 1, "Resource_List.ngpus=2", start=8),
                pbs(12, "E", 1, GPUS, start=8, end=12),
            ],
            [(8, 9, 4), (9, 12, 2)],
        ),
        ([pbs(8, "S", 1, GPUS, start=8), pbs(11, "Q", 2, GPUS)], [(8, 11, 4)]),
        ([pbs(10, "E", name, GPUS, start=8, end=10) for name in ("7[].s", "7[1].s")], [(8, 10, 4)]),
    ],
    ids=["end alone", "vnodes", "rerun", "walltime", "suspended", "nodes released", "still running", "array"],
)
def test_pbs_follows_a_job_through_its_records(lines, stretches):
    (job,) = parse_trace("".join(lines)).jobs
    assert (held(job), job.team) == (stretches, "staff")
    assert gpu_hours(job) == sum((end - start) * gpus for start, end, gpus in stretches)


def test_pbs_counts_what_it_leaves_out():
    lines = [pbs(10, "E", n, f"Resource_List.ngpus={gpus}", start=8, end=10) for n, gpus in enumerate([1, 0, "x"])]
    trace = parse_trace("".join([*lines, pbs(9, "Q", 5, GPUS), "cut sho"]))
    reasons = {reason: entry.rows for reason, entry in trace.skipped.items()}
    assert reasons == {"not an accounting record": 1, "an unreadable field": 1, "no GPUs": 1, "never started": 1}


@needs_shared
def test_a_real_pbs_log():
    path = SHARED / "formats/pbs-accounting/casper-20250331"
    with pytest.raises(InputError, match="pbs trace: 4 skipped, no GPUs"):
        read_trace(path)
    jobs = parse_trace(path.read_text().replace("ngpus=0", "ngpus=1")).jobs
    assert [(job.team, job.user, job.duration) for job in jobs] == [
        ("SCSG0001", "user1", 5 + 4),
        ("SCSG0001", "user1", 218),
        ("SCSG0001", "user1", 2016),
        ("SCSG0001", "user2", 23),
    ]
