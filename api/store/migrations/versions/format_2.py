"""Users and prices in the ledger, and each job's history.

Until now every GPU cost 1 and every imported hour was charged, so no balance changes.
"""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("stretches", sa.Column("user", sa.Text))
    op.add_column("stretches", sa.Column("cost", sa.Double, nullable=False, server_default="0"))
    for name in ("hosts", "request", "outcome"):
        op.add_column("stretches", sa.Column(name, sa.Text))
    op.execute("UPDATE stretches SET cost = gpus")
    op.create_index("stretches_by_job", "stretches", ["job"], postgresql_using="hash")
    op.add_column("imports", sa.Column("user", sa.Text))
    op.add_column("imports", sa.Column("charged", sa.Boolean, nullable=False, server_default=sa.true()))
    op.create_table(
        "events",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("cluster_id", SERIAL, sa.ForeignKey("clusters.id", ondelete="CASCADE"), nullable=False),
        sa.Column("job", sa.Text, nullable=False),
        sa.Column("started_at", sa.BigInteger),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
    )
    op.create_index("events_by_time", "events", ["cluster_id", "at"])
    op.create_index("events_by_job", "events", ["job"], postgresql_using="hash")
