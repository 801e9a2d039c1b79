"""Nodes, racks and accounts from saved files, and files that cannot be read."""

import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from gpuplan.api.cli import main
from gpuplan.models.reading import parse_snapshot
from tests.slurm.saved import allowed, invoke, nodes, pending, snapshot

SHARED = Path(__file__).parents[3] / "shared"
ACCOUNTS = """\
Cluster|Account|User|ParentName|Share|GrpTRES
lab|root|||1|
lab|root|root||1|
lab|lang||root|60|cpu=9,gres/gpu=40
lab|lang|ann||2|
lab|pre||lang|3|gres/gpu:h100=8
lab|pre|bo||1|
lab|misc||lang|parent|
lab|misc|cy||1|
lab|deep||misc|5|
"""


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({"state": ["IDLE", "CLOUD", "POWERED_DOWN"]}, "up"),
        ({"state": ["MIXED", "DRAIN"], "reason": "fans"}, "cordoned"),
        ({"state": ["MIXED", "DRAIN"], "reason": "gpuplan-empty: fans"}, "draining"),
        ({"state": ["ALLOCATED", "NOT_RESPONDING"]}, "cordoned"),
        ({"state": ["IDLE", "RESERVED"]}, "cordoned"),
        ({"state": "down", "state_flags": ["DRAIN"]}, "down"),
        ({"state": ["IDLE", "PLANNED", "EXTERNAL"]}, "up"),
        ({"state": ["IDLE", "BLOCKED"]}, "cordoned"),
        ({"state": ["MIXED", "SOMETHING_NEW"]}, "up"),
        ({"state": ["SOMETHING_NEW"]}, "cordoned"),
    ],
)
def test_node_states(tmp_path, fields, state):
    assert snapshot(tmp_path, nodes=nodes("n1", **fields)).nodes[0].state == state


@pytest.mark.parametrize(
    ("state", "spellings"),
    [
        ("up", "idle mix alloc+ comp plnd mixed- idle~ alloc# pow_up powered_down"),
        ("cordoned", "mixed$ mixed@ idle^ idle% idle! mix* drng drained maint boot resv npc block inval failg pow_dn"),
        ("down", "down down* down~ futr unk"),
    ],
)
def test_sinfos_short_states_and_suffixes_mean_what_the_flags_do(tmp_path, state, spellings):
    rows = [f"n{index}|gpu:8|{spelling}" for index, spelling in enumerate(spellings.split())]
    result = invoke(tmp_path, nodes="\n".join(["NODELIST|GRES|STATE", *rows]))
    assert ([node.state for node in parse_snapshot(result.stdout).nodes], result.stderr) == ([state] * len(rows), "")


def group(most_cpus):
    amounts = {"cpus": {"minimum": 64, "maximum": most_cpus}, "memory": {"minimum": 1024, "maximum": 1024}}
    where = {"nodes": {"nodes": ["g1", "g2"]}, "node": {"state": ["IDLE"]}, "partition": {"name": "p"}}
    return json.dumps({"sinfo": [amounts | where | {"gres": {"total": "gpu:8"}}]})


@pytest.mark.parametrize(
    ("saved", "warned"),
    [
        (group(128), True),
        (group(64), False),
        ("NODELIST|GRES|STATE|CPUS|MEMORY\ng[1-2]|gpu:8|idle|64|1024+", True),
        ("NODELIST|GRES|STATE|CPUS|MEMORY\ng[1-2]|gpu:8|idle|64|1024", False),
    ],
)
def test_a_group_of_nodes_that_differ_is_warned_of_with_the_command_that_tells_them_apart(tmp_path, saved, warned):
    result = invoke(tmp_path, nodes=saved)
    assert [node.cpus for node in parse_snapshot(result.stdout).nodes] == [64, 64]
    assert ("g[1-2] is taken to have the least. `scontrol --all show nodes --json`" in result.stderr) == warned


