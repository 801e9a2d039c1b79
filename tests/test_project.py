"""The project's own promises: the layers hold, and the docs match the code."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpuplan.models.schema import Weights
from gpuplan.scenarios.sweep import store

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", TOP / "CHANGELOG.md", *sorted((TOP / "docs").glob("*.md"))]
LAYERS = ["api", "scenarios", "planner", "models"]


def copy_layers(to):
    for layer in LAYERS:
        shutil.copytree(TOP / layer, to / layer, ignore=shutil.ignore_patterns("__pycache__"))


def test_a_clone_without_symbolic_links_plans(tmp_path):
    copy_layers(tmp_path)
    package = tmp_path / ".namespace" / "gpuplan"
    package.mkdir(parents=True)
    shutil.copy(TOP / ".namespace" / "gpuplan" / "__init__.py", package)
    for layer in LAYERS:
        # What Git writes in place of a link.
        (package / layer).write_text(f"../../{layer}")
    program = "import gpuplan.api.cli as cli; print(cli.__file__); cli.main()"
    command = [sys.executable, "-c", program, "solve", "starter", "--engine", "greedy", "--json"]
    result = subprocess.run(command, cwd=package.parent, capture_output=True, text=True, check=True)
    source, plan = result.stdout.split("\n", 1)
    assert Path(source).is_relative_to(tmp_path / "api")
    assert json.loads(plan)["start"]


def test_an_upward_import_is_caught(tmp_path):
    copy_layers(tmp_path / "gpuplan")
    (tmp_path / "gpuplan" / "__init__.py").touch()
    (tmp_path / "gpuplan" / "models" / "planted.py").write_text("import gpuplan.planner.epoch\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--config", TOP / "pyproject.toml"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "gpuplan.models.planted -> gpuplan.planner.epoch" in result.stdout


def test_the_python_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (TOP / "docs" / "python.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert names["plan"].start[0].job == "train"


def test_the_documented_weights_are_the_defaults():
    rows = re.findall(r"^`(\w+)` \| (\d+) \|", (TOP / "docs" / "model.md").read_text(), re.MULTILINE)
    assert {name: int(value) for name, value in rows} == Weights().model_dump()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]


def test_an_edit_to_any_module_that_a_run_could_use_makes_kept_runs_stale(tmp_path, monkeypatch):
    copy_layers(tmp_path)
    monkeypatch.setattr(store, "files", lambda package: tmp_path / package.removeprefix("gpuplan."))
    digests = [store._code.__wrapped__()]
    for layer in LAYERS[1:]:
        with max((tmp_path / layer).rglob("*.py")).open("a") as module:
            module.write("# edited\n")
        digests.append(store._code.__wrapped__())
    assert len(set(digests)) == len(digests)
