"""An adapter's optional file of budgets and policy, written as in a snapshot."""

from __future__ import annotations

import json
from pathlib import Path

import yaml

from gpuplan.models.reading import parse_snapshot
from gpuplan.models.schema import Budget, Policy


def read_config(path: Path | None) -> tuple[tuple[Budget, ...] | None, Policy | None]:
    """The file's budgets and policy, each None where it has none. Raises `ValueError` for a bad file."""
    if path is None:
        return None, None
    try:
        fields = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from error
    if not isinstance(fields, dict) or not set(fields) <= {"budgets", "policy"}:
        raise ValueError(f"{path} must hold `budgets`, `policy` or both, and nothing else.")
    snapshot = parse_snapshot(json.dumps({"now": "2000-01-01T00:00:00Z", "nodes": [], **fields}, default=str).encode())
    return tuple(snapshot.budgets) if "budgets" in fields else None, snapshot.policy if "policy" in fields else None
