"""The routes of the pages that change something: a form, its preview and its saving, and the list of changes."""

from __future__ import annotations

from dataclasses import dataclass, field
from urllib.parse import parse_qs, parse_qsl, urlsplit
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from gpuplan.api.service import editing, zones
from gpuplan.api.service.access import Caller, Right, challenge
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.http.requests import Editor, Name, Text, TheService, needs, read_body, require
from gpuplan.api.service.managing import history
from gpuplan.api.service.managing.actions import ACTIONS
from gpuplan.api.service.managing.preview import Edited
from gpuplan.api.service.pages import effects, forms, shares
from gpuplan.api.service.pages.forms import Filled
from gpuplan.api.service.pages.rendering import Number, Slice
from gpuplan.api.service.pages.visit import visiting
from gpuplan.models.reading import InputError

router = APIRouter(prefix="/clusters/{name}")
_CHANGES_A_PAGE = 20


@dataclass(frozen=True)
class _Setback:
    """Why a form is shown again."""

    status: int = 200
    messages: list[str] = field(default_factory=list)


@router.get("/changes", dependencies=[needs(Right.READ)])
def changes_page(request: Request, name: Name, number: Number = 1, saved: int = 0) -> Response:
    """Who changed what, when and why."""
    with visiting(request, name, needs_an_epoch=False) as visit:
        shown = Slice.of(range(visit.cluster.settings_version, 0, -1), number, _CHANGES_A_PAGE)
        changes = history.changes(visit.connection, visit.cluster, len(shown.rows), before=shown.rows[0] + 1)
        return visit.page("changes", shown=shown, changes=changes, saved=saved)


@router.get("/zone", dependencies=[needs(Right.READ)])
def zone_page(request: Request, name: Name, back: Text = "") -> Response:
    """Where a viewer chooses their own time zone. Its form leads back to the page that they came from."""
    with visiting(request, name, needs_an_epoch=False) as visit:
        home = f"/clusters/{name}"
        page = urlsplit(back if f"{back}/".startswith((f"{home}/", f"{home}?")) else f"{home}/calendar")
        query = [(key, value) for key, value in parse_qsl(page.query) if key != "zone"]
        return visit.page("zone", path=page.path, parameters=query, zones=zones.zone_names())


@router.get("/sign-in")
def sign_in(request: Request, name: Name) -> Response:
    """Makes a browser that remembers a reader's token ask for another."""
    if not require(request, Right.READ).edits(name):
        raise challenge(f"To change anything in {name}, give the admin token or a manager's as the password.")
    return RedirectResponse(f"/clusters/{name}/edit/budgets/shares", 303)


@router.get("/edit/{thing}/{verb}")
def form_page(request: Request, name: Name, thing: str, verb: str, caller: Editor, number: Number = 1) -> Response:
    """The form of one edit."""
    return _form(request, name, _action(thing, verb, caller), None, _Setback(), number)


@router.post("/edit/{thing}/{verb}")
async def send_form(
    request: Request, service: TheService, name: Name, thing: str, verb: str, caller: Editor
) -> Response:
    """Its button says whether to preview the edit, to save it, or to go back to the form."""
    action = _action(thing, verb, caller)
    filled = parse_qs((await read_body(request)).decode(errors="replace"), keep_blank_values=True)
    step, setback = filled.pop("step", ["preview"])[0], _Setback()
    try:
        if step != "back":
            edit = await run_in_threadpool(forms.as_an_edit, action, filled, _zone_of(filled))
            if step == "save":
                edited = await editing.save(service, name, edit, caller)
            else:
                edited = await editing.try_out(service, name, edit, caller, in_haste=step != "forecast")
            if edited.change is None:
                setback = _Setback(messages=["This would change nothing."])
            elif step == "save":
                return RedirectResponse(f"/clusters/{name}/changes?saved={edited.version}", 303)
            else:
                return await run_in_threadpool(_preview, request, name, action, filled, edited)
    except InputError as error:
        setback = _Setback(422, [forms.in_words(fault, action) for fault in error.faults])
    except Refusal as refusal:
        setback = _Setback(refusal.status, refusal.error.message.splitlines())
    return await run_in_threadpool(_form, request, name, action, filled, setback)


def _action(thing: str, verb: str, caller: Caller) -> str:
    if (action := f"{thing}/{verb}") not in ACTIONS:
        raise Refusal(404, "There is no such form.")
    if not ACTIONS[action].for_managers:
        caller.require(Right.ADMIN)
    return action


def _zone_of(filled: Filled) -> ZoneInfo:
    """That in which the form named its times, whatever its viewer has chosen since."""
    named = filled.get("times_in", [""])[0]
    return ZoneInfo(named if named in zones.zone_names() else "UTC")


def _form(
    request: Request, name: str, action: str, filled: Filled | None, setback: _Setback, number: int = 1
) -> Response:
    with visiting(request, name, needs_an_epoch=False) as visit:
        values = {"action": action, "title": ACTIONS[action].title, "about": ACTIONS[action].edit.__doc__}
        if action == "budgets/shares":
            level = shares.level(visit, filled, number)
            page = visit.page("shares", **values, level=level, filled=filled or {}, faults=setback.messages)
        else:
            page = visit.page(
                "form",
                **values,
                inputs=forms.INPUTS[action],
                filled=forms.at_first(visit, action) if filled is None else filled,
                times_in=visit.zone if filled is None else _zone_of(filled),
                zones=zones.zone_names(),
                faults=setback.messages,
            )
    page.status_code = setback.status
    return page


def _preview(request: Request, name: str, action: str, filled: Filled, edited: Edited) -> Response:
    with visiting(request, name, needs_an_epoch=False) as visit:
        shown = effects.shown(edited.preview) if edited.preview else None
        return visit.page(
            "preview", action=action, title=ACTIONS[action].title, filled=filled, edited=edited, effects=shown
        )
