"""Reading the fields that all objects have, and saying what is wrong with them."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.models.reading import parse_time

MALFORMED = (KeyError, TypeError, AttributeError, ValueError, OverflowError)
"""What reading a field of the wrong shape raises."""


class Unplannable(ValueError):
    """Why a job cannot be planned, in words for its owner."""


def reference(typed: Json, namespace: object, name: object) -> Reference:
    """The object of this name that has the `apiVersion` and `kind` of `typed`."""
    return Reference(typed["apiVersion"].rpartition("/")[0], typed["kind"], str(namespace or "default"), str(name))


def tag_of(item: Json, *keys: str) -> str | None:
    """As `Pod.tag`, for any object."""
    tags = (item["metadata"].get("annotations") or {}) | (item["metadata"].get("labels") or {})
    return next((value for key in keys if (value := text(tags.get(key)))), None)


def fault(error: Exception) -> str:
    """One of `MALFORMED`, in words."""
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
    return str(error) if isinstance(error, ValueError) else f"a field has the wrong type ({error})"


def written_time(value: str | None) -> datetime | None:
    """A time in an annotation, where anybody may have written anything. None if it is no time."""
    with suppress(ValueError):
        return moment(value)
    return None


def moment(value: object) -> datetime | None:
    """A time of an object. One with no offset is in UTC."""
    try:
        return parse_time(value, UTC) if value else None
    except ValueError as error:
        raise ValueError(f"{value!r} {error}") from None


def stamp(when: datetime) -> str:
    """A time as the API server takes it."""
    return when.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def is_true(value: object) -> bool:
    """A flag, as a field or as text."""
    return str(value).strip().lower() in ("true", "yes", "1")


def name_of(meta: Json) -> str:
    """An object's name."""
    if meta["name"] is None or not str(meta["name"]).strip():
        raise ValueError("the name is empty")
    return str(meta["name"])


def text(value: object) -> str:
    """A label's value. In a saved file it may have lost its quotes."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def texts(values: Mapping[str, Any] | None) -> dict[str, str]:
    """Labels or annotations."""
    # kubectl keeps a copy of the whole object in one annotation, which would double the memory.
    kept = ((str(key), value) for key, value in (values or {}).items())
    return {sys.intern(key): text(value) for key, value in kept if not key.endswith("/last-applied-configuration")}


def conditions_by_type(status: Json) -> dict[str, Json]:
    """Those of a status."""
    return {condition["type"]: condition for condition in status.get("conditions") or []}
