"""Nodes, counted: kinds of like nodes, their cells in each domain, and the few that need variables of their own."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from gpuplan.models.problem import Gang, Host, Problem
from gpuplan.models.programme.classes import Conditions, Form


@dataclass(eq=False)
class Kind:
    """`up` nodes of one make and grade. The grade is the index of their reserved date; unreserved is the highest."""

    name: str
    host: Host
    grade: int
    holder: Gang | None
    whole: dict[Form, int] = field(default_factory=dict)
    """The forms that take a whole node, each with the highest of its levels that may come here."""
    parts: dict[Form, int] = field(default_factory=dict)
    """The same for the forms that take a part of one."""
    cells: dict[str | None, Cell] = field(default_factory=dict)


@dataclass(eq=False)
class Cell:
    """The nodes of one kind in one domain."""

    kind: Kind
    domain: str | None
    plain: list[int] = field(default_factory=list)
    """Empty, or wholly one job's that may leave. They are only counted."""
    shared: list[int] = field(default_factory=list)


@dataclass(eq=False)
class Lot:
    """A variable that counts units of one form in one place."""

    form: Form
    kind: Kind
    domain: str | None
    """None if the variable pools every domain of the kind, or its nodes have none."""
    level: int
    unit: int
    """Instances for each unit that the variable counts."""
    variable: int


def may_leave(gang: Gang) -> bool:
    return not gang.must_leave and (gang.reclaimable or gang.movable)


def occupants(problem: Problem) -> list[dict[Gang, int]]:
    """The instances on each node of the jobs that may stay."""
    on: list[dict[Gang, int]] = [{} for _ in problem.hosts]
    for gang in problem.gangs:
        if gang.running and not gang.must_leave:
            for node in gang.home:
                on[node][gang] = on[node].get(gang, 0) + 1
    return on


def node_kinds(
    problem: Problem, conditions: Conditions, forms: Sequence[Form], on: Sequence[dict[Gang, int]]
) -> list[Kind]:
    dates = conditions.dates
    holders = {node: gang for gang, promise in conditions.promises.items() for node in promise.nodes}
    kinds: dict[Hashable, Kind] = {}
    for node in problem.up:
        host, here = problem.hosts[node], on[node]
        only = next(iter(here)) if len(here) == 1 else None
        filled = only is not None and only.shape.gpus * here[only] == host.gpus
        if not host.gpus or (only and filled and not may_leave(only)):
            continue
        holder = holders.get(node)
        key = host.make, host.domain is None, holder
        if key not in kinds:
            grade = dates.index(conditions.promises[holder].start_by) if holder else len(dates)
            kinds[key] = _kind(f"kind{len(kinds)}", host, grade, holder, forms)
        kind = kinds[key]
        if host.domain not in kind.cells:
            kind.cells[host.domain] = Cell(kind, host.domain)
        cell = kind.cells[host.domain]
        (cell.plain if filled or not here else cell.shared).append(node)
    return list(kinds.values())


def _kind(name: str, host: Host, grade: int, holder: Gang | None, forms: Sequence[Form]) -> Kind:
    """The rules `eligibility` and `reservation` for nodes: a form has no variable where it may not go."""
    kind = Kind(name, host, grade, holder)
    for form in forms:
        shape, unit = form.shape, form.unit(host)
        usable = len(form.levels) if holder and form.owner is holder else bisect_right(form.levels, grade)
        suited = host.make in shape.makes and host.gpu_type == form.gpu_type
        if usable and suited and shape.room(host.gpus, host.cpus, host.memory) >= unit:
            (kind.whole if unit * shape.gpus == host.gpus else kind.parts)[form] = form.levels[usable - 1]
    return kind
