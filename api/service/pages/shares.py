"""The page on which a budget's share is divided among those under it."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from gpuplan.api.service.clusters.versions import lineage
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.pages import forms
from gpuplan.api.service.pages.forms import Filled
from gpuplan.api.service.pages.rendering import Slice
from gpuplan.api.service.pages.visit import Visit

_ROWS = 100


class ShareRow(NamedTuple):
    """One budget, with its share as it is stored and as it was typed."""

    id: str
    share: str
    typed: str
    fraction: float
    children: int


class Level(NamedTuple):
    """The budgets under `top`, which is None for the whole cluster."""

    top: str | None
    above: list[str]
    """From the highest that the viewer manages."""
    shown: Slice[ShareRow]
    search: str


def level(visit: Visit, filled: Filled | None, number: int) -> Level:
    """The one that the link names, or else the viewer's highest. A form that is shown again keeps its rows."""
    query, own = visit.request.query_params, visit.request.state.caller.budget
    top = (query.get("under") if filled is None else filled.get("under", [""])[0]) or own
    budgets = visit.settings.budgets
    if top is not None and top not in {budget.id for budget in budgets}:
        raise Refusal(404, f"{visit.cluster.name} has no budget {top}. It may have been renamed: see the changes.")
    if top != own and top not in visit.managed:
        raise Refusal(403, f"{top} is not under {own}, which is the budget that this token manages.")
    siblings, children = [one for one in budgets if one.parent == top], Counter(one.parent for one in budgets)
    total, typed, search = sum(one.share for one in siblings), forms.typed_shares(filled or {}), query.get("q", "")
    sent = set(filled.get("id", [])) if filled else set()
    rows = []
    for one in siblings:
        if one.id in sent if sent else search.strip().casefold() in one.id.casefold():
            share, fraction = f"{one.share:.15g}", one.share / total if total else 1 / len(siblings)
            rows.append(ShareRow(one.id, share, typed.get(one.id, share), fraction, children[one.id]))
    above = [name for name in lineage(top, visit.settings.parents) if name == own or name in visit.managed]
    return Level(top, above[:0:-1], Slice.of(rows, number, _ROWS), search)
