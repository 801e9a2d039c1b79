"""A planner for shared GPU clusters. The names in `__all__` are the public Python interface."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuplan.models.reading import InputError, read_snapshot
    from gpuplan.models.schema import Plan, Snapshot
    from gpuplan.planner.epoch import plan
    from gpuplan.planner.verify import verify

__all__ = ["InputError", "Plan", "Snapshot", "plan", "read_snapshot", "verify"]

# Imported on first use, so that `gpuplan --help` does not wait for pydantic and networkx.
_HOMES = {
    "InputError": "models.reading",
    "Plan": "models.schema",
    "Snapshot": "models.schema",
    "plan": "planner.epoch",
    "read_snapshot": "models.reading",
    "verify": "planner.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuplan' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gpuplan.{_HOMES[name]}"), name)
