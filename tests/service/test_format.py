"""The stored format is kept for ever. `formats/N.sql` is a database as the release with format N wrote it.

A new format adds a migration and a new file, made by `uv run python -m tests.service.test_format`. No file is edited.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from gpuplan.api.store import migrations, tables
from gpuplan.api.store.database import Database, DatabaseError
from tests.service.labs import BUDGETS, NO_SHARES, Lab, at, ended, job, ok, used, window
from tests.service.servers import serve

FORMATS = Path(__file__).parent / "formats"
GANG = job("gang", "b", instances=2)


def write_history(lab):
    lab.create([*BUDGETS, {"id": "gone", "parent": "a", "share": 1}], policy={"lookback": "2d", **NO_SHARES})
    ok(lab.import_usage("past", ("gone", -10, -5, 100)))
    windows = {
        "bookings": [window(90, 91, id="course", budget="b", nodes="n1")],
        "maintenance": [window(95, 96, nodes="n2")],
    }
    ok(lab.put(budgets=BUDGETS, limits=[{"id": "cap", "max_jobs": 9}], **windows))
    lab.epoch(-1, job("ended", since=-2, user="u"))
    lab.epoch(0, job("x"), job("y"), ended=[ended("ended", -1, outcome="COMPLETED")])
    lab.epoch(0.5, job("x", since=0.25), job("y", since=0.25, on=["n2"]), GANG)


def restore(dump, database):
    """SQLite takes the dump as it is. PostgreSQL gets that format's tables, and the same rows."""
    path = database.removeprefix("sqlite:///") if database.startswith("sqlite") else ":memory:"
    with closing(sqlite3.connect(path)) as source:
        source.executescript(dump.read_text())
        if path == ":memory:":
            copy_to_postgres(source, dump.stem, database)


def copy_to_postgres(source, revision, database):
    engine = sa.create_engine(database.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    source.row_factory = sqlite3.Row
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, revision)
        (found := sa.MetaData()).reflect(connection, only=lambda name, _: name != "gpuplan_version")
        for table in found.sorted_tables:
            connection.execute(table.insert(), [dict(row) for row in source.execute(f"SELECT * FROM {table.name}")])
            if "id" in table.c:
                connection.execute(sa.select(sa.func.setval(f"{table.name}_id_seq", sa.func.max(table.c.id))))


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("*.sql")), ids=lambda dump: dump.stem)
def test_a_database_of_every_release_opens_and_goes_on(dump, database, tmp_path):
    restore(dump, database)
    with serve(tmp_path, "--database", database) as server:
        lab = Lab(server)
        assert [settings["version"] for settings in ok(lab.get("/history"))] == [2, 1]
        assert [epoch["starts"] for epoch in ok(lab.get("/epochs"))] == [0, 2, 0]
        changes = ok(lab.get("/changes"))
        assert (
            "gone was removed." in changes[0]["words"]
            and "a was added at the top, with a share of 1." in changes[1]["words"]
        )
        for page in (
            "",
            "/changes",
            "/edit/budgets/shares",
            "/budget?id=a",
            "/nodes",
            "/queue",
            "/plans",
            "/epochs/2",
            "/calendar",
            "/job?id=gang",
        ):
            assert server.http.get(f"/clusters/lab{page}").status_code == 200
        assert "1 run 8 GPU hours charged" in lab.page("/job", id="ended")
        assert "until 9 Oct 2026, 14:00" in lab.page("/job", id="x")
        assert ok(server.http.post("/v1/plan", content=lab.get("/epochs/2/snapshot").content))["start"]
        merged = ok(lab.edit("budgets/merge", budgets=["a"], into="b"))["version"]
        ok(lab.edit("changes/undo", change=merged))
        plan = lab.epoch(1, job("x", since=0.25), job("y", since=0.25, on=["n2"]), GANG)
        assert used(plan) == {"a": 100 + 8 + 16 * 0.75, "b": 0}
        assert lab.planned("x")["run"]["protected_until"] == lab.planned("gang")["reservation"]["start_by"] == at(2)


def test_the_migrations_make_the_tables_and_their_format_has_a_sample(database):
    with closing(Database(database)) as opened, opened.writing() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "gpuplan_version"})
        assert compare_metadata(context, tables.metadata) == []
        assert (FORMATS / f"{context.get_current_revision()}.sql").exists()


def test_a_newer_format_is_refused(database):
    with closing(Database(database)) as newer, newer.writing() as connection:
        connection.exec_driver_sql("UPDATE gpuplan_version SET version_num = '999'")
    with closing(Database(database)) as older, pytest.raises(DatabaseError, match="newer release"):
        older.open()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with serve(folder) as writer:
            write_history(Lab(writer))
        with closing(sqlite3.connect(writer.home / "gpuplan.db")) as written:
            (number,) = written.execute("SELECT version_num FROM gpuplan_version").fetchone()
            with (FORMATS / f"{number}.sql").open("x") as sample:
                sample.writelines(f"{statement}\n" for statement in written.iterdump())
