"""Clusters, their settings and epochs, and the ledger."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _cluster_id(primary_key: bool = False) -> sa.Column[int]:
    owner = sa.ForeignKey("clusters.id", ondelete="CASCADE")
    return sa.Column("cluster_id", SERIAL, owner, nullable=False, primary_key=primary_key)


def upgrade() -> None:
    op.create_table(
        "clusters",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("settings_version", sa.Integer, nullable=False),
        sa.Column("last_epoch", sa.BigInteger, nullable=False),
        sa.Column("first_at", sa.BigInteger),
        sa.Column("last_at", sa.BigInteger),
        sa.Column("last_digest", sa.Text),
        sa.Column("memory", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "settings",
        _cluster_id(primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("changed_at", sa.BigInteger, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "epochs",
        _cluster_id(primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("snapshot", sa.LargeBinary, nullable=False),
        sa.Column("plan", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "stretches",
        sa.Column("id", SERIAL, primary_key=True),
        _cluster_id(),
        sa.Column("job", sa.Text, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("budget", sa.Text),
        sa.Column("protected_until", sa.BigInteger),
        sa.Column("gpus", sa.BigInteger, nullable=False),
        sa.Column("charged", sa.Boolean, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("until", sa.BigInteger),
    )
    op.create_index("stretches_by_end", "stretches", ["cluster_id", "until"])
    op.create_table(
        "imports",
        sa.Column("id", SERIAL, primary_key=True),
        _cluster_id(),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("budget", sa.Text, nullable=False),
        sa.Column("gpu_hours", sa.Double, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
    op.create_index("imports_by_end", "imports", ["cluster_id", "until"])
    op.create_table(
        "balances",
        sa.Column("id", SERIAL, primary_key=True),
        _cluster_id(),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("budget", sa.Text, nullable=False),
        sa.Column("entitled_gpu_hours", sa.Double, nullable=False),
        sa.Column("used_gpu_hours", sa.Double, nullable=False),
    )
    op.create_index("balances_by_time", "balances", ["cluster_id", "at"])
