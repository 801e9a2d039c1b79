"""Device selectors, which are expressions in CEL, with the functions that Kubernetes adds to it."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from gpuplan.api.adapters.k8s.objects.fields import Unplannable, is_true
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.resources import ONE, quantity

MOST_REMEMBERED = 256
"""Different selectors."""

_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*")
_KNOWN_FUNCTIONS = {
    *("has", "size", "matches", "contains", "startsWith", "endsWith", "int", "string", "in"),
    *("all", "exists", "exists_one", "filter", "map"),
}


class Fact(NamedTuple):
    """An attribute or a capacity of a device. Quantities and versions are numbers that compare as they do."""

    table: str
    domain: str
    name: str
    value: str | int | float | bool


class Facts(NamedTuple):
    """What a selector can ask about a device."""

    driver: str
    shareable: bool
    entries: tuple[Fact, ...]

    def attribute(self, name: str) -> str:
        """One of the driver's own attributes, or nothing."""
        own = (fact for fact in self.entries if fact.name == name and fact.domain == self.driver)
        return str(next((fact.value for fact in own if fact.table == "attributes"), ""))


def facts_of(driver: str, device: Json) -> Facts:
    """A name with no domain is in the driver's."""
    entries = []
    for table in ("attributes", "capacity"):
        for key, given in (device.get(table) or {}).items():
            domain, _, name = str(key).rpartition("/")
            entries.append(_fact(table, domain or driver, name, _value(given)))
    return Facts(driver, is_true(device.get("allowMultipleAllocations")), tuple(entries))


def accepts(expression: str, facts: Facts) -> bool:
    """Devices differ mostly in what nobody asks about, such as serial numbers. Leaving that out saves evaluations."""
    names = _names_in(expression)
    return _accepts(expression, facts._replace(entries=tuple(fact for fact in facts.entries if fact.name in names)))


@lru_cache(maxsize=4096, typed=True)
def _fact(table: str, domain: str, name: str, value: str | float | bool) -> Fact:
    """Like devices share their facts."""
    return Fact(table, sys.intern(domain), sys.intern(name), value)


def _value(given: Json) -> str | int | float | bool:
    if "version" in given:
        return _version(str(given["version"]))
    if "value" in given:
        return quantity(str(given["value"])) / ONE
    if "int" in given:
        return int(given["int"])
    return is_true(given["bool"]) if "bool" in given else str(given.get("string", ""))


def _version(text: str) -> int:
    major, minor, patch = [*map(int, re.findall(r"\d{1,6}", text)), 0, 0, 0][:3]
    return major * 10**12 + minor * 10**6 + patch


@lru_cache(maxsize=MOST_REMEMBERED)
def _names_in(expression: str) -> frozenset[str]:
    return frozenset(_PLAIN_NAME.findall(expression))


@lru_cache(maxsize=16384)
def _accepts(expression: str, facts: Facts) -> bool:
    """A selector that asks for an attribute which the device lacks does not accept it."""
    from celpy import adapter, celtypes, evaluation

    tables: dict[str, Any] = {"attributes": defaultdict(dict), "capacity": defaultdict(dict)}
    for table in tables.values():
        # Kubernetes gives an empty table for a domain that a device knows nothing of.
        table.update({domain: {} for domain in re.findall(r"\[\s*['\"]([^'\"]+)['\"]\s*\]", expression)})
    for fact in facts.entries:
        tables[fact.table][fact.domain][fact.name] = fact.value
    device = adapter.json_to_cel({"driver": facts.driver, "allowMultipleAllocations": facts.shareable} | tables)
    try:
        answer = _program(expression).evaluate({"device": device})
    except (evaluation.CELEvalError, RecursionError):
        return False
    return isinstance(answer, bool | celtypes.BoolType) and bool(answer)


@lru_cache(maxsize=MOST_REMEMBERED)
def _program(expression: str) -> Any:
    """The library takes half a second to load, and most clusters have no selectors."""
    from celpy import Environment, celparser
    from celpy.celtypes import BoolType, DoubleType, IntType, StringType

    functions: dict[str, Any] = {
        "quantity": lambda text: DoubleType(quantity(str(text)) / ONE),
        "semver": lambda text: IntType(_version(text)),
        "compareTo": lambda one, other: IntType(int(one > other) - int(one < other)),
        "isGreaterThan": lambda one, other: BoolType(one > other),
        "isLessThan": lambda one, other: BoolType(one < other),
        "asInteger": lambda amount: IntType(int(amount)),
        "major": lambda version: IntType(int(version) // 10**12),
        "minor": lambda version: IntType(int(version) // 10**6 % 10**6),
        "lowerAscii": lambda text: StringType(text.lower()),
        "upperAscii": lambda text: StringType(text.upper()),
    }
    code = re.sub(r"'(\\.|[^'\\])*'|\"(\\.|[^\"\\])*\"", "''", expression)
    if unknown := set(re.findall(r"([A-Za-z_]\w*)\s*\(", code)) - _KNOWN_FUNCTIONS - functions.keys():
        raise Unplannable(f"a device selector calls {min(unknown)[:40]}(), which gpuplan cannot evaluate")
    environment = Environment()
    try:
        return environment.program(environment.compile(expression), functions=functions)
    except (celparser.CELParseError, RecursionError):
        raise Unplannable(f"gpuplan cannot read the device selector {expression[:100]!r}") from None
