"""A comparison of engines as a table, CSV or JSON."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from gpuplan.api.cli._table import counted, paragraph, percent, table
from gpuplan.models.schema import Rights
from gpuplan.models.words import listed, rights_in_words
from gpuplan.scenarios.reports import tables

_HEADS = ["engine", "status", "objective>", "bound>", "gap>", "behind>", "busy>", "shortfall>", "starts>"]
_HEADS += ["preempts>", "moves>", "resizes>", "SIF>", "seconds>"]
_NAMED_JOBS = 6


def to_json(frame: pd.DataFrame) -> str:
    return json.dumps(_records(frame), indent=1)


def to_csv(frame: pd.DataFrame) -> str:
    """A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    return tables.to_csv(
        [row | {key: json.dumps(row[key]) for key in ("rights", "differing")} for row in _records(frame)]
    )


def lines(frame: pd.DataFrame) -> Iterator[str]:
    for name, group in frame.groupby("snapshot", sort=False):
        rows = _records(group)
        yield str(name)
        yield from table(_HEADS, map(_cells, rows), "  ")
        yield from _rights(rows)
        yield from _differences(rows) if len(rows) > 1 else ()
        yield ""
    yield "behind: the best plan here, in rights or else in worth"
    yield "busy: GPUs at work; shortfall: GPUs that teams lack to their targets"


def _records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _cells(row: dict[str, Any]) -> list[object]:
    behind = percent(row["behind_best"]) if row["best_rights"] else "in rights"
    proof = [row["status"], row["objective"], row["bound"], percent(row["gap"]), behind]
    actions = [row[name] for name in ("gpus_busy", "shortfall_gpus", "starts", "preemptions", "moves", "resizes")]
    return [row["engine"], *proof, *actions, f"{row['sif']:.4f}", f"{row['seconds']:.2f}"]


def _rights(rows: list[dict[str, Any]]) -> Iterator[str]:
    """Engines that serve the same rights share a line."""
    engines = defaultdict(list)
    for row in rows:
        engines[rights_in_words(Rights.model_validate(row["rights"]))].append(row["engine"])
    for served, names in engines.items():
        yield from paragraph(f"Rights served by {listed(names)}: {served}.", "  ")


def _differences(rows: list[dict[str, Any]]) -> Iterator[str]:
    """Jobs on which the engines split in the same way share a line."""
    splits = defaultdict(list)
    for job in rows[0]["differing"]:
        splits[tuple(row["differing"][job] for row in rows)].append(job)
    if not splits:
        yield "  The engines decide alike on every job."
        return
    yield f"  The engines differ on {counted(len(rows[0]['differing']), 'job')}:"
    cells = (
        [*split, len(jobs), ", ".join(jobs[:_NAMED_JOBS] + ["..."] * (len(jobs) > _NAMED_JOBS))]
        for split, jobs in sorted(splits.items(), key=lambda item: -len(item[1]))
    )
    yield from table([*(row["engine"] for row in rows), "jobs>", "which"], cells, "    ")
