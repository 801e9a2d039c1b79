"""Plain-text tables, which read the same in a terminal, a pipe and a log."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from gpuplan.models.reading import printable
from gpuplan.models.words import counted as counted
from gpuplan.scenarios.reports.tables import holds_figures

_GAP = "  "
_NARROWEST_TEXT = 40


def table(heads: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[str]:
    """A head that ends in `>` aligns its column to the right. No cell is ever cut short.

    A last column of text wraps to the terminal's width. If the table is too wide even so, its heads wrap too, and so
    do lists of figures.
    """
    right = [head.endswith(">") for head in heads]
    titles = [printable(head.removesuffix(">")) for head in heads]
    body = [[shown(value) for value in row] for row in rows]
    columns = list(zip(titles, *body, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]

    def before_last() -> int:
        return len(indent) + sum(widths[:-1]) + len(_GAP) * (len(heads) - 1)

    if before_last() + (widths[-1] if right[-1] else min(widths[-1], _NARROWEST_TEXT)) > width():
        widths = [
            _narrowest(column) if figures else each
            for column, each, figures in zip(columns, widths, right, strict=True)
        ]
    if not right[-1]:
        widths[-1] = max(_NARROWEST_TEXT, width() - before_last())

    def lines(row: Sequence[str], is_head: bool) -> Iterator[str]:
        cells = [_wrapped(text, room) for text, room in zip(row, widths, strict=True)]
        height = max(map(len, cells))
        # A head stands on its column, and a cell hangs from the top of its row.
        filled = [[""] * (height - len(cell)) * is_head + cell + [""] * height for cell in cells]
        for number in range(height):
            yield (indent + _GAP.join(map(_pad, (cell[number] for cell in filled), widths, right))).rstrip()

    if any(titles):
        yield from lines(titles, is_head=True)
    for row in body:
        yield from lines(row, is_head=False)


def figure_table(cells: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first row is the heads, and the first column names the rows. Any other with a figure goes to the right."""
    names, *columns = zip(*cells, strict=True)
    heads = [head + ">" * holds_figures(column) for head, *column in columns]
    return table([names[0], *heads], cells[1:])


def paragraph(text: str, indent: str = "") -> list[str]:
    """Text wrapped to the terminal's width."""
    return textwrap.wrap(
        printable(text), width(), initial_indent=indent, subsequent_indent=indent + "  " * bool(indent)
    )


def width() -> int:
    """The terminal's, within reason."""
    return max(60, min(shutil.get_terminal_size((120, 0)).columns, 160))


def percent(fraction: float | None) -> str | None:
    return None if fraction is None else f"{fraction:.2%}"


def shown(value: object) -> str:
    """A value as a table's cell."""
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def _pad(text: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def _narrowest(column: Sequence[str]) -> int:
    """The width of a column whose head breaks between words, and whose lists break after commas."""
    head, *cells = column
    pieces = [*head.split(), *(piece for cell in cells for piece in re.split("(?<=,) ", cell))]
    return max(map(cell_len, pieces), default=0)


def _wrapped(text: str, room: int) -> list[str]:
    return [text] if cell_len(text) <= room else textwrap.wrap(text, room, break_on_hyphens=False) or [""]
