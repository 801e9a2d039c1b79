"""The linear relaxation that CP-SAT's back end begins with."""

from gpuplan.models.backends.relaxation import relax
from gpuplan.models.programme.linear import Limits
from tests.backends.programmes import knapsack, optimum


def test_its_bound_holds():
    for seed in range(10):
        programme = knapsack(8, 2, offset=-500, seed=seed)
        assert relax(programme, Limits()).bound >= optimum(programme)


def test_a_work_limit_ends_it_where_there_is_no_deadline():
    programme = knapsack(600, 40)
    assert relax(programme, Limits(work=1e-4)) is None
    assert relax(programme, Limits(work=10)) == relax(programme, Limits())
