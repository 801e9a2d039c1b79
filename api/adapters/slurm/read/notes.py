"""Notes: what Slurm does not report of a job, kept as `gpuplan-notes=a;b=c` at the end of one of its comments.

The plugins and the adapter write them in `AdminComment`. An owner's hold is noted in `Comment`, which is all that a
plugin may change on an owner's behalf.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from gpuplan.api.adapters.slurm.read.records import JobRecord

OWNER_HOLD = "held_by_owner"
"""Slurm shows the planner's hold as the owner's too."""

_KEY = "gpuplan-notes="
_NOTES = re.compile(rf" ?{_KEY}(\S*)$")
_OPEN_TO_OWNERS = re.compile(rf"segment=\d+|signal=[\w:@]+|one_node|{OWNER_HOLD}")


def with_notes(job: JobRecord) -> JobRecord:
    """The record with its notes taken out of its comments. Format 2 kept them as words in `Extra`."""
    if not (job.extra or _KEY in job.comment or _KEY in job.admin_comment):
        return job
    (admin_comment, trusted), (comment, owners) = _split(job.admin_comment), _split(job.comment)
    notes = dict.fromkeys([*trusted, *filter(_OPEN_TO_OWNERS.fullmatch, [*owners, *job.extra.split()])])
    job = job._replace(admin_comment=admin_comment, comment=comment, notes=tuple(notes))
    # Slurm may have cut the tasks of a job with --ntasks-per-gpu, until the adapter's next update.
    return job._replace(tasks=int(tasks)) if (tasks := job.note("tasks") or "").isdecimal() else job


def noted(text: str, notes: Iterable[str]) -> str:
    """An `AdminComment` with these notes."""
    joined = ";".join(note for note in notes if note != OWNER_HOLD)
    return f"{text} {_KEY}{joined}".lstrip() if joined else text


def _split(text: str) -> tuple[str, list[str]]:
    found = _NOTES.search(text)
    return (text[: found.start()], found[1].split(";")) if found else (text, [])
