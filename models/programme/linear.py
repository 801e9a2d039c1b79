"""A linear integer programme, as plain rows that any back end can read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Terms = Iterable[tuple[int, int]]
"""Pairs of a variable's index and its coefficient."""
Sum = list[tuple[int, int]]


class Row(NamedTuple):
    """`lower <= sum(coefficient * variable) <= upper`, where None is no limit. The name starts with its rule."""

    name: str
    terms: dict[int, int]
    lower: int | None
    upper: int | None

    def holds(self, values: Sequence[int]) -> bool:
        total = sum(values[index] * coefficient for index, coefficient in self.terms.items())
        return (self.lower is None or total >= self.lower) and (self.upper is None or total <= self.upper)


@dataclass
class Programme:
    """Maximise `offset + sum(objective[i] * x[i])` over integers `0 <= x[i] <= upper[i]` that keep every row.

    Names are for people: they hold users' ids, so they may repeat and contain any character.
    """

    names: list[str] = field(default_factory=list)
    upper: list[int] = field(default_factory=list)
    objective: list[int] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    offset: int = 0

    def variable(self, name: str, upper: int, worth: int = 0) -> int:
        self.names.append(name)
        self.upper.append(upper)
        self.objective.append(worth)
        return len(self.names) - 1

    def require(self, name: str, terms: Terms, lower: int | None = None, upper: int | None = None) -> None:
        listed = list(terms)
        merged = dict(listed)
        if len(merged) < len(listed) or not all(merged.values()):
            merged = {}
            for index, coefficient in listed:
                merged[index] = merged.get(index, 0) + coefficient
            merged = {index: coefficient for index, coefficient in merged.items() if coefficient}
        row = Row(name, merged, lower, upper)
        if row.terms or not row.holds(()):
            self.rows.append(row)

    def score(self, values: Sequence[int]) -> int:
        return self.offset + sum(worth * value for worth, value in zip(self.objective, values, strict=True))


@dataclass
class Hinted(Programme):
    """A programme with a value for every variable: a known plan, for the solver to start from."""

    hint: list[int] = field(default_factory=list)

    def add(self, name: str, upper: int, hint: int, worth: int = 0) -> int:
        self.hint.append(hint)
        return self.variable(name, upper, worth)

    def hinted(self, terms: Terms) -> int:
        return total(terms, self.hint)

    def most(self, terms: Terms) -> int:
        """The largest value that a sum could have."""
        return sum([self.upper[index] * coefficient for index, coefficient in terms if coefficient > 0])

    def at_most(self, name: str, terms: Sum, upper: int) -> None:
        """Add the row in its lowest terms, unless nothing could break it."""
        if self.most(terms) > upper:
            divisor = math.gcd(*[coefficient for _, coefficient in terms]) or 1
            self.require(
                name,
                [(index, coefficient // divisor) for index, coefficient in terms] if divisor > 1 else terms,
                upper=upper // divisor,
            )


def total(terms: Terms, values: Sequence[int]) -> int:
    return sum([values[index] * coefficient for index, coefficient in terms])


def times(factor: int, terms: Terms) -> Sum:
    return [(index, factor * coefficient) for index, coefficient in terms]


@dataclass(frozen=True)
class Limits:
    """When a back end must stop. `deadline` is on `time.monotonic()`; `work` is in deterministic seconds."""

    deadline: float | None = None
    work: float | None = None
    gap: float = 0.0
    branching_work: float | None = None
    """A lower limit for the search alone, which leaves the linear relaxation all of `work`."""

    @property
    def search_work(self) -> float | None:
        return min(filter(None, (self.work, self.branching_work)), default=None)


@dataclass(frozen=True)
class Answer:
    """The best values that a back end found and the bound that it proved, offset included; None where it has none."""

    values: list[int] | None
    bound: int | None
    timed_out: bool


class InfeasibleError(Exception):
    """A back end has proved that no values keep the rows. The hint should, so the programme is wrong."""
