"""The names of generated snapshots, which any command takes in place of a file."""

from __future__ import annotations

import random
import re

from gpuplan.models.reading import InputError
from gpuplan.scenarios.bench import levels, rules, tidy, untidy
from gpuplan.scenarios.bench.tidy import Record

OPEN_RESERVATIONS = 8
_NAME = re.compile(
    rf"(?P<kind>hgx|nvl|spines|{'|'.join(untidy.KINDS)})-(?P<size>[0-9]{{1,7}})"
    r"(?:-s(?P<seed>[0-9]{1,9}))?(?P<reserved>-reserved)?(?P<rules>-rules)?(?P<elastic>-elastic)?"
)


def is_generated(name: str) -> bool:
    """Whether `by_name` knows this form of name."""
    return _NAME.fullmatch(name) is not None


def by_name(name: str) -> Record:
    """A snapshot as plain data, such as `hgx-128`, `nvl-252-s2-reserved`, `nvl-5004-rules` or `pods-6212-s7`.

    The number is of nodes for `hgx`, `nvl` and `spines`, and of GPUs for the untidy kinds, whose nodes differ.
    """
    match = _NAME.fullmatch(name)
    if not match:
        raise InputError("names no generated snapshot; write KIND-SIZE, such as hgx-128, and then -sSEED", name)
    kind, size, seed = match["kind"], int(match["size"]), int(match["seed"] or 0)
    if match["reserved"] and kind not in ("hgx", "nvl"):
        raise InputError("only hgx and nvl come with reservations; leave out -reserved", name)

    rng = random.Random(f"{kind}-{size}-{seed}/more")
    if kind in untidy.KINDS:
        snapshot = untidy.generate(kind, size, rng)
    elif kind == "spines":
        snapshot = tidy.generate("nvl", size, seed, island=levels.SPINE_NODES)
        levels.add_shapes(snapshot, rng, share=0.6)
    else:
        snapshot = tidy.generate(kind, size, seed, OPEN_RESERVATIONS if match["reserved"] else 0)
        if match["rules"] and kind == "nvl":
            levels.add_shapes(snapshot, rng, share=0.1)
    if match["rules"]:
        rules.add_fairness(snapshot, rng)
        rules.add_time(snapshot, rng)
    if match["elastic"]:
        rules.add_minimums(snapshot, rng)
    return snapshot
