"""The form of each edit: its inputs, what they hold at first, and the edit that a filled one stands for."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from typing import Literal, NamedTuple

from gpuplan.api.service.managing.actions import ACTIONS
from gpuplan.api.service.managing.proposals import Edit
from gpuplan.api.service.pages import calendar
from gpuplan.api.service.pages.visit import Visit
from gpuplan.models.reading import Document, InputError, InputFault, compress_hosts, format_time
from gpuplan.models.reading.errors import show
from gpuplan.models.schema.times import as_written
from gpuplan.models.words import in_zone

Filled = Mapping[str, list[str]]
"""A form's texts, by the names of its inputs."""


class Input(NamedTuple):
    """One field of an edit. What is `fixed` is shown and cannot be changed, and what is `hidden` is not even shown."""

    name: str
    label: str
    kind: Literal["text", "number", "time", "flag", "zone", "own budget", "division", "fixed", "hidden"] = "text"


_PERIOD = Input("start", "From", "time"), Input("end", "Until", "time")
_THE_BUDGET = Input("id", "Budget", "fixed")
_SHARE, _NODES = Input("share", "Share", "number"), Input("nodes", "Nodes, such as gb[01-08]")
_BOOKING = Input("budget", "Budget", "own budget"), _NODES, *_PERIOD
_MAINTENANCE = _NODES, *_PERIOD, Input("by_limit", "Before it, only jobs that end in time", "flag")
_WAS_START = Input("was_start", "From", "hidden")
INPUTS: dict[str, tuple[Input, ...]] = {
    "budgets/shares": (),
    "budgets/add": (Input("id", "Name"), Input("parent", "Under", "division"), _SHARE),
    "budgets/rename": (_THE_BUDGET, Input("to", "New name")),
    "budgets/move": (_THE_BUDGET, Input("parent", "Under", "division"), _SHARE),
    "budgets/merge": (Input("budgets", "Budgets", "fixed"), Input("into", "Into", "division")),
    "budgets/remove": (_THE_BUDGET,),
    "boosts/add": (Input("budget", "Budget", "own budget"), _SHARE, *_PERIOD),
    "boosts/change": (Input("budget", "Budget", "fixed"), _WAS_START, _SHARE, *_PERIOD),
    "boosts/remove": (Input("budget", "Budget", "fixed"), Input("start", "From", "fixed")),
    "bookings/add": (Input("id", "Name"), *_BOOKING),
    "bookings/change": (Input("id", "Booking", "fixed"), *_BOOKING),
    "bookings/remove": (Input("id", "Booking", "fixed"),),
    "maintenance/add": _MAINTENANCE,
    "maintenance/change": (Input("was_nodes", "Nodes", "hidden"), _WAS_START, *_MAINTENANCE),
    "maintenance/remove": (Input("nodes", "Nodes", "fixed"), Input("start", "From", "fixed")),
    "zone/change": (Input("zone", "Time zone", "zone"),),
    "changes/undo": (Input("change", "Change", "fixed"),),
}
_TYPED = ("text", "number", "time")


def at_first(visit: Visit, action: str) -> Filled:
    """What the link to the form gives, with the present values of the budget or window that it names."""
    query, settings = visit.request.query_params, visit.settings
    values: dict[str, object] = {"zone": settings.zone}
    if key := query.get("window"):
        item = calendar.find(visit, key)
        values |= dict(item.window, budget=item.budget, was_start=item.start, was_nodes=item.nodes)
    for budget in settings.budgets if action == "budgets/move" else ():
        values |= dict(budget) if budget.id == query.get("id") else {}
    filled = {
        one.name: query.getlist(one.name) or [_as_text(values.get(one.name), one, visit.zone)] for one in INPUTS[action]
    }
    if "all_under_it" in query and (top := query.get("into")):
        under = settings.family(top) - settings.retired.keys() - {top}
        filled["budgets"] = sorted(under)
    return filled


def _as_text(value: object, field: Input, zone: tzinfo) -> str:
    match value:
        case None | False:
            return ""
        case datetime() if field.kind == "time":
            return (
                in_zone(value, zone).replace(tzinfo=None).isoformat(timespec="seconds" if value.second else "minutes")
            )
        case datetime():
            return format_time(value)
        case float():
            return f"{value:.15g}"
        case list():
            return compress_hosts(value)
    return str(value)


def typed_shares(filled: Filled) -> dict[str, str]:
    """Only those that were changed, so that a form that is sent again leaves the others' changes alone."""
    rows = zip(*(filled.get(column, []) for column in ("id", "was", "share")), strict=False)
    return {name: share for name, was, share in rows if share.strip() != was}


def as_an_edit(action: str, filled: Filled, zone: tzinfo) -> Edit:
    """Raises `InputError`."""
    body: dict[str, object] = {name: filled[name][0] for name in ("version", "reason") if name in filled}
    if action == "budgets/shares":
        body["shares"] = typed_shares(filled)
    for field in INPUTS[action]:
        texts = filled.get(field.name, [""])
        if text := texts[0].strip() if field.kind in _TYPED else texts[0]:
            body[field.name] = (
                texts if field.name == "budgets" else _time(text, field, zone) if field.kind == "time" else text
            )
    return Document(body).validate(ACTIONS[action].edit)


def _time(text: str, field: Input, zone: tzinfo) -> datetime:
    try:
        typed = as_written(text)
    except ValueError as error:
        raise InputError([InputFault(str(error), (field.name,), show(text))]) from None
    if typed.tzinfo is not None:
        return typed
    first, second = (typed.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.utcoffset() != second.utcoffset():
        message = f"is skipped or comes twice in {zone}, as the clocks change; choose another time, or view in {UTC}"
        raise InputError([InputFault(message, (field.name,), show(text))])
    return first


def in_words(fault: InputFault, action: str) -> str:
    """Under the label of its input."""
    labels = {field.name: field.label.partition(",")[0] for field in INPUTS[action]} | {"reason": "Reason"}
    match fault.location:
        case ("shares", name):
            label = f"The share of {name}"
        case (str(name), *_):
            label = labels.get(name, fault.path)
        case _:
            return fault.message
    return f"{label}: {' '.join(filter(None, (fault.value, fault.message)))}."
