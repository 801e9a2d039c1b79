"""Tables for the terminal, for spreadsheets and for Markdown. A user's names stay text in all of them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpuplan.models.reading import printable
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


def to_lines(cells: Sequence[Sequence[str]]) -> list[str]:
    """Headings and lists wrap, but a figure is never cut short, however narrow the terminal is."""
    header, *body = ([printable(cell) for cell in row] for row in cells)
    table, width = Table(box=None, pad_edge=False), 0
    for column, title in enumerate(header):
        words = [word for row in body for word in re.split("(?<=,) ", row[column])] + title.split()
        least = max(map(cell_len, words), default=0)
        table.add_column(Text(title), justify="right" if column else "left", width=least)
        width += least + 2
    for row in body:
        table.add_row(*map(Text, row))
    Console(file=(out := io.StringIO()), width=width, color_system=None).print(table)
    return [line.rstrip() for line in out.getvalue().splitlines()]
