"""The right to apply plans to a cluster, kept in the cluster itself so that it binds adapters on any host.

Slurm has no lock to offer, so the lease is a word at the end of one node's `Comment`. Of two adapters that write it at
once the later wins, and each reads it back before it acts.
"""

from __future__ import annotations

import logging
import os
import re
import socket
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.marks import clock
from gpuplan.api.adapters.slurm.jobs.terms import moment
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.slurm.read.records import NodeRecord

log = logging.getLogger(__name__)

SETTLE_SECONDS = 0.5
"""Between writing the lease and reading it back: time for a rival who saw it free to have written too."""
TRUSTED_SECONDS = 5.0
"""How long one reading of the lease is acted on."""

_WORD = re.compile(r" ?gpuplan-lease=(\S+):(\d{1,9}):(\d{1,10})")


class Holder(NamedTuple):
    """An adapter, and the time until which it holds the lease."""

    host: str
    pid: int
    until: int

    @property
    def lives(self) -> bool:
        """One on this host is known to be gone as soon as it is; any other, when its lease runs out."""
        if self.host == socket.gethostname() and not _runs(self.pid):
            return False
        return time.time() < self.until

    @property
    def is_us(self) -> bool:
        """Whether it is this process."""
        return (self.host, self.pid) == (socket.gethostname(), os.getpid())


class Lease:
    """Every method may raise `ClusterError`."""

    def __init__(self, slurm: Slurm, seconds: float) -> None:
        """It lasts for `seconds`, and is renewed as it is asked after."""
        self._slurm = slurm
        self._seconds = seconds
        self._node: str | None = None
        self._trusted_until = 0.0
        self._rival: Holder | None = None

    def acquire(self) -> None:
        """Refuses, naming the holder, if another adapter has it. If Slurm does not answer, the loop asks again."""
        with suppress(ClusterError):
            self.held()
        if rival := self._rival:
            raise ClusterError(
                f"Another adapter applies plans to this cluster: process {rival.pid} on {rival.host}. Stop it first. "
                f"If it is gone, its lease ends by {clock(moment(rival.until))}."
            )

    def held(self) -> bool:
        """Whether this process may act. It takes the lease if that is free."""
        if time.monotonic() < self._trusted_until:
            return True
        node, holder = self._read()
        if holder is None or not (holder.is_us or holder.lives):
            self._write(node, self._ours())
            time.sleep(SETTLE_SECONDS)
            node, holder = self._read()
        if holder is None or not holder.is_us:
            self._rival, self._node = holder, None
            return False
        if holder.until - time.time() < self._seconds * 0.9:
            self._write(node, self._ours())
        self._node, self._trusted_until = node.name, time.monotonic() + TRUSTED_SECONDS
        return True

    def is_taken(self) -> bool:
        """Whether any adapter holds it. For a process that only looks on."""
        node, holder = self._read()
        self._node = node.name if holder else None
        return holder is not None and holder.lives

    def release(self) -> None:
        """Give it up, so that the next adapter need not wait. A failure is only logged."""
        if self._node is None:
            return
        try:
            node, holder = self._read()
            if holder and holder.is_us:
                self._write(node, "")
        except ClusterError as error:
            log.warning("the lease is left to run out: %s", error)
        self._node, self._trusted_until = None, 0.0

    def _ours(self) -> str:
        return f"gpuplan-lease={socket.gethostname()}:{os.getpid()}:{int(time.time() + self._seconds)}"

    def _read(self) -> tuple[NodeRecord, Holder | None]:
        """The node that has the lease, or else the first by name. Once that is known, only it is asked for."""
        nodes: list[NodeRecord] = []
        with suppress(ClusterError):
            nodes = [node for node in self._slurm.nodes(self._node) if _holder(node)] if self._node else []
        nodes = sorted(nodes or self._slurm.nodes(), key=lambda node: node.name)
        if not nodes:
            raise ClusterError("Slurm lists no node, and so has nowhere to keep the adapter's lease")
        living = (node for node in nodes if (holder := _holder(node)) and holder.lives)
        node = next(living, None) or next(filter(_holder, nodes), nodes[0])
        return node, _holder(node)

    def _write(self, node: NodeRecord, word: str) -> None:
        comment = f"{_WORD.sub('', node.comment)} {word}".strip()
        self._slurm.run("scontrol", "update", f"NodeName={node.name}", f"Comment={comment}")


def _runs(pid: int) -> bool:
    """A process that has been killed is a zombie until its parent has collected it."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _holder(node: NodeRecord) -> Holder | None:
    found = _WORD.search(node.comment)
    return Holder(found[1], int(found[2]), int(found[3])) if found else None
