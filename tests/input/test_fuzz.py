"""Whatever comes in, out comes a snapshot that can be saved and planned, or a refusal that can be printed."""

import contextlib
import gzip
import json
import random
from collections import Counter

import pytest
import yaml

import gpuplan
from gpuplan.models.reading import (
    Document,
    InputError,
    compress_hosts,
    expand_hosts,
    format_duration,
    format_time,
    parse_document,
    parse_duration,
    parse_time,
)
from gpuplan.models.schema import Plan
from gpuplan.planner.verify import verify
from gpuplan.scenarios import library
from tests.input.samples import FULL, JSON, changed, places, read

PIECES = [
    *"[]{}:,-#&*!|>'\"%@`?\\ \t\n\r\0\x85\u2028\ufeffé٣²",
    "- ",
    ": ",
    "<<: ",
    "&a ",
    "*a",
    "---\n",
    "null",
    "1e999",
]
PIECES += ["\\ud800", "\\U99999999", "!!binary ", "!%FF ", "9" * 30, "//", "```"]
VALUES = [None, True, 0, 1, -1, 7, 1024, 10**5, 10**6, 10**9, 10**12, 10**15, 10**99, 10**400, 0.5, 1e-9, 5e-324, 1e308]
VALUES += [
    float("nan"),
    float("inf"),
    "",
    " ",
    "auto",
    "gb01",
    "robotics",
    "\ud800",
    "n[1-",
    "5%",
    "36500d",
    "1ms",
    "²",
]
VALUES += ["0001-01-01T00:00+23:59", "9000-12-31T23:59:59Z", "9999-12-31T23:59:59-23:59", "1970-01-01"]
VALUES += [[], [[]], [None], ["gb01", "gb01"], {}, {"": {}}, {"\ud800": 1}, {1: 2}]


def mutated(text, rng, pieces=PIECES):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        copied = text[(start := rng.randint(0, len(text))) : start + rng.randint(0, 30)]
        text = (
            text[:at]
            + rng.choice([rng.choice(pieces), rng.choice(pieces), copied, ""])
            + text[at + rng.randint(0, 3) :]
        )
    return text


def accepted(given):
    try:
        snapshot = read(given)
    except InputError as error:
        assert error.faults
        assert all(line.isprintable() for line in str(error).split("\n"))
        return None
    assert read(snapshot.model_dump_json()).model_dump() == snapshot.model_dump()
    return snapshot


@pytest.mark.parametrize(
    "text", [JSON, yaml.safe_dump(FULL), yaml.safe_dump(FULL, default_flow_style=True)], ids=range(3)
)
def test_damaged_text(text):
    rng = random.Random(0)
    outcomes = [accepted(mutated(text, rng)) is None for _ in range(600)]
    assert 300 < sum(outcomes) < 600


def test_damaged_bytes():
    rng, refused = random.Random(0), 0
    for _ in range(400):
        data = bytearray(rng.choice([JSON.encode(), JSON.encode("utf-16"), gzip.compress(JSON.encode(), mtime=0)]))
        data[rng.randrange(len(data))] = rng.randrange(256)
        refused += accepted(bytes(data[: rng.choice([None, rng.randrange(len(data))])])) is None
    assert refused > 300


def test_any_value_in_any_field():
    taken = [accepted(changed(place, value)) is not None for place in places() for value in VALUES]
    assert 0 < sum(taken) < len(taken) / 2


def test_extreme_values_that_are_accepted_can_be_planned():
    rng, planned = random.Random(0), 0
    leaves = [place for place in places() if not any(other[:-1] == place for other in places())]
    for _ in range(60):
        data = FULL
        for _ in range(25):
            with contextlib.suppress(InputError):
                read(extreme := changed(rng.choice(leaves), rng.choice(VALUES[:-8]), data))
                data = extreme
        plan = gpuplan.plan(data, time_limit=None, work_limit=1)
        assert plan.solver.status != "fallback", (data, plan.warnings)
        planned += bool(json.loads(plan.model_dump_json())["start"])
    assert planned > 20


def test_any_value_in_any_field_of_a_plan_is_refused_or_judged():
    snapshot = read(library.examples()["starter"].read_text())
    plan = gpuplan.plan(snapshot, time_limit=None, work_limit=1).model_dump(mode="json")
    rng, verdicts = random.Random(0), Counter()
    for place in places(plan):
        for value in rng.sample([*VALUES, "gpu1", "sweep", "captioner"], 25):
            try:
                faults = verify(snapshot, Document(changed(place, value, plan)).validate(Plan))
            except InputError:
                verdicts["refused"] += 1
            else:
                verdicts["broken" if [*map(str, faults)] else "kept"] += 1
    assert min(verdicts["refused"], verdicts["broken"]) > 100


def test_yaml_structure_is_what_pyyaml_reads():
    rng, compared = random.Random(0), 0
    for _ in range(400):
        text = mutated(yaml.safe_dump(FULL["jobs"][1], default_flow_style=None), rng, [*"[]{}:,-#'\" \n", "- ", ": "])
        with contextlib.suppress(InputError, yaml.YAMLError):
            ours, theirs = parse_document(text).value, yaml.load(text, yaml.BaseLoader)
            assert json.dumps(ours).replace("null", '""') == json.dumps(theirs), text
            compared += 1
    assert compared > 100


@pytest.mark.parametrize(
    ("parse", "show", "samples"),
    [
        (
            parse_time,
            format_time,
            ["2026-10-09T12:00:00.5+02:00", "2026/1/9 2:00 pm", "9 Oct 2026 12:00 GMT", "179154"],
        ),
        (lambda text: round(parse_duration(text)), format_duration, ["1h30m", "P1DT8H", "1-02:03:04", "90.5"]),
        (expand_hosts, compress_hosts, ["r[1-2]n[08-11,3],login7", "a09,a10,b9,b10,b010"]),
    ],
    ids=["times", "durations", "hosts"],
)
def test_what_is_parsed_prints_and_parses_again(parse, show, samples):
    rng, parsed = random.Random(0), 0
    for _ in range(4000):
        text = mutated(rng.choice(samples), rng, [*"00199-+:.,/[]TZPhmsde٣\0"])
        try:
            value = parse(text)
        except ValueError as error:
            assert "; " in str(error), text
            continue
        parsed += 1
        assert parse(show(value)) == value, text
    assert parsed > 200
