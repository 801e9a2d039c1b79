"""What is wrong with an input, for people and for programs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from gpuplan.models.schema import limits
from gpuplan.models.schema.scalars import Numeral

Location = tuple[str | int, ...]
_SHOWN_CHARACTERS = 60
_SHOWN_FAULTS = 100


@dataclass(frozen=True)
class InputFault:
    """One fault. `value` is a short rendering of what was given, and `message` ends with the remedy."""

    message: str
    location: Location = ()
    value: str | None = None
    line: int | None = None

    @property
    def path(self) -> str:
        """Such as `jobs[3].run.nodes`."""
        return "".join(map(_step, self.location)).removeprefix(".")

    def __str__(self) -> str:
        said = self.message if self.value is None else f"{self.value} {self.message}"
        return printable(": ".join(filter(None, (f"line {self.line}" if self.line else "", self.path, said))))


class InputError(ValueError):
    """An input is refused. `source` names its file, if it has one."""

    def __init__(self, faults: Iterable[InputFault] | str, source: str | None = None) -> None:
        self.faults = [InputFault(faults)] if isinstance(faults, str) else list(faults)
        self.source = source
        super().__init__(self.faults, source)

    def __str__(self) -> str:
        prefix = f"{printable(self.source)}: " if self.source else ""
        count = len(self.faults)
        if count == 1:
            return f"{prefix}{self.faults[0]}"
        lines = [f"{prefix}{'at least ' * (count >= limits.FAULTS)}{count:,} faults", *self.faults[:_SHOWN_FAULTS]]
        if count > _SHOWN_FAULTS:
            lines.append(f"and {count - _SHOWN_FAULTS:,} more")
        return "\n  ".join(map(str, lines))


def printable(text: str) -> str:
    """With control characters escaped, so that a user's text cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show(value: object, depth: int = 0) -> str:
    """A value as a message quotes it: short, however large the value is."""
    if isinstance(value, Numeral):
        text = value.text
    elif isinstance(value, str):
        text = json.dumps(value[: _SHOWN_CHARACTERS + 1], ensure_ascii=False)
    elif isinstance(value, int) and value.bit_length() > 1000:
        text = "a huge number"
    elif value is None or isinstance(value, int | float):
        text = json.dumps(value)
    elif isinstance(value, date):
        text = value.isoformat()
    elif isinstance(value, list | tuple):
        entries = [show(entry, 1) for entry in value[: 0 if depth else 4]]
        text = f"[{', '.join(entries + ['...'] * (len(value) > len(entries)))}]"
    elif isinstance(value, dict):
        text = "{...}" if value else "{}"
    else:
        text = f"a {type(value).__name__}"
    return printable(text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}...")


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if re.fullmatch(r"[\w$-]{1,60}", step) else f"[{show(step)}]"
