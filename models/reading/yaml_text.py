"""YAML without its guesses: every scalar but null stays text, and the field that it lands in gives it a type.

So `no`, `010`, `1e3` and `1.10` are ids as typed, and `08:00:00` is no number in base 60. The value is built from the
parser's events, without recursion, so that nesting and aliases can be bounded while it grows.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import yaml

from gpuplan.models.reading.errors import InputError, InputFault, Location
from gpuplan.models.reading.json_text import REPEATED, TOO_DEEP, TOO_MANY
from gpuplan.models.schema import limits

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_STANDARD = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_STANDARD + name for name in ("str", "int", "float", "bool", "null", "timestamp", "map", "seq"))}
_MERGE = "<<"


def load(text: str) -> tuple[Any, list[InputFault]]:
    """The value and its repeated keys."""
    # Parsing that many takes seconds, and counting their separators none.
    if text.count(",") + text.count("\n") > limits.VALUES:
        raise InputError(TOO_MANY)
    builder = _Builder()
    builder.read(text)
    return builder.documents[0] if builder.documents else None, builder.repeats[: limits.FAULTS]


def lines(text: str, locations: Iterable[Location]) -> dict[Location, int]:
    """The line of each location that exists, and of all that lead to it."""
    builder = _Builder({location[:end] for location in locations for end in range(len(location) + 1)})
    builder.read(text)
    return builder.lines


@dataclass(slots=True)
class _Open:
    """A list or mapping that is still being read."""

    value: Any
    location: Location
    anchor: str | None
    values_before: int
    key: str | None = None
    merged: dict[str, Any] = field(default_factory=dict)
    height: int = 1


class _Builder:
    def __init__(self, wanted: set[Location] | None = None) -> None:
        self.documents: list[Any] = []
        self.repeats: list[InputFault] = []
        self.lines: dict[Location, int] = {}
        self._wanted = wanted
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._aliased = 0

    def read(self, text: str) -> None:
        handlers = {
            yaml.ScalarEvent: self._scalar,
            yaml.AliasEvent: self._alias,
            yaml.MappingStartEvent: self._begin,
            yaml.SequenceStartEvent: self._begin,
            yaml.MappingEndEvent: self._end,
            yaml.SequenceEndEvent: self._end,
        }
        try:
            for event in yaml.parse(text, _PARSER):
                if handler := handlers.get(type(event)):
                    handler(event)
        except yaml.YAMLError as error:
            raise InputError([_syntax_fault(error, text)]) from None

    def _scalar(self, event: Any) -> None:
        self._count(event)
        null = (event.implicit[0] and event.value in _NULLS) or event.tag == f"{_STANDARD}null"
        value = None if null and not self._expects_key() else event.value
        if event.anchor:
            self._anchors[event.anchor] = value, 1, 0
        self._note_line(event, value)
        self._add(value, event)

    def _alias(self, event: Any) -> None:
        if event.anchor not in self._anchors:
            raise self._refuse(f"*{event.anchor} names no finished anchor; define it above, or quote the text", event)
        value, size, height = self._anchors[event.anchor]
        self._aliased += size
        self._values += size
        if self._aliased > limits.ALIASED_VALUES:
            raise self._refuse(f"aliases stand for more than {limits.ALIASED_VALUES:,} values; use fewer", event)
        if len(self._open) + height > limits.DEPTH:
            raise self._refuse(TOO_DEEP, event)
        self._note_line(event, value)
        self._add(value, event, height)

    def _begin(self, event: Any) -> None:
        self._count(event)
        if len(self._open) >= limits.DEPTH:
            raise InputError([InputFault(TOO_DEEP, line=event.start_mark.line + 1)])
        self._note_line(event, None)
        value: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
        self._open.append(_Open(value, self._here(), event.anchor, self._values - 1))

    def _end(self, event: Any) -> None:
        done = self._open.pop()
        value = done.merged | done.value if done.merged else done.value
        if done.anchor:
            self._anchors[done.anchor] = value, self._values - done.values_before, done.height
        self._add(value, event, done.height)

    def _add(self, value: Any, event: Any, height: int = 0) -> None:
        if not self._open:
            if value is not None:
                self.documents.append(value)
            return
        top = self._open[-1]
        top.height = max(top.height, height + 1)
        if type(top.value) is list:
            top.value.append(value)
        elif top.key is None:
            self._key(top, value, event)
        else:
            if top.key == _MERGE:
                self._merge(top, value, event)
            else:
                top.value[top.key] = value
            top.key = None

    def _key(self, top: _Open, key: object, event: Any) -> None:
        if not isinstance(key, str):
            raise self._refuse("a key is not text; quote a value that holds brackets, as in 'gb[01-18]'", event)
        if key in top.value:
            self.repeats.append(InputFault(REPEATED, (*top.location, key), line=event.start_mark.line + 1))
        top.key = key

    def _merge(self, top: _Open, value: object, event: Any) -> None:
        for mapping in value if isinstance(value, list) else [value]:
            if not isinstance(mapping, dict):
                raise self._refuse("only mappings can be merged; write <<: *anchor", event)
            for key, inner in mapping.items():
                top.merged.setdefault(key, inner)

    def _count(self, event: Any) -> None:
        self._values += not self._expects_key()
        if self._values > limits.VALUES:
            raise InputError(TOO_MANY)
        if event.tag not in _TAGS:
            raise self._refuse(f"the tag {event.tag.replace(_STANDARD, '!!')[:60]} is not read; remove it", event)
        if self.documents and not (isinstance(event, yaml.ScalarEvent) and not event.value):
            raise self._refuse("a second document begins; keep one in a file", event)

    def _expects_key(self) -> bool:
        return bool(self._open) and (top := self._open[-1]).key is None and type(top.value) is dict

    def _here(self) -> Location:
        if not self._open:
            return ()
        top = self._open[-1]
        if type(top.value) is list:
            return (*top.location, len(top.value))
        return top.location if top.key is None else (*top.location, top.key)

    def _note_line(self, event: Any, value: object) -> None:
        """A mapping's entry is on the line of its key, and a list's entry where it begins."""
        if self._wanted is None or not self._open or self._open[-1].key is not None:
            return
        location = (*self._here(), str(value)) if self._expects_key() else self._here()
        if location in self._wanted:
            self.lines[location] = event.start_mark.line + 1

    def _refuse(self, message: str, event: Any) -> InputError:
        return InputError([InputFault(message, self._here(), line=event.start_mark.line + 1)])


def _syntax_fault(error: yaml.YAMLError, text: str) -> InputFault:
    if isinstance(error, yaml.reader.ReaderError):
        code = error.character if isinstance(error.character, int) else ord(error.character)
        line = text.count("\n", 0, max(0, text.find(chr(code)))) + 1
        return InputFault(f"the control character U+{code:04X} is not allowed in YAML; remove it", line=line)
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return InputFault("the input is not YAML; give JSON or YAML")
    mark = error.problem_mark
    if "nesting depth" in str(error.problem):
        # libyaml reads ahead in brackets, and may meet its own limit before ours.
        return InputFault(TOO_DEEP, line=mark.line + 1)
    line_text = "".join(text.split("\n", mark.line + 1)[mark.line : mark.line + 1])
    if line_text.lstrip(" ").startswith("\t"):
        remedy = "indent with spaces, not tabs"
    elif (at := text.find("\xa0")) >= 0 and (line := text.count("\n", 0, at)) <= mark.line + 1:
        remedy = f"line {line + 1} holds a no-break space; write a plain one"
    elif line_text[mark.column : mark.column + 1] == "[":
        remedy = "quote a host range, as in 'gb[01-18]'"
    else:
        remedy = "check the indentation, brackets and quotes up to here"
    return InputFault(f"not YAML at column {mark.column + 1}: {error.problem}; {remedy}", line=mark.line + 1)
