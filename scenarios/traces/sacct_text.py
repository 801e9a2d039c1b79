"""From what `sacct --parsable` prints to rows by column name."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from gpuplan.models.reading import InputError, parse_duration
from gpuplan.scenarios.traces.records import Trace, Unusable
from gpuplan.scenarios.traces.table import INVISIBLE, column_name
from gpuplan.scenarios.traces.values import unix_seconds

COMMAND = (
    "TZ=UTC sacct -a -X -D -P -S START "
    "-o JobID,Account,User,State,Submit,Eligible,Start,End,Elapsed,Timelimit,AllocTRES,ReqTRES"
)

_HEAD_LINES = 50
_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
_JOB_ID = re.compile(r"\d+(?:[_+]\S+?)?(?:\.[\w.-]+)?")
_TRES = re.compile(r"(?:[\w/:.-]+=[\w.]+,)*node=\d+(?:,[\w/:.-]+=[\w.]+)*")
_STATE = re.compile(
    r"(?:COMPLETED|FAILED|CANCELLED|RUNNING|PENDING|TIMEOUT|REQUEUED|PREEMPTED|NODE_FAIL|OUT_OF_ME)\b.*"
)
_FREE_TEXT = ("submitline", "comment", "jobname", "constraints", "admincomment", "systemcomment", "workdir")


def _head(text: str) -> list[str]:
    return text.split("\n", _HEAD_LINES)[:_HEAD_LINES]


def _header(text: str) -> tuple[int, str] | None:
    """The header's line and its delimiter."""
    for number, line in enumerate(_head(text)):
        if re.search(r"\bjobid(?:raw)?\b", line, re.I) and re.search(r"\b(?:alloc|req)(?:tres|cpus)\b", line, re.I):
            marks = [mark.strip(' "') or " " for mark in re.findall(r"\W+", line.strip(' "'))]
            return number, Counter(marks).most_common(1)[0][0]
    return None


def _bare_delimiter(text: str) -> str | None:
    """In a file with no header, what follows a time. Empty fields repeat it."""
    marks = re.findall(rf"{_TIME}([^\w \n]{{1,3}}?)\1*(?=\w|$)", "\n".join(_head(text)), re.MULTILINE)
    return Counter(marks).most_common(1)[0][0] if marks else None


def is_sacct(text: str) -> bool:
    """Whether the text has sacct's header, or rows that look like its own."""
    return bool(_header(text) or (_bare_delimiter(text) and re.search(r"\bnode=\d", text[:100_000])))


