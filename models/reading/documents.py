"""A JSON or YAML document, and its validation with every fault placed on its line."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from gpuplan.models.reading import json_text, yaml_text
from gpuplan.models.reading.encoding import decode, read_bytes
from gpuplan.models.reading.errors import InputError, InputFault, Location
from gpuplan.models.reading.faults import explain

Model = TypeVar("Model", bound=BaseModel)

# Both leave their line in place, so that line numbers hold.
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    """Parsed, not yet validated. From YAML, every scalar in `value` but null is text."""

    value: Any
    source: str | None = None
    text: str = ""
    repeats: Sequence[InputFault] = ()
    find_lines: Callable[[str, Iterable[Location]], dict[Location, int]] | None = None

    def validate(self, model: type[Model]) -> Model:
        """Raises InputError with every fault."""
        try:
            result = model.model_validate(self.value)
        except ValidationError as error:
            raise self.refuse([*self.repeats, *explain(error, model)]) from None
        if self.repeats:
            raise self.refuse(self.repeats)
        return result

    def refuse(self, faults: Sequence[InputFault]) -> InputError:
        """The error for these faults, in the order of their lines."""
        lines = self.find_lines(self.text, [fault.location for fault in faults]) if self.find_lines else {}
        placed = [replace(fault, line=fault.line or _nearest(lines, fault.location)) for fault in faults]
        return InputError(sorted(placed, key=lambda fault: fault.line or 0), self.source)


def read_document(path: str | Path, *, may_be_empty: bool = False) -> Document:
    """A file, or standard input for `-`."""
    source = "standard input" if str(path) == "-" else str(path)
    try:
        return parse_document(read_bytes(path), source, may_be_empty=may_be_empty)
    except InputError as error:
        raise InputError(error.faults, source) from None


def parse_document(data: bytes | str, source: str | None = None, *, may_be_empty: bool = False) -> Document:
    """JSON or YAML, maybe gzipped. The content decides, not a file's name."""
    try:
        document = _parse(decode(data.encode(errors="surrogatepass") if isinstance(data, str) else data))
    except InputError as error:
        raise InputError(error.faults, source) from None
    if document.value is None and not may_be_empty:
        raise InputError("the input is empty; give JSON or YAML", source)
    return replace(document, source=source)


def _parse(text: str) -> Document:
    if text.lstrip().startswith("```"):
        text = _FENCE.sub("", text)
    if not text.lstrip().startswith(("{", "[", "//")):
        return _from_yaml(text)
    if "//" in text:
        text = _COMMENT.sub("", text)
    try:
        value, repeats = json_text.load(text)
    except json.JSONDecodeError as error:
        return _from_loose_json(text, error)
    return Document(value, None, text, repeats, json_text.lines)


def _from_yaml(text: str) -> Document:
    value, repeats = yaml_text.load(text)
    return Document(value, None, text, repeats, yaml_text.lines)


def _from_loose_json(text: str, error: json.JSONDecodeError) -> Document:
    """Bare keys, single quotes, `#` comments and trailing commas are YAML. Other slips are best explained as JSON."""
    rest = text[error.pos :].lstrip()
    quoted_keys = re.match(r'[\s\[]*\{\s*"', text)
    if not quoted_keys or (rest.startswith(("]", "}", "#", "'", ",")) and error.msg != "Extra data"):
        try:
            return _from_yaml(text)
        except InputError:
            if not quoted_keys:
                raise
    if not rest or error.msg.startswith("Unterminated"):
        remedy = "the input ends early, so it may be cut short"
    elif rest.startswith(("//", "/*")):
        remedy = "remove the comment, or put it on a line of its own after //"
    elif error.msg == "Extra data":
        remedy = "keep one document in a file"
    else:
        remedy = "check the commas, brackets and quotes up to here"
    problem = error.msg.removesuffix(" at").removesuffix(" starting")
    message = f"not JSON at column {error.colno}: {problem[0].lower()}{problem[1:]}; {remedy}"
    raise InputError([InputFault(message, line=error.lineno)])


def _nearest(lines: dict[Location, int], location: Location) -> int | None:
    """A missing field, or one that came through an alias, takes the line of what holds it."""
    return next((lines[location[:end]] for end in range(len(location), 0, -1) if location[:end] in lines), None)
