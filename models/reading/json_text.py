"""JSON, with repeated keys noticed and lines found on demand."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from gpuplan.models.reading.errors import InputError, InputFault, Location
from gpuplan.models.schema import limits
from gpuplan.models.schema.scalars import Numeral

REPEATED = "is given twice; keep one"
TOO_DEEP = f"values are nested more than {limits.DEPTH} deep; a snapshot needs 5 levels"
TOO_MANY = f"the input holds more than {limits.VALUES:,} values; leave out jobs from the queue's end"

_BETWEEN = re.compile(r"[\s,:]*")
_SKIPPER = json.JSONDecoder(parse_int=len)


def load(text: str) -> tuple[Any, list[InputFault]]:
    """The value and its repeated keys. Raises JSONDecodeError if the text is not JSON."""
    if text.count(",") + text.count("[") + text.count("{") > limits.VALUES:
        raise InputError(TOO_MANY)
    repeats: dict[int, tuple[object, list[str]]] = {}

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        if len(made) < len(pairs):
            # Holding the mapping keeps its id from being used again.
            repeats[id(made)] = made, [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
        return made

    try:
        value = json.loads(text, object_pairs_hook=mapping, parse_float=Numeral, parse_int=_integer)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    _check_depth(value)
    if not repeats:
        return value, []
    found = ((location, repeats[id(made)][1]) for location, made in _mappings(value, ()) if id(made) in repeats)
    return value, [InputFault(REPEATED, (*location, key)) for location, keys in found for key in keys][: limits.FAULTS]


def lines(text: str, locations: Iterable[Location]) -> dict[Location, int]:
    """The line of each location that exists, and of all that lead to it."""
    wanted = {location[:end] for location in locations for end in range(len(location) + 1)}
    offsets: dict[Location, int] = {}
    _visit(text, _skip(text, 0), (), {location[:-1] for location in wanted}, wanted, offsets)
    found, line, last = {}, 1, 0
    for location, offset in sorted(offsets.items(), key=lambda item: item[1]):
        line += text.count("\n", last, offset)
        found[location], last = line, offset
    return found


def _integer(text: str) -> int | float:
    return int(text) if len(text) <= limits.NUMBER_CHARACTERS else Numeral(text)


def _check_depth(value: object) -> None:
    level: list[Any] = [value] if type(value) in (list, dict) else []
    for _ in range(limits.DEPTH):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) is dict or type(inner) is list
        ]
    if level:
        raise InputError(TOO_DEEP)


def _mappings(value: object, location: Location) -> Iterator[tuple[Location, object]]:
    if isinstance(value, dict):
        yield location, value
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _mappings(inner, (*location, step))


def _skip(text: str, at: int) -> int:
    match = _BETWEEN.match(text, at)
    return match.end() if match else at


def _visit(
    text: str, at: int, location: Location, parents: set[Location], wanted: set[Location], offsets: dict[Location, int]
) -> int:
    """Walks the valid JSON value at `at`, notes where the wanted parts begin, and returns its end."""
    opener = text[at]
    if location not in parents or opener not in "[{":
        return _SKIPPER.raw_decode(text, at)[1]
    at, index = _skip(text, at + 1), 0
    while text[at] not in "]}":
        step, begin = index, at
        if opener == "{":
            step, at = _SKIPPER.raw_decode(text, at)
        if (inner := (*location, step)) in wanted:
            offsets[inner] = begin
        at, index = _skip(text, _visit(text, _skip(text, at), inner, parents, wanted, offsets)), index + 1
    return at + 1
