import gzip

import pytest

from gpuplan.models.reading import InputError, yaml_text
from gpuplan.models.schema import limits
from tests.input.samples import HEAD, changed, fault, faults, read


def test_bytes_are_bounded_before_and_after_unzipping():
    spaces = b" " * (limits.BYTES + 1)
    assert "larger than 64 MiB;" in fault(spaces).message
    assert "once unzipped" in fault(gzip.compress(spaces, 1)).message


@pytest.mark.parametrize("depth", [limits.DEPTH + 1, 200_000])
@pytest.mark.parametrize("head", ["", "nodes: "], ids=["json", "yaml"])
def test_nesting(head, depth):
    assert "nested more than 32" in fault(head + "[" * depth + "]" * depth).message


def test_aliases_that_multiply_or_pile_up():
    def chain(width, length):
        return "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * width}]\n" for i in range(length))

    assert "aliases stand for more than" in fault(chain(10, 12)).message
    assert "nested more than" in fault(chain(1, 50)).message


@pytest.mark.parametrize("entry", ["- a\n", "-\n", "a,"])
def test_millions_of_yaml_scalars_are_refused_without_being_parsed(entry, monkeypatch):
    monkeypatch.delattr(yaml_text, "_Loader")
    text = "nodes:\n" + (" [" if entry == "a," else "") + entry * 4_900_000
    assert "more than 2,000,000 plain values" in fault(gzip.compress(text.encode(), 1)).message


@pytest.mark.parametrize("entry", [" - a: 0\n", " a: 0\n"])
def test_yaml_stops_at_the_first_entry_too_many(entry, monkeypatch):
    monkeypatch.setattr(yaml_text, "_MOST_RECORDS", 50)
    found = fault("jobs:\n" + entry * 51 + "\n" * 2000 + "@ what follows is never parsed")
    assert str(found) == "line 2: jobs: has too many entries; give at most 50"


def test_values():
    assert "more than 5,000,000 values" in fault("[" + "0," * limits.VALUES + "0]").message


@pytest.mark.parametrize(
    ("place", "value", "said"),
    [
        ("nodes", [{"id": f"{rack}[1-150000]", "gpus": 1} for rack in "abcdef"], "past 200,000 nodes"),
        ("nodes.1", {"id": "n[1-2000]", "gpus": 1000}, "past 1,000,000 GPUs"),
        ("nodes.1.id", "n[1-200001]", "at most 200,000"),
        ("nodes.1.labels", dict.fromkeys(range(1001), "x"), "at most 1,000"),
        ("jobs", [{}] * (limits.JOBS + 1), "at most 200,000"),
        ("budgets", [{}] * (limits.BUDGETS + 1), "at most 20,000"),
        ("jobs.2.instances", 10**6 + 1, "at most 1,000,000"),
        ("jobs.2.id", "j" * 1025, "at most 1,024 characters"),
        ("jobs.0.reservation.nodes", ["n[1-200000]"] * 1000, "1,000,000 instances in all"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_sizes(place, value, said):
    assert said in fault(changed(place, value, changed("bookings", []))).message


@pytest.mark.parametrize(
    "number", ["9" * 5000, "1e999", "-1e999", "NaN", "Infinity", ".nan", ".inf"], ids=lambda n: n[:9]
)
def test_numbers_out_of_range(number):
    assert fault(f"{HEAD}nodes: [{{id: a, gpus: {number}}}]").path == "nodes[0].gpus"
    assert fault(f'{{"now": 0, "nodes": [{{"id": "a", "gpus": {number}}}]}}').path in ("nodes[0].gpus", "")


def test_a_flood_of_faults_is_cut_short():
    found = faults(changed("jobs", [{}] * limits.JOBS))
    report = str(InputError(found)).splitlines()
    assert limits.FAULTS < len(found) < 2 * limits.FAULTS
    assert (report[0].startswith("at least"), len(report)) == (True, 102)


def test_a_budget_tree_has_any_depth():
    budgets = [{"id": level, "share": 1, "parent": level - 1 if level else None} for level in range(5000)]
    assert len(read(changed("budgets", budgets, changed("bookings", []))).budgets) == 5000
