"""A run's figures for spreadsheets and for Markdown. A user's names stay text in both."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from gpuplan.scenarios.simulator.figures import Figures

Row = Mapping[str, Any]


def flat(figures: Figures) -> dict[str, Any]:
    """One level of names, such as `waits.debug.p90_seconds` and `teams.vision.owed_delivered`."""

    def entries(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
        row: dict[str, Any] = {}
        for name, value in values.items():
            row |= entries(f"{prefix}{name}.", value) if isinstance(value, dict) else {prefix + name: value}
        return row

    return entries("", figures.model_dump())


def to_csv(rows: Sequence[Row]) -> str:
    out = io.StringIO()
    writer = csv.DictWriter(out, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    return out.getvalue().removesuffix("\n")


def _inert(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def to_markdown(cells: Sequence[Sequence[str]]) -> list[str]:
    header, *body = ([cell.replace("|", "\\|") for cell in row] for row in cells)
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] + ["---:"] * (len(header) - 1), *body)]
