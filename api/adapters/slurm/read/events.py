"""Hearing of what happens in Slurm: at once from the site's hooks, and soon after from the controller's counters."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.slurm.read.commands import Slurm

EVENTS_FILE = "/run/gpuplan-events"
"""The hooks add a line for each event."""

SHORTEST_PAUSE = 0.03
LONGEST_PAUSE = 0.25
LONGEST_PAUSE_WITH_HOOKS = 1.0
PAUSE_AFTER_FAILURE = 10.0

# `sdiag` takes no lock on the jobs. An epilog's end is the moment at which a node's GPUs are free.
_COUNTERS = re.compile(
    r"^Jobs (?:submitted|started|completed|canceled|failed): *(\d+)"
    r"|(?:MESSAGE_EPILOG_COMPLETE|MESSAGE_NODE_REGISTRATION_STATUS|REQUEST_UPDATE_NODE|_RESERVATION) .*?count:(\d+)",
    re.MULTILINE,
)


@contextmanager
def following(slurm: Slurm, ring: Callable[[], None]) -> Iterator[None]:
    """Within the block, `ring` is called for each event."""
    events = _Events(slurm, ring)
    tail = None
    with suppress(ClusterError, OSError):
        if slurm.site().has_hooks:
            tail = slurm.spawn("tail", "--lines=0", "--follow=name", "--retry", EVENTS_FILE)
            threading.Thread(target=events.listen, args=(tail,), daemon=True).start()
    threading.Thread(target=events.count, daemon=True).start()
    try:
        yield
    finally:
        events.close()
        # A prefix may have started `tail` as its child. One that is out of reach ends with its pipe.
        with suppress(OSError):
            if tail and tail.returncode is None:
                os.killpg(tail.pid, signal.SIGTERM)


class _Events:
    def __init__(self, slurm: Slurm, ring: Callable[[], None]) -> None:
        self._slurm, self._ring = slurm, ring
        self._heard = threading.Event()
        self._hooks_work = self._closed = False

    def close(self) -> None:
        self._closed = True
        self._heard.set()

    def listen(self, tail: subprocess.Popen[bytes]) -> None:
        with tail:
            for _ in tail.stdout or ():
                self._hooks_work = True
                self._ring()
                self._heard.set()
        self._hooks_work = False

    def count(self) -> None:
        """Ask often just after an event, as the next one follows from it."""
        last: list[object] = []
        pause = SHORTEST_PAUSE
        while not self._closed:
            try:
                counters = _COUNTERS.findall(self._slurm.run("sdiag"))
            except ClusterError:
                counters, pause = last, PAUSE_AFTER_FAILURE
            if counters != last:
                last, pause = counters, SHORTEST_PAUSE
                self._ring()
            heard = self._heard.wait(pause)
            self._heard.clear()
            longest = LONGEST_PAUSE_WITH_HOOKS if self._hooks_work else LONGEST_PAUSE
            pause = SHORTEST_PAUSE if heard else min(pause * 1.5, longest)