@pytest.mark.parametrize(
    ("kind", "topology"),
    [
        ("ring", "RingName=r1 RingIndex=0 Nodes=n[1-8] RingSize=8"),
        ("torus", "TorusName=t Dims=2x2x2 Nodes=n[1-8]"),
        ("ring", "%YAML 1.1\n---\n- topology: t\n  block: {}\n  ring: {rings: [{ring: r, nodes: 'n[1-8]'}]}"),
        ("torus3d", "- topology: t\n  torus3d: {toruses: [{name: a, regions: [{nodes: 'n[1-8]'}]}]}"),
    ],
)
def test_a_topology_that_is_not_modelled_holds_up_only_gangs_on_its_nodes(tmp_path, kind, topology):
    cluster = nodes() + nodes("m[1-2]", partitions=["other"])
    jobs = [pending(1), pending(2, node_count=2), pending(3, node_count=2, partition="nvl,other")]
    result = invoke(tmp_path, nodes=cluster, topology=topology, jobs=jobs)
    seen = parse_snapshot(result.stdout)
    assert {job.id: len(allowed(seen, job)) for job in seen.jobs} == {"1": 8, "3": 2}
    assert f"A {kind} topology is not modelled" in result.stderr
    assert "2 is left out" in result.stderr


@pytest.mark.parametrize("heading", ["Par Name", "ParentName"])
def test_either_heading_names_the_parent(tmp_path, heading):
    seen = snapshot(tmp_path, accounts=ACCOUNTS.replace("ParentName", heading))
    assert (seen.budgets[1].id, seen.budgets[1].parent) == ("pre", "lang")


@pytest.mark.parametrize(
    ("gres", "expected"),
    [
        ("gpu:8", [(8, "")]),
        ("gpu:H100:8(S:0,2),gpumem:no_consume:80G,shard:64", [(8, "h100")]),
        ("gpu:h100:2(S:0),gpu:h100:2(S:1)", [(4, "h100")]),
        ("gpu:1g.5gb:7", [(7, "1g.5gb")]),
        ("gpu:4090:2", [(2, "4090")]),
        ("gpu:h100:2,gpu:h200:4", [(6, "h100+h200")]),
        ("(null)", []),
    ],
)
def test_gres(tmp_path, gres, expected):
    assert [(node.gpus, node.gpu_type) for node in snapshot(tmp_path, nodes=nodes("n1", gres=gres)).nodes] == expected


@pytest.mark.parametrize(
    "text",
    [
        "#BlockName=old Nodes=n3\nblockname=a nodes=n[1-2]\nBlockName=pad\nBlockName=b \\\n Nodes=n3 # short\n",
        "BlockName=a BlockIndex=0 Nodes=n[1-2] BlockSize=1\nBlockName=b BlockIndex=1 Nodes=n3 BlockSize=1\n"
        "AggregatedBlock=a,b BlockIndex=2 Nodes=n[1-3] BlockSize=2\n",
        "SwitchName=top Level=1 Nodes=n[1-3] Switches=a,b\nSwitchName=a Nodes=n1,n2\nSwitchName=b Nodes=n3\n",
        "---\n- topology: t\n  block:\n    block_sizes: [1]\n    blocks:\n"
        "    - {block: a, nodes: 'n[1-2]'}\n    - {block: b, nodes: n3}\n- {topology: other, flat: true}\n",
    ],
)
def test_each_form_of_topology_gives_the_same_racks(tmp_path, text):
    assert [node.domain for node in snapshot(tmp_path, nodes=nodes("n[1-4]"), topology=text).nodes] == [*"aab", None]


def test_a_node_may_name_its_own_block(tmp_path):
    skeleton = "- topology: t\n  block:\n    blocks:\n    - block: a\n"
    assert snapshot(tmp_path, nodes=nodes("n1", topology="t:a"), topology=skeleton).nodes[0].domain == "a"


def test_accounts_become_the_budget_tree(tmp_path):
    jobs = [pending(n, account=account) for n, account in enumerate(("lang", "pre", "misc", "deep", "root"), 1)]
    seen = snapshot(tmp_path, accounts=ACCOUNTS, jobs=jobs)
    assert [(budget.id, budget.parent, budget.share, budget.max_gpus) for budget in seen.budgets] == [
        ("lang", None, 60, 40),
        ("pre", "lang", 3, None),
        ("deep", "lang", 5, None),
        ("lang/users", "lang", 3, None),
    ]
    assert [job.budget for job in seen.jobs] == ["lang/users", "pre", "lang/users", "deep", None]


def test_a_configuration_replaces_the_accounts(tmp_path):
    config = "budgets: [{id: lang, share: 2}]\npolicy: {max_min_runtime: 2h}"
    seen = snapshot(tmp_path, accounts=ACCOUNTS, config=config, jobs=[pending(account="lang")])
    assert ([b.id for b in seen.budgets], seen.jobs[0].budget, seen.policy.max_min_runtime) == (["lang"], "lang", 7200)


