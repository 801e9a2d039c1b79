"""Numbers and dates as spreadsheets write them. Where one cell could be read two ways, the others decide."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from gpuplan.models.reading import InputError, parse_duration, parse_time

Cells = Iterable[tuple[int, str]]

_SPACES = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f](?=\d{3})")
_NUMBER = re.compile(r"[+-]?[\d.,]*\d[\d.,]*(?:[eE][+-]?\d+)?", re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SHORT_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b(.*)")
_MONTH_NAMES = re.compile(
    r"(?:(\d\d?)[ -]([a-z]{3})[a-z]*\.?|([a-z]{3})[a-z]*\.? (\d\d?)),?[ -](\d{4}|\d\d)\b(.*)", re.I
)
_SIZE = re.compile(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmgtp])i?b?|(b))?", re.ASCII)
_OFFSET = re.compile(r"\d:\d\d.*(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)$|^[\d.]+$", re.I)
_LEAST_UNIX = 10**8  # a smaller number is more likely a spreadsheet's count of days
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def is_number(cell: str) -> bool:
    """Whether a cell is a number in any spelling, and not a date such as `1.2.2026`."""
    return bool(_NUMBER.fullmatch(_SPACES.sub("", cell))) and not _SHORT_DATE.fullmatch(cell)


def has_offset(cell: str) -> bool:
    """Whether a time names a moment by itself, as one with an offset or in Unix seconds does."""
    return bool(_OFFSET.search(cell))


def gibibytes(cell: str, plain: str) -> float | None:
    """A size such as `256G` or `30gb`, in powers of 1,024, or None. `plain` is the unit of a bare number."""
    match = _SIZE.fullmatch(cell.lower())
    if match is None:
        return None
    power = "bkmgtp".index(match[2] or match[3] or plain)
    return float(match[1]) * 1024.0 ** (power - 3) or None


class Numbers:
    """Reads the numbers of one table, which all have the same decimal mark."""

    def __init__(self, cells: Cells, delimiter: str) -> None:
        self._point = self._find_point(cells, delimiter)
        self._group = "," if self._point == "." else "."
        self._grouped = re.compile(
            rf"[+-]?\d{{1,3}}(?:[{self._group}]\d{{2,3}})*[{self._group}]\d{{3}}(?:[{self._point}]\d*)?"
        )

    @staticmethod
    def _find_point(cells: Cells, delimiter: str) -> str:
        votes, doubt = {".": 0, ",": 0}, None
        for line, cell in cells:
            marks = [] if cell.isdigit() or not is_number(cell) else re.findall("[.,]", cell)
            if marks and _EITHER.fullmatch(cell):
                doubt = doubt or (line, cell)
            elif marks:
                repeated = marks.count(marks[-1]) > 1
                votes[marks[-1] if not repeated else "." if marks[-1] == "," else ","] += 1
        if doubt and not any(votes.values()) and (delimiter == ";" or (delimiter != "," and "," in doubt[1])):
            raise InputError(
                f"line {doubt[0]}: {doubt[1]} could have decimals or thousands; save the numbers without separators"
            )
        return "," if votes[","] > votes["."] else "."

    def number(self, cell: str) -> float:
        """Raises ValueError for anything else, as the other readers here do."""
        if cell.isascii() and cell.isdigit() and len(cell) < 100:
            return float(cell)
        text = _SPACES.sub("", cell)
        if self._grouped.fullmatch(text):
            text = text.replace(self._group, "")
        if is_number(text) and self._group not in text:
            with suppress(ValueError):
                if math.isfinite(value := float(text.replace(",", "."))):
                    return value
        raise ValueError("is not a number")

    def integer(self, cell: str) -> int:
        if (value := self.number(cell)) != int(value):
            raise ValueError("is not a whole number")
        return int(value)

    def duration(self, cell: str, unit: float) -> float:
        """Seconds. A bare number counts in `unit`."""
        return parse_duration(self.number(cell) * unit if is_number(cell) else cell)


class Dates:
    """Reads the dates of one table, which all put the day and the month in the same order."""

    def __init__(self, cells: Cells, order: str | None) -> None:
        self._day_first = order == "dmy" if order else self._find_order(cells)

    @staticmethod
    def _find_order(cells: Cells) -> bool:
        doubt = None
        for line, cell in cells:
            if match := _SHORT_DATE.fullmatch(cell):
                if match[2] == "." or int(match[1]) > 12 or int(match[3]) > 12:
                    return int(match[3]) <= 12
                if int(match[1]) != int(match[3]):
                    doubt = doubt or (line, cell)
        if doubt:
            raise InputError(
                f"line {doubt[0]}: {doubt[1]} does not say which is the day and which the month; "
                "give --dates dmy or --dates mdy"
            )
        return True

    def seconds(self, cell: str) -> float:
        """Unix seconds. A time with no offset is UTC."""
        if match := _SHORT_DATE.fullmatch(cell):
            day, month = (match[1], match[3]) if self._day_first else (match[3], match[1])
            cell = f"{_year(match[4])}-{month}-{day}{match[5]}"
        elif (match := _MONTH_NAMES.fullmatch(cell)) and (name := (match[2] or match[3]).lower()) in _MONTHS:
            cell = f"{_year(match[5])}-{_MONTHS.index(name) + 1}-{match[1] or match[4]}{match[6]}"
        return unix_seconds(cell)


def _year(text: str) -> int:
    return int(text) + 2000 * (len(text) == 2)


def unix_seconds(cell: str) -> float:
    """A date and time. With no offset it is UTC."""
    if len(cell) == 19 and cell[10] in "T ":
        with suppress(ValueError):
            return datetime.fromisoformat(cell).replace(tzinfo=UTC).timestamp()
    seconds = parse_time(cell).timestamp()
    if seconds < _LEAST_UNIX:
        raise ValueError("is no date; write it as 2026-10-09T12:00:00")
    return seconds
