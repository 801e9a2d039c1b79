"""Runs the migrations inside the transaction that `database` has opened."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="gpuplan_version")
context.run_migrations()
