"""A job's `AdminComment`: the planner's reason for people, then its mark for the adapter. Owners cannot edit it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec

from gpuplan.api.adapters.marks import Mark, clock
from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read.records import JobRecord
from gpuplan.models.reading import compress_hosts, printable

LEFT_TO_SLURM = "gpuplan: an operator has left this job to Slurm."
"""Begins the field of a job that is not to be adopted again."""

_KEY = " gpuplan="
_EXPECTED = re.compile(r"Expected to start at [\d\-: ]+[\w+-]*\. ")
_OWN_FIELDS = ("submitted", "earlier", "ineligible", "handed_over", "nice", "size", "room")


@dataclass(frozen=True)
class Stamp:
    """All that the adapter keeps on a job."""

    mark: Mark = field(default_factory=Mark)
    submitted: int = 0
    """The first submission. Slurm resets a job's own when it is requeued."""
    excluded: str | None = None
    """The owner's `--exclude`, while the job's list of excluded nodes is the planner's."""
    earlier: str = ""
    """What the field held before the planner took the job."""
    ineligible: bool = False
    """It was last seen behind a dependency or a person's hold. Slurm keeps no eligible time for a held job."""
    handed_over: bool = False
    """Slurm's own scheduler may start it, until the planner is back."""
    nice: int = 0
    """The owner's `--nice`, which Slurm forgets when the job is given a priority."""
    size: tuple[str, ...] = ()
    """The fields of `scontrol update` that give it its range of nodes back."""
    room: str = ""
    """The nodes on which it waits released, so that Slurm keeps jobs with no GPU out of its way."""

    def encode(self) -> str:
        fields = json.loads(self.mark.but(reason="", message="").encode())
        if self.mark.nodes:
            fields["nodes"] = compress_hosts(self.mark.nodes)
        fields |= {key: value for key in _OWN_FIELDS if (value := getattr(self, key))}
        if self.excluded is not None:
            fields["excluded"] = self.excluded
        # No text inside the JSON may look like its beginning.
        data = json.dumps(fields, separators=(",", ":")).replace(_KEY, _KEY.replace("=", "\\u003d"))
        start = self.mark.expected_start
        expected = f"Expected to start at {clock(start.astimezone())}. " if start else ""
        return f"{self.mark.reason or 'queued'}: {expected}{printable(self.mark.message)}{_KEY}{data}"


@lru_cache(maxsize=131_072)
def read_stamp(text: str) -> Stamp | None:
    """The stamp in an `AdminComment`, or None if it holds anything else."""
    words, key, data = text.rpartition(_KEY)
    reason, _, message = words.partition(": ")
    try:
        fields = msgspec.json.decode(data) if key else None
        if not isinstance(fields, dict) or "version" not in fields:
            return None
        fields["reason"] = reason
        fields["message"] = _EXPECTED.sub("", message, count=1) if "expected_start" in fields else message
        if "nodes" in fields:
            fields["nodes"] = plain.hosts(fields["nodes"])
        return Stamp(
            Mark.model_validate(fields),
            submitted=int(fields.get("submitted", 0)),
            excluded=fields.get("excluded"),
            earlier=fields.get("earlier", ""),
            ineligible=bool(fields.get("ineligible")),
            handed_over=bool(fields.get("handed_over")),
            nice=int(fields.get("nice", 0)),
            size=tuple(fields.get("size", ())),
            room=fields.get("room", ""),
        )
    except (ValueError, TypeError, msgspec.MsgspecError):
        return None


def excluded_by_owner(job: JobRecord) -> str:
    """The job's own `--exclude`, whatever a plan has put in its place."""
    stamp = read_stamp(job.admin_comment)
    return job.excluded_nodes if stamp is None or stamp.excluded is None else stamp.excluded


def pinned_notes(stamp: Stamp) -> list[str]:
    """What a job that is handed back while it runs on a plan's nodes is to get back when it next waits."""
    if stamp.excluded is None:
        return []
    return [f"pinned={stamp.excluded}", *([f"size={','.join(stamp.size)}"] if stamp.size else [])]


def pinned_fields(job: JobRecord) -> dict[str, Any]:
    """The same, as the fields of a stamp."""
    return {"excluded": job.note("pinned"), "size": tuple(filter(None, (job.note("size") or "").split(",")))}
