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
    document = read_document(path, may_be_empty=True)
    fields = {} if document.value is None else document.value
    if not isinstance(fields, dict) or not set(fields) <= {"budgets", "policy"}:
        raise InputError("must hold `budgets`, `policy` or both, and nothing else", str(path))
    given = {part: value for part, value in fields.items() if value is not None}
    snapshot = replace(document, value={"now": "2000-01-01T00:00:00Z", "nodes": [], **given}).validate(Snapshot)
    return tuple(snapshot.budgets) if "budgets" in given else None, snapshot.policy if "policy" in given else None
