"""Rows that every integer answer keeps and a relaxed one breaks: the mixed-integer roundings of a short row."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Sequence

from gpuplan.models.programme.linear import Row

_BROKEN_BY = 1e-3


def deepest_cut(row: Row, upper: Sequence[int], values: Sequence[float], fractional: Container[int]) -> Row | None:
    """For a row with an upper side. For example, half a segment of 8 cannot lie on the 4 nodes that one job frees."""
    best, depth = None, _BROKEN_BY
    for terms, most in _roundings(row, upper, values, [index for index in row.terms if index in fractional]):
        excess = sum([factor * values[index] for index, factor in terms.items()]) - most
        if excess > 0 and (distance := excess / math.hypot(*terms.values())) > depth:
            best, depth = Row(row.name, terms, None, most), distance
    return best


def _roundings(
    row: Row, upper: Sequence[int], values: Sequence[float], fractional: list[int]
) -> Iterator[tuple[dict[int, int], int]]:
    """By the factor of each fractional variable. A variable near its upper bound is counted down from that."""
    near_the_top = {index for index in row.terms if 2 * values[index] > upper[index]}
    divisors = {abs(row.terms[index]) for index in fractional} - {1}
    for from_the_top in (near_the_top, *(near_the_top ^ {index} for index in fractional)) if divisors else ():
        side = (row.upper or 0) - sum([row.terms[index] * upper[index] for index in from_the_top])
        for divisor in divisors:
            if rest := side % divisor:
                terms, most = {}, side // divisor * (divisor - rest)
                for index, factor in row.terms.items():
                    sign = -1 if index in from_the_top else 1
                    whole, over = divmod(sign * factor, divisor)
                    if rounded := whole * (divisor - rest) + max(0, over - rest):
                        terms[index] = sign * rounded
                        most -= rounded * upper[index] if sign < 0 else 0
                if terms:
                    yield terms, most
