import gzip
import json
import lzma
import random

import pytest

from gpuplan.models.reading import InputError
from gpuplan.scenarios.traces import parse_trace, read_trace
from gpuplan.scenarios.traces.clusters import read_cluster, read_quotas
from tests.simulator.helpers import SHARED, needs_shared

T0 = 1_773_478_800  # 2026-03-14 09:00:00
PLAIN = "id,team,submit,duration,gpus\na,équipe,2026-03-14 09:00:00,1500.5,8\nb,x,2026-03-14 09:01:00,60,1024\n"
SACCT = """\
JobID|JobName|Account|State|Submit|Start|End|Timelimit|AllocTRES|ReqTRES
1|a|lab|COMPLETED|2026-03-14T09:00:00|2026-03-14T09:10:00|2026-03-14T10:10:00|1-00:00:00|gres/gpu:h100=16,gres/gpu=16,node=2|gres/gpu:h100=16,node=2
1.batch|batch|lab|COMPLETED|2026-03-14T09:10:00|2026-03-14T09:10:00|2026-03-14T10:10:00||gres/gpu=8,node=1|
2|cpu|lab|COMPLETED|2026-03-14T09:00:00|2026-03-14T09:00:00|2026-03-14T10:00:00|10:00|cpu=1,gres/gpumem=4G,node=1|cpu=1
3|a|b|ops|REQUEUED|2026-03-14T09:01:00|2026-03-14T09:01:00|2026-03-14T09:02:00|10:00|gres/gpu:a=1,gres/gpu:b=2,node=1|node=1
3|two
lines|ops|COMPLETED|2026-03-14T09:02:00|2026-03-14T09:05:00|2026-03-14T09:07:00|10:00|gres/gpu=3,node=1|node=1
4|a|lab|PENDING|2026-03-14T09:03:00|Unknown|Unknown|UNLIMITED||gres/gpu=4,node=1
5|a|lab|RUNNING|2026-03-14T09:04:00|2026-03-14T10:00:00|Unknown|UNLIMITED|gres/gpu=4,node=1|node=1
"""
SWF = """\
; UnixStartTime: 1773478800
1 0 5 100 4 -1 -1 4 600 -1 1 7 2 -1 1 1 -1 -1
2 50 5 200 -1 -1 -1 16 -1 -1 1 7 -1 -1 1 1 -1 -1
2 50 5 120 16 -1 -1 16 -1 -1 2 7 -1 -1 1 1 -1 -1
3 60 -1 -1 4 -1 -1 4 600 -1 5 7 2 -1 1 1 -1 -1
4 70 5
"""
PBS = """\
03/14/2026 09:00:00;S;1.s;user=a etime=1773478000 start=1773478800 Resource_List.select=2:ngpus=4 Resource_List.mem=1gb
03/14/2026 09:10:00;z;1.s;
03/14/2026 09:20:00;r;1.s;
03/14/2026 09:30:00;E;2.s;start=1773478800 end=1773480600 Resource_List.ngpus=1 resources_used.walltime=00:10:00
"""
NIGHT = """\
submit,start,end,gpus
2025-10-26 02:44,2025-10-26 02:45,2025-10-26 02:15,1
2025-10-26 00:00,2025-10-26 01:00,2025-10-26 06:00,1
"""


def brief(trace):
    return [(job.id, job.team, job.submit - T0 * trace.dated, job.duration, job.gpus) for job in trace.jobs]


def skipped(trace):
    return {reason: entry.rows for reason, entry in trace.skipped.items()}


@pytest.mark.parametrize(
    "data",
    [
        PLAIN.encode(),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("cp1252"),
        PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        PLAIN.encode("utf-16-le"),
        ("Café\n" + PLAIN).encode("cp1252"),
        ("```csv\n" + PLAIN.replace("équipe", "\x1b[32méquipe\x1b[0m\0") + "```\n").encode(),
        gzip.compress(PLAIN.encode()),
        lzma.compress(PLAIN.encode()),
        ("sep=;\nMarch jobs;;\n\n" + PLAIN.replace(",", ";").replace("1500.5", "1.500,5") + ";;;;\n").encode(),
        PLAIN.replace("1024", '"1,024"').replace("id,team,submit", "Job ID, Team, Submit Time").encode(),
        PLAIN.replace("2026-03-14", "14/03/2026").encode(),
        PLAIN.replace("2026-03-14 09", "3/14/26 9").replace(":00,", " AM,").encode(),
        PLAIN.replace("2026-03-14", "14-Mar-2026").encode(),
        PLAIN.replace("09:00:00", "10:00:00+01:00").replace(",60,", ",0:01:00,").encode(),
        PLAIN.replace("duration", "Duration (min)").replace("1500.5", "25m0.5s").replace(",60,", ",1,").encode(),
        (PLAIN + "Total,,2026-03-14 09:01:00,1560.5,1032\n").encode(),
    ],
    ids=range(17),
)
def test_a_csv_as_spreadsheets_save_it(tmp_path, data):
    (path := tmp_path / "jobs").write_bytes(data)
    assert brief(read_trace(path)) == [("a", "équipe", 0, 1500.5, 8), ("b", "x", 60, 60, 1024)]


