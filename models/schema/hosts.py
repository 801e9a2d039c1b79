"""Slurm host ranges, such as `gb[01-18]` and `r[1-2]n[1,3-4],login`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby, product
from math import prod

from gpuplan.models.schema import limits

_HOW = "write it as gb[01-18] or gb[1,3,5-7]"
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_HOST = re.compile(r"(?:[^\[\],]++|\[[^\[\]]*+\])++")
_SPAN = re.compile(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?")
_LAST_NUMBER = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)

_Spans = list[tuple[range, int]]
"""The numbers in one pair of brackets, each span with the width that it is padded to."""


def is_range(text: str) -> bool:
    return "[" in text or "," in text or "]" in text


def count_hosts(text: str) -> int:
    """How many names `text` stands for, without spelling them out. Raises ValueError with the remedy."""
    return _size(_parse(text)) if is_range(text) else 1


def expand_hosts(text: str) -> list[str]:
    """Every name in `text`, in its order, with repeats kept. Raises ValueError with the remedy."""
    if not is_range(text):
        return [text]
    names: list[str] = []
    for words, brackets in _parse(text):
        numbers = ([f"{number:0{width}}" for span, width in spans for number in span] for spans in brackets)
        template = "%s".join(word.replace("%", "%%") for word in words)
        names += (template % choice for choice in product(*numbers))
    return names


def compress_hosts(names: Iterable[str]) -> str:
    """A short text that `expand_hosts` turns back into the same names, in the same order."""
    parts = []
    for (stem, tail), group in groupby(map(_split, names), key=lambda split: (split[0], split[2])):
        numbers = [number for _, number, _ in group]
        if tail is None:
            parts += [stem] * len(numbers)
        elif len(numbers) == 1:
            parts.append(f"{stem}{numbers[0]}{tail}")
        else:
            parts.append(f"{stem}[{_join_spans(numbers)}]{tail}")
    return ",".join(parts)


def _parse(text: str) -> list[tuple[list[str], list[_Spans]]]:
    """For each host between commas: the words around its brackets, and the numbers in them."""
    if text.count(",") >= limits.RANGE_HOSTS or text.count("[") > limits.RANGE_HOSTS:
        raise _too_many()
    hosts = [host.strip() for host in _HOST.findall(text)]
    if not hosts or not all(hosts) or _HOST.sub("", text).strip(","):
        raise ValueError(f"is not a host range; {_HOW}")
    parsed = [_parse_host(host) for host in hosts]
    if _size(parsed) > limits.RANGE_HOSTS:
        raise _too_many()
    return parsed


def _parse_host(host: str) -> tuple[list[str], list[_Spans]]:
    pieces = _BRACKETS.split(host)
    words, brackets = pieces[::2], [[_parse_span(span) for span in inner.split(",")] for inner in pieces[1::2]]
    digits = sum(max(max(width, len(str(span[-1]))) for span, width in spans) for spans in brackets)
    if sum(map(len, words)) + digits > limits.HOST_CHARACTERS:
        raise ValueError(f"is too long; a node's name has at most {limits.HOST_CHARACTERS} characters")
    return words, brackets


def _parse_span(text: str) -> tuple[range, int]:
    match = _SPAN.fullmatch(text)
    if not match:
        raise ValueError(f"is not a host range; {_HOW}")
    first, last = match[1], match[2] or match[1]
    if int(last) < int(first):
        raise ValueError(f"counts backwards; write [{last}-{first}]")
    return range(int(first), int(last) + 1), len(first)


def _size(hosts: list[tuple[list[str], list[_Spans]]]) -> int:
    return sum(prod(sum(len(span) for span, _ in spans) for spans in brackets) for _, brackets in hosts)


def _too_many() -> ValueError:
    return ValueError(f"names too many hosts; a host range holds at most {limits.RANGE_HOSTS:,}")


def _split(name: str) -> tuple[str, str, str | None]:
    match = _LAST_NUMBER.fullmatch(name)
    return (match[1], match[2], match[3]) if match else (name, "", None)


def _join_spans(numbers: list[str]) -> str:
    spans: list[list[str]] = []
    for number in numbers:
        if spans and number == f"{int(spans[-1][1]) + 1:0{len(spans[-1][0])}}":
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in spans)
