"""A planner for shared GPU clusters. The names in `__all__` are the public Python interface."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuplan.models.reading import InputError, read_snapshot
    from gpuplan.models.schema import Plan, Snapshot
    from gpuplan.planner.epoch import plan
    from gpuplan.planner.verify import verify

__all__ = ["InputError", "Plan", "Snapshot", "plan", "read_snapshot", "verify"]

# In a clone the four layers lie at the top. The links to them in this folder serve only tools that read the source
# without running it, since Git on Windows checks a link out as a plain file.
_SITE = Path(__file__).parents[1]
if _SITE.name == ".namespace":
    __path__.insert(0, str(_SITE.parent))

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
