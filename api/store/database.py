"""Opening a database, bringing its format up to date, and transactions that behave alike on both kinds."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

_MIGRATION_LOCK = int.from_bytes(b"gpuplan")
_EXAMPLES = "a file's path, sqlite:///PATH or postgresql://USER@HOST/NAME"


class DatabaseError(Exception):
    """The database cannot be used just now."""


class FileLost(DatabaseError):
    """The SQLite file was deleted or replaced while it was open. The message is fit to show to a caller."""


class Absent(Exception):
    """The SQLite file has not been made yet, so it holds nothing."""


class Database:
    """A database that is opened on first use. Reading never creates a SQLite file.

    `migrated` says that another process has opened it already, so that this one never needs a writer's lock.
    """

    def __init__(self, address: str, migrated: bool = False) -> None:
        self._url = _url(address)
        self._sqlite = self._url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(self._url) if self._sqlite else _postgres_engine(self._url)
        self._opening = threading.Lock()
        self._opened = migrated
        self._file: os.stat_result | None = None

    def __str__(self) -> str:
        return self._url.set(query={}).render_as_string(hide_password=True)

    @property
    def address(self) -> str:
        """With its password, for another process of this service."""
        return self._url.render_as_string(hide_password=False)

    def open(self) -> None:
        """Create the tables, or migrate those of an earlier release."""
        with self._opening:
            if self._opened:
                return
            if self._sqlite:
                # SQLite would let everyone read a new file. Its log takes the file's mode. Of a failure, it tells.
                with suppress(OSError):
                    os.close(os.open(str(self._url.database), os.O_CREAT | os.O_EXCL, 0o600))
            with self._transaction(writing=True) as connection:
                if not self._sqlite:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                self._migrate(connection)
            if self._sqlite:
                self._file = os.stat(str(self._url.database))
            self._opened = True

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view, which holds up no writer."""
        self._open_existing()
        with self._transaction(writing=False) as connection:
            yield connection

    @contextmanager
    def writing(self, create: bool = True) -> Iterator[sa.Connection]:
        """One transaction. Unless `create` is set, a SQLite file that is not there yet raises `Absent`."""
        (self.open if create else self._open_existing)()
        with self._transaction(writing=True) as connection:
            yield connection

    def _open_existing(self) -> None:
        if self._sqlite and not self._opened and not Path(str(self._url.database)).exists():
            raise Absent
        self.open()

    @contextmanager
    def _transaction(self, writing: bool) -> Iterator[sa.Connection]:
        # Looked for before a new connection can make an empty file in its place.
        self._check_file()
        try:
            with self._engine.begin() as connection:
                if self._sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
                elif not writing:
                    connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                yield connection
                self._check_file(connected=writing)
        except sa.exc.DBAPIError as error:
            raise DatabaseError(f"The database {self} cannot be used: {str(error.orig).strip()}") from error
        except sa.exc.TimeoutError as error:
            raise DatabaseError(f"Every connection to the database {self} is busy.") from error

    def _check_file(self, connected: bool = False) -> None:
        """SQLite goes on writing to a file that has lost its name, and all of that is gone at the next start."""
        if self._file is None:
            return
        path = Path(str(self._url.database))
        if not path.exists() or not os.path.samestat(path.stat(), self._file):
            raise FileLost(
                f"The database file {path.name} was deleted or replaced while the service ran, so nothing can be "
                "stored. Move it back, or stop the service, restore a backup and start it again."
            )
        # The log lies beside the true file for as long as any connection is open.
        if connected and not Path(f"{path.resolve()}-wal").exists():
            raise FileLost(
                f"The database's log, {path.name}-wal, was deleted while the service ran, so a crash would lose "
                "what is stored. Stop the service with SIGTERM, which saves what the log held, and start it again."
            )

    def _migrate(self, connection: sa.Connection) -> None:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise DatabaseError(
                f"The database {self} was written by a newer release ({error}). Upgrade gpuplan, or restore a backup."
            ) from error


@cache
def opened_by_the_server(address: str) -> Database:
    """The database, for another process of the service."""
    return Database(address, migrated=True)


def _url(address: str) -> sa.URL:
    try:
        url = sa.make_url(address) if "://" in address else sa.URL.create("sqlite", database=address)
    except (sa.exc.ArgumentError, ValueError) as error:
        raise DatabaseError(f"The database's address cannot be read. Give {_EXAMPLES}.") from error
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise DatabaseError(f"The database must be a SQLite file or PostgreSQL. Give {_EXAMPLES}.")
    return url.set(drivername="sqlite", database=str(Path(str(url.database)).expanduser().absolute()))


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    # The driver's own transactions would leave out reads and DDL, so `_transaction` begins them.
    engine = sa.create_engine(url, connect_args={"isolation_level": None, "timeout": 30})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: Any) -> None:
        # Each connection has its own page cache and drops it when another writes, so a large one only holds memory.
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "cache_size = -256"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres_engine(url: sa.URL) -> sa.Engine:
    patience = {} if "connect_timeout" in url.query else {"connect_timeout": 10}
    return sa.create_engine(url, pool_pre_ping=True, connect_args=patience)
