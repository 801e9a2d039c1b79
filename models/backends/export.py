"""A programme as an LP or MPS file, for any other solver."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from pyomo.environ import ConcreteModel, ConstraintList, Integers, Objective, VarList, maximize, quicksum

from gpuplan.models.programme.linear import Programme

Format = Literal["lp", "mps"]

_LONGEST_NAME = 90
_OBJECTIVE = "worth"
_CONSTANT = "constant"
"""A variable fixed at 1 carries the offset: solvers disagree about the sign of an MPS file's own."""
_KEYWORDS = re.compile(
    r"(max|min)(imi[sz]e|imum)?|s_?t|subject|such|bounds?|bin(ary|aries)?|gen(erals?)?|int(egers?)?|semis?|sos|free|end"
    r"|name|rows|columns|rhs|ranges|marker|objsense|endata|(inf|nan|e[0-9e_]|[0-9_]).*|e|",
    re.IGNORECASE,
)
"""Names that a reader would take for a section or a number."""


def export(programme: Programme, kind: Format) -> str:
    """The file's text. Its optimum is the programme's, offset included.

    Pyomo writes it: in HiGHS's LP files, CBC passes over the marks of the integer variables.
    """
    model = ConcreteModel(name="gpuplan")
    model.x, model.rows = VarList(domain=Integers), ConstraintList()
    variables = [model.x.add() for _ in range(len(programme.names) + 1)]
    for variable, bounds in zip(variables, [*((0, upper) for upper in programme.upper), (1, 1)], strict=True):
        variable.bounds = bounds

    def total(terms: Iterable[tuple[int, int]]) -> Any:
        return quicksum(coefficient * variables[index] for index, coefficient in terms)

    model.worth = Objective(expr=total(enumerate([*programme.objective, programme.offset])), sense=maximize)
    rows = [row for row in programme.rows if (row.lower, row.upper) != (None, None)]
    for row in rows:
        # A row needs a variable, so an empty one gets the constant, and bounds that are 1 higher.
        shift = int(not any(row.terms.values()))
        lower, upper = (None if side is None else side + shift for side in (row.lower, row.upper))
        model.rows.add((lower, variables[-1] if shift else total(row.terms.items()), upper))
    names = _safe_names([_OBJECTIVE, *programme.names, _CONSTANT, *(row.name for row in rows)])
    labels = dict(zip(map(id, [model.worth, *variables, *model.rows.values()]), names, strict=True))
    with TemporaryDirectory() as folder:
        path = Path(folder, f"programme.{kind}")
        model.write(str(path), io_options={"labeler": lambda part: labels.get(id(part), part.name)})
        return path.read_text(encoding="ascii")


def _safe_names(names: Iterable[str]) -> list[str]:
    """ASCII letters, digits and underscores. A repeat ends in `.2`, `.3` and so on, which no other name can."""
    safe, seen = [], Counter[str]()
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^A-Za-z0-9]+", "_", plain).strip("_")[:_LONGEST_NAME]
        stem = f"x_{stem}" if _KEYWORDS.fullmatch(stem) else stem
        seen[stem.lower()] += 1
        safe.append(stem if seen[stem.lower()] == 1 else f"{stem}.{seen[stem.lower()]}")
    return safe
