"""An adapter's optional file of budgets and policy, written as in a snapshot."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from gpuplan.models.reading import InputError, read_document
from gpuplan.models.schema import Budget, Policy, Snapshot


def read_config(path: Path | None) -> tuple[tuple[Budget, ...] | None, Policy | None]:
    """The file's budgets and policy, each None where it has none. Raises `InputError` for a bad file."""
    if path is None:
        return None, None
    document = read_document(path)
    fields = document.value
    if not isinstance(fields, dict) or not set(fields) <= {"budgets", "policy"}:
        raise InputError("must hold `budgets`, `policy` or both, and nothing else", str(path))
    snapshot = replace(document, value={"now": "2000-01-01T00:00:00Z", "nodes": [], **fields}).validate(Snapshot)
    return tuple(snapshot.budgets) if "budgets" in fields else None, snapshot.policy if "policy" in fields else None
