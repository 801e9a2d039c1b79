"""Seeded programmes, and their optima by trying every assignment."""

import itertools
import random

from gpuplan.models.programme.linear import Programme

AWKWARD_NAMES = [
    "",
    "1e3",
    "end",
    "inf",
    "Bounds",
    "a b",
    "a_b",
    "A_B",
    "x: y <= 3\nEnd",
    "équipe",
    "模型",
    "e1",
    "worth",
]
AWKWARD_NAMES += ["constant", "a.2", "n" * 500, "n" * 501, "RHS", "MARKER", "*", "\\", "free", "st", "nan"]


def tiny(seed):
    rng = random.Random(seed)
    programme = Programme(offset=rng.choice([0, -70, 10**9]))
    for _ in range(rng.randint(0, 5)):
        programme.variable(rng.choice(AWKWARD_NAMES), rng.randint(0, 3), rng.randint(-9, 20))
    for _ in range(rng.randint(0, 4)):
        terms = [(index, rng.randint(-3, 5)) for index in range(len(programme.names)) if rng.random() < 0.7]
        low = rng.randint(-3, 3)
        lower, upper = rng.choice([(None, low + 4), (low, None), (low, low), (low, low + 4), (None, None)])
        programme.require(rng.choice(AWKWARD_NAMES), terms, lower, upper)
    return programme


def keeps(programme, values):
    within = all(0 <= value <= upper for value, upper in zip(values, programme.upper, strict=True))
    return within and all(row.holds(values) for row in programme.rows)


def optimum(programme):
    every = itertools.product(*(range(upper + 1) for upper in programme.upper))
    return max((programme.score(values) for values in every if keeps(programme, values)), default=None)


def knapsack(items, rows, offset=0, seed=0):
    """Worth follows weight, which makes it slow to prove."""
    rng = random.Random(seed)
    weights = [[rng.randint(1, 1000) for _ in range(items)] for _ in range(rows)]
    programme = Programme(offset=offset)
    for item in range(items):
        programme.variable(f"item {item}", 1, sum(row[item] for row in weights) // rows + rng.randint(0, 200))
    for row in weights:
        programme.require("weight", enumerate(row), upper=sum(row) // 2)
    return programme
