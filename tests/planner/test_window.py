import random

import pytest

from gpuplan.models.schema import Budget
from gpuplan.planner.carry.window import SlidingWindow

TEAMS = [Budget(id="a", share=1), Budget(id="b", share=1)]


def test_use_slides_out_of_the_window():
    window = SlidingWindow(TEAMS, lookback=4 * 3600)
    window.charge("a", 8, since=0)
    assert window.hours_at(3600).tolist() == [8, 0]
    window.charge("a", -8, since=2 * 3600)
    assert [window.hours_at(hour * 3600)[0] for hour in (4, 5, 6, 99)] == [16, 8, 0, 0]


def test_it_agrees_with_adding_up_every_second():
    rng, window, held, gpus = random.Random(1), SlidingWindow(TEAMS, lookback=50), [], 0
    for second in range(2000):
        for _ in range(rng.choice([0, 0, 0, 1, 2])):
            change = rng.randint(-gpus, 8)
            window.charge("a", change, second)
            gpus += change
        assert window.hours_at(second)[0] * 3600 == pytest.approx(sum(held[-50:]), abs=1e-4)
        held.append(gpus)


def test_sums_leave_evenly_and_users_keep_their_part():
    window = SlidingWindow(TEAMS, lookback=10 * 3600)
    window.spread(Budget(id="a", share=1, used_gpu_hours=100, used_by_user={"u": 40}), until=0)
    window.charge("a", 2, since=0, until=3600, user="v")
    (a, b) = window.budgets_at(TEAMS, 5 * 3600)
    assert (a.used_gpu_hours, a.used_by_user, b.used_gpu_hours) == (52, {"u": 20, "v": 2}, 0)


def test_time_cannot_run_backwards():
    window = SlidingWindow(TEAMS, lookback=10)
    window.hours_at(5)
    with pytest.raises(ValueError, match="cannot go back"):
        window.hours_at(4)


def test_nothing_older_than_the_window_is_kept():
    window, sizes = SlidingWindow(TEAMS, lookback=100), []
    for second in range(3000):
        window.charge("a", 1, since=second, until=second + 5, user="u")
        window.hours_at(second)
        if second in (500, 2999):
            sizes.append(len(window._changes))
    assert sizes[1] == sizes[0]
