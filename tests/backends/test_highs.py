import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuplan.models.backends import cpsat, highs
from gpuplan.models.programme.linear import Answer, InfeasibleError, Limits, Programme
from tests.backends.programmes import keeps, knapsack, optimum, tiny


@pytest.mark.parametrize("backend", [highs, cpsat])
def test_it_equals_an_exhaustive_search_and_takes_infeasible_for_a_fault(backend):
    solved = 0
    for seed in range(200):
        programme = tiny(seed)
        best = optimum(programme)
        if best is None:
            with pytest.raises(InfeasibleError, match="INFEASIBLE"):
                backend.solve(programme, None, Limits())
        else:
            answer = backend.solve(programme, None, Limits())
            solved += 1
            assert keeps(programme, answer.values), seed
            assert (programme.score(answer.values), answer.bound, answer.timed_out) == (best, best, False), seed
    assert 80 < solved < 200


def test_the_hint_is_its_starting_point():
    # Every choice of 10 is as good as any other, so only a warm start explains this one.
    programme = Programme()
    items = [programme.variable("item", 1, 1) for _ in range(30)]
    programme.require("room", ((item, 1) for item in items), upper=10)
    for shift in range(3):
        hint = [int(item % 3 == shift) for item in items]
        programme.rows[1:] = knapsack(30, 3).rows
        assert keeps(programme, hint)
        assert highs.solve(programme, hint, Limits()).values == hint


def test_a_hint_that_breaks_a_row_is_not_returned():
    programme = knapsack(12, 2)
    answer = highs.solve(programme, [1] * 12, Limits())
    assert programme.score(answer.values) == optimum(programme)


def test_a_work_limit_is_repeatable_and_its_bound_holds():
    programme = knapsack(40, 4)
    first, second = (highs.solve(programme, [0] * 40, Limits(work=0.01)) for _ in range(2))
    best = highs.solve(programme, first.values, Limits()).bound
    assert first == second
    assert not first.timed_out
    assert programme.score(first.values) <= best < first.bound


@pytest.mark.parametrize("offset", [0, -10_000, 10**7])
def test_the_gap_counts_the_offset(offset):
    programme = knapsack(30, 4, offset)
    answer = highs.solve(programme, [0] * 30, Limits(gap=0.01))
    assert answer.bound - programme.score(answer.values) <= 0.01 * abs(answer.bound)
    assert answer.bound >= highs.solve(programme, None, Limits()).bound


def test_a_deadline_that_has_passed_starts_nothing():
    assert highs.solve(knapsack(30, 2), None, Limits(deadline=time.monotonic())) == Answer(None, None, timed_out=True)


def test_a_deadline_ends_a_search_that_would_not_end():
    programme = knapsack(250, 30)
    answer = highs.solve(programme, [0] * 250, Limits(deadline=time.monotonic() + 0.5))
    assert answer.timed_out
    assert answer.values is None or keeps(programme, answer.values)
    for thread in threading.enumerate():
        if thread.name == "highs":
            thread.join(60)
            assert not thread.is_alive()


def test_threads_solve_side_by_side_and_leave_the_output_alone(capfd):
    programmes = [knapsack(14, 2, seed=seed) for seed in range(12)]
    alone = [highs.solve(programme, None, Limits()) for programme in programmes]

    def solve(programme):
        print("before", file=sys.stderr)
        return highs.solve(programme, None, Limits())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solve, programmes)) == alone
    printed = capfd.readouterr()
    assert (printed.out, printed.err.count("before")) == ("", 12)
