"""Routes that change a cluster's settings, as a whole or one thing at a time."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from gpuplan.api.service import editing
from gpuplan.api.service.access import Right
from gpuplan.api.service.clusters import settings
from gpuplan.api.service.http.clusters import Before, Limit
from gpuplan.api.service.http.openapi import refusals, takes
from gpuplan.api.service.http.requests import Editor, Name, TheService, needs, read_body
from gpuplan.api.service.managing import history
from gpuplan.api.service.managing.actions import ACTIONS
from gpuplan.api.service.managing.history import PastChange
from gpuplan.api.service.managing.preview import Edited
from gpuplan.api.service.managing.proposals import Edit
from gpuplan.api.service.managing.whole import SettingsChange
from gpuplan.models.reading import InputError, parse_document

router = APIRouter(prefix="/v1/clusters/{name}", tags=["Managing"], responses=refusals(401, 403, 404, 422, 503))


class Saving(BaseModel):
    # A misspelt `dry_run` would otherwise save the change.
    model_config = ConfigDict(extra="forbid")

    dry_run: bool = Field(
        False, description="Store nothing. The answer has the settings as they would be, and a `preview`."
    )


def _add_route(method: str, path: str, title: str, model: type[Edit], for_managers: bool) -> None:
    async def edit(
        request: Request, service: TheService, name: Name, caller: Editor, saving: Annotated[Saving, Query()]
    ) -> Edited:
        document = await run_in_threadpool(parse_document, await read_body(request))
        wanted = await run_in_threadpool(document.validate, model)
        try:
            return await (editing.try_out if saving.dry_run else editing.save)(service, name, wanted, caller)
        except InputError as error:
            raise document.refuse(error.faults) from None

    whose = "the admin token, or a manager's" if for_managers else "the admin token"
    router.add_api_route(
        path,
        edit,
        methods=[method],
        name=title.lower().replace(" ", "_").replace("'", ""),
        description=f"{model.__doc__} Needs {whose}.",
        responses=refusals(409, 413),
        openapi_extra=takes(model),
    )


_add_route("PUT", "", "Set budgets and policy", SettingsChange, for_managers=True)
for _path, _action in ACTIONS.items():
    _add_route("POST", f"/{_path}", *_action)


@router.get("/changes", dependencies=[needs(Right.READ)])
def list_changes(service: TheService, name: Name, limit: Limit = 100, before: Before = None) -> list[PastChange]:
    """Who changed the settings, when, how and why, newest first."""
    with service.database.reading() as connection:
        return history.changes(connection, settings.existing(connection, name), limit, before)
