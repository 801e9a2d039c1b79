"""Templates, and the formats that they share."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Generic, TypeVar
from urllib.parse import urlencode

import jinja2
from fastapi import Query, Request
from fastapi.responses import HTMLResponse
from jinja2.runtime import Context

from gpuplan.api.service import zones
from gpuplan.api.service.errors import Refusal
from gpuplan.api.store.tables import moment
from gpuplan.models.reading import InputError, InputFault, format_duration
from gpuplan.models.reading.errors import show
from gpuplan.models.schema.times import parse_time
from gpuplan.models.words import counted, rights_in_words

T = TypeVar("T")
Number = Annotated[int, Query(alias="page", ge=1, le=10**6)]
_ZONE = "zone"
_A_YEAR = 365 * 86_400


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


def viewers_zone(request: Request) -> str | None:
    """The one that they are choosing with this request, or else the one that their browser remembers."""
    if (chosen := request.query_params.get(_ZONE)) is None:
        return remembered if (remembered := request.cookies.get(_ZONE)) in zones.zone_names() else None
    try:
        return zones.read_zone(chosen) if chosen else None
    except ValueError as error:
        raise InputError([InputFault(str(error), (_ZONE,), show(chosen))]) from None


@jinja2.pass_context
def _when(context: Context, time: datetime | int | str) -> str:
    """A form's text that is no time is shown as it is."""
    with suppress(ValueError):
        return zones.when(moment(time) if isinstance(time, int) else parse_time(time), context["zone"])
    return str(time)


@jinja2.pass_context
def _local(context: Context, message: str, said_at: datetime | int) -> str:
    return zones.localised(message, moment(said_at) if isinstance(said_at, int) else said_at, context["zone"])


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
_TEMPLATES.filters.update(amount=amount, when=_when, local=_local, span=_span, counted=counted, served=rights_in_words)
_TEMPLATES.globals.update(query=_query, when_in=zones.when)


def page(request: Request, template: str, **values: object) -> HTMLResponse:
    """A template of this name, rendered."""
    caller = getattr(request.state, "caller", None)
    response = HTMLResponse(
        _TEMPLATES.get_template(f"{template}.html").render(request=request, caller=caller, **values)
    )
    if _ZONE in request.query_params and "zone" in values:
        chosen = viewers_zone(request)
        response.set_cookie(_ZONE, chosen or "", max_age=_A_YEAR if chosen else 0, httponly=True)
    return response


def refusal(request: Request, refused: Refusal) -> HTMLResponse:
    """A refusal, for a browser."""
    response = page(request, "refusal", title=HTTPStatus(refused.status).phrase, error=refused.error)
    response.status_code = refused.status
    response.headers.update(refused.headers)
    return response
