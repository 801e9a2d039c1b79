"""Templates, and the formats that they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from gpuplan.api.service.errors import Refusal
from gpuplan.api.store.tables import moment
from gpuplan.models.reading import format_duration
from gpuplan.models.words import counted, rights_in_words

T = TypeVar("T")


@dataclass(frozen=True)
class Slice(Generic[T]):
    """One page of a long list."""

    rows: Sequence[T]
    number: int
    pages: int
    total: int

    @classmethod
    def of(cls, rows: Sequence[T], number: int, size: int) -> Slice[T]:
        """The page of this number, or the last."""
        pages = max(1, -(-len(rows) // size))
        number = min(number, pages)
        return cls(rows[(number - 1) * size : number * size], number, pages, len(rows))


def amount(number: float) -> str:
    """With thousands separated, and one decimal only where that tells something."""
    digits = 1 if abs(number) < 100 and round(number, 1) != round(number) else 0
    return f"{round(number, digits) + 0:,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def when(time: datetime | int) -> str:
    """A time in UTC, or a stored one, to the minute."""
    time = moment(time) if isinstance(time, int) else time
    return f"{time.day} {time:%b %Y, %H:%M}"


def _span(seconds: float) -> str:
    """To the minute, or to the hour once it is days."""
    unit = 1 if seconds < 60 else 60 if seconds < 86_400 else 3600
    return format_duration(max(0, round(seconds / unit) * unit))


def _query(request: Request, **changes: object) -> str:
    """This page's query with some parameters changed, or left out for None."""
    parameters = {**request.query_params, **changes}
    return "?" + urlencode({name: value for name, value in parameters.items() if value is not None})


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(amount=amount, when=when, span=_span, counted=counted, served=rights_in_words)
_TEMPLATES.globals.update(query=_query)


def page(request: Request, template: str, **values: object) -> HTMLResponse:
    """A template of this name, rendered."""
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(request=request, **values))


def refusal(request: Request, refused: Refusal) -> HTMLResponse:
    """A refusal, for a browser."""
    response = page(request, "refusal", title=HTTPStatus(refused.status).phrase, error=refused.error)
    response.status_code = refused.status
    response.headers.update(refused.headers)
    return response
