"""A planner for shared GPU clusters. The names in `__all__` are the public Python interface."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuplan.models.reading import InputError, read_snapshot
    from gpuplan.models.schema import Plan, Snapshot
    from gpuplan.models.schema.forecast import Forecast, History
    from gpuplan.planner.epoch import plan
    from gpuplan.planner.forecast import forecast
    from gpuplan.planner.verify import verify

__all__ = ["Forecast", "History", "InputError", "Plan", "Snapshot", "forecast", "plan", "read_snapshot", "verify"]

# In a clone the four layers lie at the top. The links to them in this folder serve only tools that read the source
# without running it, since Git on Windows checks a link out as a plain file.
_SITE = Path(__file__).parents[1]
if _SITE.name == ".namespace":
    __path__.insert(0, str(_SITE.parent))

# Imported on first use, so that `gpuplan --help` does not wait for pydantic and networkx.
_HOMES = {
    "Forecast": "models.schema.forecast",
    "History": "models.schema.forecast",
    "InputError": "models.reading",
    "Plan": "models.schema",
    "Snapshot": "models.schema",
    "forecast": "planner.forecast",
    "plan": "planner.epoch",
    "read_snapshot": "models.reading",
    "verify": "planner.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuplan' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gpuplan.{_HOMES[name]}"), name)
