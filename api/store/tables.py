"""The stored format. Every change here needs a migration. Times are microseconds since 1970, in UTC."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
_ORIGIN = datetime(1970, 1, 1, tzinfo=UTC)


def micros(time: datetime) -> int:
    """A time as it is stored."""
    return (time - _ORIGIN) // timedelta.resolution


def moment(time: int) -> datetime:
    """A stored time, in UTC."""
    return _ORIGIN + timedelta(microseconds=time)


metadata = sa.MetaData()

# SQLite numbers rows by itself only in a column of type INTEGER, which has 64 bits there.
_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _cluster_id(primary_key: bool = False) -> sa.Column[int]:
    return sa.Column(
        "cluster_id", sa.ForeignKey("clusters.id", ondelete="CASCADE"), nullable=False, primary_key=primary_key
    )


def _merges() -> sa.Column[str]:
    """A mark for each merge of budgets that has moved the row, so that the merge can be taken back."""
    return sa.Column("merges", sa.Text)


def _by_job(table: str) -> sa.Index:
    """PostgreSQL's default kind of index refuses an entry as long as an id may be."""
    return sa.Index(f"{table}_by_job", "job", postgresql_using="hash")


def of_jobs(table: sa.Table, cluster_id: int, jobs: Sequence[str]) -> sa.ColumnElement[bool]:
    """Selects these jobs' rows. The `+ 0` keeps SQLite from walking the whole cluster by another index."""
    return sa.and_(table.c.job.in_(jobs), table.c.cluster_id + 0 == cluster_id)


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
    sa.Column("user", sa.Text),
    # The hours that an hour of it counts for: priced if it is charged, and otherwise its GPUs.
    sa.Column("cost", sa.Double, nullable=False),
    sa.Column("hosts", sa.Text),
    # What the job asked for, as JSON with the fields of a snapshot's job.
    sa.Column("request", sa.Text),
    # Set once the caller has said that the run ended at `until`: its word for how, or empty.
    sa.Column("outcome", sa.Text),
    _merges(),
    sa.Index("stretches_by_end", "cluster_id", "until"),
    _by_job("stretches"),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    _cluster_id(),
    sa.Column("job", sa.Text, nullable=False),
    # The start of the run that it concerns, or null for a waiting job.
    sa.Column("started_at", sa.BigInteger),
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    # The jobs that its room was for, as a JSON object of their ids and budgets.
    sa.Column("takers", sa.Text),
    sa.Index("events_by_time", "cluster_id", "at"),
    _by_job("events"),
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
    sa.Column("user", sa.Text),
    # Runs that are no longer kept one by one are held here as daily totals, and those may be free.
    sa.Column("charged", sa.Boolean, nullable=False),
    _merges(),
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
    _merges(),
    sa.Index("balances_by_time", "cluster_id", "at"),
)
