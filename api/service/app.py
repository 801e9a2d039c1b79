"""The ASGI application: its routes, how failures are answered, and what is noted of each request."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gpuplan.api.service import logs, pages
from gpuplan.api.service.core import Service
from gpuplan.api.service.errors import Refusal, describe, unavailable
from gpuplan.api.service.http import clusters, forecasts, health, managing, openapi, planning, records
from gpuplan.api.service.metrics import Metrics
from gpuplan.api.store.database import Absent, DatabaseError, FileLost
from gpuplan.models.reading import InputError, InputFault
from gpuplan.models.reading.errors import show

# The pages hold no script and load nothing from elsewhere, so a browser may be told to allow neither.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_EXPECTED = (Refusal, InputError, RequestValidationError, HTTPException, Absent, DatabaseError)
_QUIET = ("/healthz", "/readyz", "/metrics")


def create_app(service: Service) -> FastAPI:
    """The application. Its lifespan starts and stops the workers."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with service.pool.running():
            try:
                yield
            finally:
                await service.forecaster.close()

    app = FastAPI(
        title="gpuplan",
        version=version("gpuplan"),
        summary="Plans for shared GPU clusters.",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    for routes in (planning, forecasts, clusters, managing, records, health, pages):
        app.include_router(routes.router)
    for kind in (*_EXPECTED, Exception):
        app.add_exception_handler(kind, _answer_failure)
    app.add_middleware(_Observer, metrics=service.metrics)
    openapi.complete(app)
    return app


async def _answer_failure(request: Request, error: Exception) -> Response:
    refusal = _as_refusal(error)
    if "text/html" in request.headers.get("Accept", ""):
        return pages.refusal(request, refusal)
    return Response(refusal.error.model_dump_json(), refusal.status, refusal.headers, "application/json")


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case InputError():
            described = describe(error)
            return Refusal(422, described.message, described.faults)
        case RequestValidationError():
            faults = [
                InputFault(_remedy(one["type"], one["msg"]), one["loc"], show(one["input"])) for one in error.errors()
            ]
            return _as_refusal(InputError(faults))
        case HTTPException():
            return Refusal(error.status_code, f"{error.detail}. /docs lists the routes.", headers=error.headers)
        case Absent():
            return Refusal(404, "There is no cluster yet. Create one with PUT /v1/clusters/NAME.")
        case DatabaseError():
            logs.warning("database failed", reason=str(error))
            vague = "The database cannot be used just now. The service's log says why."
            return unavailable(str(error) if isinstance(error, FileLost) else vague, retry_after=5)
    return Refusal(500, "This is a bug in gpuplan. The service's log has the traceback.")


def _remedy(kind: str, message: str) -> str:
    if kind == "extra_forbidden":
        return "is in an unknown parameter; /docs lists those of this route"
    return f"is refused; {message[:1].lower()}{message[1:]}"


class _Observer:
    """Logs and counts each request, and adds the headers that every answer carries."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            return await self._app(scope, receive, noting)
        finally:
            self._note(scope, status, time.perf_counter() - began)

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.requests.labels(route, status).inc()
        self._metrics.request_seconds.labels(route).observe(seconds)
        if route not in _QUIET or status != 200:
            logs.info("request", method=scope["method"], path=scope["path"], status=status, seconds=round(seconds, 4))
