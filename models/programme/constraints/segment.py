"""The rule `segment`: the instances in a domain make up whole segments. `within` is kept by scopes and forms."""

from __future__ import annotations

from gpuplan.models.programme.linear import times
from gpuplan.models.programme.model import Model


def segment(model: Model) -> None:
    programme = model.programme
    for stock in model.routes.stocks.values():
        made = [(site.variable, 1) for site in stock.sites.values()]
        programme.require(f"segment[{stock.name}]", [*made, *times(-1, stock.used)], 0, 0)
        for domain, site in stock.sites.items():
            if len(site.cells) > 1:
                given = [term for terms in site.given for term in terms]
                programme.require(f"segment[{stock.name},{domain}]", [*given, (site.variable, -stock.segment)], 0, 0)
