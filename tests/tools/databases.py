"""Runs a long check on each kind of database, for the commands in this folder."""

import json
import os
import tempfile

import click

from tests.service.postgres import postgres_server


def on_each_database(run, passed):
    """Prints what `run(folder, url)` returns, and exits with 1 unless it `passed` on both.

    PostgreSQL is left out unless GPUPLAN_TEST_POSTGRES names the folder of its programs.
    """
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        results["sqlite"] = run(folder, f"sqlite:///{folder}/check.db")
    if programs := os.environ.get("GPUPLAN_TEST_POSTGRES"):
        with tempfile.TemporaryDirectory() as folder, postgres_server(programs) as postgres:
            results["postgresql"] = run(folder, postgres.new_database())
    click.echo(json.dumps(results, indent=2))
    raise SystemExit(0 if all(map(passed, results.values())) else 1)
