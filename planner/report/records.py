"""Making a plan's records without validation, as there is one for each of many thousand jobs."""

from __future__ import annotations

from typing import TypeVar

from pydantic import BaseModel

Record = TypeVar("Record", bound=BaseModel)
_set = object.__setattr__
_ALL_FIELDS: dict[type, set[str]] = {}


def record(kind: type[Record], **fields: object) -> Record:
    """What `model_construct` does, without its search for aliases and defaults: give every field, in order."""
    made = kind.__new__(kind)
    _set(made, "__dict__", fields)
    _set(made, "__pydantic_fields_set__", _ALL_FIELDS.get(kind) or _ALL_FIELDS.setdefault(kind, set(fields)))
    _set(made, "__pydantic_extra__", None)
    _set(made, "__pydantic_private__", None)
    return made
