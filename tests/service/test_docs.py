"""The manual's examples run as they are written."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpuplan.api.cli.serve import command
from tests.service.labs import ok, snapshot

DOCS = Path(__file__).parents[2] / "docs"


def examples(language, server):
    text = (DOCS / "service.md").read_text()
    text = re.sub(r"(localhost|127\.0\.0\.1):8000", server.url.removeprefix("http://"), text)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")
def test_the_curl_examples_are_answered(plain, tmp_path):
    (tmp_path / "snapshot.yaml").write_text(json.dumps(snapshot()))
    script = "".join(examples("sh", plain)).replace("curl ", "curl --fail --silent --noproxy '*' ")
    script = script.replace("uv run gpuplan solve -", "cat")
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    assert ok(plain.http.get("/v1/clusters/lab"))["last_epoch"] == 1


def test_the_client_example_runs(plain):
    (example,) = examples("python", plain)
    assert subprocess.check_output([sys.executable, "-c", example], text=True) == "['n1']\n"


def test_every_option_and_metric_is_described(plain):
    metrics = re.findall(r"^# TYPE (gpuplan_\w+)(?<!_created) ", plain.http.get("/metrics").text, re.MULTILINE)
    text = (DOCS / "running-the-service.md").read_text()
    assert len(metrics) == 8
    assert [name for name in (*metrics, *(option.opts[0] for option in command.params)) if f"`{name}" not in text] == []
