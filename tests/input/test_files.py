"""Files as people and programs save them."""

import bz2
import gzip
import json
import lzma

import pytest
import yaml

from gpuplan.models.reading import InputError, parse_document, read_snapshot
from tests.input.samples import FULL, HEAD, JSON, fault, faults, places, read

YAML = yaml.safe_dump(FULL, allow_unicode=True, sort_keys=False)
CLEAN = read(FULL)


@pytest.mark.parametrize("text", [JSON, YAML], ids=["json", "yaml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(text, encoding, end):
    data = text.replace("\n", end).encode(encoding)
    assert read(data) == read(gzip.compress(data)) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{JSON}\n```\n",
        f"// saved by hand\n{JSON}",
        JSON.replace('"debug_gpus": 8', '"debug_gpus": 8,'),
        JSON.replace('"', "'"),
        JSON.replace("\n ", "\n\t") + "\x1a",
        f"%YAML 1.1\n---\n{YAML}...\n",
        f"---\n{YAML}---\n",
        json.dumps({"$schema": "snapshot.json", **FULL, "expect": {"start": []}}),
    ],
    ids=range(8),
)
def test_harmless_habits(text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    "name", ["no", "On", "010", "1e3", "1.10", "0x1F", "1_000", "12:30", "2026-10-09", ".inf", "true"]
)
def test_a_yaml_id_is_its_text(name):
    snapshot = read(
        f"{HEAD}nodes:\n- id: {name}\n  gpus: 010\n  labels:\n    {name}: {name}\n"
        f"jobs:\n- id: {name}\n  gpus_per_instance: 1\n  resumable: no\n  min_runtime: 8:00:00\n"
    )
    (node,), (job,) = snapshot.nodes, snapshot.jobs
    assert (node.id, node.labels, job.id) == (name, {name: name}, name)
    assert (node.gpus, job.resumable, job.min_runtime) == (10, False, 28_800)


def test_a_json_id_is_its_text():
    nodes = ", ".join(f'{{"id": {name}, "gpus": 8.0}}' for name in ("1.10", "1.1", "1e3", "7"))
    snapshot = read(f'{{"now": "2026-10-09", "nodes": [{nodes}]}}')
    assert [node.id for node in snapshot.nodes] == ["1.10", "1.1", "1e3", "7"]


def test_anchors_and_merges():
    nodes = "- &h {id: a, gpus: 8, gpu_type: H100}\n- {id: b, <<: *h, gpus: 4}\n- {<<: [{id: c}, *h]}\n"
    snapshot = read(f"{HEAD}nodes:\n{nodes}")
    assert [(n.id, n.gpus, n.gpu_type) for n in snapshot.nodes] == [
        ("a", 8, "H100"),
        ("b", 4, "H100"),
        ("c", 8, "H100"),
    ]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: &x 1\nb: *x\nc: &x 2\nd: *x", {"a": "1", "b": "1", "c": "2", "d": "2"}),
        ("null: ~\n~: 'null'\nb:\nc: nulls", {"null": None, "~": "null", "b": None, "c": "nulls"}),
        ("a: !!int 010\nb: !!null x\nc: !!str null\nd: <<", {"a": "010", "b": None, "c": "null", "d": "<<"}),
        ("a: &k key\n*k : 1", {"a": "key", "key": "1"}),
        ("a: {<<: {b: 1}, <<: {c: 2}}", {"a": {"b": "1", "c": "2"}}),
        ("---\n---\na: 1\n---\n", {"a": "1"}),
    ],
)
def test_corners_of_yaml(text, value):
    document = parse_document(text)
    assert (document.value, document.repeats) == (value, [])


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_other_packers(pack):
    assert read(pack(JSON.encode())) == CLEAN


@pytest.mark.parametrize("text", [JSON, YAML], ids=["json", "yaml"])
def test_every_field_is_found_on_its_line(text):
    document, fields = parse_document(text), [place for place in places() if isinstance(place[-1], str)]
    lines = document.find_lines(document.text, fields)
    assert len({lines[place] for place in fields}) == len(fields)
    for place in fields:
        assert text.split("\n")[lines[place] - 1].lstrip(' -"').startswith(place[-1])


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "nodes:\n- {id: a, gpus: 8,\n   gpus: 4}",
        '{"now": "2026-10-09",\n"nodes": [\n{"id": "a", "gpus": 8,\n"gpus": 4}]}',
    ],
)
def test_a_repeated_key(text):
    assert str(fault(text)) == "line 4: nodes[0].gpus: is given twice; keep one"


def test_a_missing_field_is_on_the_line_of_its_record():
    assert [str(f) for f in faults(HEAD + "nodes:\n- {id: a, gpus: 1}\n- id: b\n")] == [
        "line 4: nodes[1].gpus: is missing; add it"
    ]


@pytest.mark.parametrize(
    ("data", "line", "said"),
    [
        (b"", None, "empty"),
        (b"# nothing\n", None, "empty"),
        (b"[1, 2]", None, "not a mapping"),
        (b"id,gpus\nn1,8\n", None, "not a mapping"),
        (b"PK\x03\x04rest", None, "zip archive"),
        (gzip.compress(JSON.encode(), mtime=0)[:-20], None, "cut short"),
        (b"now: 1\nnodes: [{id: caf\xe9}]", 2, "save the file as UTF-8"),
        ('{"now": 1,\n"nodes": [', 2, "cut short"),
        ('{"now": 1\n"nodes": []}', 2, "check the commas"),
        ('{"now": 1}\n{"now": 2}', 2, "keep one document"),
        (HEAD + "nodes:\n\t- id: a", 3, "not tabs"),
        (HEAD + "nodes:\n- {id: gb[01-18], gpus: 4}", 3, "quote a host range"),
        ("now:\xa01\nnodes: []", 2, "no-break space"),
        (HEAD + "nodes: []\n---\n" + HEAD, 4, "second document"),
        (HEAD + "nodes: *none", 2, "no finished anchor"),
        (HEAD + "nodes: &loop [*loop]", 2, "no finished anchor"),
        (HEAD + "nodes: !!python/tuple []", 2, "tag !!python/tuple is not read"),
        (HEAD + "nodes: [a\x07]", 2, "U+0007"),
        (HEAD + "nodes: {<<: 1}", 2, "for merging"),
        (HEAD + "[a]: b", 2, "key is not text"),
    ],
)
def test_what_cannot_be_read_says_why(data, line, said):
    found = fault(data)
    assert (found.line, said in found.message) == (line, True), found


def test_an_error_names_its_file(tmp_path):
    path = tmp_path / "cluster.yaml"
    with pytest.raises(InputError, match=r"cluster\.yaml: cannot be read: no such file"):
        read_snapshot(path)
    path.write_text("nodes: []")
    with pytest.raises(InputError, match=r"cluster\.yaml: now: is missing"):
        read_snapshot(path)
