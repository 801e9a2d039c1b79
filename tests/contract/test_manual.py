"""The manual's examples, followed as a reader would follow them.

Those that call the service are in tests/service/test_docs.py, and the Kubernetes Job is in tests/k8s/test_gates.py.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml

from gpuplan.api.cli import main
from tests.cli.running import run

TOP = Path(__file__).parents[2]
PAGES = {path.stem: path.read_text() for path in (TOP / "README.md", *sorted((TOP / "docs").glob("*.md")))}
NEEDS_A_CLUSTER = re.compile(r"# Needs a .*cluster")


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", PAGES[page], re.DOTALL)


def scripts(page):
    return [block for language, block in blocks(page) if language == "sh" and not NEEDS_A_CLUSTER.match(block)]


def changed(text, diff):
    """Each part of the change must match the file in exactly one place."""
    for part in diff.split("@@\n"):
        lines = part.splitlines(keepends=True)
        before, after = ("".join(line[1:] for line in lines if line[0] != mark) for mark in "+-")
        assert text.count(before) == 1, before
        text = text.replace(before, after)
    return text


def commands(page, file):
    """Each command of the page with the output that is shown for it, once the file stands as the page has it."""
    for language, block in blocks(page):
        if language == "yaml":
            file.write_text(block)
        elif language == "diff":
            file.write_text(changed(file.read_text(), block))
        elif language == "console":
            yield from re.findall(r"^\$ (?:echo '(.*)' \| )?gpuplan (.*)\n((?:[^$].*\n|\n)*)", block, re.MULTILINE)


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```console" in text])
def test_each_command_prints_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tried = 0
    for given, command, shown in commands(page, tmp_path / "cluster.yaml"):
        printed = run(*shlex.split(command), stdin=given, code=2 if shown.startswith("Error") else 0).output
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown, printed, flags), f"gpuplan {command}\n{printed}"
        tried += 1
    assert tried == PAGES[page].count("\n$ ")


@pytest.mark.parametrize("page", [page for page in PAGES if scripts(page) and page != "service"])
def test_the_scripts_that_need_no_cluster_run(page, tmp_path):
    for language, block in blocks(page):
        if name := re.match(r"# (\w+\.yaml)\n", block):
            (tmp_path / name[1]).write_text(block)
        elif language == "csv":
            (tmp_path / "jobs.csv").write_text(block)
    # .ci/installs.sh runs the README's first command with uv, and its second is running now.
    script = re.sub(r"uv run (--no-dev |pytest.*)", "", "".join(scripts(page)))
    environment = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout


def unknown_options(line):
    command, words = main, line.split()
    while isinstance(command, click.Group) and words:
        command = command.get_command(click.Context(command), words.pop(0))
    known = {"--help", *(name for option in command.params for name in (*option.opts, *option.secondary_opts))}
    return [word for word in words if word.startswith("--") and word not in known]


def test_every_command_that_is_named_has_the_options_that_it_is_given():
    text = "\n".join(PAGES.values()).replace("\\\n", "")
    code = "\n".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL) + re.findall(r"`(gpuplan [^`]*)`", text))
    lines = re.findall(r"(?:^|\| )gpuplan ([a-z][^|>#\n]*)", code, re.MULTILINE)
    assert len(lines) > 40
    assert [(line, unknown) for line in lines if (unknown := unknown_options(line))] == []


def test_the_job_with_roles_is_the_bundled_one():
    (shown,) = (yaml.safe_load(block) for language, block in blocks("shapes") if language == "yaml")
    assert shown[0] in yaml.safe_load(run("examples", "rollouts-under-a-spine").stdout)["jobs"]


def test_the_manual_stays_short():
    assert sum(len(text.split()) for text in PAGES.values()) <= 25_000
