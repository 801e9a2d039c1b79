"""`.ci/run` sets GPUPLAN_TEST_THOROUGH, for every seed of the property tests and for the slowest tests."""

import os

import pytest

THOROUGH = "GPUPLAN_TEST_THOROUGH" in os.environ
slow = pytest.mark.skipif(not THOROUGH, reason="set GPUPLAN_TEST_THOROUGH")


def some(seeds):
    """The first third, unless all are asked for."""
    return seeds if THOROUGH else seeds[: len(seeds) // 3]
