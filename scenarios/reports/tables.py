"""Tables for spreadsheets and for Markdown. A user's names stay text in both."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuplan.scenarios.simulator.figures.summary import Figures

Row = Mapping[str, Any]
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r", "\n")


def flat(figures: Figures) -> dict[str, Any]:
    """One level of names, such as `waits.debug.p90_seconds` and `teams.vision.owed_delivered`."""

    def entries(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
        row: dict[str, Any] = {}
        for name, value in values.items():
            row |= entries(f"{prefix}{name}.", value) if isinstance(value, dict) else {prefix + name: value}
        return row

    return entries("", figures.model_dump())


def to_csv(rows: Sequence[Row]) -> str:
    """A column for each name in any row."""
    out = io.StringIO()
    writer = csv.DictWriter(out, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    return out.getvalue().removesuffix("\n")


def _inert(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_MARKS) else value


def holds_figures(cells: Iterable[str]) -> bool:
    """Whether a column belongs at the right."""
    return any(re.match(r"-$|[-+!> ]*\d", cell) for cell in cells)


def to_markdown(cells: Sequence[Sequence[str]]) -> list[str]:
    """The first row is the heads."""
    header, *body = ([cell.replace("|", "\\|") for cell in row] for row in cells)
    rule = ["---:" if at and holds_figures(row[at] for row in body) else "---" for at in range(len(header))]
    return [f"| {' | '.join(row)} |" for row in (header, rule, *body)]
