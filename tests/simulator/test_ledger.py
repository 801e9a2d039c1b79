import random

import pytest

from gpuplan.scenarios.simulator.ledger import Ledger


def test_use_slides_out_of_the_window():
    ledger = Ledger(lookback=4 * 3600)
    ledger.charge("a", 8, at=0)
    assert ledger.used_gpu_hours("a", 3600) == 8
    ledger.charge("a", -8, at=2 * 3600)
    assert [ledger.used_gpu_hours("a", hour * 3600) for hour in (4, 5, 6, 99)] == [16, 8, 0, 0]
    assert ledger.used_gpu_hours("never charged", 99 * 3600) == 0


def test_it_agrees_with_adding_up_every_second():
    rng, ledger, held = random.Random(1), Ledger(lookback=50), []
    gpus = 0
    for second in range(2000):
        for _ in range(rng.choice([0, 0, 0, 1, 2])):
            change = rng.randint(-gpus, 8)
            ledger.charge("a", change, second)
            gpus += change
        assert ledger.used_gpu_hours("a", second) * 3600 == pytest.approx(sum(held[-50:]))
        held.append(gpus)


def test_nothing_older_than_the_window_is_kept():
    ledger = Ledger(lookback=10)
    for second in range(10_000):
        ledger.charge("a", 1 if second % 2 == 0 else -1, second)
    assert len(ledger._accounts["a"].steps) <= 12


def test_time_cannot_run_backwards():
    ledger = Ledger(lookback=10)
    ledger.charge("a", 1, 5)
    with pytest.raises(ValueError, match="cannot go back"):
        ledger.used_gpu_hours("a", 4)
