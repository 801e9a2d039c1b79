"""Schemathesis against the service's own OpenAPI document: `uv run python -m tests.tools.fuzz`."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import click

from tests.service.labs import Lab, job
from tests.service.servers import serve
from tests.tools.databases import on_each_database

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Random names would find no cluster, and so would test little but the 404.
SETTINGS = """
[[operations]]
include-method = ["GET", "POST", "PUT"]
parameters = { "path.name" = "lab" }
"""


def fuzz(folder, database, examples, phases):
    """Schemathesis's exit code and report, and the statuses in the server's own log."""
    settings = Path(folder) / "schemathesis.toml"
    settings.write_text(SETTINGS)
    with serve(folder, "--database", database) as server:
        Lab(server).create().epoch(0, job("x", since=-1), job("y", "b", instances=2))
        command = [sys.executable, "-m", "schemathesis.cli", "--config-file", settings, "run"]
        command += [f"{server.url}/openapi.json", "--checks", CHECKS, "--phases", phases, "--seed", "1"]
        command += ["--max-examples", str(examples), "--suppress-health-check", "all", "--request-timeout", "60"]
        ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    statuses = Counter(event["status"] for event in server.events() if event["event"] == "request")
    return ended.returncode, ended.stdout + ended.stderr, dict(sorted(statuses.items()))


@click.command(help=__doc__)
@click.option("--examples", type=click.IntRange(1), default=100, show_default=True, help="For each route.")
@click.option("--phases", default="examples,coverage,fuzzing", show_default=True, help="Those of Schemathesis.")
def main(examples, phases):
    def run(folder, database):
        code, report, statuses = fuzz(folder, database, examples, phases)
        click.echo(report, err=True)
        return {"exit_code": code, "answers_by_status": statuses}

    on_each_database(run, lambda figures: not figures["exit_code"] and max(figures["answers_by_status"]) < 500)


if __name__ == "__main__":
    main()
