"""Merges that can be taken back, and the jobs for which a run was stopped."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    for table in ("stretches", "imports", "balances"):
        op.add_column(table, sa.Column("merges", sa.Text))
    op.add_column("events", sa.Column("takers", sa.Text))
