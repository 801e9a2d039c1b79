"""A private PostgreSQL server on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder = Path(programs), Path(folder)
        self._numbers = itertools.count()
        # PostgreSQL will not run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.run("initdb", "-D", "data", "-U", "gpuplan", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")

    def run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -c unix_socket_directories='' -p {self._port}"
        self.run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "start")

    def stop(self):
        self.run("pg_ctl", "-D", "data", "-m", "fast", "stop")

    def new_database(self):
        """The URL of an empty database."""
        name, server = f"test{next(self._numbers)}", f"postgresql://gpuplan@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


@contextmanager
def postgres_server(programs):
    """`programs` is the folder that holds initdb and pg_ctl."""
    with tempfile.TemporaryDirectory(prefix="gpuplan-postgres-") as folder:
        server = Postgres(programs, folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()