@pytest.mark.parametrize(
    "setting", ["OverSubscribe=EXCLUSIVE", "ExclusiveUser=YES", "Exclusive=NODE", "Exclusive=USER"]
)
def test_partitions_may_be_down_or_exclusive(tmp_path, setting):
    partitions = f"PartitionName=nvl\n   {setting} State=UP\n\nPartitionName=old State=DOWN\n"
    jobs = [pending(1, tres_per_node="gres/gpu:1"), pending(2, partition="old")]
    assert [job.gpus_per_instance for job in snapshot(tmp_path, partitions=partitions, jobs=jobs).jobs] == [4]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode().replace(b"NAME", b"\xff\xfe"),
    ],
)
def test_however_a_file_is_saved(tmp_path, save):
    assert len(snapshot(tmp_path, jobs=save(json.dumps({"jobs": [pending(name="NAME")]}))).jobs) == 1


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"jobs": "JOBID PARTITION\n1 nvl\n"}, "squeue --all --json"),
        ({"jobs": '{"jobs": [{"job_id": 1'}, "cut short"),
        ({"jobs": '{"nodes": []}'}, "no list of jobs"),
        ({"jobs": '{"jobs": [], "errors": [{"error": "Unable to contact"}]}'}, "Unable to contact"),
        ({"jobs": [pending(node_count="many")]}, "jobs[0].node_count"),
        ({"jobs": [pending(excluded_nodes="n[3-1]")]}, "counts backwards"),
        ({"nodes": ""}, "scontrol --all show nodes --json"),
        ({"topology": "hello"}, "is no topology"),
        ({"topology": "BlockName=a Nodes=n1\nBlockSizes=big"}, "BlockSizes=18,36"),
        ({"topology": "BlockName=a Nodes=n1\nNodes=n2"}, "no BlockName"),
        ({"accounts": "red 50"}, "sacctmgr -P"),
        ({"jobs": [5]}, "jobs[0]: is not a record"),
        ({"jobs": [{"job_id": 5}]}, "jobs[0].job_state: field required"),
        ({"qos": ACCOUNTS}, "sacctmgr -P show qos"),
        ({"licenses": "solver 4"}, "scontrol show licenses"),
        ({"reservations": "ReservationName=a StartTime=2026-01-01T00:00:00"}, "show reservations --json"),
        ({"partitions": "PartitionName=a TRESBillingWeights=gres/gpu=dear"}, "gres/gpu=2.0"),
        ({"config": "nodes: []"}, "`budgets`, `policy` or both"),
    ],
)
def test_a_bad_file_is_named_with_its_remedy(tmp_path, files, words):
    result = invoke(tmp_path, **{"nodes": nodes()} | files)
    assert (result.exit_code, result.stdout) == (2, "")
    assert str(tmp_path / next(iter(files))) in result.stderr
    assert words in result.stderr


def test_files_that_do_not_match_each_other_are_warned_of(tmp_path):
    warnings = invoke(tmp_path, nodes=nodes(), topology="", jobs=[pending(partition="NVL")]).stderr
    assert "The topology names none of the GPU nodes" in warnings
    assert "partition:NVL, which no GPU node matches" in warnings


def test_missing_slurm_commands_are_explained(tmp_path):
    result = invoke(tmp_path, "--prefix", str(tmp_path / "absent"))
    assert result.exit_code == 2
    assert "Run this where Slurm's commands work" in result.stderr


def test_site_files_never_replace_a_sites_own(tmp_path):
    (tmp_path / "job_submit.lua").write_text("ours")
    assert CliRunner().invoke(main, ["slurm", "site-files", str(tmp_path)]).exit_code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["ours"]


def public(*folders):
    return sorted(path for folder in folders for path in SHARED.glob(f"formats/{folder}") if path.suffix != ".md")


@pytest.mark.parametrize(
    ("option", "path"),
    [
        *(("--nodes", path) for path in public("scontrol-node/*", "sinfo/*")),
        *(("--jobs", path) for path in public("squeue/*.json")),
        *(("--topology", path) for path in public("topology-*/*")),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_public_captures_are_read(tmp_path, option, path):
    result = invoke(tmp_path, option, str(path), **{} if option == "--nodes" else {"nodes": nodes()})
    assert result.exit_code == 0, result.stderr
    seen = parse_snapshot(result.stdout)
    if option == "--jobs" and "-gpus-" in path.name:
        assert len(seen.jobs) == 1
    if option == "--nodes":
        assert bool(seen.nodes) == ("gpu:" in path.read_text())
