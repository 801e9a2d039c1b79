"""The tutorial and the other pages with examples, followed as a reader would follow them."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from tests.cli.running import run

DOCS = Path(__file__).parents[2] / "docs"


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
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "yaml":
            file.write_text(block)
        elif language == "diff":
            file.write_text(changed(file.read_text(), block))
        elif language == "console":
            yield from re.findall(r"^\$ gpuplan (.*)\n((?:[^$].*\n|\n)*)", block, re.MULTILINE)


@pytest.mark.parametrize(("name", "count"), [("tutorial", 10), ("shapes", 1), ("forecast", 1)])
def test_each_command_prints_what_the_page_shows(name, count, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tried = 0
    for command, shown in commands((DOCS / f"{name}.md").read_text(), tmp_path / "cluster.yaml"):
        printed = run(*shlex.split(command)).stdout
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown, printed, flags), f"gpuplan {command}\n{printed}"
        tried += 1
    assert tried == count
