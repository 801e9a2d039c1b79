"""A share is an amount: a floor under what a leaf runs, and headroom for what it has waiting."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple


@dataclass(slots=True, eq=False)
class Floor:
    """What a leaf holds within one of its shares as the epoch begins. Any of its jobs on that share may hold it."""

    amount: int
    held: int
    """By all of those jobs."""


@dataclass(slots=True, eq=False)
class Headroom:
    """How much of one of its shares a leaf neither holds nor is promised."""

    amount: int
    joint: Headroom | None = None
    """Where several of its shares overlap, what they have between them."""


class Part(NamedTuple):
    """What a waiting job's start would fill of some headroom."""

    headroom: Headroom
    amount: int


def fill(starts: Mapping[Part, int]) -> Counter[Part]:
    """Of so many starts with each part, those that fill the most headroom and overflow none."""
    groups: defaultdict[Headroom, defaultdict[Headroom, list[int]]] = defaultdict(lambda: defaultdict(list))
    for (headroom, amount), count in starts.items():
        groups[headroom.joint or headroom][headroom] += [amount] * min(count, headroom.amount // amount)
    chosen: Counter[Part] = Counter()
    for joint, members in groups.items():
        sums = {each: _Sums([1 | 1 << amount for amount in amounts], each.amount) for each, amounts in members.items()}
        together = _Sums([each.reachable for each in sums.values()], joint.amount)
        for (headroom, own), total in zip(sums.items(), together.split(together.largest), strict=True):
            chosen.update(Part(headroom, amount) for amount in own.split(total) if amount)
    return chosen


class _Sums:
    """The sums up to `most` of one number from each of some sets. Bit n of a set says that it has n."""

    def __init__(self, sets: list[int], most: int) -> None:
        self._sets, self._so_far = sets, [1]
        for each in sets:
            sums = self._so_far[-1]
            shifted = [each] if sums == 1 else [sums << number for number in _numbers(each)]
            self._so_far.append(reduce(or_, shifted) & (2 << most) - 1)
        self.reachable = self._so_far.pop()
        self.largest = self.reachable.bit_length() - 1

    def split(self, total: int) -> list[int]:
        """The number to take from each set."""
        taken = []
        for each, before in zip(reversed(self._sets), reversed(self._so_far), strict=True):
            taken.append(next(n for n in _numbers(each) if n <= total and before >> (total - n) & 1))
            total -= taken[-1]
        return taken[::-1]


def _numbers(bits: int) -> Iterator[int]:
    while bits:
        yield (number := bits.bit_length() - 1)
        bits ^= 1 << number