def sacct_rows(text: str, columns: str | None, trace: Trace) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line. Rows that do not fit the columns are counted in `trace`."""
    lines = INVISIBLE.sub("", text).split("\n")
    if header := _header(text):
        start, delimiter = header[0] + 1, header[1]
        if delimiter == " ":
            raise InputError(f"sacct cuts its columns short unless it is given -P; run: {COMMAND}")
        names = [column_name(name) for name in _split(lines[start - 1], delimiter)]
    else:
        start, delimiter = 0, _bare_delimiter(text) or "|"
        names = _named(columns) if columns else _guess_columns(lines, delimiter, trace)
    _require(names)
    for number, cells in _records(lines, start, delimiter, len(names)):
        if fitted := _fit(cells, names, delimiter):
            if column_name(fitted[0]) != names[0]:
                yield number, dict(zip(names, fitted, strict=True))
        else:
            trace.skip(f"line {number}", Unusable("the wrong number of fields", f"{len(cells)}, not {len(names)}"))


def _named(columns: str) -> list[str]:
    return [name.partition("%")[0].strip().lower() for name in columns.split(",")]


def _require(names: list[str]) -> None:
    needs = {
        "JobID": {"jobid", "jobidraw"},
        "Submit": {"submit"},
        "End or Elapsed": {"end", "elapsed", "elapsedraw"},
        "AllocTRES": {"alloctres", "reqtres"},
    }
    if missing := [label for label, choices in needs.items() if choices.isdisjoint(names)]:
        raise InputError(f"this sacct output lacks {', '.join(missing)}; run: {COMMAND}")


def _split(line: str, delimiter: str) -> list[str]:
    """sacct quotes nothing, but a spreadsheet that saved its output may have."""
    if len(delimiter) == 1 and (line.startswith('"') or f'{delimiter}"' in line):
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
            return [cell.strip() for cell in cells]
    return [cell.strip() for cell in line.split(delimiter)]


def _records(lines: list[str], start: int, delimiter: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """A line with too few fields is joined to the next, as a field may hold a newline."""
    began, record = 0, ""
    for number, line in enumerate(lines[start:], start + 1):
        if record and len(_split(line, delimiter)) >= width:
            yield began, _split(record, delimiter)
            record = ""
        if not record and not line.replace(delimiter, "").strip():
            continue
        began, record = (began, f"{record} {line}") if record else (number, line)
        if len(cells := _split(record, delimiter)) >= width:
            yield began, cells
            record = ""
    if record:
        yield began, _split(record, delimiter)


def _fit(cells: list[str], names: list[str], delimiter: str) -> list[str] | None:
    """Fields beyond the header's are a delimiter at the line's end, or inside one of the free-text fields."""
    extra = len(cells) - len(names)
    if extra <= 0:
        return None if extra else cells
    choices = [cells[: len(names)]] if not any(cells[len(names) :]) else []
    for at in (names.index(name) for name in _FREE_TEXT if name in names):
        choices.append([*cells[:at], delimiter.join(cells[at : at + extra + 1]), *cells[at + extra + 1 :]])
    return next((choice for choice in choices if _plausible(dict(zip(names, choice, strict=True)))), None)


def _plausible(row: dict[str, str]) -> bool:
    times = all(re.match(r"\d{4}|Unknown|None", row[name]) for name in ("submit", "start", "end") if name in row)
    amounts = all(not row[name] or "=" in row[name] for name in ("alloctres", "reqtres") if name in row)
    return times and amounts and bool(_JOB_ID.fullmatch(row.get("jobid") or row.get("jobidraw", "")))


def _guess_columns(lines: list[str], delimiter: str, trace: Trace) -> list[str]:
    """Tell the columns by what they hold. An account looks like any other name, so it is not found."""
    rows = [_split(line, delimiter) for line in lines[:2000] if delimiter in line] or [[""]]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == width]

    def holding(pattern: re.Pattern[str], share: float) -> list[int]:
        return [at for at in range(width) if sum(bool(pattern.fullmatch(row[at])) for row in rows) > share * len(rows)]

    times = holding(re.compile(_TIME), 0)
    whole = [row for row in rows if all(re.fullmatch(_TIME, row[at]) for at in times)]
    with suppress(ValueError):
        times.sort(key=lambda at: sum(unix_seconds(row[at]) for row in whole))
    ids, amounts = holding(_JOB_ID, 0.9), holding(_TRES, 0.2)
    if len(times) < 3 or not (whole and ids and amounts):
        raise InputError("this sacct output has no header; give --columns with the list that sacct -o was given")
    found = {ids[0]: "jobid", times[0]: "submit", times[-2]: "start", times[-1]: "end", amounts[-1]: "alloctres"}
    if len(times) == 4:
        found[times[1]] = "eligible"
    found |= dict.fromkeys(holding(_STATE, 0.5)[:1], "state")
    found |= dict.fromkeys(_elapsed_columns(whole, times[-2], times[-1])[:1], "elapsed")
    told = ", ".join(f"{name} in column {at + 1}" for at, name in sorted(found.items()))
    trace.notes.append(f"There is no header; found {told}. Give --columns to have accounts as teams.")
    return [found.get(at, f"column{at + 1}") for at in range(width)]


def _elapsed_columns(rows: list[list[str]], start: int, end: int) -> list[int]:
    """Those that agree with end less start. They tell how long a job that has no end has run."""
    agreeing, lasting = Counter[int](), 0
    for row in rows:
        with suppress(ValueError):
            if seconds := unix_seconds(row[end]) - unix_seconds(row[start]):
                lasting += 1
                agreeing.update(at for at, cell in enumerate(row) if _lasts(cell, seconds))
    return sorted(at for at, count in agreeing.items() if count > 0.9 * lasting)


def _lasts(cell: str, seconds: float) -> bool:
    try:
        return parse_duration(cell) == seconds
    except ValueError:
        return False
