"""Finished runs, a file each, named by what went into them."""

from __future__ import annotations

import hashlib
import json
import os
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from gpuplan.models.reading import InputError
from gpuplan.models.schema import Snapshot
from gpuplan.scenarios.simulator.figures.summary import Result
from gpuplan.scenarios.simulator.workload.settings import ENGINES, Settings

_PATHS = {"cluster", "quotas"}
_PLANNER_ONLY = {"weights", "work_limit", "reclaim", "migrate_protected", "max_min_runtime"}
_LAYERS = ("models", "planner", "scenarios")
_SOLVERS = ("ortools", "highspy")


class _Kept(BaseModel):
    """A run's file. `code` is the digest of the source that made it."""

    version: Literal[1] = 1
    code: str
    settings: dict[str, Any]
    result: Result


def default_folder() -> Path:
    """In the user's cache."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpuplan", "runs")


@cache
def _code() -> str:
    """A digest of all the source that a run could use, so that an upgrade or an edit does not show old results."""
    digest = hashlib.sha256(" ".join(map(version, _SOLVERS)).encode())
    for layer in _LAYERS:
        for path in sorted(Path(str(files(f"gpuplan.{layer}"))).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class Store:
    """`inputs` is the digest of the files that the runs read."""

    def __init__(self, folder: Path, inputs: str) -> None:
        self.folder, self._inputs = folder, inputs
        self._code = _code()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"runs cannot be kept in {folder}: {error.strerror}; give --results") from None

    def get(self, settings: Settings, *, any_code: bool = False) -> Result | None:
        """A file that cannot be read is a run still to make."""
        try:
            kept = _Kept.model_validate_json(self._path(settings).read_bytes())
        except (OSError, ValidationError):
            return None
        return kept.result if any_code or kept.code == self._code else None

    def put(self, settings: Settings, result: Result) -> None:
        """The file appears whole or not at all."""
        kept = _Kept(code=self._code, settings=self._essence(settings), result=result)
        path = self._path(settings)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_text(kept.model_dump_json(), encoding="utf-8")
        partial.replace(path)

    def put_failure(self, settings: Settings, snapshot: Snapshot) -> Path:
        """Keeps the snapshot that a run failed on, and returns where."""
        path = self._path(settings).with_suffix(".snapshot.json")
        path.write_text(snapshot.model_dump_json(exclude_defaults=True), encoding="utf-8")
        return path

    def _essence(self, settings: Settings) -> dict[str, Any]:
        unused = _PATHS | (set() if settings.generated else {"workload"})
        unused |= set() if settings.policy in ENGINES else _PLANNER_ONLY
        essence = settings.model_dump(mode="json", exclude=unused | {"weights"}, exclude_defaults=True)
        # A weight that is set to its default still overrides the cluster file's.
        if "weights" not in unused and (weights := settings.weights.model_dump(mode="json", exclude_unset=True)):
            essence["weights"] = weights
        return essence

    def _path(self, settings: Settings) -> Path:
        text = json.dumps([self._essence(settings), self._inputs], sort_keys=True)
        return self.folder / f"{settings.policy}-{hashlib.sha256(text.encode()).hexdigest()[:20]}.json"
