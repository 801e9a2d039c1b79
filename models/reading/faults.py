"""Pydantic's errors in an operator's words, each with its remedy."""

from __future__ import annotations

from difflib import get_close_matches
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gpuplan.models.reading.errors import InputFault, Location, show

_USUAL_NAMES = {
    "name": "id",
    "gpus": "gpus_per_instance",
    "gpu": "gpus_per_instance",
    "cpus": "cpus_per_instance",
    "memory": "memory_gib_per_instance",
    "memory_gib": "memory_gib_per_instance",
    "replicas": "instances",
    "team": "budget",
    "account": "budget",
    "queue": "budget",
    "weight": "share",
    "rack": "domain",
    "status": "state",
    "type": "gpu_type",
    "used": "used_gpu_hours",
}
"""Words from other schedulers that are too far from ours for a spelling match."""

_MESSAGES = {
    "greater_than_equal": "is too small; write {ge:,.15g} or more",
    "greater_than": "is too small; write more than {gt:,.15g}",
    "less_than_equal": "is too large; write at most {le:,.16g}",
    "less_than": "is too large; write less than {lt:,.16g}",
    "literal_error": "is not known here; write {expected}",
    "list_type": "is not a list; write one such as [a, b]",
    "dict_type": "is not a mapping; write one such as {{key: value}}",
    "string_type": "is not text; write it in quotes",
    "string_unicode": "holds half of a surrogate pair; remove it",
    "finite_number": "is not finite; write a number such as 8",
    "invalid_key": "is not a field's name; remove it",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "is not a whole number; write one such as 8"),
    **dict.fromkeys(("float_type", "float_parsing"), "is not a number; write one such as 8"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "is not a flag; write true or false"),
}


def explain(error: ValidationError, model: type[BaseModel]) -> list[InputFault]:
    """The faults of an input that `model` refused. A misspelt field is not reported as missing too."""
    found = error.errors(include_url=False)
    meant = {e["loc"]: _near_field(model, e["loc"]) for e in found if e["type"] == "extra_forbidden"}
    misspelt = {(*location[:-1], name) for location, name in meant.items()}
    return [
        _fault(e, model, meant.get(e["loc"])) for e in found if not (e["type"] == "missing" and e["loc"] in misspelt)
    ]


def _fault(error: ErrorDetails, model: type[BaseModel], meant: str | None) -> InputFault:
    kind, context = error["type"], error.get("ctx", {})
    location = tuple(step for step in error["loc"] if step != "[key]")
    if kind == "missing":
        return InputFault("is missing; add it", location)
    if kind == "extra_forbidden":
        known = ", ".join(_fields_at(model, location[:-1]))
        remedy = f"did you mean {meant}?" if meant else f"remove it, or use one of {known}"
        return InputFault(f"is in an unknown field; {remedy}", location, show(error["input"]))
    if kind == "value_error":
        message = str(context["error"])
    elif kind in ("model_type", "model_attributes_type"):
        message = f"is not a mapping; write one with fields such as {', '.join(_fields_at(model, location)[:4])}"
    elif kind in _MESSAGES:
        message = _MESSAGES[kind].format(**context)
    else:
        message = f"is refused; {error['msg'][:1].lower()}{error['msg'][1:]}"
    return InputFault(message, location, show(error["input"]))


def _near_field(model: type[BaseModel], location: Location) -> str | None:
    known, given = _fields_at(model, location[:-1]), str(location[-1])[:60].strip().lower()
    if near := get_close_matches(given, known, n=1, cutoff=0.75):
        return near[0]
    if _USUAL_NAMES.get(given) in known:
        return _USUAL_NAMES[given]
    return next(iter(get_close_matches(given, known, n=1)), None)


def _fields_at(model: type[BaseModel], location: Location) -> list[str]:
    for step in location:
        if isinstance(step, str) and step in model.model_fields:
            model = _model_in(model.model_fields[step].annotation) or model
    return list(model.model_fields)


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
