"""What every route needs from a request: the service, the caller's right, and a body of bounded size."""

from __future__ import annotations

import asyncio
import re
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from starlette.requests import ClientDisconnect

from gpuplan.api.service.access import Right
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


def require(request: Request, right: Right) -> None:
    """Refuses a caller who does not have this right."""
    options = request.app.state.service.options
    tokens, host = options.tokens, request.headers.get("Host", "localhost").lower()
    if options.host_names and re.sub(r":\d+$", "", host) not in options.host_names and not _ADDRESS.fullmatch(host):
        raise Refusal(403, "A service with no tokens answers only as localhost or by its address. Set tokens.")
    tokens.require(right, request.method, request.headers.get("Authorization", ""))
    # Nothing else keeps a web site from posting to its reader's loopback. The service's own pages never post.
    if not tokens and request.method not in ("GET", "HEAD") and "Origin" in request.headers:
        raise Refusal(403, "A service with no tokens takes no such request from a browser. Set tokens, and send one.")


def needs(right: Right) -> Any:
    """`require`, as a route's dependency."""

    async def check(request: Request) -> None:
        require(request, right)

    return Depends(check)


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
