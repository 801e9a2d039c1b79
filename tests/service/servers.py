"""A real `gpuplan serve` process on loopback, for tests."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

GPUPLAN = [sys.executable, "-c", "from gpuplan.api.cli import main; main()"]


def environment(**variables):
    """The caller's own tokens and database must not reach a test's server."""
    return {key: value for key, value in os.environ.items() if not key.startswith("GPUPLAN_")} | variables


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return result


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Server:
    """Runs in `folder/home`, and logs to `folder/server.log`."""

    def __init__(self, folder, *options, env=None, program=GPUPLAN):
        self.home, self.log = Path(folder) / "home", Path(folder) / "server.log"
        self.home.mkdir(parents=True, exist_ok=True)
        self._command = [*program, "serve", "--port", "0", "--workers", "1", *map(str, options)]
        self._env = environment(**(env or {}))
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.home, env=self._env, stdout=subprocess.PIPE, stderr=log, text=True
            )
        with self.process.stdout as output:
            line = output.readline()
        assert line.startswith("Serving on "), self.log.read_text()
        self.url = line.split()[-1]
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def stop(self):
        self.http.close()
        self.process.terminate()
        try:
            return self.process.wait(90)
        finally:
            self.process.kill()

    def workers(self):
        """Without Python's tracker of semaphores, which is a child of the server too."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                found += [child] * ("--multiprocessing-fork" in child.cmdline())
        return found

    def metric(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def events(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]


@contextmanager
def serve(folder, *options, **how):
    server = Server(folder, *options, **how)
    try:
        yield server
    finally:
        server.stop()
