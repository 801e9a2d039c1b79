"""Slurm's plain-text forms: `Key=value` records, and tables with `|` between the columns."""

from __future__ import annotations

import re

from gpuplan.models.reading import expand_hosts, parse_duration

_PAIR = re.compile(r'([A-Za-z][\w/:]*)[ \t]*=(?:[ \t]++(?![\w/:]+=))?("[^"\n]*"|\S*)')
# sacctmgr's headings differ between versions, and from the names that its `format=` takes.
_OTHER_HEADINGS = {"parname": "parentname", "fairshare": "share", "acct": "account", "defqos": "defaultqos"}


def records(text: str, *first_keys: str) -> list[dict[str, str]]:
    """Records that each begin at one of `first_keys`, and may run over several lines. Keys are in lower case."""
    found: list[dict[str, str]] = []
    for key, value in _PAIR.findall(re.sub(r"#.*|\\[ \t]*\n[ \t]*", "", text)):
        if key.lower() in first_keys:
            found.append({})
        if found:
            found[-1].setdefault(key.lower(), "" if value == "(null)" else value.strip('"'))
    return found


def table(text: str, *required: str) -> list[dict[str, str]] | None:
    """Rows keyed by the header's names in lower case, or None if no header has the `required` columns."""
    rows = [[cell.strip() for cell in line.split("|")] for line in text.splitlines() if line.strip(" \t|")]
    for position, row in enumerate(rows):
        spelled = (name.lower().replace(" ", "") for name in row)
        header = [_OTHER_HEADINGS.get(name, name) for name in spelled]
        if set(required) <= set(header):
            body = [cells for cells in rows[position + 1 :] if cells != row and not cells[0].startswith("#")]
            if short := next((cells for cells in body if len(cells) < len(header) - (not header[-1])), None):
                raise ValueError(f"the row {'|'.join(short)[:60]!r} has fewer columns than the header")
            return [dict(zip(header, cells, strict=False)) for cells in body]
    return None


def seconds(text: str) -> float | None:
    """A time such as `1-00:00:00`. None for `UNLIMITED`, `NONE` and an empty cell."""
    try:
        return parse_duration(text) if text[:1].isdecimal() else None
    except ValueError as error:
        raise ValueError(f"{text[:60]!r} {error}") from None


def hosts(text: str) -> list[str]:
    """The names in a host list, which may be empty."""
    try:
        return expand_hosts(text) if text and text != "(null)" else []
    except ValueError as error:
        raise ValueError(f"{text[:60]!r} {error}") from None
