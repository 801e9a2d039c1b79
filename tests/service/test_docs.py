"""The manual's examples run as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpuplan.api.service.access import Caller, Right, Tokens
from tests.service.labs import Lab, job, ok, snapshot, used
from tests.service.servers import serve

DOCS = Path(__file__).parents[2] / "docs"


def examples(language, server):
    text = (DOCS / "service.md").read_text()
    text = re.sub(r"(localhost|127\.0\.0\.1):8000", server.url.removeprefix("http://"), text)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")
def test_the_curl_examples_are_answered(plain, tmp_path):
    (tmp_path / "snapshot.yaml").write_text(json.dumps(snapshot()))
    script = "".join(examples("sh", plain)).replace("curl ", "curl --fail --silent --noproxy '*' ")
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    # moe ran for half an hour on 64 GPUs at a price of 2.
    assert used(ok(plain.http.get("/v1/clusters/lab/epochs/2/plan")))["language"] == 64


def test_the_client_example_runs(plain):
    (example,) = examples("python", plain)
    assert subprocess.check_output([sys.executable, "-c", example], text=True) == "['n1']\n"


def test_every_metric_is_described(plain):
    metrics = re.findall(r"^# TYPE (gpuplan_\w+)(?<!_created) ", plain.http.get("/metrics").text, re.MULTILINE)
    text = (DOCS / "running-the-service.md").read_text()
    assert len(metrics) == 8
    assert [name for name in metrics if f"`{name}`" not in text] == []


def test_every_route_is_named(plain):
    text = (DOCS / "service.md").read_text() + (DOCS / "running-the-service.md").read_text()
    paths = ok(plain.http.get("/openapi.json"))["paths"]
    parts = {part for path in paths for part in path.split("/") if not part.startswith("{")} - {""}
    assert {part for part in parts if not re.search(rf"[/`]{part}\b", text)} == set()


def test_the_file_of_tokens_is_read(tmp_path):
    (example,) = re.findall(r"```yaml\n(.*?)```", (DOCS / "running-the-service.md").read_text(), re.DOTALL)
    (path := tmp_path / "tokens.yaml").write_text(example)
    tokens = Tokens()
    tokens.add_named(str(path))
    assert tokens.caller("Bearer REPLACE-1", False) == Caller("operations", Right.ADMIN)
    assert tokens.caller("Bearer REPLACE-2", False) == Caller("head of language", Right.READ, "language", "lab")


def test_a_backup_of_a_running_service_is_restored_whole(database, tmp_path):
    kind = "SQLite" if database.startswith("sqlite") else "PostgreSQL"
    if kind == "SQLite" and not shutil.which("sqlite3"):
        pytest.skip("sqlite3 is not on PATH")
    row = re.search(rf"^{kind} \| `(.*)` \| `(.*)`$", (DOCS / "running-the-service.md").read_text(), re.MULTILINE)
    back_up, restore = (line.replace("URL", database).replace("gpuplan.db", "test.db") for line in row.groups())
    path = os.pathsep.join(filter(None, [os.environ.get("GPUPLAN_TEST_POSTGRES"), os.environ["PATH"]]))

    with serve(tmp_path, "--database", database) as server:
        lab = Lab(server).create()
        for hours in (0, 1):
            lab.epoch(hours, job("x", since=0))
        saved = lab.ledger()
        subprocess.run(["sh", "-c", back_up], cwd=tmp_path, env={"PATH": path}, check=True)
        lab.epoch(2, job("x", since=0), job("y", "b", since=1, on=["n2"]))
        assert lab.ledger() != saved
    subprocess.run(["sh", "-c", restore], cwd=tmp_path, env={"PATH": path}, check=True)
    with serve(tmp_path, "--database", database) as server:
        lab = Lab(server)
        assert lab.ledger() == saved
        # x is still going, and pays for all 3 h. y came and went since the backup.
        assert used(lab.epoch(3, job("x", since=0))) == {"a": 24, "b": 0}
