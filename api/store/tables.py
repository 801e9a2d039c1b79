"""The stored format. Every change here needs a migration. Times are microseconds since 1970, in UTC."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

HOUR = 3_600_000_000
_ORIGIN = datetime(1970, 1, 1, tzinfo=UTC)


def micros(time: datetime) -> int:
    return (time - _ORIGIN) // timedelta(microseconds=1)


def moment(time: int) -> datetime:
    return _ORIGIN + timedelta(microseconds=time)


metadata = sa.MetaData()

# SQLite numbers rows by itself only in a column of type INTEGER, which has 64 bits there.
_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _cluster_id(primary_key: bool = False) -> sa.Column[int]:
    return sa.Column(
        "cluster_id", sa.ForeignKey("clusters.id", ondelete="CASCADE"), nullable=False, primary_key=primary_key
    )


clusters = sa.Table(
    "clusters",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    # Every write raises this, and an epoch is stored only if it has not moved since the epoch's records were read.
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("settings_version", sa.Integer, nullable=False),
    sa.Column("last_epoch", sa.BigInteger, nullable=False),
    sa.Column("first_at", sa.BigInteger),
    sa.Column("last_at", sa.BigInteger),
    sa.Column("last_digest", sa.Text),
    sa.Column("memory", sa.Text),
    sqlite_autoincrement=True,
)

settings = sa.Table(
    "settings",
    metadata,
    _cluster_id(primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("changed_at", sa.BigInteger, nullable=False),
    sa.Column("document", sa.Text, nullable=False),
)

epochs = sa.Table(
    "epochs",
    metadata,
    _cluster_id(primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    # Both are gzipped JSON, in the format of `gpuplan solve`.
    sa.Column("snapshot", sa.LargeBinary, nullable=False),
    sa.Column("plan", sa.LargeBinary, nullable=False),
)

stretches = sa.Table(
    "stretches",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    _cluster_id(),
    sa.Column("job", sa.Text, nullable=False),
    sa.Column("started_at", sa.BigInteger, nullable=False),
    sa.Column("budget", sa.Text),
    sa.Column("protected_until", sa.BigInteger),
    sa.Column("gpus", sa.BigInteger, nullable=False),
    sa.Column("charged", sa.Boolean, nullable=False),
    sa.Column("since", sa.BigInteger, nullable=False),
    # Null reaches to the cluster's last epoch, so a run that goes on unchanged costs no write.
    sa.Column("until", sa.BigInteger),
    sa.Index("stretches_by_end", "cluster_id", "until"),
)

imports = sa.Table(
    "imports",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    _cluster_id(),
    sa.Column("label", sa.Text, nullable=False),
    sa.Column("budget", sa.Text, nullable=False),
    sa.Column("gpu_hours", sa.Double, nullable=False),
    sa.Column("since", sa.BigInteger, nullable=False),
    sa.Column("until", sa.BigInteger, nullable=False),
    sa.Index("imports_by_end", "cluster_id", "until"),
)

balances = sa.Table(
    "balances",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    _cluster_id(),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("budget", sa.Text, nullable=False),
    sa.Column("entitled_gpu_hours", sa.Double, nullable=False),
    sa.Column("used_gpu_hours", sa.Double, nullable=False),
    sa.Index("balances_by_time", "cluster_id", "at"),
)
