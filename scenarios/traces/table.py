"""A table as a spreadsheet saves it: any usual delimiter, with titles above the header and empty rows anywhere."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gpuplan.models.reading import InputError

_DELIMITERS = ",;\t|"
_TITLE_LINES = 50
INVISIBLE = re.compile(r"\0|\x1b\[[\d;]*m")
"""The padding of fixed-width exports, and a terminal's colours."""


def column_name(cell: str) -> str:
    """`Submit Time`, `submitTime` and `submit-time` are all `submittime`."""
    return re.sub(r"[\W_]+", "", cell.lower())


def _plain(cell: str) -> str:
    """Full-width digits, no-break spaces and the typographic minus, as the characters that they stand for."""
    return unicodedata.normalize("NFKC", INVISIBLE.sub("", cell)).replace("\u2212", "-")


def is_total(row: list[str]) -> bool:
    """Whether a row is the sum that a spreadsheet puts below the others."""
    return column_name(row[0]) in ("total", "totals", "grandtotal")


@dataclass(frozen=True)
class Table:
    """A header, and the text below it."""

    header: list[str]
    delimiter: str
    _body: str
    _first_line: int

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row, padded to the header, with its line. Empty rows, repeated headers and fences are left out."""
        reader = csv.reader(io.StringIO(self._body), delimiter=self.delimiter, skipinitialspace=True, strict=False)
        line = self._first_line
        try:
            for row in reader:
                cells = [(cell if cell.isascii() and cell.isprintable() else _plain(cell)).strip() for cell in row]
                cells += [""] * (len(self.header) - len(cells))
                if any(cells) and cells[: len(self.header)] != self.header and not cells[0].startswith("```"):
                    yield line, cells
                line = self._first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"line {line}: is not CSV ({error}); check its quotes") from None


def find_table(text: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table under the first line that `is_header` accepts."""
    *lines, rest = (text + "\n").split("\n", _TITLE_LINES)
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            if delimiter in line and len(line) < csv.field_size_limit():
                header = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
                if is_header(header):
                    return Table(header, delimiter, "\n".join([*lines[number + 1 :], rest]), number + 2)
    return None
