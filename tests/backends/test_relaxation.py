"""The linear relaxation that CP-SAT's back end begins with."""

import random
from itertools import product

from gpuplan.models.backends.cuts import deepest_cut
from gpuplan.models.backends.relaxation import relax
from gpuplan.models.programme.linear import Limits, Programme, Row
from tests.backends.programmes import knapsack, optimum


def test_its_bound_holds():
    for seed in range(10):
        programme = knapsack(8, 2, offset=-500, seed=seed)
        assert relax(programme, Limits(), 0).bound >= optimum(programme)


def test_a_work_limit_ends_it_where_there_is_no_deadline():
    programme = knapsack(600, 40)
    assert relax(programme, Limits(work=1e-4), 0) is None
    assert relax(programme, Limits(work=10), 0) == relax(programme, Limits(), 0)


def test_a_cut_keeps_half_a_segment_out_of_a_racks_scraps():
    programme = Programme()
    segment, leaves = programme.variable("segment", 1, 1000), programme.variable("leaves", 1, -100)
    programme.require("rack", [(segment, 8), (leaves, -4)], upper=1)
    assert relax(programme, Limits(), enough=1000).bound >= 525
    assert relax(programme, Limits(), enough=0).bound == 0


def test_no_cut_excludes_an_integer_answer():
    rng, cuts = random.Random(1), 0
    for _ in range(400):
        upper = [rng.randint(1, 3) for _ in range(4)]
        row = Row(
            "r", {index: rng.choice([-8, -5, -2, -1, 1, 3, 4, 8]) for index in range(4)}, None, rng.randint(-4, 9)
        )
        values = [rng.uniform(0, most) for most in upper]
        if cut := deepest_cut(row, upper, values, range(4)):
            cuts += 1
            assert not cut.holds(values)
            assert all(map(cut.holds, filter(row.holds, product(*(range(most + 1) for most in upper)))))
    assert cuts > 100
