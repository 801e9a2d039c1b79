"""Plain-text tables, which read the same in a terminal, a pipe and a log."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from gpuplan.models.reading import printable

_GAP = "  "
_NARROWEST_TEXT = 40


def table(heads: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[str]:
    """A head that ends in `>` aligns its column to the right. The last column wraps to the terminal's width."""
    right = [head.endswith(">") for head in heads]
    cells = [[head.removesuffix(">") for head in heads], *([_cell(value) for value in row] for row in rows)]
    widths = [max(cell_len(row[column]) for row in cells) for column in range(len(heads))]
    hanging = len(indent) + sum(widths[:-1]) + len(_GAP) * (len(heads) - 1)
    room = max(_NARROWEST_TEXT, width() - hanging)
    for row in cells if any(heads) else cells[1:]:
        last, *more = textwrap.wrap(row[-1], room, break_on_hyphens=False) or [""]
        padded = map(_pad, [*row[:-1], last], widths, right)
        yield (indent + _GAP.join(padded)).rstrip()
        yield from (" " * hanging + line for line in more)


def paragraph(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text), width(), initial_indent=indent, subsequent_indent=indent + "  " * bool(indent)
    )


def width() -> int:
    return max(60, min(shutil.get_terminal_size((120, 0)).columns, 160))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(fraction: float | None) -> str | None:
    return None if fraction is None else f"{fraction:.2%}"


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def _pad(text: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space
