"""What every route needs from a request: the service, the caller's right, and a body of bounded size."""

from __future__ import annotations

import asyncio
import re
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from starlette.requests import ClientDisconnect

from gpuplan.api.service.access import Caller, Right
from gpuplan.api.service.core import Service
from gpuplan.api.service.errors import Refusal

_BODY_SECONDS = 60
_BODY_IN_MEMORY = 2**20
_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"
_ADDRESS = re.compile(r"([0-9.]+|\[[0-9a-f:.]+\])(:\d+)?")


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
Name = Annotated[str, Path(pattern=_NAME, description="Up to 63 letters, digits, `_`, `.` and `-`.")]
Text = Annotated[str, Query(pattern=r"^[^\x00]*$")]
"""What a person types. PostgreSQL cannot look for a text that holds NUL, and no name holds one."""


def require(request: Request, right: Right) -> Caller:
    """Refuses a caller who does not have this right, and what another site's page makes a browser send."""
    options = request.app.state.service.options
    host = request.headers.get("Host", "localhost").lower()
    looking, from_a_page = request.method in ("GET", "HEAD"), "Origin" in request.headers
    # Any site can point a name of its own at this address, and its pages then count as this service's.
    called_rightly = re.sub(r":\d+$", "", host) in options.host_names or _ADDRESS.fullmatch(host)
    if not (options.tokens or called_rightly or (options.any_host and (looking or not from_a_page))):
        raise Refusal(403, "A service with no tokens answers this only as localhost or by its address. Set tokens.")
    # A browser sends a remembered password unasked, so that is good only for looking and for these pages' forms.
    own_page = _is_from_own_page(request, host)
    authorization = request.headers.get("Authorization", "")
    if from_a_page and not (looking or own_page or (options.tokens and authorization.lower().startswith("bearer "))):
        raise Refusal(403, "This was sent by another site's page, so nothing was done.")
    caller: Caller = options.tokens.caller(authorization, password_allowed=looking or own_page)
    request.state.caller = caller
    caller.require(right)
    return caller


def _is_from_own_page(request: Request, host: str) -> bool:
    """No page can set either header. Browsers send the first only over TLS and to loopback."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    return request.headers.get("Origin", "").lower() in (f"http://{host}", f"https://{host}")


def needs(right: Right) -> Any:
    """`require`, as a route's dependency."""

    async def check(request: Request) -> None:
        require(request, right)

    return Depends(check)


async def _editor(request: Request, name: Name) -> Caller:
    caller = require(request, Right.READ)
    if not caller.edits(name):
        raise Refusal(403, f"This needs the admin token, or that of a manager in {name}, and not {caller.name}.")
    return caller


Editor = Annotated[Caller, Depends(_editor)]
"""An administrator, or a manager in this cluster."""


async def read_body(request: Request) -> bytes:
    """The whole body. While it arrives it holds no place in any queue, and little memory: a large one waits on disk."""
    most = request.app.state.service.options.max_body_bytes
    too_large = Refusal(413, f"The body is larger than {most >> 20} MiB. Send it gzipped, or raise --max-body-mib.")
    if int(request.headers.get("Content-Length", 0)) > most:
        raise too_large
    with SpooledTemporaryFile(_BODY_IN_MEMORY) as body:
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    if body.tell() + len(chunk) > most:
                        raise too_large
                    body.write(chunk)
        except TimeoutError:
            message = f"The body did not arrive within {_BODY_SECONDS} s."
            raise Refusal(408, message, headers={"Connection": "close"}) from None
        except ClientDisconnect:
            raise Refusal(400, "The caller hung up before the body's end.") from None
        body.seek(0)
        return body.read()
