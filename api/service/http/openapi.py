"""The OpenAPI document. Routes read their own bodies, so the bodies' schemas are added here from the models."""

from __future__ import annotations

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from gpuplan.api.service.clusters.bodies import Changes, ClusterState, Question
from gpuplan.api.service.errors import Error
from gpuplan.api.service.managing.actions import ACTIONS
from gpuplan.api.service.managing.imports import UsageImport
from gpuplan.api.service.managing.whole import SettingsChange
from gpuplan.models.schema import Snapshot

_REFERENCE = "#/components/schemas/{model}"
_NOW = "2026-10-09T12:00:00Z"
_NODES = [{"id": "gb[01-18]", "gpus": 4, "gpu_type": "GB200", "domain": "rack1"}]
_BUDGETS = [{"id": "language", "share": 60}, {"id": "robotics", "share": 40}]
_JOBS = [{"id": "moe", "budget": "language", "instances": 16, "gpus_per_instance": 4, "min_runtime": "8h"}]
_EXAMPLES: dict[type[BaseModel], dict[str, Any]] = {
    Snapshot: {"now": _NOW, "nodes": _NODES, "budgets": _BUDGETS, "jobs": _JOBS},
    ClusterState: {"now": _NOW, "nodes": _NODES, "jobs": _JOBS},
    Changes: {"now": _NOW, "since": "0" * 32, "gone_jobs": ["moe"]},
    Question: {"jobs": _JOBS},
    SettingsChange: {"budgets": _BUDGETS, "policy": {"lookback": "7d"}},
    UsageImport: {"usage": [{"budget": "robotics", "start": "2026-10-02T12:00:00Z", "end": _NOW, "gpu_hours": 4000}]},
}
_PERIOD = {"start": "2026-10-12T08:00:00Z", "end": "2026-10-12T20:00:00Z"}
_BOOST = {"budget": "robotics", "share": 80, **_PERIOD}
_BOOKING = {"id": "deadline", "budget": "robotics", "nodes": "gb[01-08]", **_PERIOD}
_WINDOW = {"nodes": "gb[10-18]", **_PERIOD}
_EDITS: dict[str, dict[str, Any]] = {
    "budgets/shares": {"shares": {"robotics": 50}, "reason": "Their deadline is in March."},
    "budgets/add": {"id": "speech", "share": 10},
    "budgets/rename": {"id": "speech", "to": "audio"},
    "budgets/move": {"id": "audio", "parent": "language"},
    "budgets/merge": {"budgets": ["audio"], "into": "language"},
    "budgets/remove": {"id": "language"},
    "boosts/add": _BOOST,
    "boosts/change": _BOOST | {"was_start": _PERIOD["start"]},
    "boosts/remove": {"budget": "robotics", "start": _PERIOD["start"]},
    "bookings/add": _BOOKING,
    "bookings/change": _BOOKING,
    "bookings/remove": {"id": "deadline"},
    "maintenance/add": _WINDOW,
    "maintenance/change": _WINDOW | {"was_nodes": "gb[10-18]", "was_start": _PERIOD["start"]},
    "maintenance/remove": {"nodes": "gb[10-18]", "start": _PERIOD["start"]},
    "zone/change": {"zone": "Europe/Berlin"},
    "changes/undo": {"change": 2},
}
_EXAMPLES |= {ACTIONS[path].edit: example for path, example in _EDITS.items()}
_MEANINGS = {
    401: "The token is missing or unknown.",
    403: "The token does not allow this.",
    404: "There is no such cluster or epoch.",
    409: "The request does not follow from the cluster's last epoch, or from its present settings.",
    413: "The body is too large.",
    422: "The request is refused, with every fault.",
    503: "The queue is full or the database is away. Try again after `Retry-After` seconds.",
}


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error, "description": _MEANINGS[status]} for status in statuses}


def takes(*models: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra`, for a body of any of these models."""
    references = [{"$ref": _REFERENCE.format(model=model.__name__)} for model in models]
    form = {"schema": references[0] if len(models) == 1 else {"anyOf": references}, "example": _EXAMPLES[models[0]]}
    content = {"application/json": form, "application/yaml": form}
    return {"requestBody": {"required": True, "description": "JSON or YAML, plain or gzipped.", "content": content}}


def complete(app: FastAPI) -> None:
    generate = app.openapi

    def document() -> dict[str, Any]:
        made = generate()
        if "security" not in made:
            _, schemas = models_json_schema([(model, "validation") for model in _EXAMPLES], ref_template=_REFERENCE)
            made["components"]["schemas"].update(schemas["$defs"])
            made["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            made["security"] = [{"token": []}, {}]
        return made

    app.openapi = document  # type: ignore[method-assign]
