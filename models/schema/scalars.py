"""Names, numbers and flags as files spell them. Each reader raises ValueError with the remedy."""

from __future__ import annotations

import re
from decimal import Decimal
from numbers import Integral, Real
from typing import TypeGuard

from gpuplan.models.schema import limits

_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,4})?")
_GROUPED = re.compile(r"[+-]?[0-9]+(?:[.,' \u00a0\u202f][0-9]+)+")
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
_FLAGS = dict.fromkeys(("true", "yes", "on", "y", "1"), True) | dict.fromkeys(("false", "no", "off", "n", "0"), False)
_LARGEST = 10**limits.NUMBER_CHARACTERS


class Numeral(float):
    """A number that remembers how it was typed, so that 1.10 as an id is not 1.1."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Numeral:
        number = super().__new__(cls, text)
        number.text = text
        return number


def is_plain(value: object, longest: int = limits.NAME_CHARACTERS) -> TypeGuard[str]:
    """The common case, which needs no further look. Snapshots hold hundreds of thousands of names."""
    return type(value) is str and 0 < len(value) <= longest and value.isprintable() and value[0] != " "


def read_text(value: object) -> str:
    """Text, or a number as it was typed."""
    if is_plain(value):
        return value
    if isinstance(value, str):
        text = value
    elif isinstance(value, Numeral):
        text = value.text
    elif isinstance(value, Real | Decimal) and not isinstance(value, bool):
        text = str(_finite(value))
    else:
        raise ValueError("is not text; write a name, in quotes if need be")
    if len(text) > limits.NAME_CHARACTERS:
        raise ValueError(f"is too long; write at most {limits.NAME_CHARACTERS:,} characters")
    return writable(text)


def writable(text: str) -> str:
    """Refuses what UTF-8 and databases cannot hold."""
    if not text.isprintable() and _UNWRITABLE.search(text):
        raise ValueError("holds a NUL or half of a surrogate pair; remove it")
    return text


def read_id(value: object) -> str:
    if is_plain(value):
        return value
    text = read_text(value)
    if not text or text.isspace():
        raise ValueError("is empty; write a name")
    return text


def read_optional_id(value: object) -> str | None:
    return None if value is None else read_text(value) or None


def read_label(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else read_text(value)


def read_number(value: object) -> int | float:
    """A finite number, or one written as text. Leading zeros never mean octal."""
    if isinstance(value, str):
        return _from_text(value.strip())
    if isinstance(value, bool) or not isinstance(value, int | float | Real | Decimal):
        raise ValueError("is not a number; write one such as 8")
    return _finite(value)


def read_integer(value: object) -> int:
    if type(value) is int and -_LARGEST < value < _LARGEST:
        return value
    number = read_number(value)
    if number != int(number):
        raise ValueError("is not a whole number; write one such as 8")
    return int(number)


def read_flag(value: object) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and (flag := _FLAGS.get(value.strip().lower())) is not None:
        return flag
    if isinstance(value, Real) and value in (0, 1):
        return bool(value)
    raise ValueError("is not a flag; write true or false")


def is_percentage(value: object) -> bool:
    return isinstance(value, str) and value.rstrip().endswith("%")


def read_share(value: object) -> int | float:
    return read_number(str(value).rstrip()[:-1] if is_percentage(value) else value)


def _finite(value: float | Real | Decimal) -> int | float:
    number = int(value) if isinstance(value, int | Integral) else float(value)
    if number != number:
        raise ValueError("is not a number; write one such as 8")
    if not -_LARGEST < number < _LARGEST:
        raise ValueError(f"is too large; write a finite number of at most {limits.NUMBER_CHARACTERS} digits")
    return number


def _from_text(text: str) -> int | float:
    if len(text) > limits.NUMBER_CHARACTERS:
        raise ValueError(f"is too long for a number; write at most {limits.NUMBER_CHARACTERS} digits")
    if _DECIMAL.fullmatch(text):
        return _finite(int(text) if text.lstrip("+-").replace("_", "").isdigit() else float(text))
    if _GROUPED.fullmatch(text):
        raise ValueError("has separators that differ between countries; write digits and a point, as in 1234.5")
    raise ValueError("is not a number; write one such as 8, with no unit")
