"""What a job's owner asks of the planner, in `--comment`: `min_runtime=4h priority=2`, or the same as JSON."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from pydantic import ValidationError

from gpuplan.models.schema import Job

# The budget is not among them: it comes from the account, so that nobody spends another team's.
KEYS = ("min_runtime", "priority", "resumable", "migratable", "segment")
_SETTING = re.compile(r"(?<![\w-])([A-Za-z_-]+)[\"']?\s*[=:]\s*[\"']?([^\s,;\"'}]*)")


class Unplannable(Exception):
    """A job asks for something that a snapshot cannot express. The message is for its owner."""


@dataclass(frozen=True)
class Wishes:
    min_runtime: float = 0.0
    priority: int | None = None
    resumable: bool = True
    migratable: bool = False
    segment: int | Literal["auto"] | None = None


@lru_cache(maxsize=4096)
def read_wishes(comment: str) -> Wishes:
    settings = settings_in(comment)
    try:
        job = Job.model_validate({"id": "job", "gpus_per_instance": 1, **settings})
    except ValidationError as error:
        fault = error.errors()[0]
        key, remedy = fault["loc"][0], fault["msg"].removeprefix("Value error, ")
        value = ascii(settings[str(key)])[:40]
        raise Unplannable(f"In its comment, {key}={value} {remedy}. Change it with scontrol update.") from None
    return Wishes(**{key: getattr(job, key) for key in settings})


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