def test_the_optional_columns():
    header = "submit,start,end,instances,gpus_per_instance,min_runtime,segment,priority,resumable,migratable,gpu_types"
    (job,) = parse_trace(f"{header}\n5,10,70,4,2,1h,2,-3,no,yes,H100|a100").jobs
    assert (job.duration, job.gpus, job.nodes, job.min_runtime, job.segment, job.priority) == (60, 8, 4, 3600, 2, -3)
    assert (job.resumable, job.migratable, job.gpu_types) == (False, True, ("h100", "a100"))


def test_rows_that_cannot_be_used_are_counted_and_explained():
    trace = parse_trace(
        "id,submit,duration,gpus\na,0,60,1\na,1,60,1\nb,0,soon,1\nc,0,60,0\nd,0,,1\ne,0,60,1.5\nf,0,-5,1"
    )
    assert [job.id for job in trace.jobs] == ["a", "a#2"]
    assert skipped(trace) == {"unreadable duration": 2, "no GPUs": 1, "no duration": 1, "unreadable gpus": 1}
    assert 'first at line 4: "soon" is not a duration' in trace.skipped_lines()[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("hello\nworld", "is no trace"),
        ("submit,gpus\n0,1", "no column for duration"),
        ("submit,duration,gpus\n0,60,0", "1 skipped, no GPUs"),
        ("submit,duration,gpus\n01/02/2026,60,1", "line 2: 01/02/2026 .* --dates"),
        ("submit;duration;gpus\n0;1.234;1", "line 2: 1.234 could have decimals or thousands"),
        ("submit,duration,gpus\n46095.375,60,1", "submit_days"),
        ("JobID|State|AllocCPUS\n1|FAILED|4", "lacks Submit"),
        ("JobID   State  AllocTRES\n------- ------ ---------", "-P"),
        ('{"jobs": [{"id": "a"}], "nodes": []}', "--cluster"),
        ('{"jobs": [', "cut short"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_remedy(text, message):
    with pytest.raises(InputError, match=message):
        parse_trace(text)


def test_dates_say_which_is_the_month():
    text = "submit,duration,gpus\n01/02/2026,60,1"
    assert parse_trace(text, dates="dmy").jobs[0].submit - parse_trace(text, dates="mdy").jobs[0].submit == 30 * 86400


@pytest.mark.parametrize(
    "form", [str, lambda text: text.replace("|", "☃"), lambda text: text.replace("\n", "|\n").replace("two|", "two")]
)
def test_sacct(form):
    trace = parse_trace(form(SACCT))
    assert brief(trace) == [("1", "lab", 0, 3600, 16), ("3", "ops", 60, 180, 3), ("5", "lab", 240, 600, 4)]
    assert [(job.nodes, job.time_limit, job.gpu_types) for job in trace.jobs[:2]] == [
        (2, 86400, ("h100",)),
        (1, 600, ()),
    ]
    assert len(trace.jobs) + sum(skipped(trace).values()) == 7


def test_sacct_with_no_header():
    header, body = SACCT.replace("a|b", "a").split("\n", 1)
    assert brief(parse_trace(body, columns=header.replace("|", ","))) == brief(parse_trace(SACCT))
    body = "\n".join(line.rpartition("|")[0] for line in body.replace("two\n", "").splitlines())
    assert brief(parse_trace(body)) == [("1", "all", 0, 3600, 16), ("3", "all", 60, 180, 3), ("5", "all", 240, 600, 4)]


@pytest.mark.parametrize(("limit", "state"), [(90, "FAILED"), ({"set": True, "number": 90}, ["FAILED"])])
def test_sacct_json_before_and_after_numbers_became_objects(limit, state):
    tres = [{"type": "node", "name": None, "count": 2}, {"type": "gres", "name": "gpu", "count": 8}]
    time = {"submission": T0, "start": T0 + 5, "end": T0 + 65, "elapsed": 60, "limit": limit}
    job = {"job_id": 7, "account": "lab", "time": time, "state": {"current": state}, "tres": {"allocated": tres}}
    trace = parse_trace(json.dumps({"jobs": [job, {"job_id": 8}]}))
    assert (brief(trace), trace.jobs[0].time_limit) == ([("7", "lab", 0, 60, 8)], 5400)
    assert skipped(trace) == {"not a job record": 1}


def test_swf():
    trace = parse_trace(SWF)
    assert brief(trace) == [("1", "group2", 0, 100, 4), ("2", "user7", 50, 200, 16)]
    assert skipped(trace) == {"part of another job": 1, "ran for no time": 1, "not 18 numbers": 1}


def test_helios_with_dates():
    trace = parse_trace(
        "job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time,duration,queue\n"
        "9,u1,vcA,8,4,2,FAILED,2026-03-14 09:00:00,2026-03-14 09:00:10,2026-03-14 09:01:00,50,10"
    )
    assert (trace.format, brief(trace), trace.jobs[0].nodes) == ("helios", [("9", "vcA", 0, 50, 8)], 2)


def test_phillys_job_log():
    attempt = {"start_time": "2026-03-14 09:01:00", "end_time": "2026-03-14 09:02:00", "detail": [{"gpus": ["0", "1"]}]}
    job = {"jobid": "j", "vc": "v", "submitted_time": "2026-03-14 09:00:00", "attempts": [attempt, attempt]}
    trace = parse_trace(json.dumps([job, job | {"attempts": [attempt | {"end_time": None}]}]))
    assert (brief(trace), sum(skipped(trace).values())) == ([("j", "v", 0, 120, 2)], 1)


@pytest.mark.parametrize("text", [PLAIN, SACCT, SWF, PBS, NIGHT], ids=["csv", "sacct", "swf", "pbs", "night"])
def test_damage_gives_sound_jobs_or_a_refusal(text):
    rng, read = random.Random(1), 0
    for _ in range(400):
        damaged = text
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(damaged))
            junk = rng.choice(["", "|", ",", '"', "\n", "-", "9" * 30, "1e999", "nan", "\0", "²", ":", "."])
            damaged = damaged[:at] + junk + damaged[at + rng.randint(0, 5) :]
        try:
            jobs = parse_trace(damaged).jobs
        except InputError:
            continue
        read += 1
        assert all(job.gpus > 0 and 0 < job.duration < 1e10 and 0 <= job.submit < 1e10 for job in jobs)
        assert len({job.id for job in jobs}) == len(jobs)
    assert read > 100


@needs_shared
@pytest.mark.parametrize(
    ("path", "kind", "jobs", "gpus"),
    [
        ("traces/helios-venus-sept/jobs.csv.gz", "helios", 23859, 191044),
        ("traces/philly/philly.csv.gz", "philly", 82247, 107235),
        ("traces/alibaba-gpu-v2023/openb_pod_list_default.csv.gz", "alibaba", 3630, 3998),
        ("clusters/samples/slurm-sacct.txt", "sacct", 4, 50),
        ("formats/sacct/gcm-all-columns.txt", "sacct", 2, 9),
        ("formats/sacct/gcm-multiline-field.txt", "sacct", 2, 1280),
        ("formats/sacct/groningen-snowman-delimiter.txt", "sacct", 9, 14),
        ("formats/sacct/sonar-fox-2024.txt", "sacct", 16, 16),
        ("formats/sacct/sonar-fox-2025.txt", "sacct", 65, 83),
        ("formats/sacct/sarc-21_8_8.json", "sacct", 1, 1),
        ("formats/sacct/sarc-22_5_9.json", "sacct", 1, 16),
        ("formats/sacct/sarc-23_2_6.json", "sacct", 1, 2),
        ("formats/sacct/sarc-23_11_5.json", "sacct", 1, 2),
    ],
)
def test_real_files(path, kind, jobs, gpus):
    trace = read_trace(SHARED / path)
    assert (trace.format, len(trace.jobs), sum(job.gpus for job in trace.jobs)) == (kind, jobs, gpus)


@needs_shared
def test_real_machine_lists_and_quotas():
    traces = SHARED / "traces"
    assert sum(node.gpus for node in read_cluster(str(traces / "philly/cluster_machine_list.gz")).nodes) == 2490
    alibaba = read_cluster(str(traces / "alibaba-gpu-v2023/openb_node_list_gpu_node.csv.gz")).nodes
    assert (len(alibaba), len({node.gpu_type for node in alibaba})) == (1213, 7)
    assert read_quotas(str(traces / "helios-venus-sept/cluster_gpu_number.csv.gz"))["vcEwI"] == 72


@pytest.mark.parametrize(
    ("team", "code_page"),
    [("Зрение", "cp1251"), ("Łódź", "cp1250"), ("Muñoz", "cp1252"), ("Όραση", "cp1253"), ("言語チーム", "cp932")],
)
@pytest.mark.parametrize("plain_rows", [0, 3000])
def test_a_name_in_any_windows_code_page_is_read_as_it_was_typed(tmp_path, team, code_page, plain_rows):
    text = "team,submit,duration,gpus\n" + "vision,0,60,1\n" * plain_rows + f"{team},9,60,1\n"
    (path := tmp_path / "jobs.csv").write_bytes(text.encode(code_page))
    assert read_trace(path).jobs[-1].team == team


def sacct(*rows):
    """Each row has an id, an account, a state, the times of 2 November 2025, its minutes and its GPUs."""
    lines = ["JobID|Account|State|Submit|Start|End|ElapsedRaw|AllocTRES"]
    for name, account, state, *times, minutes, gpus in map(str.split, rows):
        moments = [time if "T" in time else f"2025-11-02T{time}:00" for time in times]
        lines.append("|".join([name, account, state, *moments, str(60 * int(minutes)), f"node=1,{gpus}"]))
    return parse_trace("\n".join(lines), timezone="America/New_York")


@pytest.mark.parametrize("backwards", [False, True])
def test_the_runs_of_a_job_keep_their_order_and_length_in_the_hour_that_comes_twice(backwards):
    rows = [
        "1 a REQUEUED 01:40 01:40 01:10 30 gres/gpu=1",
        "1 a COMPLETED 01:10 01:12 01:52 40 gres/gpu=1",
        "2 a COMPLETED 00:00 01:30 02:30 60 gres/gpu=1",
        "3 a COMPLETED 00:01 01:10 01:20 70 gres/gpu=1",
    ]
    jobs = sacct(*(rows[::-1] if backwards else rows)).jobs
    minutes = [[((run.start - job.submit) / 60, (run.end - job.submit) / 60) for run in job.stretches] for job in jobs]
    assert minutes == [[(150, 210)], [(69, 139)], [(0, 30), (32, 72)]]


@pytest.mark.parametrize("state", ["NODE_FAIL", "PREEMPTED", "REQUEUED", "COMPLETED"])
@pytest.mark.parametrize("account", ["a", "b"])
def test_an_id_that_comes_round_again_is_another_job(state, account):
    later = "2025-12-01T09:00:00 2025-12-01T09:00:00 2025-12-01T10:00:00"
    trace = sacct(f"1 a {state} 08:00 08:00 09:00 60 gres/gpu=1", f"1 {account} COMPLETED {later} 60 gres/gpu=1")
    assert [(job.team, job.duration) for job in trace.jobs] == [("a", 3600), (account, 3600)]


def pbs_end(created, asked):
    return f"03/14/2026 09:30:00;E;1.s;ctime={created} start={created} end={created + 60} {asked}\n"


def test_so_is_one_of_pbs():
    trace = parse_trace(pbs_end(T0, "Resource_List.ngpus=1") + pbs_end(T0 + 10**6, "Resource_List.ngpus=2"))
    assert [(job.gpus, job.duration) for job in trace.jobs] == [(1, 60), (2, 60)]


@pytest.mark.parametrize(
    "asked",
    [
        "Resource_List.gpu=2",
        "Resource_List.ngpu=2",
        "Resource_List.select=2:gpu=1",
        "Resource_List.gpu=true Resource_List.num_gpus=2",
        "Resource_List.gres=gpu:a100:2",
        "exec_gpus=n1-gpu/0+n1-gpu/1",
    ],
)
def test_each_sites_name_for_gpus_in_pbs(asked):
    assert parse_trace(pbs_end(T0, asked)).jobs[0].gpus == 2


def test_a_mig_slice_is_never_replayed_as_a_gpu():
    kinds = ["gres/gpu=1,gres/gpu:h100_1g.10gb=1", "gres/gpu=3,gres/gpu:1g.5gb=2,gres/gpu:a=1", "gres/gpu:7g.80gb=1"]
    trace = sacct(*(f"{number} a COMPLETED 08:00 08:00 09:00 60 {kind}" for number, kind in enumerate(kinds)))
    sheet = parse_trace("submit,duration,gpus,gpu_type\n0,9,1,A100-3g.20gb\n0,9,1,A100")
    assert [job.gpus for job in trace.jobs] == [1, 1]
    assert skipped(trace) == skipped(sheet) == {"a MIG slice, which is a fraction of a GPU": 1}


def test_a_table_of_workers_and_waits():
    header = "organization,cpu_request,gpu_request,worker_num,submit_time,Wait (min),run_time,wall_time"
    (job,) = parse_trace(f"{header}\n57,15,2,16,100,5,7200,10800").jobs
    assert (job.team, job.gpus, job.nodes, job.cpus, job.start, job.time_limit) == ("57", 32, 16, 240, 400, 10800)


def test_colours_and_padding_are_no_part_of_an_accounts_name():
    assert sacct("1 \x1b[32mlab\x1b[0m\0 COMPLETED 08:00 08:00 09:00 60 gres/gpu=1").jobs[0].team == "lab"
