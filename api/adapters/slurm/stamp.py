"""A job's `AdminComment`: the planner's reason for people, then its mark for the adapter. Owners cannot edit it."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import lru_cache

from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.slurm import text as plain
from gpuplan.models.reading import compress_hosts, printable

_KEY = " gpuplan="


@dataclass(frozen=True)
class Stamp:
    mark: Mark = field(default_factory=Mark)
    submitted: int = 0
    """The first submission. Slurm resets a job's own when it is requeued."""
    excluded: str | None = None
    """The owner's `--exclude`, while the job's list of excluded nodes is the planner's."""
    earlier: str = ""
    """What the field held before the planner took the job."""

    def encode(self) -> str:
        fields = json.loads(self.mark.but(reason="", message="").encode())
        if self.mark.nodes:
            fields["nodes"] = compress_hosts(self.mark.nodes)
        fields |= {key: value for key in ("submitted", "earlier") if (value := getattr(self, key))}
        if self.excluded is not None:
            fields["excluded"] = self.excluded
        # No text inside the JSON may look like its beginning.
        data = json.dumps(fields, separators=(",", ":")).replace(_KEY, _KEY.replace("=", "\\u003d"))
        return f"{self.mark.reason or 'queued'}: {printable(self.mark.message)}{_KEY}{data}"


@lru_cache(maxsize=65_536)
def read_stamp(text: str) -> Stamp | None:
    words, key, data = text.rpartition(_KEY)
    reason, _, message = words.partition(": ")
    try:
        fields = json.loads(data) if key else None
        if not isinstance(fields, dict) or "version" not in fields:
            return None
        said = {"reason": reason, "message": message, "nodes": plain.hosts(fields.get("nodes", ""))}
        mark = Mark.model_validate(fields | said)
        return Stamp(mark, int(fields.get("submitted", 0)), fields.get("excluded"), fields.get("earlier", ""))
    except (ValueError, TypeError):
        return None
