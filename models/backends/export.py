"""A programme as an LP or MPS file, for any other solver."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from gpuplan.models.programme.linear import Programme

Format = Literal["lp", "mps"]

_LONGEST_NAME = 90
_OBJECTIVE = "worth"
_CONSTANT = "constant"
"""A variable fixed at 1 carries the offset: solvers disagree about the sign of an MPS file's own."""
_KEYWORDS = re.compile(
    r"(max|min)(imi[sz]e|imum)?|s_?t|subject|such|bounds?|bin(ary|aries)?|gen(erals?)?|int(egers?)?|semis?|sos|free|end"
    r"|name|rows|columns|rhs|ranges|marker|objsense|endata|(inf|nan|e[0-9e_]|[0-9_]).*|e|",
    re.IGNORECASE,
)
"""Names that a reader would take for a section or a number."""


class _Side(NamedTuple):
    """One side of a row: LP files have no portable way to write a range."""

    name: str
    terms: dict[int, int]
    sense: str
    limit: int


def export(programme: Programme, kind: Format) -> str:
    """The file's text. Its optimum is the programme's, offset included."""
    sides = list(_sides(programme))
    names = _safe_names([_OBJECTIVE, _CONSTANT, *programme.names, *(side.name for side in sides)])
    count = len(programme.names)
    columns = [*names[2 : 2 + count], _CONSTANT]
    sides = [side._replace(name=name) for side, name in zip(sides, names[2 + count :], strict=True)]
    write = _lp if kind == "lp" else _mps
    return "\n".join(write(programme, columns, sides)) + "\n"


def _sides(programme: Programme) -> Iterator[_Side]:
    for row in programme.rows:
        terms = row.terms or {len(programme.names): 0}
        if row.lower is not None and row.lower == row.upper:
            yield _Side(row.name, terms, "=", row.lower)
            continue
        ranged = row.lower is not None and row.upper is not None
        if row.lower is not None:
            yield _Side(row.name + " at least" * ranged, terms, ">=", row.lower)
        if row.upper is not None:
            yield _Side(row.name + " at most" * ranged, terms, "<=", row.upper)


def _safe_names(names: Iterable[str]) -> list[str]:
    """ASCII letters, digits and underscores. A repeat ends in `.2`, `.3` and so on, which no other name can."""
    safe, seen = [], Counter[str]()
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^A-Za-z0-9]+", "_", plain).strip("_")[:_LONGEST_NAME]
        stem = f"x_{stem}" if _KEYWORDS.fullmatch(stem) else stem
        seen[stem.lower()] += 1
        safe.append(stem if seen[stem.lower()] == 1 else f"{stem}.{seen[stem.lower()]}")
    return safe


def _lp(programme: Programme, columns: list[str], sides: list[_Side]) -> Iterator[str]:
    def lines(name: str, terms: Iterable[tuple[int, int]], end: str = "") -> list[str]:
        # A no-break space keeps a coefficient on the line of its variable.
        text = " ".join([f"{name}:", *(f"{c:+}\xa0{columns[index]}" for index, c in terms), end.replace(" ", "\xa0")])
        wrapped = textwrap.wrap(text, 120, initial_indent=" ", subsequent_indent="   ", break_on_hyphens=False)
        return [line.replace("\xa0", " ") for line in wrapped]

    yield "\\ One epoch of gpuplan"
    yield "Maximize"
    yield from lines(_OBJECTIVE, enumerate([*programme.objective, programme.offset]))
    yield "Subject To"
    for side in sides:
        yield from lines(side.name, side.terms.items(), f"{side.sense} {side.limit}")
    yield "Bounds"
    yield from (f" 0 <= {name} <= {upper}" for name, upper in zip(columns, programme.upper, strict=False))
    yield f" {_CONSTANT} = 1"
    yield "General"
    yield from (f" {name}" for name in columns)
    yield "End"


def _mps(programme: Programme, columns: list[str], sides: list[_Side]) -> Iterator[str]:
    entries = [[(_OBJECTIVE, worth)] for worth in (*programme.objective, programme.offset)]
    for side in sides:
        for index, coefficient in side.terms.items():
            entries[index].append((side.name, coefficient))
    letters = {"=": "E", ">=": "G", "<=": "L"}
    yield "* A maximisation. CBC and GLPK do not honour OBJSENSE: give them the LP format."
    yield from ("NAME gpuplan", "OBJSENSE", "    MAX", "ROWS", f" N {_OBJECTIVE}")
    yield from (f" {letters[side.sense]} {side.name}" for side in sides)
    yield from ("COLUMNS", "    MARKER 'MARKER' 'INTORG'")
    for name, column in zip(columns, entries, strict=True):
        yield from (f"    {name} {row} {coefficient}" for row, coefficient in column)
    yield from ("    MARKER 'MARKER' 'INTEND'", "RHS")
    yield from (f"    RHS {side.name} {side.limit}" for side in sides if side.limit)
    yield "BOUNDS"
    yield from (f" UP BOUND {name} {upper}" for name, upper in zip(columns, programme.upper, strict=False))
    yield from (f" FX BOUND {_CONSTANT} 1", "ENDATA")
