"""Small saved readings of Slurm, written as `--json` writes them."""

import json
from datetime import UTC, datetime

from click.testing import CliRunner

import gpuplan
from gpuplan.api.adapters.slurm.read.documents import parse_jobs, parse_nodes
from gpuplan.api.adapters.slurm.read.state import Site, State
from gpuplan.api.cli import main
from gpuplan.models.reading import expand_hosts, parse_snapshot

NOW = 1_790_000_000
STAMP = 'queued: Waits for the next plan. gpuplan={"version":1}'


def number(value):
    return {"set": value is not None, "infinite": False, "number": value or 0}


def nodes(names="n[1-8]", **fields):
    usual = {"state": ["IDLE"], "gres": "gpu:gb200:4(S:0-1)", "partitions": ["nvl"], "cpus": 16, "real_memory": 65536}
    return [{"name": name, **usual, **fields} for name in expand_hosts(names)]


def pending(job_id=1, **fields):
    return {
        "job_id": job_id,
        "job_state": ["PENDING"],
        "state_reason": "JobHeldUser",
        "priority": number(0),
        "admin_comment": STAMP,
        "account": "red",
        "user_name": "ann",
        "qos": "normal",
        "partition": "nvl",
        "node_count": number(1),
        "array_task_id": number(None),
        "submit_time": number(NOW - 600),
        "tres_per_node": "gres/gpu:4",
    } | fields


def running(job_id, on, **fields):
    detail = ["gpu:gb200:4(IDX:0-3)"] * len(expand_hosts(on))
    run = {"job_state": ["RUNNING"], "nodes": on, "gres_detail": detail, "start_time": number(NOW - 60)}
    return pending(job_id, **run | {"state_reason": "None", "priority": number(9)} | fields)


def as_json(name, records):
    return json.dumps({name: records, "last_update": number(NOW)})


def state(nodes, jobs, site=None):
    records = parse_nodes(as_json("nodes", nodes)).records, parse_jobs(as_json("jobs", jobs).encode()).records
    return State(datetime.fromtimestamp(NOW, UTC), *records, site or Site())


def invoke(folder, *options, **files):
    """Lists are written as Slurm's JSON; text and bytes as they are."""
    for name, content in files.items():
        if isinstance(content, list):
            content = as_json(name, content)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        options += (f"--{name}", str(folder / name))
    return CliRunner().invoke(main, ["slurm", "snapshot", *options], catch_exceptions=False)


def snapshot(folder, *options, **files):
    result = invoke(folder, *options, **{"nodes": nodes()} | files)
    assert result.exit_code == 0, result.stderr
    return parse_snapshot(result.stdout)


def allowed(snapshot, job):
    return [node.id for node in snapshot.nodes if job.node_selector.keys() <= node.labels.keys()]


def planned(folder, *options, **files):
    """The plan for saved files. Jobs are funded unless their comment says otherwise."""
    return gpuplan.plan(snapshot(folder, "--min-runtime", "1h", *options, **files), time_limit=None, work_limit=2)


def starts(plan):
    return {start.job: sorted(start.nodes) for start in plan.start}
