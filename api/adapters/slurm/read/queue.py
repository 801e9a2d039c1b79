"""Slurm's job records. Its JSON is slow, so a long queue is listed as text, and only what has changed is read whole."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import islice

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.slurm.read.documents import parse_jobs
from gpuplan.api.adapters.slurm.read.records import JobRecord

SHORT_QUEUE = 100
"""Up to this many records are always read whole."""
CHECKS_A_SECOND = 20
"""The text lacks some fields, such as `NumTasks`. So all records are read again in turn, at this rate."""
MOST_CHECKS_AT_ONCE = 200
MOST_NAMED = 5000

_SQUEUE = "squeue", "--all", "--states=all"
# The others that a plan depends on change together with one of these, or are shown in `tres-alloc`.
_FIELDS = (
    *("JobID", "JobArrayID", "State", "Reason", "RestartCnt", "NodeList", "EligibleTime", "TimeLimit", "MinTime"),
    *("Partition", "Account", "QOS", "Reservation", "Nice", "Dependency", "Requeue", "Licenses", "Feature", "NumNodes"),
    *("Name", "ReqNodes", "ExcNodes", "OverSubscribe", "tres-alloc", "tres-per-job", "tres-per-node", "Comment"),
    "Admin_Comment",
    "PriorityLong",
)


class Queue:
    """Every method may raise `ClusterError`."""

    def __init__(self, output: Callable[[Sequence[str]], bytes]) -> None:
        """`output` runs a command."""
        self._output = output
        self._records: dict[int, JobRecord] = {}
        """The one that was read longest ago comes first."""
        self._lines: dict[int, bytes] = {}
        self._checked_at = time.monotonic()

    @property
    def _is_long(self) -> bool:
        """Whether a record of the last reading may be out of date in a field that the text lacks."""
        return len(self._records) > SHORT_QUEUE

    def read(self) -> list[JobRecord]:
        """All records, with those of the jobs that have just finished."""
        # The text comes first: a job that changes between the two is then read once more, and not missed.
        lines = self._list() if self._is_long or not self._records else {}
        stale = {job_id for job_id, line in lines.items() if self._lines.get(job_id) != line}
        # The text joins an array's waiting tasks in one line, even those that have records of their own.
        arrays = {job_id for job_id, line in lines.items() if b"[" in line.split(b"|", 2)[1]}
        stale = (stale | arrays | self._due_for_a_check()) & lines.keys()
        records = None
        if self._is_long and len(stale) < min(len(lines) / 2, MOST_NAMED):
            with suppress(ClusterError):
                kept = {job_id: job for job_id, job in self._records.items() if job_id in lines and job_id not in stale}
                records = kept | self._named(stale)
        self._records = self._whole() if records is None else records
        self._lines = {job_id: line for job_id, line in lines.items() if job_id in self._records}
        return sorted(self._records.values(), key=lambda job: job.job_id)

    def _named(self, job_ids: Collection[int]) -> dict[int, JobRecord]:
        """These records as they are now, and perhaps others of their arrays."""
        return self._whole(f"--jobs={','.join(map(str, sorted(job_ids)))}") if job_ids else {}

    def _due_for_a_check(self) -> set[int]:
        now = time.monotonic()
        due = min(int((now - self._checked_at) * CHECKS_A_SECOND), MOST_CHECKS_AT_ONCE)
        if now < self._checked_at + 1:
            return set()
        self._checked_at = now
        return set(islice(self._records, min(due, len(self._records) // 4)))

    def _whole(self, *options: str) -> dict[int, JobRecord]:
        try:
            return {job.job_id: job for job in parse_jobs(self._output((*_SQUEUE, "--json", *options))).records}
        except ValueError as error:
            raise ClusterError(f"the output of `squeue --json` cannot be read: {error}") from None

    def _list(self) -> dict[int, bytes]:
        """Each record's text. A comment may hold anything, but not an ending that its owner cannot know."""
        ending = f"@{secrets.token_hex(8)}"
        columns = ",".join(f"{field}:0|" for field in _FIELDS).removesuffix("|") + ending
        lines = {}
        for line in self._output((*_SQUEUE, "--noheader", f"--Format={columns}")).split(f"{ending}\n".encode())[:-1]:
            text, _, priority = line.rpartition(b"|")
            # A priority drifts with the job's age. What matters is whether the job is held.
            lines[int(text.partition(b"|")[0])] = text + (b"" if priority == b"0" else b" released")
        return lines
