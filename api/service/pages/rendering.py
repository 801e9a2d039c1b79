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
from gpuplan.models.reading import compress_hosts, format_duration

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
        pages = max(1, -(-len(rows) // size))
        number = min(number, pages)
        return cls(rows[(number - 1) * size : number * size], number, pages, len(rows))


def amount(number: float) -> str:
    digits = 1 if abs(number) < 100 and round(number, 1) != round(number) else 0
    return f"{round(number, digits) + 0:,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def when(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M}"


def _span(seconds: float) -> str:
    """To the minute, or to the hour once it is days."""
    unit = 1 if seconds < 60 else 60 if seconds < 86_400 else 3600
    return format_duration(max(0, round(seconds / unit) * unit))


def _query(request: Request, **changes: object) -> str:
    return "?" + urlencode({**request.query_params, **changes})


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(amount=amount, when=when, span=_span, hosts=compress_hosts)
_TEMPLATES.globals.update(query=_query)


def page(request: Request, template: str, **values: object) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(request=request, **values))


def refusal(request: Request, refused: Refusal) -> HTMLResponse:
    response = page(request, "refusal", title=HTTPStatus(refused.status).phrase, error=refused.error)
    response.status_code = refused.status
    response.headers.update(refused.headers)
    return response
