"""Files that describe the cluster that a trace ran on."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from gpuplan.models.reading import Document, InputError, parse_document
from gpuplan.models.reading.encoding import TABLE, decode, read_bytes
from gpuplan.models.reading.errors import Location, show
from gpuplan.models.schema import Snapshot
from gpuplan.scenarios.traces.records import folded
from gpuplan.scenarios.traces.table import Table, column_name, find_table, is_total
from gpuplan.scenarios.traces.values import Numbers

T = TypeVar("T")

_NODE_COLUMNS = {
    "id": {"id", "node", "name", "machineid", "sn"},
    "gpus": {"gpus", "gpu", "numberofgpus"},
    "gpu_type": {"gputype", "model"},
    "domain": {"domain", "rack"},
    "cpus": {"cpus", "cpumilli"},
    "memory_gib": {"memorygib", "memorygb", "memorymib", "memorymb"},
    "price": {"price"},
}
_AMOUNTS = ("cpus", "memory_gib", "price")
_PARTS_IN_ONE = {"cpumilli": 1000, "memorymib": 1024, "memorymb": 1024}
_ANY_TIME = "2026-01-01T00:00:00Z"


def _from_file(path: str, read: Callable[[str], T]) -> T:
    try:
        return read(decode(read_bytes(path, TABLE), TABLE))
    except InputError as error:
        raise InputError(error.faults, path) from None


def read_cluster(path: str) -> Snapshot:
    """A snapshot, which here needs no `now`, or a table of nodes."""
    return _from_file(path, _cluster)


def _rows(table: Table) -> list[tuple[int, list[str]]]:
    if rows := [(line, row) for line, row in table.rows() if not is_total(row)]:
        return rows
    raise InputError("the table has no rows")


def _node_columns(header: list[str]) -> dict[str, int]:
    names = list(map(column_name, header))
    return {field: at for field, known in _NODE_COLUMNS.items() for at, name in enumerate(names) if name in known}


def _cluster(text: str) -> Snapshot:
    table = find_table(
        text, lambda header: {"id", "gpus"} <= _node_columns(header).keys() and ":" not in "".join(header)
    )
    if table is None:
        document = parse_document(text)
        if isinstance(document.value, dict):
            document.value.setdefault("now", _ANY_TIME)
        return document.validate(Snapshot)
    lines: dict[Location, int] = {("nodes", at): line for at, (line, _) in enumerate(_rows(table))}
    return Document(_from_table(table), find_lines=lambda *_: lines).validate(Snapshot)


def _from_table(table: Table) -> dict[str, Any]:
    """A snapshot as plain data. A node's `price` becomes that of its GPU type."""
    columns, rows = _node_columns(table.header), _rows(table)
    amounts = {field: at for field, at in columns.items() if field in _AMOUNTS}
    numbers = Numbers(((line, row[at]) for line, row in rows for at in amounts.values()), table.delimiter)
    nodes = []
    prices: dict[str, object] = {}
    for line, row in rows:
        node: dict[str, Any] = {field: row[at] or None for field, at in columns.items()}
        for field, at in amounts.items():
            # What is no number is left for the snapshot's own checks to explain.
            with suppress(ValueError):
                node[field] = numbers.number(row[at]) / _PARTS_IN_ONE.get(column_name(table.header[at]), 1)
        if (price := node.pop("price", None)) is not None:
            if not node.get("gpu_type"):
                raise InputError(f"line {line}: a price belongs to a GPU type; give the node a gpu_type")
            if prices.setdefault(node["gpu_type"].lower(), price) != price:
                raise InputError(
                    f"line {line}: {show(node['gpu_type'])} has another price above; give a type one price"
                )
        nodes.append(node)
    return {"now": _ANY_TIME, "nodes": nodes, "policy": {"prices": prices}}


def read_quotas(path: str) -> dict[str, float]:
    """Each team's weight: from the columns `team` and `share`, or the last day of Helios's GPUs by date."""
    return _from_file(path, _quotas)


def _quotas(text: str) -> dict[str, float]:
    if table := find_table(text, lambda header: {"team", "share"} <= set(map(column_name, header))):
        team, share = (list(map(column_name, table.header)).index(name) for name in ("team", "share"))
        return _amounts(table, [(line, row[team], row[share].rstrip("% ")) for line, row in _rows(table)])
    if table := find_table(text, lambda header: "date" in map(column_name, header)):
        line, row = _rows(table)[-1]
        cells = zip(table.header, row, strict=False)
        return _amounts(table, [(line, *cell) for cell in cells if column_name(cell[0]) not in ("date", "total", "")])
    raise InputError("gives no quotas; write a table with the columns team and share")


def _amounts(table: Table, cells: list[tuple[int, str, str]]) -> dict[str, float]:
    numbers, amounts = Numbers(((line, cell) for line, _, cell in cells), table.delimiter), dict[str, float]()
    seen: set[str] = set()
    for line, name, cell in cells:
        team = " ".join(name.split())
        if not team or folded(team) in seen:
            raise InputError(
                f"line {line}: {show(team)} is {'given twice' if team else 'no team'}; name each team once"
            )
        seen.add(folded(team))
        try:
            amounts[team] = numbers.number(cell)
        except ValueError:
            amounts[team] = -1
        if not 0 <= amounts[team] <= 10**12:
            raise InputError(f"line {line}: {cell!r} is no share for {team!r}; write a number of 0 or more")
    return amounts
