"""What a job's owner asks of the planner, in `--comment`: `min_runtime=4h priority=2`, or the same as JSON."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from pydantic import ValidationError

from gpuplan.api.adapters.slurm.jobs.unplannable import Unplannable
from gpuplan.models.schema import Job

# Neither the budget nor `expedite` is among them: nobody may spend another team's hours, or jump the queue.
KEYS = (
    "min_runtime",
    "priority",
    "resumable",
    "migratable",
    "segment",
    "notice",
    "restart_cost",
    "checkpoint_every",
    "preempts",
)
_SETTING = re.compile(r"(?<![\w-])([A-Za-z_-]+)[\"']?\s*[=:]\s*[\"']?([^\s,;\"'}]*)")


@dataclass(frozen=True)
class Comment:
    """The settings in a comment. None leaves one to Slurm's own fields, or to the site's default."""

    min_runtime: float | None = None
    notice: float | None = None
    restart_cost: float = 0.0
    checkpoint_every: float | None = None
    preempts: bool = True
    priority: int | None = None
    resumable: bool = True
    migratable: bool = False
    segment: int | Literal["auto"] | None = None


@lru_cache(maxsize=4096)
def read_comment(comment: str, allowed: frozenset[str]) -> Comment:
    """Its `allowed` settings. Raises `Unplannable` for one with a bad value."""
    settings = {key: value for key, value in settings_in(comment).items() if key in allowed}
    try:
        job = Job.model_validate({"id": "job", "gpus_per_instance": 1, **settings})
    except ValidationError as error:
        fault = error.errors()[0]
        key, remedy = fault["loc"][0], fault["msg"].removeprefix("Value error, ")
        value = ascii(settings[str(key)])[:40]
        raise Unplannable(f"In its comment, {key}={value} {remedy}. Change it with scontrol update.") from None
    return Comment(**{key: getattr(job, key) for key in settings})


def settings_in(comment: str) -> dict[str, Any]:
    """Any other text in a comment is the owner's own."""
    try:
        fields = json.loads(comment)
    except (ValueError, RecursionError):
        fields = None
    pairs = fields.items() if isinstance(fields, dict) else _pairs(comment)
    return {name: value for key, value in pairs if (name := key.lower().replace("-", "_")) in KEYS}


def _pairs(comment: str) -> list[tuple[str, str]]:
    # In prose a colon sets nothing ("priority: high"); in JSON whose quotes the shell removed, it does.
    braced = comment.lstrip().startswith("{")
    text = comment.replace("gpuplan:", " ")
    return [(found[1], found[2]) for found in _SETTING.finditer(text) if braced or "=" in found[0]]
